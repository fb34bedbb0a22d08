import type { AddonIdentity, LocalActivities, RemoteActivities } from '../api/activities.js';
import type { AddonRef } from '../api/names.js';
import { DriftDetector } from '../apply/check/drift.js';
import { RevisionStore } from '../records/revisions.js';
import { RenderCache } from '../render/cache.js';
import { applyInputs, restoreRevision } from './apply.js';
import { checkHealth, checkUp } from './check.js';
import { loadContext, type ActivityContext } from './context.js';
import { editSpec } from './edit.js';
import type { ActivityOptions } from './environment.js';
import { outcomeOf } from './outcome.js';
import { prune, withdraw } from './prune.js';
import { readAddon } from './read.js';
import { recordConclusion, reportStatus } from './report.js';
import { forgetAddon, uninstall } from './uninstall.js';

export function createActivities(options: ActivityOptions): LocalActivities & RemoteActivities {
  const env = { ...options, revisions: new RevisionStore(), drift: new DriftDetector(), renders: new RenderCache() };
  const run = <T>(ref: AddonRef, work: (signal: AbortSignal) => Promise<T>) => outcomeOf(env.log, ref, work);
  const onTarget = <T>(identity: AddonIdentity, work: (context: ActivityContext) => Promise<T>) =>
    run(identity, async (signal) => work(await loadContext(env, identity, signal)));

  return {
    readAddon: (ref) => run(ref, () => readAddon(env, ref)),
    editSpec: (identity, edit) => run(identity, () => editSpec(env, identity, edit)),
    recordConclusion: (identity, conclusion) => run(identity, () => recordConclusion(env, identity, conclusion)),
    reportStatus: (identity, status, notices) => run(identity, () => reportStatus(env, identity, status, notices)),
    forgetAddon: (ref) => run(ref, () => forgetAddon(env, ref)),

    applyInputs: (identity, digest, onReplace) =>
      onTarget(identity, (context) => applyInputs(context, digest, onReplace)),
    restoreRevision: (identity, revision, onReplace) =>
      onTarget(identity, (context) => restoreRevision(context, revision, onReplace)),
    checkHealth: (identity, leave) => onTarget(identity, (context) => checkHealth(context, leave)),
    checkUp: (identity, leave) => onTarget(identity, (context) => checkUp(context, leave)),
    prune: (identity) => onTarget(identity, prune),
    withdraw: (identity) => onTarget(identity, withdraw),
    uninstall: (identity) => run(identity, (signal) => uninstall(env, identity, signal)),
  };
}
