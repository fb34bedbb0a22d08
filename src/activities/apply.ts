import type { ApplyResult } from '../api/activities.js';
import { isDefinite } from '../api/fault.js';
import { groupKindOf, idOf } from '../api/object.js';
import { revisionOf, type Conclusion } from '../api/progress.js';
import { isGoingBack, pastOf, reusableRevision, type Candidate } from '../apply/candidate.js';
import { resolveDesiredState, type DesiredState } from '../apply/objects/desired.js';
import { ADMISSION_KINDS } from '../apply/objects/order.js';
import { remove } from '../apply/objects/remove.js';
import { inputsOf } from '../kinds/references.js';
import { readerOf } from '../kube/reader.js';
import { superseded } from '../records/attempt.js';
import { withEntries } from '../records/ledger.js';
import { packRevision } from '../records/revisions.js';
import type { Inputs } from '../render/inputs.js';
import { assertActive, connectTarget, loadRevision, type ActivityContext, type TargetContext } from './context.js';
import { emitEvent } from './environment.js';
import { install } from './install.js';

export async function applyInputs(
  activity: ActivityContext,
  digest: string,
  onReplace?: Conclusion,
): Promise<ApplyResult> {
  assertActive(activity.addon);
  const context = await connectTarget(activity);
  const means = { reader: readerOf(context.env.management), extensions: context.env.extensions };
  const inputs = await inputsOf(context.addon, context.target, means).catch((error: unknown) => {
    if (!isDefinite(error)) throw error;
  });
  if (inputs?.digest !== digest) throw superseded('the inputs have changed');
  const candidate = (await reuse(context, digest)) ?? (await render(context, inputs));
  return install(context, { ...candidate, onReplace });
}

export async function restoreRevision(
  activity: ActivityContext,
  number: number,
  onReplace?: Conclusion,
): Promise<ApplyResult> {
  assertActive(activity.addon);
  const context = await connectTarget(activity);
  const manifests = await loadRevision(context, number);
  const revision = revisionOf(context.attempt.ledger.progress, number);
  if (!revision) throw superseded('the revision is gone');
  await removeNewGatekeepers(context, await resolveDesiredState(context.target, manifests));
  return install(context, { revision, manifests, restored: true, onReplace });
}

async function reuse({ env, attempt }: TargetContext, digest: string): Promise<Candidate | undefined> {
  const revision = reusableRevision(attempt.ledger, digest);
  const manifests = revision && (await env.revisions.load(attempt.records, attempt.ledger, revision.revision));
  return manifests && { revision, manifests, restored: isGoingBack(attempt.ledger, revision) };
}

async function render({ env, addon, target, attempt: { ledger } }: TargetContext, inputs: Inputs): Promise<Candidate> {
  const { digest } = inputs;
  const manifests = await inputs.render({ cluster: target, cache: env.renders, ...pastOf(ledger) });
  for (const message of manifests.warnings)
    await emitEvent(env, addon, { type: 'Warning', reason: 'RenderWarning', message });
  const packed = await packRevision(manifests);
  const same = ledger.progress.revisions.find(
    (stored) => stored.digest === digest && ledger.shelves[stored.revision]?.content === packed.content,
  );
  const fresh = {
    revision: ledger.lastRevision + 1,
    version: addon.spec.version,
    digest,
    createdAt: new Date().toISOString(),
  };
  return { revision: same ?? fresh, manifests, packed, restored: false };
}

/** A webhook that came with the failed revision, and whose pods never started, would refuse the rollback itself. */
async function removeNewGatekeepers({ target, attempt }: TargetContext, plan: DesiredState): Promise<void> {
  const wanted = new Set(plan.items.map(({ ref }) => idOf(ref)));
  const added = attempt.ledger.entries.filter(
    (entry) => ADMISSION_KINDS.includes(groupKindOf(entry)) && !entry.settled && !wanted.has(idOf(entry)),
  );
  const gone = (await remove(target, attempt, added))
    .filter(({ result }) => result !== 'kept')
    .map(({ entry }) => entry);
  if (gone.length > 0) await attempt.update((ledger) => withEntries(ledger, [], gone));
}
