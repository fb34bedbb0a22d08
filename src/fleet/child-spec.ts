import type { AddonSpec } from '../api/addon.js';
import { invalid } from '../api/fault.js';
import { shorten } from '../kube/naming.js';
import { substituteText } from '../render/placeholders.js';
import { mergeValues } from '../render/values.js';
import type { Cluster, StoredRevision, Template } from './model.js';
import { matches } from './selection.js';

export interface Reference {
  kind: 'ConfigMap' | 'Secret';
  name: string;
  optional: boolean;
}

export function referenceKey({ kind, name }: Pick<Reference, 'kind' | 'name'>): string {
  return `${kind}/${name}`;
}

function overridesFor({ overrides }: Template, { name, labels }: Cluster): Template['overrides'] {
  return overrides.filter(({ clusters, selector }) =>
    selector ? matches(selector, labels) : clusters?.includes(name),
  );
}

export function pinOf(template: Template, cluster: Cluster): string | undefined {
  return overridesFor(template, cluster).findLast(({ version }) => version)?.version;
}

/** Whether the source's ConfigMap differs from cluster to cluster. */
export function hasClusterSource({ template }: Template): boolean {
  return template.spec.source.configMap?.name.includes('${cluster.') ?? false;
}

/** The ConfigMap that holds the manifests for this version, and for this cluster if it matters. */
export function sourceOf({ template }: Template, version: string, cluster?: Cluster): Reference | undefined {
  const name = template.spec.source.configMap?.name;
  if (name === undefined) return undefined;
  const filled = substituteText(name, { version, cluster }, 'spec.template.spec.source.configMap.name');
  return { kind: 'ConfigMap', name: filled, optional: false };
}

/** What every cluster shares. A source's credentials are not among them: they are no input, and must rotate at once. */
export function sharedReferences(template: Template): Reference[] {
  const { spec } = template.template;
  const versions = [spec.version, ...template.overrides.flatMap(({ version }) => version ?? [])];
  const sources = hasClusterSource(template) ? [] : versions.flatMap((version) => sourceOf(template, version) ?? []);
  return [...sources, ...spec.valuesFrom.map(({ kind, name, optional }) => ({ kind, name, optional }))];
}

/** Patterns for `Kind/name` that match whatever the template could refer to, for any version and cluster. */
export function namePatternsOf({ template: { spec } }: Template): RegExp[] {
  const source = spec.source.configMap?.name;
  const keys = [
    ...(source === undefined ? [] : [{ kind: 'ConfigMap' as const, name: source }]),
    ...spec.valuesFrom,
  ].map(referenceKey);
  return keys.map((key) => {
    // Only the ends are compared, so that no name can make the pattern slow.
    const literals = key.split(/\$\{[^}]*\}/).map((literal) => literal.replace(/\W/g, '\\$&'));
    return new RegExp(`^${literals.length > 1 ? [literals[0], literals.at(-1)].join('.*') : literals.join('')}$`);
  });
}

/** One cluster's spec, pointing at the revision's snapshots. Throws an `invalid` fault if its own data is missing. */
export function childSpec(template: Template, { data }: StoredRevision, set: string, cluster: Cluster): AddonSpec {
  const { spec } = template.template;
  const version = pinOf(template, cluster) ?? spec.version;
  const values = overridesFor(template, cluster).reduce(
    (all, override) => mergeValues(all, override.values ?? {}),
    spec.values,
  );
  const reference = sourceOf(template, version, cluster);
  const snapshot = reference && data[referenceKey(reference)];
  if (reference && !snapshot) throw invalid('SourceNotFound', `ConfigMap ${reference.name} does not exist.`);
  return {
    ...spec,
    cluster: cluster.name,
    serviceAccountName: '',
    version,
    releaseName: spec.releaseName ?? shorten(set, 53),
    values,
    valuesFrom: spec.valuesFrom.flatMap((from) => {
      const name = data[referenceKey(from)];
      return name ? [{ ...from, name }] : [];
    }),
    source: snapshot ? { configMap: { ...spec.source.configMap, name: snapshot } } : spec.source,
  };
}
