import type { AddonIdentity } from '../api/activities.js';
import { Fault, outage } from '../api/fault.js';
import { dropRevision, startOver } from '../api/progress.js';
import type { ApplyContext } from '../apply/objects/change.js';
import type { DesiredState } from '../apply/objects/desired.js';
import { readClusterUid, type ApplyTarget } from '../apply/target.js';
import type { AddonResource, Target } from '../kinds/kind.js';
import { digestOf } from '../kube/json.js';
import { ownerOf } from '../kube/naming.js';
import { readerOf } from '../kube/reader.js';
import { Attempt, superseded } from '../records/attempt.js';
import { withProgress, type Ledger } from '../records/ledger.js';
import type { Manifests } from '../records/revisions.js';
import { emitEvent, kindOf, loadAddon, recordsOf, type Environment } from './environment.js';

/** An activity's view of its addon, before it has reached out to the target. */
export interface ActivityContext {
  env: Environment;
  addon: AddonResource;
  attempt: Attempt;
  signal: AbortSignal;
}

export interface TargetContext extends ActivityContext {
  target: ApplyTarget & Target;
  /** The target's identity, if it may be read. */
  cluster?: string;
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

/** Connects, and makes sure that the target is the cluster which the ledger speaks of. */
export async function connectTarget(context: ActivityContext): Promise<TargetContext> {
  const { env, addon, attempt, signal } = context;
  const connection = await locate(context);
  const client = connection.client.with({ signal });
  const cluster = await readClusterUid(client);
  const known = attempt.ledger.target;
  if (cluster !== undefined && known !== undefined && cluster !== known) {
    await attempt.update((ledger) => ({
      ...withProgress(ledger, startOver(ledger.progress)),
      target: cluster,
      entries: [],
      hooks: undefined,
      lastRelease: undefined,
    }));
    const message = `${client.name} is not the cluster that it was, so what was installed on the old one is forgotten.`;
    await emitEvent(env, addon, { type: 'Warning', reason: 'ClusterReplaced', message });
    throw superseded('the cluster was replaced');
  }
  return { ...context, cluster, target: { ...connection, client, owner: ownerOf(addon.ref), policy: addon.spec } };
}

/** Credentials that are missing or wrong say nothing about the revision, so here they count as an outage. */
async function locate({ env, addon }: ActivityContext): Promise<Target> {
  try {
    if (addon.invalid) throw addon.invalid;
    return await kindOf(env, addon.ref).locate(addon, readerOf(env.management));
  } catch (error) {
    throw error instanceof Fault ? outage(error.reason, error.message) : error;
  }
}

/** For the steps that only a live, active addon may take. */
export function assertActive({ spec, object }: AddonResource): void {
  if (spec.suspend || object.metadata.deletionTimestamp) throw superseded('the addon is suspended or deleted');
}

/** A stored revision. One that has been lost is struck from the ledger, and the workflow decides again. */
export async function loadRevision({ env, addon, attempt }: ActivityContext, revision: number): Promise<Manifests> {
  const manifests = await env.revisions.load(attempt.records, attempt.ledger, revision);
  if (manifests) return manifests;
  await attempt.update((ledger) => withProgress(ledger, dropRevision(ledger.progress, revision)));
  const message = `The Secrets of revision ${revision} are missing or damaged, so it is forgotten.`;
  await emitEvent(env, addon, { type: 'Warning', reason: 'RevisionLost', message });
  throw superseded('a revision is lost');
}

export function applyContextOf(
  target: ApplyTarget,
  plan: DesiredState,
  how: Pick<ApplyContext, 'purpose' | 'keepCrds'>,
): ApplyContext {
  return { target, targetNamespace: plan.targetNamespace, secrets: plan.secrets, ...how };
}

/** What an object is compared with when looking for drift. */
export function desiredDigestOf(target: ApplyTarget, { shelves }: Ledger, revision: number, keepCrds: boolean): string {
  return digestOf([target.owner, shelves[revision]?.content, target.policy.drift.ignore, keepCrds]);
}
