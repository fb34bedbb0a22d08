import type { LedgerSummary } from '../api/activities.js';
import { describe } from '../api/object.js';
import { superseded } from '../apply/attempt.js';
import { abandonHooks } from '../apply/hooks.js';
import { leftoversOf, summarise, withEntries, type Entry } from '../apply/ledger.js';
import { remove, type Removal } from '../apply/remove.js';
import { announce } from './environment.js';
import { assertActive, visit, type Errand } from './visit.js';

export async function prune(errand: Errand): Promise<LedgerSummary> {
  const { ledger } = errand.attempt;
  if (ledger.progress.current?.verdict !== 'Healthy') throw superseded('the current revision is not healthy');
  await discard(errand, leftoversOf(ledger));
  return summarise(errand.attempt.ledger);
}

export async function withdraw(errand: Errand): Promise<LedgerSummary> {
  const { attempt } = errand;
  const { progress, entries } = attempt.ledger;
  if (!progress.failure || progress.revisions.some(({ appliedAt }) => appliedAt)) throw superseded('it did not fail');
  if (attempt.ledger.hooks) await abandonHooks((await visit(errand)).site, attempt);
  await discard(
    errand,
    entries.filter(({ kept, settled }) => !kept && !settled),
  );
  await attempt.update((ledger) => ({ ...ledger, progress: { ...ledger.progress, current: undefined } }));
  return summarise(attempt.ledger);
}

async function discard(errand: Errand, entries: Entry[]): Promise<void> {
  assertActive(errand.subject);
  const { site, attempt } = await visit(errand);
  const removals = await remove(site, attempt, entries);
  const kept = removals.filter(({ result }) => result === 'kept').map(({ entry }) => ({ ...entry, kept: true }));
  const dropped = removals.filter(({ result }) => result !== 'kept').map(({ entry }) => entry);
  await attempt.update((ledger) => withEntries(ledger, kept, dropped));
  await announceRemovals(errand, removals);
}

export async function announceRemovals({ env, subject }: Errand, removals: Removal[]): Promise<void> {
  const groups = {
    Deleted: removals.filter(({ result }) => result === 'deleted'),
    Kept: removals.filter(({ result }) => result === 'kept' || result === 'returned'),
  };
  for (const [reason, group] of Object.entries(groups)) {
    const message = `${reason} ${group.map(({ entry }) => describe(entry)).join(', ')}.`;
    if (group.length > 0) await announce(env, subject, { type: 'Normal', reason, message });
  }
}
