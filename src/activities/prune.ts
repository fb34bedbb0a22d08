import type { LedgerSummary } from '../api/activities.js';
import { describe } from '../api/object.js';
import { abandonHooks } from '../apply/hooks/runner.js';
import { remove, type Removal } from '../apply/objects/remove.js';
import { superseded } from '../records/attempt.js';
import { leftoversOf, summarise, withEntries, type InventoryEntry } from '../records/ledger.js';
import { assertActive, connectTarget, type ActivityContext } from './context.js';
import { emitEvent } from './environment.js';

export async function prune(context: ActivityContext): Promise<LedgerSummary> {
  const { ledger } = context.attempt;
  if (ledger.progress.current?.verdict !== 'Healthy') throw superseded('the current revision is not healthy');
  await discard(context, leftoversOf(ledger));
  return summarise(context.attempt.ledger);
}

export async function withdraw(context: ActivityContext): Promise<LedgerSummary> {
  const { attempt } = context;
  const { progress, entries } = attempt.ledger;
  if (!progress.failure || progress.revisions.some(({ appliedAt }) => appliedAt)) throw superseded('it did not fail');
  if (attempt.ledger.hooks) await abandonHooks((await connectTarget(context)).target, attempt);
  await discard(
    context,
    entries.filter(({ kept, settled }) => !kept && !settled),
  );
  await attempt.update((ledger) => ({ ...ledger, progress: { ...ledger.progress, current: undefined } }));
  return summarise(attempt.ledger);
}

async function discard(context: ActivityContext, entries: InventoryEntry[]): Promise<void> {
  assertActive(context.addon);
  const { target, attempt } = await connectTarget(context);
  const removals = await remove(target, attempt, entries);
  const kept = removals.filter(({ result }) => result === 'kept').map(({ entry }) => ({ ...entry, kept: true }));
  const dropped = removals.filter(({ result }) => result !== 'kept').map(({ entry }) => entry);
  await attempt.update((ledger) => withEntries(ledger, kept, dropped));
  await announceRemovals(context, removals);
}

export async function announceRemovals({ env, addon }: ActivityContext, removals: Removal[]): Promise<void> {
  const groups = {
    Deleted: removals.filter(({ result }) => result === 'deleted'),
    Kept: removals.filter(({ result }) => result === 'kept' || result === 'returned'),
  };
  for (const [reason, group] of Object.entries(groups)) {
    const message = `${reason} ${group.map(({ entry }) => describe(entry)).join(', ')}.`;
    if (group.length > 0) await emitEvent(env, addon, { type: 'Normal', reason, message });
  }
}
