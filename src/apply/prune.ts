// Removes some of an addon's objects, and updates the ledger's inventory to match.
import { isWaiting, type Waiting } from '../api/activities.js';
import { groupKindOf, idOf } from '../api/object.js';
import { entriesToPrune, withEntries, type InventoryEntry, type Manifests } from '../records/index.js';
import { withChangeSet, type ChangeReport, type ChangeSet } from './change-set.js';
import { abandonHooks } from './hooks/runner.js';
import { resolveDesiredState } from './objects/desired.js';
import { ADMISSION_KINDS } from './objects/order.js';
import { removeObjects } from './objects/remove.js';
import type { RevisionContext } from './target.js';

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
 * Before a rollback to `manifests`, removes the webhooks and admission policies that the failed revision added. If
 * their pods never started, they would refuse the rollback's own writes.
 */
export async function removeNewAdmissionControl(
  { target, attempt }: RevisionContext,
  manifests: Manifests,
): Promise<Waiting | null> {
  const { objects } = await resolveDesiredState(target, manifests);
  const wanted = new Set(objects.map(({ ref }) => idOf(ref)));
  const added = attempt.ledger.entries.filter(
    (entry) => ADMISSION_KINDS.includes(groupKindOf(entry)) && !entry.settled && !wanted.has(idOf(entry)),
  );
  const removed = await removeObjects(target, attempt, added);
  if (isWaiting(removed)) return removed;
  const gone = removed.filter(({ action }) => action !== 'kept').map(({ ref }) => ref);
  if (gone.length > 0) await attempt.update((ledger) => withEntries(ledger, [], gone));
  return null;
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
