import type { AddonSpec } from '../api/addon.js';
import { invalid } from '../api/fault.js';
import type { KubeObject } from '../api/object.js';
import { HOOK_ANNOTATION, type Release } from '../api/source.js';
import { redact, redactFault } from '../kube/faults.js';
import { RenderCache, sha256, type Asker } from './cache.js';
import type { Transformation } from './extensions.js';
import { renderChart, type RenderedChart } from './helm/chart.js';
import { offlineCluster } from './helm/offline.js';
import type { RenderCluster } from './helm/predecessor.js';
import { LIMITS, tooManyObjects } from './limits.js';
import type { Manifest } from './manifests.js';
import { parseManifests } from './parser.js';
import { applyPatches } from './patches.js';
import type { Scope } from './placeholders.js';
import type { Source } from './source.js';
import type { Values } from './values.js';

/** A spec with its references read. */
export interface Recipe {
  source: Source;
  scope: Scope;
  /** `defaults` come from integrations, and fill placeholders only. */
  readValues(): Promise<{ values: Values; defaults: Values; secrets: string[] }>;
  patches: AddonSpec['patches'];
  transformations: Transformation[];
  targetNamespace: string;
  releaseName: string;
  skipSchemaValidation: boolean;
  asker: Asker;
}

/** Where and when a render happens. */
export interface RenderContext {
  /** The target, under the addon's identity. Without it, a chart sees an empty cluster. */
  cluster?: RenderCluster;
  cache?: RenderCache;
  /** The `.Release.Revision` of what is installed, or 0 if nothing is. */
  lastRelease?: number;
  /** Nothing that was fetched before this time is used. */
  retriedAt?: number;
}

/** Its objects may be shared with other addons, so callers must not modify them. */
export interface Rendered {
  objects: KubeObject[];
  /** Where each object was read from, for messages. */
  origins?: string[];
  targetNamespace: string;
  release?: Release;
  /** The values that came from Secrets. */
  secrets: string[];
  warnings: string[];
}

type Produced = Pick<RenderedChart, 'manifests'> & Partial<RenderedChart>;

const MAX_RELEASE_NAME = 53;

/** Fetches, renders, patches and transforms, in that order. Throws a `Fault`. */
export async function render(recipe: Recipe, context: RenderContext): Promise<Rendered> {
  const { source, scope, targetNamespace, transformations } = recipe;
  const cache = context.cache ?? new RenderCache();
  const given = await recipe.readValues();
  const { secrets } = given;
  try {
    const produced = await produce(recipe, given, { ...context, cache });
    const patched = await applyPatches(produced.manifests, recipe.patches, { scope, targetNamespace, secrets, cache });
    const isHook = (object: KubeObject) =>
      produced.release && object.metadata.annotations?.[HOOK_ANNOTATION] !== undefined;
    const { manifests } = patched;
    if (manifests.length > LIMITS.objects) throw tooManyObjects(source.name);
    if (manifests.length === 0) {
      throw invalid('EmptySource', `${source.name} holds no objects. To remove everything, delete the Addon.`);
    }

    const read = manifests.map(({ object }) => object);
    // A transformation may change what it is given.
    const all = transformations.reduce(
      (objects, transformation) => transformation.apply(objects),
      transformations.length > 0 ? structuredClone(read) : read,
    );
    const origins = manifests.filter(({ object }) => !isHook(object)).map(({ origin }) => origin);
    if (origins.length === 0)
      throw invalid('EmptySource', `${source.name} holds hooks, but no objects to keep installed.`);
    return {
      objects: all.filter((object) => !isHook(object)),
      origins: all.length === read.length ? origins : undefined,
      targetNamespace,
      release: produced.release && { ...produced.release, hooks: all.filter(isHook) },
      secrets,
      warnings: [...(produced.warnings ?? []), ...patched.warnings].map((warning) => redact(warning, secrets)),
    };
  } catch (error) {
    throw redactFault(error, secrets);
  }
}

async function produce(
  { source, scope, asker, releaseName, targetNamespace, skipSchemaValidation }: Recipe,
  { values, defaults, secrets }: Awaited<ReturnType<Recipe['readValues']>>,
  { cache, cluster = offlineCluster(), lastRelease = 0, retriedAt }: RenderContext & { cache: RenderCache },
): Promise<Produced> {
  const { name } = source;
  const content = await source.open(cache, { ...asker, retriedAt });
  if (content.type === 'objects') return content;
  if (content.type === 'chart') {
    if (releaseName.length > MAX_RELEASE_NAME) {
      throw invalid('InvalidSpec', `spec.releaseName is needed: Helm allows a name ${MAX_RELEASE_NAME} characters.`);
    }
    const release = { releaseName, namespace: targetNamespace, values, secrets, skipSchemaValidation, lastRelease };
    return renderChart({ name, archive: content.archive, ...release, cluster, cache });
  }

  const { type, files } = content;
  const filling = { version: scope.version, values: { ...defaults, ...values } };
  const scopes = { own: { ...scope, ...filling }, plain: { ...filling, valuesOnly: true }, built: undefined };
  // An `own` source's fingerprint has the cluster's facts that it uses, so clusters that differ in others share.
  const key = [type, filling, source.fingerprint, files.map((file) => [file.name, sha256(file.content)])];
  const manifests: Manifest[] = await cache.computed(key, () => parseManifests(name, files, scopes[type]));
  return { manifests };
}
