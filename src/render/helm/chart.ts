import { isDeepStrictEqual } from 'node:util';
import { invalid } from '../../api/fault.js';
import { describe, idOf, refOf } from '../../api/object.js';
import { HOOK_ANNOTATION, type Release } from '../../api/source.js';
import { rethrowAsFault } from '../../kube/faults.js';
import { stringifyJson } from '../../kube/json.js';
import { sha256, type RenderCache } from '../cache.js';
import type { Manifest } from '../manifests.js';
import type { Values } from '../values.js';
import { inspectChart, traitsOf, type ChartFacts } from './archive.js';
import { readCapabilities, withDefinitions } from './capabilities.js';
import { findPredecessor, type Predecessor, type RenderCluster } from './predecessor.js';
import { renderDefinitions, renderTemplates, type Invocation, type Templating } from './template.js';

export interface ChartRequest {
  /** How messages name the chart. */
  name: string;
  archive: Buffer;
  releaseName: string;
  namespace: string;
  values: Values;
  secrets: string[];
  skipSchemaValidation: boolean;
  /** The `.Release.Revision` of what Fitout installed last, or 0 before the first install. */
  lastRelease: number;
  cluster: RenderCluster;
  cache: RenderCache;
}

export interface RenderedChart {
  /** The hooks are still among them, so that patches reach those too. */
  manifests: Manifest[];
  release: Omit<Release, 'hooks'>;
  warnings: string[];
}

export async function renderChart(request: ChartRequest): Promise<RenderedChart> {
  const { name, archive, releaseName, namespace, values, skipSchemaValidation, lastRelease, cluster, cache } = request;
  const hash = sha256(archive);
  const chart = await cache.computed(['chart', name, hash], () => inspectChart(archive, name));
  if (chart.externalSchema && !skipSchemaValidation) {
    const why = 'refers to another document, which Helm may not open here, or is not JSON';
    throw invalid(
      'NotAllowed',
      `${name}: ${chart.externalSchema} ${why}. Set spec.skipSchemaValidation to do without it.`,
    );
  }
  const capabilities = await readCapabilities(cluster.client).catch(
    rethrowAsFault({ kind: 'The APIs of', name: cluster.client.name }),
  );
  const predecessor = lastRelease === 0 ? await findPredecessor(cluster, releaseName, namespace) : undefined;
  const unchanged = predecessor !== undefined && isSame(predecessor, chart, values);
  const revision = (predecessor?.record.version ?? lastRelease) + (unchanged ? 0 : 1);

  const traits = [chart.traits, traitsOf([stringifyJson(values)])];
  const has = (trait: keyof typeof chart.traits) => traits.some((found) => found[trait]);
  const invocation: Invocation = {
    ...{ releaseName, namespace, values, capabilities, skipSchemaValidation },
    revision: has('usesRevision') ? revision : Math.min(revision, 2),
  };
  // A render that is shared is given no cluster to read, so it cannot carry one addon's data to another.
  const client = has('looksUp') ? cluster.client : undefined;
  const templating = { ...invocation, name, archive, client, secrets: request.secrets };
  const render = () => template(chart, templating, unchanged ? predecessor.manifests : undefined);
  const shared = !has('looksUp') && !has('random') && !unchanged;
  const { definitions, templates } = await (shared ? cache.computed(['helm', hash, invocation], render) : render());

  const manifests = [...definitions, ...templates.map((manifest) => marked(manifest, request))];
  return {
    manifests,
    release: {
      name: releaseName,
      revision,
      definitions: definitions.map(({ object }) => object.metadata.name),
      takeover: predecessor && { unchanged },
    },
    warnings: predecessor ? leftBehind(predecessor, manifests) : [],
  };
}

/** What Helm has `installed` is used as it is. Rendering it again could change generated values, and restart pods. */
async function template(
  chart: ChartFacts,
  templating: Templating,
  installed?: Manifest[],
): Promise<{ definitions: Manifest[]; templates: Manifest[] }> {
  const seeing = (definitions: Manifest[]) => {
    const objects = definitions.map(({ object }) => object);
    return { ...templating, capabilities: withDefinitions(templating.capabilities, objects) };
  };
  const all = chart.subchartsHaveDefinitions ? await renderDefinitions(seeing(chart.definitions)) : chart.definitions;
  // A subchart that is used under two aliases brings its CRDs twice.
  const definitions = [...new Map(all.map((manifest) => [idOf(refOf(manifest.object)), manifest])).values()];
  return { definitions, templates: installed ?? (await renderTemplates(seeing(definitions))) };
}

function isSame({ record }: Predecessor, { name, version }: ChartFacts, values: Values): boolean {
  const { metadata } = record.chart ?? {};
  return (
    record.info?.status === 'deployed' &&
    metadata?.name === name &&
    metadata.version === version &&
    isDeepStrictEqual(record.config ?? {}, JSON.parse(stringifyJson(values)))
  );
}

/** Helm puts these on every object that is no hook, and needs them to take a release back. */
function marked({ object, origin }: Manifest, { releaseName, namespace }: ChartRequest): Manifest {
  const { labels, annotations } = object.metadata;
  if (annotations?.[HOOK_ANNOTATION] !== undefined) return { object, origin };
  const metadata = {
    ...object.metadata,
    labels: { ...labels, 'app.kubernetes.io/managed-by': 'Helm' },
    annotations: {
      ...annotations,
      'meta.helm.sh/release-name': releaseName,
      'meta.helm.sh/release-namespace': namespace,
    },
  };
  return { object: { ...object, metadata }, origin };
}

function leftBehind(predecessor: Predecessor, manifests: Manifest[]): string[] {
  const names = (list: Manifest[]) =>
    list
      .filter(({ object }) => object.metadata.annotations?.[HOOK_ANNOTATION] === undefined)
      .map(({ object }) => describe({ kind: object.kind, name: object.metadata.name }));
  const wanted = new Set(names(manifests));
  const left = names(predecessor.manifests).filter((name) => !wanted.has(name));
  return left.length > 0
    ? [`Helm's release had objects that this render lacks. They stay, unmanaged: ${left.join(', ')}.`]
    : [];
}
