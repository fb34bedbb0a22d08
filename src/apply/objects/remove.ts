import { setTimeout as sleep } from 'node:timers/promises';
import { REMOVING } from '../../api/activities.js';
import { outage } from '../../api/fault.js';
import { OWNER_LABEL } from '../../api/names.js';
import { describe, type KubeObject } from '../../api/object.js';
import { hasCode, ignoring, retryingConflicts } from '../../kube/errors.js';
import { rethrowAsFault } from '../../kube/faults.js';
import { pathOf, type Resource } from '../../kube/paths.js';
import type { Attempt } from '../../records/attempt.js';
import type { InventoryEntry } from '../../records/ledger.js';
import { mapConcurrently, type ApplyTarget } from '../target.js';
import { isKept } from './keep.js';
import { inStages } from './order.js';
import { handBack } from './ownership.js';
import { deleteObject } from './requests.js';

export interface Removal {
  entry: InventoryEntry;
  /**
   * - `absent`: it was not there, or it belongs to someone else.
   * - `kept`: it stays, without the owner label, and the addon may take it back.
   * - `returned`: it was adopted by a change that never succeeded, and is as free as it was before.
   */
  result: 'deleted' | 'absent' | 'kept' | 'returned';
}

/** How long to wait for finalizers before the workflow takes over the waiting. */
const FINALIZER_WAITS_MS = [50, 200, 750];

/**
 * Removes objects in the reverse of the order they were applied in, each stage only once the one before it is gone.
 * With `orphan`, it deletes nothing.
 */
export async function remove(
  target: ApplyTarget,
  attempt: Attempt,
  entries: InventoryEntry[],
  orphan = false,
): Promise<Removal[]> {
  const removals: Removal[] = [];
  for (const stage of inStages(entries, (entry) => entry).reverse()) {
    const outcomes = await mapConcurrently(stage, (entry) =>
      retryingConflicts(() => removeOne(target, attempt, entry, orphan)).catch(rethrowAsFault(entry)),
    );
    await awaitGone(
      target,
      outcomes.flatMap(({ deleted }) => deleted ?? []),
    );
    removals.push(...outcomes.map(({ entry, result }) => ({ entry, result })));
  }
  return removals;
}

interface Located {
  resource: Resource;
  live: KubeObject;
}

async function removeOne(
  target: ApplyTarget,
  attempt: Attempt,
  entry: InventoryEntry,
  orphan: boolean,
): Promise<Removal & { deleted?: Located }> {
  const found = await findLive(target, entry);
  if (!found) return { entry, result: 'absent' };
  const { resource, live } = found;
  const owner = live.metadata.labels?.[OWNER_LABEL];
  // Without the label there is doubt about whose it is.
  if (owner !== target.owner) return { entry, result: owner === undefined && entry.written ? 'kept' : 'absent' };

  await attempt.guard();
  const borrowed = entry.origin === 'adopted' && !entry.settled;
  if (orphan || borrowed || isKept(live)) {
    const { resourceVersion } = live.metadata;
    const metadata = { resourceVersion, labels: { [OWNER_LABEL]: null }, managedFields: handBack(live) };
    await target.client.patch(pathOf(resource, entry), { metadata }).catch(ignoring(404));
    return { entry, result: borrowed ? 'returned' : 'kept' };
  }
  if (!live.metadata.deletionTimestamp) await deleteObject(target, resource, live);
  return { entry, result: 'deleted', deleted: found };
}

async function findLive(target: ApplyTarget, entry: InventoryEntry, fresh = false): Promise<Located | undefined> {
  const { client, discovery } = target;
  const resource = await discovery.findAnyVersion(entry);
  if (!resource) return undefined;
  try {
    return { resource, live: await client.request({ path: pathOf(resource, entry) }) };
  } catch (error) {
    if (!hasCode(error, 404)) throw error;
    if (fresh || error.status.details?.name) return undefined;
    // It is the API version that has gone, and the object may live on in another.
    discovery.forget(resource.apiVersion);
    return findLive(target, entry, true);
  }
}

async function awaitGone({ client }: ApplyTarget, deleted: Located[]): Promise<void> {
  let left = deleted;
  for (let round = 0; ; round++) {
    const seen = await mapConcurrently(left, async ({ resource, live }) => {
      const now = await client
        .get(pathOf(resource, live.metadata))
        .catch(rethrowAsFault({ kind: live.kind, ...live.metadata }));
      return now && now.metadata.uid === live.metadata.uid ? [{ resource, live: now }] : [];
    });
    left = seen.flat();
    const [first] = left;
    if (!first) return;
    const wait = FINALIZER_WAITS_MS[round];
    if (wait === undefined) {
      const { finalizers = [] } = first.live.metadata;
      const held = finalizers.length > 0 ? `, held by the finalizers ${finalizers.join(', ')}` : '';
      const more = left.length > 1 ? ` So are ${left.length - 1} more.` : '';
      throw outage(
        REMOVING,
        `${describe({ kind: first.live.kind, ...first.live.metadata })} is deleted but still there${held}.${more}`,
      );
    }
    await sleep(wait);
  }
}
