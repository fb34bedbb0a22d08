import type { AddonIdentity } from '../api/activities.js';
import { Fault, outage } from '../api/fault.js';
import { readClusterUid, type ApplyTarget, type RevisionContext } from '../apply/index.js';
import type { AddonResource, Target } from '../kinds/index.js';
import { ownerOf } from '../kube/naming.js';
import { readerOf } from '../kube/reader.js';
import {
  Attempt,
  dropRevision,
  resetForNewCluster,
  superseded,
  withProgress,
  type Manifests,
} from '../records/index.js';
import { kindOf, loadAddon, recordsOf, type Environment } from './environment.js';
import { emitEvent } from './events.js';

/** What one run of an activity works with: the addon as it is now, and an attempt that holds its ledger. */
export interface ActivityContext {
  env: Environment;
  addon: AddonResource;
  attempt: Attempt;
  signal: AbortSignal;
}

/** The same, once the activity has connected to the target cluster. */
export interface TargetContext extends ActivityContext, RevisionContext {
  target: ApplyTarget & Target;
}

export async function loadContext(
  env: Environment,
  identity: AddonIdentity,
  signal: AbortSignal,
): Promise<ActivityContext> {
  const records = recordsOf(env, identity);
  const [addon, ledger] = await Promise.all([loadAddon(env, identity), records.readLedger(identity.uid)]);
  return { env, addon, attempt: new Attempt(records, ledger, signal), signal };
}

/**
 * Connects to the addon's target cluster. If that cluster has been rebuilt since the ledger was written, the ledger is
 * reset and the step is superseded, so that the workflow installs the addon afresh.
 */
export async function connectTarget(context: ActivityContext): Promise<TargetContext> {
  const { env, addon, attempt, signal } = context;
  const connection = await findTarget(context);
  const client = connection.client.with({ signal });
  const clusterUid = await readClusterUid(client);
  const recordedUid = attempt.ledger.target;
  if (clusterUid !== undefined && recordedUid !== undefined && clusterUid !== recordedUid) {
    await attempt.update((ledger) => ({
      ...withProgress(ledger, resetForNewCluster(ledger.progress)),
      target: clusterUid,
      entries: [],
      hooks: undefined,
      lastRelease: undefined,
    }));
    const message = `${client.name} is not the cluster that it was, so what was installed on the old one is forgotten.`;
    await emitEvent(env, addon, { type: 'Warning', reason: 'ClusterReplaced', message });
    throw superseded('the cluster was replaced');
  }
  const target = { ...connection, client, owner: ownerOf(addon.ref), policy: addon.spec };
  return { ...context, target, clusterUid, revisions: env.revisions, drift: env.drift };
}

/** Missing or wrong credentials say nothing about the revision, so they count as an outage, which spends no retry. */
async function findTarget({ env, addon }: ActivityContext): Promise<Target> {
  try {
    if (addon.invalid) throw addon.invalid;
    return await kindOf(env, addon.ref).resolveTarget(addon, readerOf(env.management));
  } catch (error) {
    throw error instanceof Fault ? outage(error.reason, error.message) : error;
  }
}

/**
 * Supersedes a step that writes to the target if the addon has been suspended or deleted since the workflow read it.
 */
export function assertActive({ spec, object }: AddonResource): void {
  if (spec.suspend || object.metadata.deletionTimestamp) throw superseded('the addon is suspended or deleted');
}

/** Loads a stored revision. If its Secrets are lost, it is dropped from the ledger, and the step is superseded. */
export async function loadRevision({ env, addon, attempt }: ActivityContext, revision: number): Promise<Manifests> {
  const manifests = await env.revisions.load(attempt.records, attempt.ledger, revision);
  if (manifests) return manifests;
  await attempt.update((ledger) => withProgress(ledger, dropRevision(ledger.progress, revision)));
  const message = `The Secrets of revision ${revision} are missing or damaged, so it is forgotten.`;
  await emitEvent(env, addon, { type: 'Warning', reason: 'RevisionLost', message });
  throw superseded('a revision is lost');
}
