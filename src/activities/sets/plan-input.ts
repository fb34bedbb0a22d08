import { Fault, isDefinite, type Problem } from '../../api/fault.js';
import { APPROVAL_PREFIX } from '../../api/names.js';
import type { KubeObject } from '../../api/object.js';
import {
  matchesSelector,
  memberSpec,
  nextOpening,
  pinnedVersionOf,
  referencesOf,
  specDigestOf,
  templateOf,
  withClusterData,
  withCurrentRevision,
  type Cluster,
  type PlanInput,
  type Reference,
  type SetRecord,
  type SetStore,
  type Template,
} from '../../fleet/index.js';
import { digestOf } from '../../kube/json.js';
import { specOf, type SetContext } from './context.js';

export interface PlanRequest {
  set: KubeObject;
  store: SetStore;
  record: SetRecord;
  refused: PlanInput['refused'];
  /** List the fleet and the template's data from the API server, and do not rely on informers, which may lag. */
  fresh: boolean;
}

/**
 * Gathers the planner's input. If the spec or its data have changed, the result holds a new record with the new
 * revision, which the caller must store. Otherwise it holds the same record object.
 */
export async function readPlanInput(
  context: SetContext,
  { set, store, record: stored, refused, fresh }: PlanRequest,
): Promise<PlanInput> {
  const { name, namespace = '', annotations = {}, deletionTimestamp } = set.metadata;
  const spec = specOf(set);
  if (fresh) await Promise.all([context.addons.refresh(namespace), context.targetClusters.refresh(namespace)]);
  const [addons, registered] = await Promise.all([
    context.addons.read(namespace),
    context.targetClusters.read(namespace),
  ]);
  const clusters = [...registered.values()];
  const matching = clusters.filter(({ labels }) => matchesSelector(spec.clusterSelector, labels));

  const now = Date.now();
  const template = templateOf(spec);
  const takeSnapshot = (reference: Reference) => context.snapshots.take({ namespace, name }, reference);
  let record = stored;
  let opensAt = now;
  let invalid: Problem | undefined;
  try {
    opensAt = nextOpening(spec.rollout.windows, now);
    if (!deletionTimestamp && !spec.suspend) {
      if (fresh) await context.snapshots.refresh({ namespace, name }, referencesOf(template, matching));
      const revised = await withCurrentRevision(record, template, matching, takeSnapshot);
      if (revised.rollout !== record.rollout && fresh) await store.storeTemplate(template);
      record = revised;
    }
  } catch (error) {
    if (!isDefinite(error)) throw error;
    invalid = { reason: error.reason, message: error.message };
  }

  const templates = await templatesOf(record, store, template);
  // Until its wave opens, a new cluster gets the last completed revision, which may need a snapshot for it.
  const base = record.rollout?.state === 'Complete' ? undefined : record.rollout?.base;
  const baseTemplate = templates.get(base ?? '');
  if (base && baseTemplate && !deletionTimestamp)
    record = await withClusterData(record, base, baseTemplate, { clusters: matching, takeSnapshot });

  const approvals = Object.entries(annotations).flatMap(([key, revision]) =>
    key.startsWith(APPROVAL_PREFIX) ? [[key.slice(APPROVAL_PREFIX.length), revision] as const] : [],
  );
  const desiredSpec = desiredSpecLookup(context, name, record, templates);
  return {
    name,
    namespace,
    spec,
    record,
    fleet: { clusters, addons },
    inventory: store.claim?.inventory,
    approvals: Object.fromEntries(approvals),
    invalid,
    refused,
    now,
    opensAt,
    desiredSpec,
  };
}

/** The template of each revision in the record. The spec's own template is passed in, as it may not be stored yet. */
async function templatesOf(
  record: SetRecord,
  store: SetStore,
  own: Template,
): Promise<Map<string, Template | undefined>> {
  const ownDigest = digestOf(own);
  const templates = new Map<string, Template | undefined>();
  for (const [id, { template }] of Object.entries(record.revisions)) {
    templates.set(id, template === ownDigest ? own : await store.template(template));
  }
  return templates;
}

/** Builds `PlanInput.desiredSpec`. */
function desiredSpecLookup(
  context: SetContext,
  set: string,
  record: SetRecord,
  templates: Map<string, Template | undefined>,
): PlanInput['desiredSpec'] {
  return (revision: string, cluster: Cluster) => {
    const [template, stored] = [templates.get(revision), record.revisions[revision]];
    if (!template || !stored)
      return { reason: 'RevisionLost', message: `The template of revision ${revision} has been deleted.` };
    const cache = context.specDigests.get(cluster) ?? new Map<string, string>();
    context.specDigests.set(cluster, cache);
    try {
      const key = `${set}/${revision}`;
      const digest = cache.get(key) ?? specDigestOf(memberSpec(template, stored, set, cluster));
      cache.set(key, digest);
      return { digest, pinned: pinnedVersionOf(template, cluster) !== undefined };
    } catch (error) {
      if (!(error instanceof Fault)) throw error;
      return { reason: error.reason, message: error.message };
    }
  };
}
