import { groupKindOf, isRecord, type KubeObject, type ObjectRef } from '../api/object.js';
import { countAt, recordsAt, textAt, valueAt } from './fields.js';
import { nodeNameOf } from './pods/nodes.js';
import { podsOf } from './pods/ownership.js';
import { podState } from './pods/status.js';
import { judgeAlone } from './rules/index.js';
import type { Evidence, RevisionContext } from './verdict.js';

export type { RevisionContext as Change, Evidence };

/** One of a revision's objects, as the cluster has it. */
export interface ObservedObject {
  ref: ObjectRef;
  /** Absent if the object does not exist. */
  live?: KubeObject;
  evidence?: Evidence;
}

/** The strings are label selectors, to be listed in the object's namespace. */
export interface EvidenceRequest {
  pods?: string;
  replicaSets?: string;
  controllerRevisions?: string;
  events?: boolean;
  storageClasses?: boolean;
}

/** What is worth reading besides the object. A healthy one needs at most its pods, for their restarts and for `status.workloads`. */
export function evidenceNeeded(live: KubeObject): EvidenceRequest {
  const troubled = judgeAlone(live).state !== 'healthy';
  const selector = selectorOf(live);
  // An empty selector would list the whole namespace.
  const pods = selector ? { pods: selector } : {};
  switch (groupKindOf(live)) {
    case 'Deployment.apps':
      return troubled && selector ? { ...pods, replicaSets: selector } : pods;
    case 'DaemonSet.apps':
      return troubled ? { ...pods, events: true, ...(selector && { controllerRevisions: selector }) } : pods;
    case 'StatefulSet.apps':
      return troubled ? { ...pods, events: true } : pods;
    case 'ReplicaSet.apps':
    case 'ReplicationController':
      return pods;
    case 'Job.batch':
      return troubled ? { ...pods, events: true } : {};
    case 'PersistentVolumeClaim':
      return troubled ? { events: true, storageClasses: true } : {};
    default:
      return {};
  }
}

/**
 * The names of the nodes that are worth reading, once the pods are known: those whose pod is not available. Until a
 * revision has passed, all of a DaemonSet's nodes are, since its pod can take a node down and still be Ready.
 */
export function nodesNeeded({ live, evidence = {} }: ObservedObject, now: number): string[] {
  if (!live || live.kind === 'Job') return [];
  const all = live.kind === 'DaemonSet' && !evidence.change?.passed;
  if (!all && judgeAlone(live).state === 'healthy') return [];
  return podsOf(live, evidence)
    .filter((pod) => all || podState(pod, countAt(live, 'spec.minReadySeconds'), now) !== 'available')
    .map(nodeNameOf)
    .filter(Boolean);
}

function selectorOf(live: KubeObject): string {
  const labels = valueAt(live, live.kind === 'ReplicationController' ? 'spec.selector' : 'spec.selector.matchLabels');
  const equalities = Object.entries(isRecord(labels) ? labels : {}).flatMap(([key, value]) =>
    typeof value === 'string' ? [`${key}=${value}`] : [],
  );
  return [...equalities.sort(), ...recordsAt(live, 'spec.selector.matchExpressions').flatMap(requirementOf)].join(',');
}

function requirementOf(expression: Record<string, unknown>): string[] {
  const key = textAt(expression, 'key');
  const values = Array.isArray(expression.values) ? expression.values.filter((value) => typeof value === 'string') : [];
  switch (expression.operator) {
    case 'In':
      return [`${key} in (${values.join(',')})`];
    case 'NotIn':
      return [`${key} notin (${values.join(',')})`];
    case 'Exists':
      return [key];
    case 'DoesNotExist':
      return [`!${key}`];
    default:
      return [];
  }
}
