// Builds the spec of one cluster's member from the set's template, and lists the data that the template refers to.
import type { AddonSpec } from '../api/addon.js';
import { invalid } from '../api/fault.js';
import { shorten } from '../kube/naming.js';
import { mergeValues, substituteText } from '../render/index.js';
import type { Cluster, StoredRevision, Template } from './model.js';
import { matchesSelector } from './selection.js';

/** A ConfigMap or Secret that a template reads manifests or values from. */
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
    selector ? matchesSelector(selector, labels) : clusters?.includes(name),
  );
}

/** The version that an override pins the cluster to, if any. */
export function pinnedVersionOf(template: Template, cluster: Cluster): string | undefined {
  return overridesFor(template, cluster).findLast(({ version }) => version)?.version;
}

/** Whether the name of the source's ConfigMap has a `${cluster.*}` placeholder, and so differs between clusters. */
export function hasPerClusterSource({ template }: Template): boolean {
  return template.spec.source.configMap?.name.includes('${cluster.') ?? false;
}

/**
 * The ConfigMap that holds the manifests for this version and cluster, or undefined if the source is of another type.
 */
export function sourceReferenceOf({ template }: Template, version: string, cluster?: Cluster): Reference | undefined {
  const name = template.spec.source.configMap?.name;
  if (name === undefined) return undefined;
  const filled = substituteText(name, { version, cluster }, 'spec.template.spec.source.configMap.name');
  return { kind: 'ConfigMap', name: filled, optional: false };
}

/**
 * The references that are the same for every cluster. A source's credentials are left out: they do not change what is
 * installed, and a rotated one must take effect at once, not wave by wave.
 */
export function sharedReferences(template: Template): Reference[] {
  const { spec } = template.template;
  const versions = [spec.version, ...template.overrides.flatMap(({ version }) => version ?? [])];
  const sources = hasPerClusterSource(template)
    ? []
    : versions.flatMap((version) => sourceReferenceOf(template, version) ?? []);
  return [...sources, ...spec.valuesFrom.map(({ kind, name, optional }) => ({ kind, name, optional }))];
}

/** Patterns for `Kind/name` that match whatever the template could refer to, for any version and cluster. */
export function referencePatternsOf({ template: { spec } }: Template): RegExp[] {
  const source = spec.source.configMap?.name;
  const keys = [
    ...(source === undefined ? [] : [{ kind: 'ConfigMap' as const, name: source }]),
    ...spec.valuesFrom,
  ].map(referenceKey);
  return keys.map((key) => {
    // Only the text before the first placeholder and after the last is compared. A wildcard for each placeholder would
    // let a crafted name make the pattern slow.
    const literals = key.split(/\$\{[^}]*\}/).map((literal) => literal.replace(/\W/g, '\\$&'));
    return new RegExp(`^${literals.length > 1 ? [literals[0], literals.at(-1)].join('.*') : literals.join('')}$`);
  });
}

/**
 * Returns the spec of one cluster's member, which refers to the revision's snapshots in place of the originals. Throws
 * an `invalid` fault if the cluster's source ConfigMap has no snapshot.
 */
export function memberSpec(template: Template, { data }: StoredRevision, set: string, cluster: Cluster): AddonSpec {
  const { spec } = template.template;
  const version = pinnedVersionOf(template, cluster) ?? spec.version;
  const values = overridesFor(template, cluster).reduce(
    (all, override) => mergeValues(all, override.values ?? {}),
    spec.values,
  );
  const reference = sourceReferenceOf(template, version, cluster);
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
