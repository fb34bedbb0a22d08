import type { LocalActivities, Identity, RemoteActivities } from '../api/activities.js';
import type { AddonRef } from '../api/names.js';
import { DriftControl } from '../apply/drift.js';
import { Revisions } from '../apply/revisions.js';
import { RenderCache } from '../render/cache.js';
import { applyInputs, restoreRevision } from './apply.js';
import { checkHealth, checkUp } from './check.js';
import { editSpec } from './edit.js';
import type { ActivityOptions } from './environment.js';
import { outcomeOf } from './outcome.js';
import { prune, withdraw } from './prune.js';
import { readAddon } from './read.js';
import { recordConclusion, reportStatus } from './report.js';
import { forgetAddon, uninstall } from './uninstall.js';
import { prepare, type Errand } from './visit.js';

export function createActivities(options: ActivityOptions): LocalActivities & RemoteActivities {
  const env = { ...options, revisions: new Revisions(), drift: new DriftControl(), renders: new RenderCache() };
  const run = <T>(ref: AddonRef, work: (signal: AbortSignal) => Promise<T>) => outcomeOf(env.log, ref, work);
  const onTarget = <T>(addon: Identity, work: (errand: Errand) => Promise<T>) =>
    run(addon, async (signal) => work(await prepare(env, addon, signal)));

  return {
    readAddon: (ref) => run(ref, () => readAddon(env, ref)),
    editSpec: (addon, edit) => run(addon, () => editSpec(env, addon, edit)),
    recordConclusion: (addon, conclusion) => run(addon, () => recordConclusion(env, addon, conclusion)),
    reportStatus: (addon, status, notices) => run(addon, () => reportStatus(env, addon, status, notices)),
    forgetAddon: (ref) => run(ref, () => forgetAddon(env, ref)),

    applyInputs: (addon, digest, onReplace) => onTarget(addon, (errand) => applyInputs(errand, digest, onReplace)),
    restoreRevision: (addon, revision, onReplace) =>
      onTarget(addon, (errand) => restoreRevision(errand, revision, onReplace)),
    checkHealth: (addon, leave) => onTarget(addon, (errand) => checkHealth(errand, leave)),
    checkUp: (addon, leave) => onTarget(addon, (errand) => checkUp(errand, leave)),
    prune: (addon) => onTarget(addon, prune),
    withdraw: (addon) => onTarget(addon, withdraw),
    uninstall: (addon) => run(addon, (signal) => uninstall(env, addon, signal)),
  };
}
