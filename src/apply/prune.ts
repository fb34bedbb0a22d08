// Removes some of an addon's objects, and updates the ledger's inventory to match.
import { isWaiting, type Waiting } from '../api/activities.js';
import { isDefinite } from '../api/fault.js';
import { groupKindOf, idOf } from '../api/object.js';
import { entriesToPrune, withEntries, withHealthyObjectsSettled, type InventoryEntry } from '../records/index.js';
import { withChangeSet, type ChangeReport, type ChangeSet } from './change-set.js';
import { abandonHooks } from './hooks/runner.js';
import type { DesiredState } from './objects/desired.js';
import { ADMISSION_KINDS, API_SERVICE } from './objects/order.js';
import { removeObjects } from './objects/remove.js';
import { mapConcurrently, type RevisionContext } from './target.js';

/** Removes the objects that the current revision does not have. */
export function pruneOlderRevisions(context: RevisionContext): Promise<ChangeReport<null>> {
  return withChangeSet((changeSet) => removeEntries(context, entriesToPrune(context.attempt.ledger), changeSet));
}

/** Undoes a first install that never finished: stops its hooks, deletes what it created, and releases what it adopted. */
export function removeFailedInstall(context: RevisionContext): Promise<ChangeReport<null>> {
  const { target, attempt } = context;
  return withChangeSet(async (changeSet) => {
    await abandonHooks(target, attempt);
    const entries = attempt.ledger.entries.filter(({ kept, settled }) => !kept && !settled);
    const waiting = await removeEntries(context, entries, changeSet);
    if (waiting) return waiting;
    await attempt.update((ledger) => ({ ...ledger, progress: { ...ledger.progress, current: undefined } }));
    return null;
  });
}

/**
 * Before a rollback, removes the webhooks, admission policies and APIServices that the restored revision lacks. If their
 * pods are broken, they would block the rollback's own writes and pods. One that is refused, or held by a finalizer, is
 * left to the prune that follows the rollback, which reports it.
 */
export async function removeNewAdmissionControl(
  { target, attempt }: RevisionContext,
  { objects }: DesiredState,
): Promise<ChangeSet> {
  const wanted = new Set(objects.map(({ ref }) => idOf(ref)));
  const added = withHealthyObjectsSettled(attempt.ledger).entries.filter(
    (entry) =>
      [API_SERVICE, ...ADMISSION_KINDS].includes(groupKindOf(entry)) && !entry.kept && !wanted.has(idOf(entry)),
  );
  const results = await mapConcurrently(added, (entry) =>
    removeObjects(target, attempt, [entry]).catch((error: unknown) => {
      if (!isDefinite(error)) throw error;
      return [];
    }),
  );
  const removed = results.flatMap((result) => (isWaiting(result) ? [] : result));
  // A deleted object keeps its entry until the prune. Until the rollback is recorded, a repair may create it again.
  const released = removed.filter(({ action }) => action === 'released').map(({ ref }) => ref);
  if (released.length > 0) await attempt.update((ledger) => withEntries(ledger, [], released));
  return removed.filter(({ action }) => action !== 'kept');
}

async function removeEntries(
  { target, attempt }: RevisionContext,
  entries: InventoryEntry[],
  changeSet: ChangeSet,
): Promise<Waiting | null> {
  const removed = await removeObjects(target, attempt, entries);
  if (isWaiting(removed)) return removed;
  const kept = removed.filter(({ action }) => action === 'kept').map(({ ref }) => ({ ...ref, kept: true }));
  const gone = removed.filter(({ action }) => action !== 'kept').map(({ ref }) => ref);
  await attempt.update((ledger) => withEntries(ledger, kept, gone));
  changeSet.push(...removed);
  return null;
}
