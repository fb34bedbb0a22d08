import type { Applied } from '../api/activities.js';
import { Fault } from '../api/fault.js';
import { describe, groupKindOf, idOf } from '../api/object.js';
import { beginApply, finishApply, revisionOf } from '../api/progress.js';
import { superseded } from '../apply/attempt.js';
import { continuedRun, isGoingBack, pastOf, reusableRevision, runFor, type Candidate } from '../apply/candidate.js';
import { gatherSightings, verdictOn } from '../apply/evidence.js';
import { hooksFor } from '../apply/hook-runs.js';
import { abandonHooks, Hooks } from '../apply/hooks.js';
import type { Inspection } from '../apply/inspect.js';
import { entriesById, summarise, withConclusion, withEntries, withProgress, type Ledger } from '../apply/ledger.js';
import { CRD, GATEKEEPERS } from '../apply/order.js';
import { planFor, type Plan } from '../apply/plan.js';
import { preflight, type Intent } from '../apply/preflight.js';
import { remove } from '../apply/remove.js';
import { packRevision } from '../apply/revisions.js';
import { rollOut, withIntents, withWritten, type Written } from '../apply/rollout.js';
import { settle } from '../apply/settle.js';
import { ensureNamespace } from '../apply/write.js';
import { inputsOf } from '../kinds/survey.js';
import { scrub } from '../kube/explain.js';
import { readerOf } from '../kube/reader.js';
import type { Inputs } from '../render/inputs.js';
import { announce } from './environment.js';
import { assertActive, inspectionOf, loadRevision, standardOf, visit, type Errand, type Visit } from './visit.js';

export async function applyInputs(errand: Errand, digest: string): Promise<Applied> {
  assertActive(errand.subject);
  const here = await visit(errand);
  const means = { reader: readerOf(here.env.home), extensions: here.env.extensions };
  const inputs = await inputsOf(here.subject, here.site, means).catch((error: unknown) => {
    if (!(error instanceof Fault) || error.faultClass === 'outage') throw error;
  });
  if (inputs?.digest !== digest) throw superseded('the inputs have changed');
  const candidate = (await reuse(here, digest)) ?? (await render(here, inputs));
  return install(here, candidate);
}

export async function restoreRevision(errand: Errand, number: number): Promise<Applied> {
  assertActive(errand.subject);
  const here = await visit(errand);
  const manifests = await loadRevision(here, number);
  const revision = revisionOf(here.attempt.ledger.progress, number);
  if (!revision) throw superseded('the revision is gone');
  await removeNewGatekeepers(here, await planFor(here.site, manifests));
  return install(here, { revision, manifests, restored: true });
}

async function reuse({ env, attempt }: Visit, digest: string): Promise<Candidate | undefined> {
  const revision = reusableRevision(attempt.ledger, digest);
  const manifests = revision && (await env.revisions.load(attempt.records, attempt.ledger, revision.revision));
  return manifests && { revision, manifests, restored: isGoingBack(attempt.ledger, revision) };
}

async function render({ env, subject, site, attempt: { ledger } }: Visit, inputs: Inputs): Promise<Candidate> {
  const { digest } = inputs;
  const manifests = await inputs.render({ cluster: site, cache: env.renders, ...pastOf(ledger) });
  for (const message of manifests.warnings)
    await announce(env, subject, { type: 'Warning', reason: 'RenderWarning', message });
  const packed = await packRevision(manifests);
  const same = ledger.progress.revisions.find(
    (stored) => stored.digest === digest && ledger.shelves[stored.revision]?.content === packed.content,
  );
  const fresh = {
    revision: ledger.lastRevision + 1,
    version: subject.spec.version,
    digest,
    createdAt: new Date().toISOString(),
  };
  return { revision: same ?? fresh, manifests, packed, restored: false };
}

async function install(here: Visit, candidate: Candidate): Promise<Applied> {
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
  let intents = await preflight({ ...context, beforeHooks }, plan, entriesById(attempt.ledger));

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
  if (hooks.arePending('post')) {
    await attempt.update((ledger) => withWritten(ledger, written));
    await hooks.run('post');
  }
  return finish(here, context, candidate, written);
}

/** Records that the revision is written and, if it is healthy already, that it has passed. */
async function finish(here: Visit, context: Inspection, candidate: Candidate, written: Written[]): Promise<Applied> {
  const { env, site, attempt } = here;
  const { revision } = candidate.revision;
  const takingOver = !candidate.restored && !attempt.ledger.progress.revisions.some(({ appliedAt }) => appliedAt);
  const entries = entriesById(withWritten(attempt.ledger, written));
  const found = (await settle(site, written)).map(({ change: { item }, live }) => ({
    item,
    live,
    entry: entries.get(idOf(item.ref)),
  }));
  const health = verdictOn(context, await gatherSightings(site, found));

  const now = new Date().toISOString();
  await attempt.update((ledger) => {
    const applied: Ledger = {
      ...withProgress(withWritten(ledger, written), finishApply(ledger.progress, now)),
      hooks: ledger.hooks && { ...ledger.hooks, finished: true },
    };
    return health.healthy ? withConclusion(applied, { type: 'passed', revision }, now) : applied;
  });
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
  ledger: Ledger,
  { revision, manifests: { release }, packed, restored }: Candidate,
  cluster: string | undefined,
): Ledger {
  const shelf = packed && { [revision.revision]: { content: packed.content, parts: packed.parts } };
  const shelved = {
    ...ledger,
    target: cluster ?? ledger.target,
    lastRevision: Math.max(ledger.lastRevision, revision.revision),
    lastRelease: release ? Math.max(ledger.lastRelease ?? 0, release.revision) : ledger.lastRelease,
    shelves: { ...ledger.shelves, ...shelf },
  };
  return withProgress(shelved, beginApply(ledger.progress, revision, restored));
}

/** A webhook that came with the failed revision, and whose pods never started, would refuse the rollback itself. */
async function removeNewGatekeepers({ site, attempt }: Visit, plan: Plan): Promise<void> {
  const wanted = new Set(plan.items.map(({ ref }) => idOf(ref)));
  const added = attempt.ledger.entries.filter(
    (entry) => GATEKEEPERS.includes(groupKindOf(entry)) && !entry.settled && !wanted.has(idOf(entry)),
  );
  const gone = (await remove(site, attempt, added)).filter(({ result }) => result !== 'kept').map(({ entry }) => entry);
  if (gone.length > 0) await attempt.update((ledger) => withEntries(ledger, [], gone));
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
