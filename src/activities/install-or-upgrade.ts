import { isWaiting, type ApplyResult, type Waiting } from '../api/activities.js';
import { isDefinite } from '../api/fault.js';
import { isFirstInstall, type Conclusion } from '../api/progress.js';
import { applyRevision, isRollback, renderHistoryOf, reusableRevision, type Candidate } from '../apply/index.js';
import { inputsOf } from '../kinds/index.js';
import { readerOf } from '../kube/reader.js';
import { packRevision, summarise, superseded, type Manifests } from '../records/index.js';
import type { Inputs } from '../render/index.js';
import { assertActive, connectTarget, type ActivityContext, type TargetContext } from './context.js';
import { emitEvent, publishChanges } from './events.js';

/** Renders the inputs that have this digest, or reuses the revision that was rendered from them, and applies it. */
export async function applyInputs(
  activity: ActivityContext,
  digest: string,
  onReplace?: Conclusion,
): Promise<ApplyResult | Waiting> {
  assertActive(activity.addon);
  const context = await connectTarget(activity);
  const inputs = await readInputs(context, digest);
  const candidate = (await storedCandidate(context, digest)) ?? (await renderCandidate(context, inputs));

  const firstInstall = !candidate.restored && isFirstInstall(context.attempt.ledger.progress);
  const health = await publishChanges(context, await applyRevision(context, { ...candidate, onReplace }));
  if (isWaiting(health)) return health;
  if (firstInstall) await publishHelmTakeover(context, candidate.manifests);
  return { ledger: summarise(context.attempt.ledger), health };
}

/** If the inputs have changed or become invalid since the workflow read them, the workflow must read them again. */
async function readInputs({ env, addon, target }: TargetContext, digest: string): Promise<Inputs> {
  const dependencies = { reader: readerOf(env.management), extensions: env.extensions };
  const inputs = await inputsOf(addon, target, dependencies).catch((error: unknown) => {
    if (!isDefinite(error)) throw error;
  });
  if (inputs?.digest !== digest) throw superseded('the inputs have changed');
  return inputs;
}

async function storedCandidate({ revisions, attempt }: TargetContext, digest: string): Promise<Candidate | undefined> {
  const revision = reusableRevision(attempt.ledger, digest);
  const manifests = revision && (await revisions.load(attempt.records, attempt.ledger, revision.revision));
  return manifests && { revision, manifests, restored: isRollback(attempt.ledger, revision) };
}

async function renderCandidate({ env, addon, target, attempt }: TargetContext, inputs: Inputs): Promise<Candidate> {
  const { ledger } = attempt;
  const { digest } = inputs;
  const manifests = await inputs.render({ cluster: target, cache: env.renders, ...renderHistoryOf(ledger) });
  for (const message of manifests.warnings) {
    await emitEvent(env, addon, { type: 'Warning', reason: 'RenderWarning', message });
  }

  // A render that gives the same manifests as an earlier one, as a retry usually does, keeps that revision's number.
  const packed = await packRevision(manifests);
  const revision = ledger.progress.revisions.find(
    (stored) => stored.digest === digest && ledger.shelves[stored.revision]?.content === packed.content,
  ) ?? { revision: ledger.lastRevision + 1, version: addon.spec.version, digest, createdAt: new Date().toISOString() };
  return { revision, manifests, packed, restored: false };
}

async function publishHelmTakeover(
  { env, addon }: TargetContext,
  { release, targetNamespace }: Manifests,
): Promise<void> {
  if (!release?.takeover) return;
  const retire = `kubectl delete secret --namespace ${targetNamespace} --selector owner=helm,name=${release.name}`;
  const message = `Took over the Helm release ${release.name}. Helm's records are left, and "helm uninstall" would delete the objects. To retire the records, run: ${retire}`;
  await emitEvent(env, addon, { type: 'Normal', reason: 'HelmReleaseTakenOver', message });
}
