import type { Applied } from '../api/activities.js';
import { isDefinite } from '../api/fault.js';
import { groupKindOf, idOf } from '../api/object.js';
import { revisionOf, type Conclusion } from '../api/progress.js';
import { superseded } from '../apply/attempt.js';
import { isGoingBack, pastOf, reusableRevision, type Candidate } from '../apply/candidate.js';
import { withEntries } from '../apply/ledger.js';
import { GATEKEEPERS } from '../apply/order.js';
import { planFor, type Plan } from '../apply/plan.js';
import { remove } from '../apply/remove.js';
import { packRevision } from '../apply/revisions.js';
import { inputsOf } from '../kinds/survey.js';
import { readerOf } from '../kube/reader.js';
import type { Inputs } from '../render/inputs.js';
import { announce } from './environment.js';
import { install } from './install.js';
import { assertActive, loadRevision, visit, type Errand, type Visit } from './visit.js';

export async function applyInputs(errand: Errand, digest: string, onReplace?: Conclusion): Promise<Applied> {
  assertActive(errand.subject);
  const here = await visit(errand);
  const means = { reader: readerOf(here.env.home), extensions: here.env.extensions };
  const inputs = await inputsOf(here.subject, here.site, means).catch((error: unknown) => {
    if (!isDefinite(error)) throw error;
  });
  if (inputs?.digest !== digest) throw superseded('the inputs have changed');
  const candidate = (await reuse(here, digest)) ?? (await render(here, inputs));
  return install(here, { ...candidate, onReplace });
}

export async function restoreRevision(errand: Errand, number: number, onReplace?: Conclusion): Promise<Applied> {
  assertActive(errand.subject);
  const here = await visit(errand);
  const manifests = await loadRevision(here, number);
  const revision = revisionOf(here.attempt.ledger.progress, number);
  if (!revision) throw superseded('the revision is gone');
  await removeNewGatekeepers(here, await planFor(here.site, manifests));
  return install(here, { revision, manifests, restored: true, onReplace });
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

/** A webhook that came with the failed revision, and whose pods never started, would refuse the rollback itself. */
async function removeNewGatekeepers({ site, attempt }: Visit, plan: Plan): Promise<void> {
  const wanted = new Set(plan.items.map(({ ref }) => idOf(ref)));
  const added = attempt.ledger.entries.filter(
    (entry) => GATEKEEPERS.includes(groupKindOf(entry)) && !entry.settled && !wanted.has(idOf(entry)),
  );
  const gone = (await remove(site, attempt, added)).filter(({ result }) => result !== 'kept').map(({ entry }) => entry);
  if (gone.length > 0) await attempt.update((ledger) => withEntries(ledger, [], gone));
}
