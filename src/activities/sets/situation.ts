import { Fault, isDefinite, type Problem } from '../../api/fault.js';
import { APPROVAL_PREFIX } from '../../api/names.js';
import type { KubeObject } from '../../api/object.js';
import { childSpec, pinOf, type Reference } from '../../fleet/child-spec.js';
import { specDigestOf } from '../../fleet/children.js';
import type { PlanInput } from '../../fleet/members.js';
import type { Cluster, SetRecord, Template } from '../../fleet/model.js';
import { referencesOf, templateOf, withClusterData, withWanted } from '../../fleet/revision.js';
import { matches } from '../../fleet/selection.js';
import type { SetStore } from '../../fleet/store.js';
import { nextOpening } from '../../fleet/windows.js';
import { digestOf } from '../../kube/json.js';
import { specOf, type SetEnvironment } from './environment.js';

export interface Look {
  set: KubeObject;
  store: SetStore;
  record: SetRecord;
  refused: PlanInput['refused'];
  /** List everything anew, where otherwise the mirrors would do. */
  fresh: boolean;
}

/** The situation's record is a new object if the spec or its data call for a new revision. */
export async function situationOf(
  env: SetEnvironment,
  { set, store, record: stored, refused, fresh }: Look,
): Promise<PlanInput> {
  const { name, namespace = '', annotations = {}, deletionTimestamp } = set.metadata;
  const spec = specOf(set);
  if (fresh) await Promise.all([env.addons.refresh(namespace), env.targetClusters.refresh(namespace)]);
  const [addons, registered] = await Promise.all([env.addons.read(namespace), env.targetClusters.read(namespace)]);
  const clusters = [...registered.values()];
  const matching = clusters.filter(({ labels }) => matches(spec.clusterSelector, labels));

  const now = Date.now();
  const template = templateOf(spec);
  const take = (reference: Reference) => env.snapshots.take({ namespace, name }, reference);
  let record = stored;
  let opensAt = now;
  let invalid: Problem | undefined;
  try {
    opensAt = nextOpening(spec.rollout.windows, now);
    if (!deletionTimestamp && !spec.suspend) {
      if (fresh) await env.snapshots.refresh({ namespace, name }, referencesOf(template, matching));
      const wanted = await withWanted(record, template, matching, take);
      if (wanted.rollout !== record.rollout && fresh) await store.storeTemplate(template);
      record = wanted;
    }
  } catch (error) {
    if (!isDefinite(error)) throw error;
    invalid = { reason: error.reason, message: error.message };
  }

  const templates = await templatesOf(record, store, template);
  const base = record.rollout?.state === 'Complete' ? undefined : record.rollout?.base;
  const baseTemplate = templates.get(base ?? '');
  if (base && baseTemplate && !deletionTimestamp)
    record = await withClusterData(record, base, baseTemplate, { clusters: matching, take });

  const approvals = Object.entries(annotations).flatMap(([key, revision]) =>
    key.startsWith(APPROVAL_PREFIX) ? [[key.slice(APPROVAL_PREFIX.length), revision] as const] : [],
  );
  const wanted = wanting(env, name, record, templates);
  return {
    name,
    namespace,
    spec,
    record,
    fleet: { clusters, addons },
    approvals: Object.fromEntries(approvals),
    invalid,
    refused,
    now,
    opensAt,
    wanted,
  };
}

/** By revision. The spec's own may not be stored yet. */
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

function wanting(
  env: SetEnvironment,
  set: string,
  record: SetRecord,
  templates: Map<string, Template | undefined>,
): PlanInput['wanted'] {
  return (revision: string, cluster: Cluster) => {
    const [template, stored] = [templates.get(revision), record.revisions[revision]];
    if (!template || !stored)
      return { reason: 'RevisionLost', message: `The template of revision ${revision} has been deleted.` };
    const known = env.digests.get(cluster) ?? new Map<string, string>();
    env.digests.set(cluster, known);
    try {
      const key = `${set}/${revision}`;
      const digest = known.get(key) ?? specDigestOf(childSpec(template, stored, set, cluster));
      known.set(key, digest);
      return { digest, pinned: pinOf(template, cluster) !== undefined };
    } catch (error) {
      if (!(error instanceof Fault)) throw error;
      return { reason: error.reason, message: error.message };
    }
  };
}
