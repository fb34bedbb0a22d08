import { describe, refOf } from '../../api/object.js';
import { renderHistoryOf, reusableRevision } from '../../apply/candidate.js';
import { RevisionStore, type Manifests } from '../../records/revisions.js';
import type { RenderCache } from '../../render/cache.js';
import type { Preview } from './session.js';

/** What the operator would apply: a stored revision if one has these inputs, and otherwise a new render. */
export async function manifestsFor(preview: Preview, cache: RenderCache): Promise<Manifests & { origins?: string[] }> {
  const { addon, target, inputs, ledger } = preview;
  const stored = await storedManifests(preview, reusableRevision(ledger, inputs.digest)?.revision);
  if (stored) return stored;
  const rendered = await inputs.render({ cluster: target, cache, ...renderHistoryOf(ledger) });
  for (const warning of rendered.warnings) console.error(`fitout: ${describe(refOf(addon.object))}: ${warning}`);
  return rendered;
}

export async function storedManifests({ records, ledger }: Preview, revision?: number): Promise<Manifests | undefined> {
  return revision === undefined ? undefined : new RevisionStore().load(records, ledger, revision);
}
