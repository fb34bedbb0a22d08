import { ANNOTATION_PREFIX, imagePreset, readAnnotations } from './annotations.js';
import {
  isTerminal,
  readyCondition,
  setConditions,
  timestamp,
  type Condition,
  type Node,
  type Pod,
  type Taint,
} from './objects.js';

export const NODE_STATE_ANNOTATION = `${ANNOTATION_PREFIX}state`;
export type NodeState = 'ready' | 'not-ready' | 'dead';

/** A container's start time is rounded down to a second, so its node breaks one to two seconds after it starts. */
const BREAK_DELAY_MS = 2000;

const NOT_READY_TAINT = 'node.kubernetes.io/not-ready';
const UNREACHABLE_TAINT = 'node.kubernetes.io/unreachable';
const UNSCHEDULABLE_TAINT = 'node.kubernetes.io/unschedulable';

const NO_PRESSURE: Condition[] = [
  { type: 'MemoryPressure', status: 'False', reason: 'KubeletHasSufficientMemory' },
  { type: 'DiskPressure', status: 'False', reason: 'KubeletHasNoDiskPressure' },
  { type: 'PIDPressure', status: 'False', reason: 'KubeletHasSufficientPID' },
];
const NETWORK_NOT_READY =
  'container runtime network not ready: NetworkReady=false reason:NetworkPluginNotReady ' +
  'message:Network plugin returns error: cni plugin not initialized';

/** The node's state annotation, which may be malformed. */
export function requestedState({ metadata }: Node): string {
  return metadata.annotations?.[NODE_STATE_ANNOTATION] || 'ready';
}

/** Whether the node's kubelet acts on pods. A revived kubelet reports its node first. */
export function isKubeletUp(node: Node): boolean {
  return requestedState(node) !== 'dead' && !isUnreachable(node);
}

export function isUnreachable(node: Node): boolean {
  return readyCondition(node)?.status === 'Unknown';
}

/** When this pod makes its node NotReady, or Infinity if it does not. */
export function breaksNodeAt(pod: Pod): number {
  const { phase, containerStatuses = [] } = pod.status;
  if (isTerminal(phase)) return Infinity;
  const { breaksNode } = readAnnotations(pod).settings;
  const times = containerStatuses.map(({ name, state, lastState }) => {
    const image = pod.spec.containers.find((container) => container.name === name)?.image ?? '';
    if (!(breaksNode ?? imagePreset(image).breaksNode)) return Infinity;
    // A container that has exited before keeps the node broken through its restarts.
    if (state.terminated ?? lastState?.terminated) return 0;
    return state.running ? Date.parse(state.running.startedAt) + BREAK_DELAY_MS : Infinity;
  });
  return Math.min(...times);
}

/** The conditions that the node should have, or `undefined` if it has them. `broken` says that a pod has broken it. */
export function updatedConditions(node: Node, broken: boolean, now: number): Condition[] | undefined {
  const current = node.status.conditions;
  const currentOf = (wanted: string) => current?.find(({ type }) => type === wanted);
  const posted = [...NO_PRESSURE, kubeletReady(node, broken)];
  const wanted = posted.map((condition): Condition => {
    if (requestedState(node) !== 'dead') return { ...condition, lastHeartbeatTime: timestamp(now) };
    return {
      type: condition.type,
      status: 'Unknown',
      reason: 'NodeStatusUnknown',
      message: 'Kubelet stopped posting node status.',
      lastHeartbeatTime: currentOf(condition.type)?.lastHeartbeatTime,
    };
  });
  const isCurrent = ({ type, status, message }: Condition) =>
    currentOf(type)?.status === status && currentOf(type)?.message === message;
  return wanted.every(isCurrent) ? undefined : setConditions(current, wanted, now);
}

/** The taints that go with the node's Ready condition and its cordon, or `undefined` if it has them. Others stay. */
export function updatedTaints(node: Node, now: number): Taint[] | undefined {
  const { taints = [], unschedulable } = node.spec;
  const key = { True: undefined, False: NOT_READY_TAINT, Unknown: UNREACHABLE_TAINT }[
    readyCondition(node)?.status ?? 'False'
  ];
  const wanted = [
    ...(key ? ['NoSchedule', 'NoExecute'].map((effect) => ({ key, effect })) : []),
    ...(unschedulable ? [{ key: UNSCHEDULABLE_TAINT, effect: 'NoSchedule' }] : []),
  ];
  const isIn = (list: Taint[], taint: Taint) =>
    list.some((one) => one.key === taint.key && one.effect === taint.effect);
  const managed = [NOT_READY_TAINT, UNREACHABLE_TAINT, UNSCHEDULABLE_TAINT];
  const kept = taints.filter((taint) => !managed.includes(taint.key) || isIn(wanted, taint));
  const added = wanted
    .filter((taint) => !isIn(taints, taint))
    .map((taint) => ({ ...taint, timeAdded: timestamp(now) }));
  return kept.length === taints.length && added.length === 0 ? undefined : [...kept, ...added];
}

function kubeletReady(node: Node, broken: boolean): Condition {
  const state = requestedState(node);
  if (state === 'ready' && !broken) {
    return { type: 'Ready', status: 'True', reason: 'KubeletReady', message: 'kubelet is posting ready status' };
  }
  const message = ['ready', 'not-ready', 'dead'].includes(state)
    ? NETWORK_NOT_READY
    : `Node ${node.metadata.name}: annotation ${NODE_STATE_ANNOTATION} must be ready, not-ready or dead, ` +
      `not ${JSON.stringify(state)}`;
  return { type: 'Ready', status: 'False', reason: 'KubeletNotReady', message };
}
