// A Job is work to be done once, not a state to be kept. The ledger remembers which Jobs ran, because many delete
// themselves when they finish.
import { groupKindOf, isRecord } from '../../api/object.js';
import { digestOf } from '../../kube/json.js';
import type { InventoryEntry } from '../../records/ledger.js';
import type { DesiredObject } from './desired.js';
import { JOB } from './order.js';

/** `undefined` for anything but a Job. */
export function jobDigest({ ref, object }: DesiredObject): string | undefined {
  return groupKindOf(ref) === JOB ? digestOf(object.spec) : undefined;
}

/** How a Job that no longer exists ended, or `undefined` if it has still to run. One with a TTL goes unseen. */
export function pastOutcome(item: DesiredObject, entry: InventoryEntry | undefined): 'Complete' | 'Failed' | undefined {
  if (!entry?.job || entry.job.digest !== jobDigest(item)) return undefined;
  const { spec } = item.object;
  return entry.job.outcome ?? (isRecord(spec) && spec.ttlSecondsAfterFinished != null ? 'Complete' : undefined);
}
