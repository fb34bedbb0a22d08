// Keeps the record of a rollback's gaps up to date, as health checks write what the rollback could not.
import { idOf } from '../../api/object.js';
import { entriesById, withEntries, type Attempt } from '../../records/index.js';
import type { DesiredObject } from '../objects/desired.js';
import { withWrittenEntries } from '../objects/stages.js';
import { hookGapsIn, withGapsListed, withRefusedEntries, type RefusedObject } from '../rollback/gaps.js';
import type { CheckedObject } from './drift.js';

/** An entry that was recorded while its kind was not served has no namespace. This adds it, before the object's write. */
export async function completeEntries(attempt: Attempt, objects: DesiredObject[]): Promise<void> {
  const inventory = entriesById(attempt.ledger);
  const incomplete = objects.flatMap(({ ref, resource }) => {
    const entry = resource?.namespaced && inventory.get(idOf({ ...ref, namespace: undefined }));
    return entry && entry.notRestored ? [{ entry, complete: { ...entry, ...ref } }] : [];
  });
  if (incomplete.length === 0) return;
  const [added, dropped] = [incomplete.map(({ complete }) => complete), incomplete.map(({ entry }) => entry)];
  await attempt.update((ledger) => withGapsListed(withEntries(ledger, added, dropped), hookGapsIn(ledger)));
}

/**
 * Drops the gaps that the check has closed, and records those that are refused for a new reason. It also adds the
 * objects that a newer CRD has made unreadable, since the restored pods may not serve that CRD's conversion webhook.
 */
export async function updateGaps(attempt: Attempt, objects: CheckedObject[], secrets: string[]): Promise<void> {
  const { newerCrds = [] } = attempt.ledger.progress.current ?? {};
  const inventory = entriesById(attempt.ledger);
  const gapIn = ({ ref }: DesiredObject) => inventory.get(idOf(ref))?.notRestored;

  const written = objects.flatMap(({ desired, written }) =>
    written && gapIn(desired) && gapIn(desired)?.reason !== written.gap?.reason ? [written] : [],
  );
  const refused = objects.flatMap(({ desired, refusal, unreadable }): RefusedObject[] => {
    const fault = refusal ?? unreadable;
    const gap = gapIn(desired);
    const isNew = gap
      ? gap.reason !== fault?.reason
      : unreadable?.reason === 'WebhookFailed' && newerCrds.includes(desired.definedBy ?? '');
    return fault && isNew ? [{ desired, fault }] : [];
  });
  if (written.length + refused.length === 0) return;
  await attempt.update((ledger) =>
    withGapsListed(withRefusedEntries(withWrittenEntries(ledger, written), refused, secrets), hookGapsIn(ledger)),
  );
}
