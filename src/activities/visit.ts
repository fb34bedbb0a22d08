import type { Identity } from '../api/activities.js';
import { Fault, outage } from '../api/fault.js';
import { dropRevision, startOver } from '../api/progress.js';
import { Attempt, superseded } from '../apply/attempt.js';
import type { Inspection } from '../apply/inspect.js';
import { withProgress, type Ledger } from '../apply/ledger.js';
import type { Plan } from '../apply/plan.js';
import type { Manifests } from '../apply/revisions.js';
import { identify, type Site } from '../apply/site.js';
import type { Subject, Target } from '../kinds/kind.js';
import { digestOf } from '../kube/json.js';
import { ownerOf } from '../kube/naming.js';
import { readerOf } from '../kube/reader.js';
import { announce, kindOf, loadSubject, recordsOf, type Environment } from './environment.js';

/** An activity's view of its addon, before it has reached out to the target. */
export interface Errand {
  env: Environment;
  subject: Subject;
  attempt: Attempt;
  signal: AbortSignal;
}

export interface Visit extends Errand {
  site: Site & Target;
  /** The target's identity, if it may be read. */
  cluster?: string;
}

export async function prepare(env: Environment, addon: Identity, signal: AbortSignal): Promise<Errand> {
  const records = recordsOf(env, addon);
  const [subject, ledger] = await Promise.all([loadSubject(env, addon), records.readLedger(addon.uid)]);
  return { env, subject, attempt: new Attempt(records, ledger, signal), signal };
}

/** Connects, and makes sure that the target is the cluster which the ledger speaks of. */
export async function visit(errand: Errand): Promise<Visit> {
  const { env, subject, attempt, signal } = errand;
  const target = await locate(errand);
  const client = target.client.with({ signal });
  const cluster = await identify(client);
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
    await announce(env, subject, { type: 'Warning', reason: 'ClusterReplaced', message });
    throw superseded('the cluster was replaced');
  }
  return { ...errand, cluster, site: { ...target, client, owner: ownerOf(subject.ref), policy: subject.spec } };
}

/** Credentials that are missing or wrong say nothing about the revision, so here they count as an outage. */
async function locate({ env, subject }: Errand): Promise<Target> {
  try {
    if (subject.invalid) throw subject.invalid;
    return await kindOf(env, subject.ref).locate(subject, readerOf(env.home));
  } catch (error) {
    throw error instanceof Fault ? outage(error.reason, error.message) : error;
  }
}

/** For the steps that only a live, active addon may take. */
export function assertActive({ spec, object }: Subject): void {
  if (spec.suspend || object.metadata.deletionTimestamp) throw superseded('the addon is suspended or deleted');
}

/** A stored revision. One that has been lost is struck from the ledger, and the workflow decides again. */
export async function loadRevision({ env, subject, attempt }: Errand, revision: number): Promise<Manifests> {
  const manifests = await env.revisions.load(attempt.records, attempt.ledger, revision);
  if (manifests) return manifests;
  await attempt.update((ledger) => withProgress(ledger, dropRevision(ledger.progress, revision)));
  const message = `The Secrets of revision ${revision} are missing or damaged, so it is forgotten.`;
  await announce(env, subject, { type: 'Warning', reason: 'RevisionLost', message });
  throw superseded('a revision is lost');
}

export function inspectionOf(site: Site, plan: Plan, how: Pick<Inspection, 'purpose' | 'keepDefinitions'>): Inspection {
  return { site, targetNamespace: plan.targetNamespace, secrets: plan.secrets, ...how };
}

/** What an object is compared with when looking for drift. */
export function standardOf(site: Site, { shelves }: Ledger, revision: number, keepDefinitions: boolean): string {
  return digestOf([site.owner, shelves[revision]?.content, site.policy.drift.ignore, keepDefinitions]);
}
