import type { ApplyResult } from '../api/activities.js';
import { Fault } from '../api/fault.js';
import { describe, groupKindOf, idOf } from '../api/object.js';
import { beginApply, finishApply } from '../api/progress.js';
import { continuedRun, runFor, type Candidate } from '../apply/candidate.js';
import { assessHealth, observeObjects } from '../apply/check/evidence.js';
import { abandonHooks, Hooks } from '../apply/hooks/runner.js';
import { hooksFor } from '../apply/hooks/selection.js';
import type { ApplyContext } from '../apply/objects/change.js';
import { resolveDesiredState } from '../apply/objects/desired.js';
import { CRD, JOB } from '../apply/objects/order.js';
import { preflight, type PreflightResult } from '../apply/objects/preflight.js';
import { rollOut, withIntents, withWritten, type Written } from '../apply/objects/stages.js';
import { ensureNamespace } from '../apply/objects/write.js';
import { redact } from '../kube/faults.js';
import { asIfPassed, entriesById, summarise, withConclusion, withProgress, type Ledger } from '../records/ledger.js';
import { applyContextOf, desiredDigestOf, type TargetContext } from './context.js';
import { emitEvent } from './environment.js';

/** Writes a revision: preflight, ledger, hooks and objects, and then a first verdict on its health. */
export async function install(context: TargetContext, candidate: Candidate): Promise<ApplyResult> {
  const before = context.attempt.ledger.epoch;
  return writeRevision(context, candidate).catch((error: unknown) => {
    if (!(error instanceof Fault)) throw error;
    // InvalidConfig promises that nothing was written.
    const begun = context.attempt.ledger.epoch !== before;
    const faultClass = error.faultClass === 'invalid' && begun ? 'refusal' : error.faultClass;
    throw new Fault(faultClass, error.reason, redact(error.message, candidate.manifests.secrets ?? []));
  });
}

/** While a hook runs this throws, and is called again later. What is done by then is not done twice. */
async function writeRevision(context: TargetContext, candidate: Candidate): Promise<ApplyResult> {
  const { env, target, attempt } = context;
  const { manifests } = candidate;
  const { revision } = candidate.revision;
  const hooks = new Hooks(target, attempt, manifests);
  const continued = continuedRun(attempt.ledger, candidate);
  if (continued) await hooks.resume();

  const run = runFor(attempt.ledger, candidate);
  const beforeHooks =
    run !== undefined && !run.pre?.done && hooksFor(manifests.release, `pre-${run.action}`).length > 0;
  let plan = await resolveDesiredState(target, manifests);
  const applyContext = applyContextOf(target, plan, { purpose: 'apply', keepCrds: candidate.restored });
  let intents = await preflight({ ...applyContext, beforeHooks }, plan, entriesById(asIfPassed(attempt.ledger)));

  if (!continued) await abandonHooks(target, attempt);
  await attempt.update((ledger) =>
    withIntents({ ...begin(ledger, candidate, context.cluster), hooks: run }, intents, revision),
  );
  if (candidate.packed) await env.revisions.store(attempt.records, revision, candidate.packed);
  if (attempt.records.mayHoldStrays) await env.revisions.trim(attempt.records, attempt.ledger);

  if (beforeHooks) {
    await prepareForHooks(context, applyContext, candidate, intents);
    await hooks.run('pre');
    plan = await resolveDesiredState(target, manifests);
    intents = await preflight(applyContext, plan, entriesById(attempt.ledger));
    await attempt.update((ledger) => withIntents(ledger, intents, revision));
  }
  const written = await rollOut(applyContext, attempt, intents, revision);
  await announceTakings(context, written);
  // A Job may finish and be removed at any moment, and the next attempt must not run it again.
  const hasJob = written.some(({ change }) => groupKindOf(change.item.ref) === JOB);
  if (hasJob || hooks.arePending('post')) await attempt.update((ledger) => withWritten(ledger, written));
  if (hooks.arePending('post')) await hooks.run('post');
  return finish(context, applyContext, candidate, written);
}

/** Records that the revision is written, and judges the objects as they were written. */
async function finish(
  context: TargetContext,
  applyContext: ApplyContext,
  candidate: Candidate,
  written: Written[],
): Promise<ApplyResult> {
  const { env, target, attempt } = context;
  const { revision } = candidate.revision;
  const takingOver = !candidate.restored && !attempt.ledger.progress.revisions.some(({ appliedAt }) => appliedAt);
  const entries = entriesById(withWritten(attempt.ledger, written));
  const found = written.map(({ change: { item }, live }) => ({
    item,
    live,
    entry: entries.get(idOf(item.ref)),
  }));
  const health = assessHealth(applyContext, await observeObjects(target, found, attempt.ledger.progress));

  const now = new Date().toISOString();
  await attempt.update((ledger) => ({
    ...withProgress(withWritten(ledger, written), finishApply(ledger.progress, now)),
    hooks: ledger.hooks && { ...ledger.hooks, finished: true },
  }));
  if (takingOver) await announceTakeover(context, candidate);

  const desiredDigest = desiredDigestOf(target, attempt.ledger, revision, candidate.restored);
  for (const { live } of written) if (live) env.drift.markClean({ desiredDigest }, live);
  return { ledger: summarise(attempt.ledger), health };
}

/** As under Helm, hooks can count on the namespace and on the CRDs of `crds/`. */
async function prepareForHooks(
  context: TargetContext,
  applyContext: ApplyContext,
  candidate: Candidate,
  intents: PreflightResult[],
): Promise<void> {
  const { target, attempt } = context;
  const { release, targetNamespace } = candidate.manifests;
  const early = intents.filter(({ item: { ref } }) =>
    groupKindOf(ref) === CRD
      ? release?.definitions.includes(ref.name)
      : groupKindOf(ref) === 'Namespace' && ref.name === targetNamespace,
  );
  const written = await rollOut(applyContext, attempt, early, candidate.revision.revision);
  if (written.length > 0) await attempt.update((ledger) => withWritten(ledger, written));
  await announceTakings(context, written);
  await ensureNamespace(target, attempt, targetNamespace);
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

async function announceTakings({ env, addon }: TargetContext, written: Written[]): Promise<void> {
  const groups = {
    Adopted: written.filter(({ change }) => change.managedFields),
    Recreated: written.filter(({ change }) => change.action === 'recreate'),
  };
  for (const [reason, group] of Object.entries(groups)) {
    const message = `${reason} ${group.map(({ change }) => describe(change.item.ref)).join(', ')}.`;
    if (group.length > 0) await emitEvent(env, addon, { type: 'Normal', reason, message });
  }
}

async function announceTakeover(
  { env, addon }: TargetContext,
  { manifests: { release, targetNamespace } }: Candidate,
): Promise<void> {
  if (!release?.takeover) return;
  const retire = `kubectl delete secret --namespace ${targetNamespace} --selector owner=helm,name=${release.name}`;
  const message = `Took over the Helm release ${release.name}. Helm's records are left, and "helm uninstall" would delete the objects. To retire the records, run: ${retire}`;
  await emitEvent(env, addon, { type: 'Normal', reason: 'HelmReleaseTakenOver', message });
}
