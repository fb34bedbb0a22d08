import { willRestart, type ContainerPlan, type ContainerRun } from './container.js';
import {
  isTerminal,
  readyCondition,
  setConditions,
  timestamp,
  type Condition,
  type ContainerStatus,
  type Pod,
  type PodStatus,
} from './objects.js';

export interface PodContainer {
  plan: ContainerPlan;
  /** Unset until the container first starts. */
  run?: ContainerRun;
}

export interface ReportedContainer extends PodContainer {
  status: ContainerStatus;
}

/** The phase of a pod that is not being deleted, by the kubelet's rules. */
export function phaseOf(containers: PodContainer[]): PodStatus['phase'] {
  const hasEnded = ({ plan, run }: PodContainer) => run?.exit !== undefined && !willRestart(plan, run.exit);
  const hasFailed = (container: PodContainer) => hasEnded(container) && container.run?.exit?.exitCode !== 0;
  if (containers.some((container) => container.plan.role === 'init' && hasFailed(container))) return 'Failed';
  const regular = containers.filter(({ plan }) => plan.role === 'regular');
  if (regular.some(({ run }) => !run)) return 'Pending';
  if (!regular.every(hasEnded)) return 'Running';
  return regular.some(hasFailed) ? 'Failed' : 'Succeeded';
}

/** Builds a pod's status from those of its containers. `hasSandbox` is false until its network is set up. */
export function podStatus(
  pod: Pod,
  {
    phase,
    containers,
    hasSandbox,
  }: { phase: PodStatus['phase']; containers: ReportedContainer[]; hasSandbox: boolean },
  now: number,
): PodStatus {
  const init = containers.filter(({ plan }) => plan.role !== 'regular');
  const regular = containers.filter(({ plan }) => plan.role === 'regular');
  const ready = containersReady(phase, containers);
  const conditions: Condition[] = [
    { type: 'PodReadyToStartContainers', status: hasSandbox && !isTerminal(phase) ? 'True' : 'False' },
    { type: 'Initialized', ...initialized(phase, containers) },
    { type: 'Ready', ...ready },
    { type: 'ContainersReady', ...ready },
    { type: 'PodScheduled', status: 'True' },
  ];
  return {
    phase,
    startTime: pod.status.startTime ?? timestamp(now),
    conditions: setConditions(pod.status.conditions, conditions, now),
    containerStatuses: regular.map(({ status }) => status),
    ...(init.length > 0 && { initContainerStatuses: init.map(({ status }) => status) }),
  };
}

/** What the node lifecycle controller makes of a pod on an unreachable node: only its Ready condition changes. */
export function unreachableStatus(pod: Pod, now: number): PodStatus {
  if (readyCondition(pod)?.status !== 'True') return pod.status;
  const conditions = pod.status.conditions?.map((condition): Condition =>
    condition.type === 'Ready' ? { ...condition, status: 'False', lastTransitionTime: timestamp(now) } : condition,
  );
  return { ...pod.status, conditions };
}

/** What the pod garbage collector makes of a pod whose node no longer exists. */
export function orphanedStatus(pod: Pod, now: number): PodStatus {
  const disruption: Condition = {
    type: 'DisruptionTarget',
    status: 'True',
    reason: 'DeletionByPodGC',
    message: 'PodGC: node no longer exists',
  };
  return { ...pod.status, phase: 'Failed', conditions: setConditions(pod.status.conditions, [disruption], now) };
}

/** A text that is equal for two statuses if they differ only in their times. */
export function fingerprint(status: PodStatus): string {
  const { phase, conditions = [], initContainerStatuses = [], containerStatuses = [] } = status;
  return JSON.stringify([
    phase,
    ['PodReadyToStartContainers', 'Ready'].map((wanted) => conditions.find(({ type }) => type === wanted)?.status),
    [...initContainerStatuses, ...containerStatuses].map(({ image, ready, restartCount, state }) => [
      image,
      ready,
      restartCount,
      state.waiting?.reason,
      state.waiting?.message,
      state.terminated?.reason,
    ]),
  ]);
}

function initialized(phase: PodStatus['phase'], containers: ReportedContainer[]): Omit<Condition, 'type'> {
  if (phase === 'Succeeded') return { status: 'True', reason: 'PodCompleted' };
  const incomplete = containers.filter(({ plan, status }) =>
    plan.role === 'sidecar' ? !status.started : plan.role === 'init' && !status.ready,
  );
  const hasBegun = containers.some(({ plan, run }) => plan.role === 'regular' && run);
  if (hasBegun || incomplete.length === 0) return { status: 'True' };
  const message = `containers with incomplete status: ${names(incomplete)}`;
  return { status: 'False', reason: 'ContainersNotInitialized', message };
}

function containersReady(phase: PodStatus['phase'], containers: ReportedContainer[]): Omit<Condition, 'type'> {
  if (isTerminal(phase)) return { status: 'False', reason: phase === 'Succeeded' ? 'PodCompleted' : 'PodFailed' };
  const unready = containers.filter(({ plan, status }) => plan.role !== 'init' && !status.ready);
  if (unready.length === 0) return { status: 'True' };
  return {
    status: 'False',
    reason: 'ContainersNotReady',
    message: `containers with unready status: ${names(unready)}`,
  };
}

function names(containers: PodContainer[]): string {
  return `[${containers.map(({ plan }) => plan.name).join(' ')}]`;
}
