// Deletes a set's records and snapshots. Each deletion lists its objects first, and then checks that its reason still
// holds, so a worker that had stalled deletes nothing that another has stored meanwhile.
import type { AddonRef } from '../../api/names.js';
import type { KubeObject } from '../../api/object.js';
import type { SetStore } from '../../fleet/index.js';
import { superseded } from '../../records/index.js';
import { findSet, keyOfSet, storeOf, type SetContext } from './context.js';

/** Deletes the templates and snapshots that the stored record does not refer to, while it has this resource version. */
export async function deleteUnused(context: SetContext, ref: AddonRef, version: string): Promise<void> {
  const store = storeOf(context, ref);
  const current = async () => {
    await store.load();
    if (store.version !== version) throw superseded('the rollout has changed');
    return store.record;
  };
  await store.trim(current);
  await context.snapshots.deleteAllBut(keyOfSet(ref), async () =>
    Object.values((await current()).revisions).flatMap(({ data }) => Object.values(data)),
  );
}

/**
 * Deletes the records of a set that is gone, or is being deleted. Members that stay still read the snapshots, so those
 * are deleted only on request.
 */
export async function deleteSetRecords(
  context: SetContext,
  ref: AddonRef,
  deleted: KubeObject | undefined,
  { snapshots }: { snapshots: boolean },
): Promise<void> {
  const assertNotBack = async () => {
    const set = await findSet(context, ref);
    if (set && set.metadata.uid !== deleted?.metadata.uid) throw superseded('the set is back');
  };
  if (snapshots) await context.snapshots.deleteAllBut(keyOfSet(ref), () => assertNotBack().then(() => []));
  const store = storeOf(context, ref);
  await store.trim(async () => {
    await assertNotBack();
    await store.load();
    return !deleted && isAwaitingSet(store) ? store.record : undefined;
  });
}

/** Whether the record is a copy from a backup that no set has claimed yet. Its set may be still to arrive. */
function isAwaitingSet(store: SetStore): boolean {
  try {
    return store.claim?.secretUid !== undefined && !store.isOriginal;
  } catch {
    return false;
  }
}
