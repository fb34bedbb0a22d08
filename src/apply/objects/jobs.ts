// A Job must run once, so one that has been deleted is not drift. The ledger remembers which Jobs have run, because
// many are deleted when they finish.
import { groupKindOf, isRecord } from '../../api/object.js';
import { digestOf } from '../../kube/json.js';
import type { InventoryEntry } from '../../records/index.js';
import type { DesiredObject } from './desired.js';
import { JOB } from './order.js';

/** The digest of a Job's spec, or `undefined` for any other kind. */
export function jobDigest({ ref, object }: DesiredObject): string | undefined {
  return groupKindOf(ref) === JOB ? digestOf(object.spec) : undefined;
}

/**
 * How a Job that no longer exists ended, or `undefined` if it has still to run. A Job with a TTL may be deleted before
 * its end is seen, and is then assumed to have completed.
 */
export function deletedJobOutcome(
  desired: DesiredObject,
  entry: InventoryEntry | undefined,
): 'Complete' | 'Failed' | undefined {
  if (!entry?.job || entry.job.digest !== jobDigest(desired)) return undefined;
  const { spec } = desired.object;
  return entry.job.outcome ?? (isRecord(spec) && spec.ttlSecondsAfterFinished != null ? 'Complete' : undefined);
}
