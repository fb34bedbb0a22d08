import { isWaiting, type Waiting } from '../api/activities.js';
import { Fault } from '../api/fault.js';
import type { Health } from '../api/health.js';
import { groupKindOf, idOf } from '../api/object.js';
import { redact } from '../kube/faults.js';
import {
  beginApply,
  entriesById,
  finishApply,
  withConclusion,
  withHealthyObjectsSettled,
  withProgress,
  type Attempt,
  type Ledger,
} from '../records/index.js';
import { hookRunFor, unfinishedHookRun, type Candidate } from './candidate.js';
import { withChangeSet, type ChangeReport, type ChangeSet } from './change-set.js';
import { desiredDigestOf } from './check/drift.js';
import { assessHealth, observeObjects } from './check/read-evidence.js';
import { abandonHooks, HookRunner } from './hooks/runner.js';
import { hooksFor } from './hooks/selection.js';
import { resolveDesiredState } from './objects/desired.js';
import { CRD, JOB } from './objects/order.js';
import { applyContextOf, type ApplyContext } from './objects/plan-change.js';
import { preflight, type PlannedObject } from './objects/preflight.js';
import { withPlannedEntries, withWrittenEntries, writeInStages, type WrittenObject } from './objects/stages.js';
import { ensureNamespace } from './objects/write.js';
import type { RevisionContext } from './target.js';

/**
 * Writes a revision to the target, for an install, an upgrade or a rollback. The result is the revision's health just
 * after the last write. While a hook runs, the result is `Waiting`, and the next call goes on from where this one stopped.
 */
export async function applyRevision(context: RevisionContext, candidate: Candidate): Promise<ChangeReport<Health>> {
  const { epoch } = context.attempt.ledger;
  const { changeSet, result } = await withChangeSet<Health>((changes) => writeRevision(context, candidate, changes));
  const withoutSecrets = (message: string) => redact(message, candidate.manifests.secrets ?? []);

  if (result instanceof Fault) {
    // The phase InvalidConfig promises that nothing was written. Once writing has begun, the fault is a refusal instead.
    const begun = context.attempt.ledger.epoch !== epoch;
    const faultClass = result.faultClass === 'invalid' && begun ? 'refusal' : result.faultClass;
    return { changeSet, result: new Fault(faultClass, result.reason, withoutSecrets(result.message)) };
  }
  if (!isWaiting(result)) return { changeSet, result };
  return { changeSet, result: { waiting: { ...result.waiting, message: withoutSecrets(result.waiting.message) } } };
}

async function writeRevision(
  context: RevisionContext,
  candidate: Candidate,
  changeSet: ChangeSet,
): Promise<Health | Waiting> {
  const { target, attempt, revisions } = context;
  const { manifests } = candidate;
  const { revision } = candidate.revision;

  // 1. Finish the hooks that an earlier call left running.
  const hooks = new HookRunner(target, attempt, manifests);
  const resuming = unfinishedHookRun(attempt.ledger, candidate);
  const earlierHook = resuming && (await hooks.resume());
  if (earlierHook) return earlierHook;

  // 2. Preflight: dry-run every change, so that a revision which the cluster would refuse changes nothing.
  const hookRun = hookRunFor(attempt.ledger, candidate);
  const beforeHooks =
    hookRun !== undefined && !hookRun.pre?.done && hooksFor(manifests.release, `pre-${hookRun.action}`).length > 0;
  const desired = await resolveDesiredState(target, manifests);
  const applyContext = applyContextOf(target, desired, { purpose: 'apply', keepCrds: candidate.restored });
  const inventory = entriesById(withHealthyObjectsSettled(attempt.ledger));
  let plan = await preflight({ ...applyContext, beforeHooks }, desired, inventory);

  // 3. Record the revision and its objects before writing any, so that a crash leaves nothing untracked.
  if (!resuming) await abandonHooks(target, attempt);
  await attempt.update((ledger) =>
    withPlannedEntries({ ...withCandidate(ledger, candidate, context), hooks: hookRun }, plan, revision),
  );
  if (candidate.packed) await revisions.store(attempt.records, revision, candidate.packed);
  if (attempt.records.mayHaveUnusedRevisions) await revisions.deleteUnused(attempt.records, attempt.ledger);

  // 4. Run the pre-hooks. They may change the cluster, so preflight is repeated after them.
  if (beforeHooks) {
    changeSet.push(...(await writeHookPrerequisites(applyContext, attempt, candidate, plan)));
    const preHook = await hooks.run('pre');
    if (preHook) return preHook;
    plan = await preflight(applyContext, await resolveDesiredState(target, manifests), entriesById(attempt.ledger));
    await attempt.update((ledger) => withPlannedEntries(ledger, plan, revision));
  }

  // 5. Write the objects.
  const written = await writeInStages(applyContext, attempt, plan, revision);
  const changedBeforeHooks = new Set(changeSet.map(({ ref }) => idOf(ref)));
  changeSet.push(...written.filter(({ ref, action }) => action !== 'unchanged' || !changedBeforeHooks.has(idOf(ref))));
  // A Job may finish and be deleted at any moment. It is recorded at once, so that the next call does not run it again.
  const hasJob = written.some(({ ref }) => groupKindOf(ref) === JOB);
  if (hasJob || hooks.arePending('post')) await attempt.update((ledger) => withWrittenEntries(ledger, written));

  // 6. Run the post-hooks, and record that the revision is applied.
  return (await hooks.run('post')) ?? finish(context, applyContext, candidate, written);
}

/** The ledger with the candidate as its current revision. */
function withCandidate(
  before: Ledger,
  { revision, manifests: { release }, packed, restored, onReplace }: Candidate,
  { clusterUid, target }: RevisionContext,
): Ledger {
  const now = new Date().toISOString();
  const ledger = onReplace ? withConclusion(before, onReplace, now) : before;
  const revisionRef = packed && { [revision.revision]: { content: packed.content, parts: packed.parts } };
  const updated = {
    ...ledger,
    target: clusterUid ?? ledger.target,
    installation: target.claim.installation,
    lastRevision: Math.max(ledger.lastRevision, revision.revision),
    lastRelease: release ? Math.max(ledger.lastRelease ?? 0, release.revision) : ledger.lastRelease,
    shelves: { ...ledger.shelves, ...revisionRef },
  };
  return withProgress(updated, beginApply(ledger.progress, revision, restored, now));
}

/** Writes the target namespace and the CRDs of the chart's `crds/` folder, which Helm also creates before any hook. */
async function writeHookPrerequisites(
  context: ApplyContext,
  attempt: Attempt,
  candidate: Candidate,
  plan: PlannedObject[],
): Promise<WrittenObject[]> {
  const { release, targetNamespace } = candidate.manifests;
  const prerequisites = plan.filter(({ desired: { ref } }) =>
    groupKindOf(ref) === CRD
      ? release?.definitions.includes(ref.name)
      : groupKindOf(ref) === 'Namespace' && ref.name === targetNamespace,
  );
  const written = await writeInStages(context, attempt, prerequisites, candidate.revision.revision);
  if (written.length > 0) await attempt.update((ledger) => withWrittenEntries(ledger, written));
  await ensureNamespace(context.target, attempt, targetNamespace);
  return written;
}

/** Judges the objects' health as they were written, and records that the revision is applied. */
async function finish(
  { target, attempt, drift }: RevisionContext,
  applyContext: ApplyContext,
  candidate: Candidate,
  written: WrittenObject[],
): Promise<Health> {
  const entries = entriesById(withWrittenEntries(attempt.ledger, written));
  const objects = written.map(({ ref, desired, live }) => ({ desired, live, entry: entries.get(idOf(ref)) }));
  const health = assessHealth(applyContext, await observeObjects(target, objects, attempt.ledger.progress));

  const now = new Date().toISOString();
  await attempt.update((ledger) => ({
    ...withProgress(withWrittenEntries(ledger, written), finishApply(ledger.progress, now)),
    hooks: ledger.hooks && { ...ledger.hooks, finished: true },
  }));

  const desiredDigest = desiredDigestOf(target, attempt.ledger, candidate.revision.revision, candidate.restored);
  for (const { live } of written) if (live) drift.markClean({ desiredDigest }, live);
  return health;
}
