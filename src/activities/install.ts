import type { Applied } from '../api/activities.js';
import { Fault } from '../api/fault.js';
import { describe, groupKindOf, idOf } from '../api/object.js';
import { beginApply, finishApply } from '../api/progress.js';
import { continuedRun, runFor, type Candidate } from '../apply/candidate.js';
import { gatherSightings, verdictOn } from '../apply/evidence.js';
import { hooksFor } from '../apply/hook-runs.js';
import { abandonHooks, Hooks } from '../apply/hooks.js';
import type { Inspection } from '../apply/inspect.js';
import { asIfPassed, entriesById, summarise, withConclusion, withProgress, type Ledger } from '../apply/ledger.js';
import { CRD, JOB } from '../apply/order.js';
import { planFor } from '../apply/plan.js';
import { preflight, type Intent } from '../apply/preflight.js';
import { rollOut, withIntents, withWritten, type Written } from '../apply/rollout.js';
import { ensureNamespace } from '../apply/write.js';
import { scrub } from '../kube/explain.js';
import { announce } from './environment.js';
import { inspectionOf, standardOf, type Visit } from './visit.js';

/** Writes a revision: preflight, ledger, hooks and objects, and then a first verdict on its health. */
export async function install(here: Visit, candidate: Candidate): Promise<Applied> {
  const before = here.attempt.ledger.epoch;
  return writeRevision(here, candidate).catch((error: unknown) => {
    if (!(error instanceof Fault)) throw error;
    // InvalidConfig promises that nothing was written.
    const begun = here.attempt.ledger.epoch !== before;
    const faultClass = error.faultClass === 'invalid' && begun ? 'refusal' : error.faultClass;
    throw new Fault(faultClass, error.reason, scrub(error.message, candidate.manifests.secrets ?? []));
  });
}

/** While a hook runs this throws, and is called again later. What is done by then is not done twice. */
async function writeRevision(here: Visit, candidate: Candidate): Promise<Applied> {
  const { env, site, attempt } = here;
  const { manifests } = candidate;
  const { revision } = candidate.revision;
  const hooks = new Hooks(site, attempt, manifests);
  const continued = continuedRun(attempt.ledger, candidate);
  if (continued) await hooks.resume();

  const run = runFor(attempt.ledger, candidate);
  const beforeHooks =
    run !== undefined && !run.pre?.done && hooksFor(manifests.release, `pre-${run.action}`).length > 0;
  let plan = await planFor(site, manifests);
  const context = inspectionOf(site, plan, { purpose: 'apply', keepDefinitions: candidate.restored });
  let intents = await preflight({ ...context, beforeHooks }, plan, entriesById(asIfPassed(attempt.ledger)));

  if (!continued) await abandonHooks(site, attempt);
  await attempt.update((ledger) =>
    withIntents({ ...begin(ledger, candidate, here.cluster), hooks: run }, intents, revision),
  );
  if (candidate.packed) await env.revisions.store(attempt.records, revision, candidate.packed);
  if (attempt.records.mayHoldStrays) await env.revisions.trim(attempt.records, attempt.ledger);

  if (beforeHooks) {
    await prepareForHooks(here, context, candidate, intents);
    await hooks.run('pre');
    plan = await planFor(site, manifests);
    intents = await preflight(context, plan, entriesById(attempt.ledger));
    await attempt.update((ledger) => withIntents(ledger, intents, revision));
  }
  const written = await rollOut(context, attempt, intents, revision);
  await announceTakings(here, written);
  // A Job may finish and be removed at any moment, and the next attempt must not run it again.
  const hasJob = written.some(({ change }) => groupKindOf(change.item.ref) === JOB);
  if (hasJob || hooks.arePending('post')) await attempt.update((ledger) => withWritten(ledger, written));
  if (hooks.arePending('post')) await hooks.run('post');
  return finish(here, context, candidate, written);
}

/** Records that the revision is written, and judges the objects as they were written. */
async function finish(here: Visit, context: Inspection, candidate: Candidate, written: Written[]): Promise<Applied> {
  const { env, site, attempt } = here;
  const { revision } = candidate.revision;
  const takingOver = !candidate.restored && !attempt.ledger.progress.revisions.some(({ appliedAt }) => appliedAt);
  const entries = entriesById(withWritten(attempt.ledger, written));
  const found = written.map(({ change: { item }, live }) => ({
    item,
    live,
    entry: entries.get(idOf(item.ref)),
  }));
  const health = verdictOn(context, await gatherSightings(site, found, attempt.ledger.progress));

  const now = new Date().toISOString();
  await attempt.update((ledger) => ({
    ...withProgress(withWritten(ledger, written), finishApply(ledger.progress, now)),
    hooks: ledger.hooks && { ...ledger.hooks, finished: true },
  }));
  if (takingOver) await announceTakeover(here, candidate);

  const standard = standardOf(site, attempt.ledger, revision, candidate.restored);
  for (const { live } of written) if (live) env.drift.markClean({ standard }, live);
  return { ledger: summarise(attempt.ledger), health };
}

/** As under Helm, hooks can count on the namespace and on the CRDs of `crds/`. */
async function prepareForHooks(
  here: Visit,
  context: Inspection,
  candidate: Candidate,
  intents: Intent[],
): Promise<void> {
  const { site, attempt } = here;
  const { release, targetNamespace } = candidate.manifests;
  const early = intents.filter(({ item: { ref } }) =>
    groupKindOf(ref) === CRD
      ? release?.definitions.includes(ref.name)
      : groupKindOf(ref) === 'Namespace' && ref.name === targetNamespace,
  );
  const written = await rollOut(context, attempt, early, candidate.revision.revision);
  if (written.length > 0) await attempt.update((ledger) => withWritten(ledger, written));
  await announceTakings(here, written);
  await ensureNamespace(site, attempt, targetNamespace);
}

function begin(
  before: Ledger,
  { revision, manifests: { release }, packed, restored, onReplace }: Candidate,
  cluster: string | undefined,
): Ledger {
  const now = new Date().toISOString();
  const ledger = onReplace ? withConclusion(before, onReplace, now) : before;
  const shelf = packed && { [revision.revision]: { content: packed.content, parts: packed.parts } };
  const shelved = {
    ...ledger,
    target: cluster ?? ledger.target,
    lastRevision: Math.max(ledger.lastRevision, revision.revision),
    lastRelease: release ? Math.max(ledger.lastRelease ?? 0, release.revision) : ledger.lastRelease,
    shelves: { ...ledger.shelves, ...shelf },
  };
  return withProgress(shelved, beginApply(ledger.progress, revision, restored, now));
}

async function announceTakings({ env, subject }: Visit, written: Written[]): Promise<void> {
  const groups = {
    Adopted: written.filter(({ change }) => change.managedFields),
    Recreated: written.filter(({ change }) => change.action === 'recreate'),
  };
  for (const [reason, group] of Object.entries(groups)) {
    const message = `${reason} ${group.map(({ change }) => describe(change.item.ref)).join(', ')}.`;
    if (group.length > 0) await announce(env, subject, { type: 'Normal', reason, message });
  }
}

async function announceTakeover(
  { env, subject }: Visit,
  { manifests: { release, targetNamespace } }: Candidate,
): Promise<void> {
  if (!release?.takeover) return;
  const retire = `kubectl delete secret --namespace ${targetNamespace} --selector owner=helm,name=${release.name}`;
  const message = `Took over the Helm release ${release.name}. Helm's records are left, and "helm uninstall" would delete the objects. To retire the records, run: ${retire}`;
  await announce(env, subject, { type: 'Normal', reason: 'HelmReleaseTakenOver', message });
}
