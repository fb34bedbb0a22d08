import { parseDuration } from '../api/duration.js';
import type { ObjectMeta } from '../api/object.js';

export const START_DELAY_ANNOTATION = 'sandbox.fitout.dev/start-delay';

interface Container {
  name: string;
  image: string;
  /** `Always` makes an init container a sidecar. */
  restartPolicy?: string;
}

interface Condition {
  type: string;
  status: 'True' | 'False';
  lastTransitionTime?: string;
  reason?: string;
  message?: string;
}

interface ContainerState {
  waiting?: { reason: string; message?: string };
  running?: { startedAt: string };
  terminated?: { exitCode: number; reason: string; startedAt: string; finishedAt: string };
}

interface ContainerStatus {
  name: string;
  image: string;
  imageID: string;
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

export interface Pod {
  metadata: ObjectMeta & { namespace: string; uid: string; deletionGracePeriodSeconds?: number };
  spec: { restartPolicy?: string; containers: Container[]; initContainers?: Container[] };
  status: PodStatus;
}

/** In milliseconds; NaN if the annotation is not a duration. */
export function startDelayOf({ metadata }: Pod): number {
  const text = metadata.annotations?.[START_DELAY_ANNOTATION];
  return text === undefined ? 0 : parseDuration(text);
}

/** The status of a pod whose containers are still being created. */
export function creatingStatus(pod: Pod, now: string): PodStatus {
  const waiting = Number.isNaN(startDelayOf(pod))
    ? { reason: 'CreateContainerConfigError', message: `${START_DELAY_ANNOTATION} must be a duration, such as 30s` }
    : { reason: 'ContainerCreating' };
  return uniformStatus(pod, { waiting }, now);
}

/** The status of a pod that was stopped before it had finished. */
export function killedStatus(pod: Pod, now: string): PodStatus {
  return uniformStatus(pod, terminated(137, now), now);
}

/** What becomes of a pod when its containers are started, in order. Their image names decide. */
export function startedStatus(pod: Pod, now: string): PodStatus {
  const { restartPolicy = 'Always', containers, initContainers = [] } = pod.spec;
  // This takes in every Job's pod, as a Job's restart policy cannot be Always.
  const finite = restartPolicy !== 'Always';
  let blocked = false;

  const start = (container: Container, exits: boolean): ContainerStatus => {
    const { name, image } = container;
    if (blocked) return containerStatus(container, { waiting: { reason: 'PodInitializing' } });
    if (image.includes('unpullable')) {
      const message = `Back-off pulling image "${image}"`;
      return containerStatus(container, { waiting: { reason: 'ImagePullBackOff', message } });
    }
    if (!image.includes('crashing')) {
      return containerStatus(container, exits ? terminated(0, now) : { running: { startedAt: now } });
    }
    if (finite) return containerStatus(container, terminated(1, now));
    const message = `back-off 40s restarting failed container=${name} pod=${pod.metadata.name}`;
    const status = containerStatus(container, { waiting: { reason: 'CrashLoopBackOff', message } });
    return { ...status, restartCount: 3, lastState: terminated(1, now) };
  };

  const init = initContainers.map((container) => {
    const status = start(container, finite || container.restartPolicy !== 'Always');
    status.ready ||= status.state.terminated?.exitCode === 0;
    blocked = !status.ready;
    return status;
  });
  return podStatus(pod, { init, main: containers.map((container) => start(container, finite)) }, now);
}

/** Whether writing `next` would tell nothing new about a pending pod. Times are ignored. */
export function isSameWait(current: PodStatus, next: PodStatus): boolean {
  const summary = ({ phase, initContainerStatuses = [], containerStatuses = [] }: PodStatus) =>
    [
      phase,
      ...[...initContainerStatuses, ...containerStatuses].flatMap((c) => [c.image, c.state.waiting?.reason]),
    ].join();
  return summary(current) === summary(next);
}

interface Statuses {
  init: ContainerStatus[];
  main: ContainerStatus[];
}

function uniformStatus(pod: Pod, state: ContainerState, now: string): PodStatus {
  const all = (containers: Container[] = []) => containers.map((container) => containerStatus(container, state));
  return podStatus(pod, { init: all(pod.spec.initContainers), main: all(pod.spec.containers) }, now);
}

function podStatus(pod: Pod, statuses: Statuses, now: string): PodStatus {
  const { init, main } = statuses;
  const phase = phaseOf(statuses);
  const finished = phase === 'Succeeded' || phase === 'Failed';
  const before = pod.status.conditions ?? [];

  const condition = (type: string, holds: boolean, why?: Pick<Condition, 'reason' | 'message'>): Condition => {
    const status = holds ? 'True' : 'False';
    const unchanged = before.find((old) => old.type === type && old.status === status);
    return { type, status, lastTransitionTime: unchanged?.lastTransitionTime ?? now, ...(holds ? {} : why) };
  };
  const unready = (list: ContainerStatus[]) => list.flatMap(({ ready, name }) => (ready ? [] : [name])).join(' ');
  const whyUnready = finished
    ? { reason: phase === 'Succeeded' ? 'PodCompleted' : 'PodFailed' }
    : { reason: 'ContainersNotReady', message: `containers with unready status: [${unready(main)}]` };
  const own = [
    condition('PodReadyToStartContainers', !finished),
    condition('Initialized', !unready(init), {
      reason: 'ContainersNotInitialized',
      message: `containers with incomplete status: [${unready(init)}]`,
    }),
    condition('Ready', !unready(main), whyUnready),
    condition('ContainersReady', !unready(main), whyUnready),
    condition('PodScheduled', true),
  ];

  return {
    phase,
    startTime: pod.status.startTime ?? now,
    conditions: [...own, ...before.filter((old) => !own.some(({ type }) => type === old.type))],
    containerStatuses: main,
    ...(init.length > 0 && { initContainerStatuses: init }),
  };
}

function phaseOf({ init, main }: Statuses): PodStatus['phase'] {
  const failed = ({ state }: ContainerStatus) => Boolean(state.terminated?.exitCode);
  if (init.some(failed)) return 'Failed';
  if (main.some(({ state, restartCount }) => state.waiting && restartCount === 0)) return 'Pending';
  if (main.some(failed)) return 'Failed';
  return main.every(({ state }) => state.terminated) ? 'Succeeded' : 'Running';
}

function containerStatus({ name, image }: Container, state: ContainerState): ContainerStatus {
  const running = state.running !== undefined;
  return { name, image, imageID: '', ready: running, started: running, restartCount: 0, state };
}

function terminated(exitCode: number, now: string): ContainerState {
  return { terminated: { exitCode, reason: exitCode === 0 ? 'Completed' : 'Error', startedAt: now, finishedAt: now } };
}
