import type { ObjectMeta } from '../../api/object.js';

export interface Condition {
  type: string;
  status: 'True' | 'False' | 'Unknown';
  lastTransitionTime?: string;
  lastHeartbeatTime?: string;
  reason?: string;
  message?: string;
}

export interface Container {
  name: string;
  image: string;
  /** `Always` makes an init container a sidecar. */
  restartPolicy?: string;
}

export interface Terminated {
  exitCode: number;
  reason: string;
  message?: string;
  startedAt?: string;
  finishedAt?: string;
  containerID?: string;
}

export interface ContainerState {
  waiting?: { reason: string; message?: string };
  running?: { startedAt: string };
  terminated?: Terminated;
}

export interface ContainerStatus {
  name: string;
  image: string;
  imageID: string;
  containerID?: string;
  ready: boolean;
  started: boolean;
  restartCount: number;
  state: ContainerState;
  lastState?: ContainerState;
}

export interface PodStatus {
  phase: 'Pending' | 'Running' | 'Succeeded' | 'Failed';
  startTime?: string;
  conditions?: Condition[];
  containerStatuses?: ContainerStatus[];
  initContainerStatuses?: ContainerStatus[];
}

/** The fields of a Pod that the simulator reads. */
export interface Pod {
  metadata: ObjectMeta & { namespace: string; uid: string; deletionGracePeriodSeconds?: number };
  spec: { nodeName?: string; restartPolicy?: string; containers: Container[]; initContainers?: Container[] };
  status: PodStatus;
}

export interface Taint {
  key: string;
  effect: string;
  timeAdded?: string;
}

/** The fields of a Node that the simulator reads. */
export interface Node {
  metadata: ObjectMeta;
  spec: { taints?: Taint[]; unschedulable?: boolean };
  status: { conditions?: Condition[]; capacity?: Record<string, string> };
}

/** Formats a time as the API server stores it, in whole seconds. */
export function timestamp(ms: number): string {
  return new Date(ms).toISOString().replace(/\.\d+Z$/, 'Z');
}

export function readyCondition({ status }: Pod | Node): Condition | undefined {
  return status.conditions?.find(({ type }) => type === 'Ready');
}

export function isTerminal(phase: PodStatus['phase']): boolean {
  return phase === 'Succeeded' || phase === 'Failed';
}

/** Sets conditions by type and keeps the others. A condition's `lastTransitionTime` moves only with its status. */
export function setConditions(current: Condition[] | undefined, updates: Condition[], now: number): Condition[] {
  const before = current ?? [];
  const updated = updates.map((update) => {
    const unchanged = before.find(({ type, status }) => type === update.type && status === update.status);
    return { ...update, lastTransitionTime: unchanged?.lastTransitionTime ?? timestamp(now) };
  });
  return [...updated, ...before.filter((old) => !updates.some(({ type }) => type === old.type))];
}
