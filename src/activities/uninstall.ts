import type { AddonIdentity } from '../api/activities.js';
import { Fault } from '../api/fault.js';
import type { AddonRef } from '../api/names.js';
import { describe, groupKindOf } from '../api/object.js';
import { runningRevision } from '../api/progress.js';
import { abandonHooks, admitsHooks, Hooks } from '../apply/hooks/runner.js';
import { DATA_KINDS } from '../apply/objects/keep.js';
import { remove } from '../apply/objects/remove.js';
import type { AddonResource } from '../kinds/kind.js';
import { superseded } from '../records/attempt.js';
import { asIfPassed } from '../records/ledger.js';
import { connectTarget, loadContext, type ActivityContext, type TargetContext } from './context.js';
import { emitEvent, findAddon, loadAddon, recordsOf, type Environment } from './environment.js';
import { hasFinalizer, setFinalizer } from './finalizer.js';
import { announceRemovals } from './prune.js';

export async function uninstall(env: Environment, identity: AddonIdentity, signal: AbortSignal): Promise<null> {
  const addon = await loadAddon(env, identity);
  if (!addon.object.metadata.deletionTimestamp) throw superseded('the resource is not being deleted');
  const orphan = addon.spec.deletionPolicy === 'Orphan';
  let context: ActivityContext | undefined;
  try {
    context = await loadContext(env, identity, signal);
    const { entries, hooks } = context.attempt.ledger;
    if (entries.length > 0 || hooks) await removeAll(await connectTarget(context), orphan);
  } catch (error) {
    // Orphan is the way to let go of a cluster that is gone, so nothing may hold it up.
    if (!orphan || !(error instanceof Fault) || signal.aborted) throw error;
    await announceLeftovers(env, addon, error, context);
  }
  await recordsOf(env, identity).deleteAllBut([]);
  await setFinalizer(env, addon, false);
  await emitEvent(env, addon, { type: 'Normal', reason: 'Uninstalled', message: 'The addon is removed.' });
  return null;
}

async function removeAll(context: TargetContext, orphan: boolean): Promise<void> {
  const { target, attempt } = context;
  const hooks = orphan ? undefined : await deleteHooks(context);
  await hooks?.run('pre');
  await announceRemovals(context, await remove(target, attempt, asIfPassed(attempt.ledger).entries, orphan));
  if (orphan) await abandonHooks(target, attempt);
  if (!hooks?.arePending('post')) return;
  await attempt.update((ledger) => ({ ...ledger, entries: [] }));
  await hooks.run('post');
}

/** Those of the revision that was last applied in full, once any other hooks are stopped. */
async function deleteHooks({ env, target, attempt }: TargetContext): Promise<Hooks | undefined> {
  const { progress, entries, hooks: run } = attempt.ledger;
  const begun = run?.action === 'delete';
  if (!begun) await abandonHooks(target, attempt);
  // Objects that were adopted and never became healthy are handed back, so nothing is being deleted.
  const borrowed = entries.some((entry) => entry.origin === 'adopted' && !DATA_KINDS.includes(groupKindOf(entry)));
  if (!begun && runningRevision(progress) === undefined && borrowed) return undefined;
  const [applied] = progress.revisions
    .filter(({ appliedAt }) => appliedAt)
    .sort((a, b) => Date.parse(b.appliedAt ?? '') - Date.parse(a.appliedAt ?? ''));
  if (!applied) return undefined;
  const manifests = await env.revisions.load(attempt.records, attempt.ledger, applied.revision);
  if (!manifests?.release?.hooks.length || !(await admitsHooks(target, manifests.targetNamespace))) return undefined;
  if (!begun)
    await attempt.update((ledger) => ({ ...ledger, hooks: { revision: applied.revision, action: 'delete' } }));
  return new Hooks(target, attempt, manifests);
}

export async function forgetAddon(env: Environment, ref: AddonRef): Promise<null> {
  const addon = await findAddon(env, ref);
  if (addon && (hasFinalizer(addon) || !addon.object.metadata.deletionTimestamp)) throw superseded('it is back');
  await recordsOf(env, ref).deleteAllBut([]);
  return null;
}

function announceLeftovers(
  env: Environment,
  addon: AddonResource,
  cause: Fault,
  context?: ActivityContext,
): Promise<void> {
  const objects = context?.attempt.ledger.entries.map(describe).join(', ') ?? 'unknown objects';
  const message = `${cause.message} Left in place, perhaps still with the owner label: ${objects}.`;
  return emitEvent(env, addon, { type: 'Warning', reason: 'Abandoned', message });
}
