// What a pod's node means for the verdict. Some node is always down or on its way in, and that is seldom the addon's fault.
import type { Problem } from '../../api/fault.js';
import type { KubeObject } from '../../api/object.js';
import { conditionOf, recordsAt, textAt, timeAt, valueAt } from '../fields.js';
import type { Evidence, RevisionContext } from '../verdict.js';
import { compareText } from '../wording.js';
import { isFinished, podProblem, podState } from './status.js';

/**
 * - `joining`: the node came after the change began, and the pod is still starting there.
 * - `leaving`: the node is gone, or is being removed.
 * - `down`: the node is NotReady through no fault of the revision.
 * - `broken`: the node turned NotReady after it started a pod of a revision that has not passed.
 */
export type NodeState = 'joining' | 'leaving' | 'down' | 'broken';

/** The taints of Cluster Autoscaler, Karpenter and the cloud controller on a node that is about to go. */
const LEAVING_TAINTS = [
  'ToBeDeletedByClusterAutoscaler',
  'karpenter.sh/disrupted',
  'node.cloudprovider.kubernetes.io/shutdown',
];
const MAX_NAMES = 5;

/** The pod's node. Until it is scheduled, a DaemonSet's pod names its node in its affinity. */
export function nodeNameOf(pod: KubeObject): string {
  const terms = 'spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms';
  const [field] = recordsAt(recordsAt(pod, terms)[0], 'matchFields');
  const [pinned] = field?.operator === 'In' && Array.isArray(field.values) ? (field.values as unknown[]) : [];
  return textAt(pod, 'spec.nodeName') || (typeof pinned === 'string' ? pinned : '');
}

/** Undefined if the node does not explain the pod, or was not read. `current` says that the pod has this revision's template. */
export function nodeStateOf(
  pod: KubeObject,
  current: boolean,
  { nodes, change }: Evidence,
  now: number,
): NodeState | undefined {
  const node = nodes?.get(nodeNameOf(pod));
  if (node === undefined || !change) return undefined;
  if (node === null || isLeaving(node)) return 'leaving';
  const ready = conditionOf(node, 'Ready');
  const downSince = ready?.status === 'True' ? undefined : (ready?.changedAt ?? createdAt(node));
  if (downSince !== undefined && current && wasBrokenBy(pod, node, downSince, change)) return 'broken';
  if (isNew(node, change, now) && podState(pod, Infinity, now) !== 'stopped') return 'joining';
  if (downSince === undefined) return undefined;
  // A kubelet that reports NotReady is alive, and the pod may be the network plugin that its node is waiting for.
  return ready?.status === 'False' && current && isTriedByKubelet(pod, downSince, now) ? undefined : 'down';
}

/** The first node that turned NotReady after it started one of these pods, which have this revision's template. */
export function brokenNode(pods: KubeObject[], evidence: Evidence, now: number): Problem | undefined {
  const culprit = pods.find((pod) => nodeStateOf(pod, true, evidence, now) === 'broken');
  if (!culprit) return undefined;
  const message = `node ${nodeNameOf(culprit)} turned NotReady after it started pod ${culprit.metadata.name}`;
  return { reason: 'NodeNotReady', message };
}

/** A DaemonSet leaves a node out of its counters once the node has a taint that its pods do not tolerate. */
export function isTolerated(pod: KubeObject, { nodes }: Evidence): boolean {
  const tolerations = recordsAt(pod, 'spec.tolerations');
  const tolerates = (taint: Record<string, unknown>) =>
    tolerations.some(
      ({ key, operator, value, effect }) =>
        (!effect || effect === taint.effect) &&
        (!key || key === taint.key) &&
        (operator === 'Exists' || (value ?? '') === (taint.value ?? '')),
    );
  const taints = recordsAt(nodes?.get(nodeNameOf(pod)), 'spec.taints');
  return taints.every((taint) => taint.effect === 'PreferNoSchedule' || tolerates(taint));
}

/** `node a is NotReady`, or `nodes a, b are NotReady`. */
export function nodesAre(names: string[], state: string): string {
  const sorted = [...new Set(names)].sort(compareText);
  const more = sorted.length > MAX_NAMES ? ` and ${sorted.length - MAX_NAMES} more` : '';
  const listed = sorted.slice(0, MAX_NAMES).join(', ') + more;
  return sorted.length === 1 ? `node ${listed} is ${state}` : `nodes ${listed} are ${state}`;
}

/** Whether the object was created since the change began. Kubernetes records whole seconds. */
export function isFromChange(object: KubeObject, { startedAt }: RevisionContext): boolean {
  return createdAt(object) >= startedAt - (startedAt % 1000);
}

function createdAt(object: KubeObject): number {
  return timeAt(object, 'metadata.creationTimestamp') ?? 0;
}

function isLeaving(node: KubeObject): boolean {
  const tainted = recordsAt(node, 'spec.taints').some((taint) => LEAVING_TAINTS.includes(textAt(taint, 'key')));
  return tainted || node.metadata.deletionTimestamp !== undefined;
}

function isNew(node: KubeObject, { startedAt, timeout }: RevisionContext, now: number): boolean {
  return createdAt(node) > startedAt && now < createdAt(node) + timeout;
}

function wasBrokenBy(pod: KubeObject, node: KubeObject, downSince: number, change: RevisionContext): boolean {
  // A cordoned node is under maintenance, and one that has been NotReady since it was created has never worked.
  if (change.passed || valueAt(node, 'spec.unschedulable') === true || downSince <= createdAt(node)) return false;
  return isFromChange(pod, change) && (startedAt(pod) ?? Infinity) <= downSince;
}

function isTriedByKubelet(pod: KubeObject, downSince: number, now: number): boolean {
  if (isFinished(pod) || pod.metadata.deletionTimestamp || startedAt(pod) === undefined) return false;
  const runs = textAt(pod, 'status.phase') === 'Running' && (startedAt(pod) ?? 0) >= downSince;
  return runs || podProblem(pod, now) !== undefined;
}

/** When a kubelet took the pod on. Undefined if none has. */
function startedAt(pod: KubeObject): number | undefined {
  const reported = recordsAt(pod, 'status.containerStatuses').length > 0;
  return timeAt(pod, 'status.startTime') ?? (reported ? createdAt(pod) : undefined);
}
