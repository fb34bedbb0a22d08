import { groupKindOf, isRecord, type KubeObject, type ObjectRef } from '../api/object.js';
import { recordsAt, textAt, valueAt } from './fields.js';
import { judgeAlone } from './rules.js';
import type { Evidence } from './verdict.js';

export type { Evidence };

/** One of a revision's objects, as the cluster has it. */
export interface Sighting {
  ref: ObjectRef;
  /** Absent if the object does not exist. */
  live?: KubeObject;
  evidence?: Evidence;
}

/** The strings are label selectors, to be listed in the object's namespace. */
export interface EvidenceRequest {
  pods?: string;
  replicaSets?: string;
  events?: boolean;
  storageClasses?: boolean;
}

/** What is worth reading besides the object. A healthy one needs at most its pods, for `status.workloads`. */
export function evidenceNeeded(live: KubeObject): EvidenceRequest {
  const troubled = judgeAlone(live).state !== 'healthy';
  const selector = selectorOf(live);
  // An empty selector would list the whole namespace.
  const pods = selector ? { pods: selector } : {};
  switch (groupKindOf(live)) {
    case 'Deployment.apps':
      return troubled && selector ? { ...pods, replicaSets: selector } : pods;
    case 'DaemonSet.apps':
    case 'StatefulSet.apps':
      return troubled ? { ...pods, events: true } : pods;
    case 'ReplicaSet.apps':
    case 'ReplicationController':
      return troubled ? pods : {};
    case 'Job.batch':
      return troubled ? { ...pods, events: true } : {};
    case 'PersistentVolumeClaim':
      return troubled ? { events: true, storageClasses: true } : {};
    default:
      return {};
  }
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
