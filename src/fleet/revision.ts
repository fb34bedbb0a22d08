import type { AddonSetSpec } from '../api/addon-set.js';
import { Fault, invalid } from '../api/fault.js';
import { digestOf } from '../kube/json.js';
import { hasClusterSource, pinOf, referenceKey, sharedReferences, sourceOf, type Reference } from './child-spec.js';
import type { Child, Cluster, SetRecord, StoredRevision, Template } from './model.js';
import { beginRollout } from './rollout.js';

type Take = (reference: Reference) => Promise<string | undefined>;

export function templateOf({ template, overrides }: AddonSetSpec): Template {
  return { template, overrides: overrides.map(({ reason, ...override }) => override) };
}

export function referencesOf(template: Template, clusters: Cluster[]): Reference[] {
  return [...sharedReferences(template), ...clusterReferences(template, clusters)];
}

/**
 * The record with a rollout of what the template and its data are now; the same record if that is under way already.
 * A cluster that joins and brings a ConfigMap of its own adds to the revision. It does not make a new one, which would
 * void approvals and end a hold.
 */
export async function withWanted(
  record: SetRecord,
  template: Template,
  clusters: Cluster[],
  take: Take,
): Promise<SetRecord> {
  const data: StoredRevision['data'] = {};
  for (const reference of sharedReferences(template)) {
    const snapshot = await take(reference);
    if (!snapshot && !reference.optional) {
      throw invalid(
        'SourceNotFound',
        `spec.template refers to ${reference.kind} ${reference.name}, which does not exist.`,
      );
    }
    data[referenceKey(reference)] = snapshot ?? null;
  }
  Object.assign(data, await clusterData(template, clusters, take));

  const digest = digestOf(template);
  const id = record.rollout?.revision ?? '';
  const stored = record.revisions[id];
  if (
    stored?.template === digest &&
    Object.entries(data).every(([key, name]) => !(key in stored.data) || stored.data[key] === name)
  ) {
    return extended(record, id, data);
  }
  const revision = digestOf([digest, data]).slice(0, 10);
  const rollout = beginRollout(record, revision);
  const fresh = { version: template.template.spec.version, rollout: rollout.number, template: digest, data };
  return { revisions: { [revision]: fresh, ...record.revisions }, rollout };
}

/** Adds to an earlier revision what clusters that have joined since need for it. */
export async function withClusterData(
  record: SetRecord,
  id: string,
  template: Template,
  given: { clusters: Cluster[]; take: Take },
): Promise<SetRecord> {
  const known = record.revisions[id]?.data ?? {};
  const take: Take = (reference) =>
    referenceKey(reference) in known ? Promise.resolve(undefined) : given.take(reference);
  return extended(record, id, await clusterData(template, given.clusters, take));
}

/** Without the revisions that no cluster has or could return to. */
export function withoutUnused(record: SetRecord, children: Child[]): SetRecord {
  const stamped = children.flatMap(({ stamp }) => [stamp?.revision, stamp?.previous]);
  const used = new Set([record.rollout?.revision, record.rollout?.base, ...stamped]);
  return { ...record, revisions: Object.fromEntries(Object.entries(record.revisions).filter(([id]) => used.has(id))) };
}

function extended(record: SetRecord, id: string, data: StoredRevision['data']): SetRecord {
  const stored = record.revisions[id];
  if (!stored || Object.keys(data).every((key) => key in stored.data)) return record;
  return { ...record, revisions: { ...record.revisions, [id]: { ...stored, data: { ...data, ...stored.data } } } };
}

async function clusterData(template: Template, clusters: Cluster[], take: Take): Promise<StoredRevision['data']> {
  const data: StoredRevision['data'] = {};
  for (const reference of clusterReferences(template, clusters)) {
    const snapshot = await take(reference);
    if (snapshot) data[referenceKey(reference)] = snapshot;
  }
  return data;
}

function clusterReferences(template: Template, clusters: Cluster[]): Reference[] {
  if (!hasClusterSource(template)) return [];
  return clusters.flatMap((cluster) => {
    try {
      return sourceOf(template, pinOf(template, cluster) ?? template.template.spec.version, cluster) ?? [];
    } catch (error) {
      // A cluster that lacks the label or value is reported as failed when its spec is made.
      if (error instanceof Fault) return [];
      throw error;
    }
  });
}
