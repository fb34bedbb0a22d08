import type { Identity } from '../api/activities.js';
import { Fault } from '../api/fault.js';
import type { AddonRef } from '../api/names.js';
import { describe, groupKindOf } from '../api/object.js';
import { superseded } from '../apply/attempt.js';
import { runningRevision } from '../api/progress.js';
import { abandonHooks, admitsHooks, Hooks } from '../apply/hooks.js';
import { HOLD_DATA } from '../apply/keep.js';
import { asIfPassed } from '../apply/ledger.js';
import { remove } from '../apply/remove.js';
import type { Subject } from '../kinds/kind.js';
import { announce, findSubject, loadSubject, recordsOf, type Environment } from './environment.js';
import { hasFinalizer, setFinalizer } from './finalizer.js';
import { announceRemovals } from './prune.js';
import { prepare, visit, type Errand, type Visit } from './visit.js';

export async function uninstall(env: Environment, addon: Identity, signal: AbortSignal): Promise<null> {
  const subject = await loadSubject(env, addon);
  if (!subject.object.metadata.deletionTimestamp) throw superseded('the resource is not being deleted');
  const orphan = subject.spec.deletionPolicy === 'Orphan';
  let errand: Errand | undefined;
  try {
    errand = await prepare(env, addon, signal);
    const { entries, hooks } = errand.attempt.ledger;
    if (entries.length > 0 || hooks) await removeAll(await visit(errand), orphan);
  } catch (error) {
    // Orphan is the way to let go of a cluster that is gone, so nothing may hold it up.
    if (!orphan || !(error instanceof Fault) || signal.aborted) throw error;
    await announceLeftovers(env, subject, error, errand);
  }
  await recordsOf(env, addon).deleteAllBut([]);
  await setFinalizer(env, subject, false);
  await announce(env, subject, { type: 'Normal', reason: 'Uninstalled', message: 'The addon is removed.' });
  return null;
}

async function removeAll(here: Visit, orphan: boolean): Promise<void> {
  const { site, attempt } = here;
  const hooks = orphan ? undefined : await deleteHooks(here);
  await hooks?.run('pre');
  await announceRemovals(here, await remove(site, attempt, asIfPassed(attempt.ledger).entries, orphan));
  if (orphan) await abandonHooks(site, attempt);
  if (!hooks?.arePending('post')) return;
  await attempt.update((ledger) => ({ ...ledger, entries: [] }));
  await hooks.run('post');
}

/** Those of the revision that was last applied in full, once any other hooks are stopped. */
async function deleteHooks({ env, site, attempt }: Visit): Promise<Hooks | undefined> {
  const { progress, entries, hooks: run } = attempt.ledger;
  const begun = run?.action === 'delete';
  if (!begun) await abandonHooks(site, attempt);
  // Objects that were adopted and never became healthy are handed back, so nothing is being deleted.
  const borrowed = entries.some((entry) => entry.origin === 'adopted' && !HOLD_DATA.includes(groupKindOf(entry)));
  if (!begun && runningRevision(progress) === undefined && borrowed) return undefined;
  const [applied] = progress.revisions
    .filter(({ appliedAt }) => appliedAt)
    .sort((a, b) => Date.parse(b.appliedAt ?? '') - Date.parse(a.appliedAt ?? ''));
  if (!applied) return undefined;
  const manifests = await env.revisions.load(attempt.records, attempt.ledger, applied.revision);
  if (!manifests?.release?.hooks.length || !(await admitsHooks(site, manifests.targetNamespace))) return undefined;
  if (!begun)
    await attempt.update((ledger) => ({ ...ledger, hooks: { revision: applied.revision, action: 'delete' } }));
  return new Hooks(site, attempt, manifests);
}

export async function forgetAddon(env: Environment, ref: AddonRef): Promise<null> {
  const subject = await findSubject(env, ref);
  if (subject && (hasFinalizer(subject) || !subject.object.metadata.deletionTimestamp)) throw superseded('it is back');
  await recordsOf(env, ref).deleteAllBut([]);
  return null;
}

function announceLeftovers(env: Environment, subject: Subject, cause: Fault, errand?: Errand): Promise<void> {
  const objects = errand?.attempt.ledger.entries.map(describe).join(', ') ?? 'unknown objects';
  const message = `${cause.message} Left in place, perhaps still with the owner label: ${objects}.`;
  return announce(env, subject, { type: 'Warning', reason: 'Abandoned', message });
}
