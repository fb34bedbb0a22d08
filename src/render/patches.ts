import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { AddonSpec } from '../api/addon.js';
import { invalid } from '../api/fault.js';
import { groupOf, isRecord, refOf, selects, type ObjectSelector } from '../api/object.js';
import { secretsIn } from '../api/source.js';
import { stringifyJson } from '../kube/json.js';
import { sha256, type RenderCache } from './cache.js';
import { kustomizeBuild } from './kustomize.js';
import type { Manifest } from './manifests.js';
import { parseDocuments, parseManifests } from './parser.js';
import { substituteValues, type Scope } from './placeholders.js';
import { forGoYaml, inWorkspace } from './program.js';

export interface Patching {
  scope: Scope;
  targetNamespace: string;
  secrets: string[];
  cache: RenderCache;
}

interface Patch {
  name: string;
  target: ObjectSelector;
  body: Record<string, unknown> | unknown[];
}

/** Applies the patches in order. One that selects nothing is no error, as in Kustomize, but gives a warning. */
export async function applyPatches(
  given: Manifest[],
  patches: AddonSpec['patches'],
  patching: Patching,
): Promise<{ manifests: Manifest[]; warnings: string[] }> {
  let manifests = given;
  const warnings: string[] = [];
  for (const [index, spec] of patches.entries()) {
    for (const patch of await readPatch(spec, `spec.patches[${index}]`, patching.scope)) {
      const chosen = manifests.filter(({ object }) =>
        selects(patch.target, { namespace: patching.targetNamespace, ...refOf(object) }),
      );
      if (chosen.length === 0) {
        warnings.push(`${patch.name} selects no object, so it changes nothing.`);
        continue;
      }
      const patched = await patchWithKustomize(chosen, patch, patching);
      // A patch deletes all that it selects or none, and Kustomize keeps their order.
      const results = new Map(chosen.map((manifest, place) => [manifest, patched[place]?.object]));
      manifests = manifests.flatMap((manifest) => {
        const object = results.has(manifest) ? results.get(manifest) : manifest.object;
        return object ? [{ ...manifest, object }] : [];
      });
    }
  }
  return { manifests, warnings };
}

async function readPatch(spec: AddonSpec['patches'][number], name: string, scope: Scope): Promise<Patch[]> {
  const target = spec.target && (substituteValues(spec.target, scope, `${name}.target`) as ObjectSelector);
  const bodies = await parseDocuments({ name: `${name}.patch`, content: spec.patch }, scope);
  if (bodies.length === 0) throw invalid('InvalidPatch', `${name}.patch is empty.`);
  return bodies.map((body) => {
    if (!isRecord(body) && !Array.isArray(body)) {
      throw invalid('InvalidPatch', `${name}.patch must be a map to merge, or a list of JSON patch operations.`);
    }
    return { name, body, target: target ?? namedBy(body, name) };
  });
}

function namedBy(body: Patch['body'], patchName: string): ObjectSelector {
  const { apiVersion, kind, metadata } = isRecord(body) ? body : {};
  const { name, namespace } = isRecord(metadata) ? metadata : {};
  if (typeof kind !== 'string' || typeof name !== 'string') {
    throw invalid('InvalidPatch', `${patchName} needs a target, since the patch has no kind and metadata.name.`);
  }
  const group = typeof apiVersion === 'string' ? groupOf(apiVersion) : undefined;
  return { group, kind, name, namespace: typeof namespace === 'string' ? namespace : undefined };
}

/** Kustomize sees only the selected objects, so the others stay exactly as they are, and large CRDs cost nothing. */
function patchWithKustomize(chosen: Manifest[], { name, body }: Patch, patching: Patching): Promise<Manifest[]> {
  // Kustomize wants a merge patch to look like an object, and with a target ignores which.
  const identity = { apiVersion: 'v1', kind: 'Any', metadata: { name: 'any' } };
  const whole = isRecord(body)
    ? { ...identity, ...body, metadata: { ...identity.metadata, ...(body.metadata as object | undefined) } }
    : body;
  const files = {
    'objects.yaml': chosen.map(({ object }) => stringifyJson(object)).join('\n---\n'),
    'patch.yaml': stringifyJson(whole),
    'kustomization.yaml': JSON.stringify({
      resources: ['objects.yaml'],
      patches: [{ path: 'patch.yaml', target: { name: '.*' } }],
      sortOptions: { order: 'fifo' },
    }),
  };
  return patching.cache.computed(['patch', name, Object.values(files).map(sha256)], () =>
    inWorkspace(async (workspace) => {
      for (const [file, json] of Object.entries(files)) await writeFile(join(workspace, file), forGoYaml(json));
      const secrets = [...patching.secrets, ...chosen.flatMap(({ object }) => secretsIn(object))];
      const content = await kustomizeBuild(workspace, { workspace, name, secrets, reason: 'InvalidPatch' });
      return parseManifests(name, [{ name: `the result of ${name}`, content }]);
    }),
  );
}
