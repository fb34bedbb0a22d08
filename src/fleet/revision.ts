// Keeps the revisions in a set's record. A revision is a template together with snapshots of the data that it refers
// to.
import type { AddonSetSpec } from '../api/addon-set.js';
import { Fault, invalid } from '../api/fault.js';
import { digestOf } from '../kube/json.js';
import {
  hasPerClusterSource,
  pinnedVersionOf,
  referenceKey,
  sharedReferences,
  sourceReferenceOf,
  type Reference,
} from './member-spec.js';
import type { AddonSummary, Cluster, SetRecord, StoredRevision, Template } from './model.js';
import { beginRollout } from './rollout.js';

/** Returns the name of the snapshot of an object's present content, or undefined if the object does not exist. */
type TakeSnapshot = (reference: Reference) => Promise<string | undefined>;

/** The part of the spec that makes a revision. An override's `reason` is left out, so editing it rolls nothing out. */
export function templateOf({ template, overrides }: AddonSetSpec): Template {
  return { template, overrides: overrides.map(({ reason, ...override }) => override) };
}

/** Every ConfigMap and Secret that the template refers to for these clusters. */
export function referencesOf(template: Template, clusters: Cluster[]): Reference[] {
  return [...sharedReferences(template), ...perClusterReferences(template, clusters)];
}

/**
 * Returns the record with a rollout of the template and its present data. That is the same record if its rollout
 * already has them. A new cluster with a source ConfigMap of its own is added to the current revision, because a new
 * revision would void approvals and restart a rollout that had halted or been rolled back.
 */
export async function withCurrentRevision(
  record: SetRecord,
  template: Template,
  clusters: Cluster[],
  takeSnapshot: TakeSnapshot,
): Promise<SetRecord> {
  const data: StoredRevision['data'] = {};
  for (const reference of sharedReferences(template)) {
    const snapshot = await takeSnapshot(reference);
    if (!snapshot && !reference.optional) {
      throw invalid(
        'SourceNotFound',
        `spec.template refers to ${reference.kind} ${reference.name}, which does not exist.`,
      );
    }
    data[referenceKey(reference)] = snapshot ?? null;
  }
  Object.assign(data, await snapshotClusterSources(template, clusters, takeSnapshot));

  const digest = digestOf(template);
  const id = record.rollout?.revision ?? '';
  const stored = record.revisions[id];
  if (
    stored?.template === digest &&
    Object.entries(data).every(([key, name]) => !(key in stored.data) || stored.data[key] === name)
  ) {
    return withSnapshots(record, id, data);
  }
  const revision = digestOf([digest, data]).slice(0, 10);
  const rollout = beginRollout(record, revision);
  const created = { version: template.template.spec.version, rollout: rollout.number, template: digest, data };
  return { revisions: { [revision]: created, ...record.revisions }, rollout };
}

/** Adds to an earlier revision the snapshots that it needs for clusters that have joined since. */
export async function withClusterData(
  record: SetRecord,
  id: string,
  template: Template,
  fleet: { clusters: Cluster[]; takeSnapshot: TakeSnapshot },
): Promise<SetRecord> {
  const known = record.revisions[id]?.data ?? {};
  const takeSnapshot: TakeSnapshot = (reference) =>
    referenceKey(reference) in known ? Promise.resolve(undefined) : fleet.takeSnapshot(reference);
  return withSnapshots(record, id, await snapshotClusterSources(template, fleet.clusters, takeSnapshot));
}

/** Returns the record without the revisions that no member has or could be rolled back to. */
export function withoutUnusedRevisions(record: SetRecord, members: AddonSummary[]): SetRecord {
  const stamped = members.flatMap(({ stamp }) => [stamp?.revision, stamp?.previous]);
  const used = new Set([record.rollout?.revision, record.rollout?.base, ...stamped]);
  return { ...record, revisions: Object.fromEntries(Object.entries(record.revisions).filter(([id]) => used.has(id))) };
}

/** Adds snapshots to a revision without replacing any. Returns the same record if none is new. */
function withSnapshots(record: SetRecord, id: string, data: StoredRevision['data']): SetRecord {
  const stored = record.revisions[id];
  if (!stored || Object.keys(data).every((key) => key in stored.data)) return record;
  return { ...record, revisions: { ...record.revisions, [id]: { ...stored, data: { ...data, ...stored.data } } } };
}

async function snapshotClusterSources(
  template: Template,
  clusters: Cluster[],
  takeSnapshot: TakeSnapshot,
): Promise<StoredRevision['data']> {
  const data: StoredRevision['data'] = {};
  for (const reference of perClusterReferences(template, clusters)) {
    const snapshot = await takeSnapshot(reference);
    if (snapshot) data[referenceKey(reference)] = snapshot;
  }
  return data;
}

function perClusterReferences(template: Template, clusters: Cluster[]): Reference[] {
  if (!hasPerClusterSource(template)) return [];
  return clusters.flatMap((cluster) => {
    try {
      return (
        sourceReferenceOf(template, pinnedVersionOf(template, cluster) ?? template.template.spec.version, cluster) ?? []
      );
    } catch (error) {
      // A cluster that lacks the label or value is reported as failed when its spec is made.
      if (error instanceof Fault) return [];
      throw error;
    }
  });
}
