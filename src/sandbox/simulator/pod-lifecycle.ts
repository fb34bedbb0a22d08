import { imagePreset, readAnnotations, type PodSettings } from './annotations.js';
import { containerStatus, runFromStatus, unstartedStatus } from './container-status.js';
import {
  advanceContainer,
  nextChange,
  startContainer,
  stopContainer,
  type ContainerPlan,
  type ContainerRun,
} from './container.js';
import { isTerminal, type Container, type ContainerState, type Pod, type PodStatus } from './objects.js';
import { phaseOf, podStatus, type PodContainer } from './pod-status.js';

const SIGTERM_EXIT_CODE = 143;
const SIGKILL_EXIT_CODE = 137;

/** What the kubelet remembers of a pod. It is kept apart from the status, whose times are only whole seconds. */
export interface PodRuntime {
  firstSeen: number;
  /** When the kubelet saw that the pod had been deleted. */
  stoppingSince?: number;
  /** By container name. */
  runs: ReadonlyMap<string, ContainerRun | undefined>;
}

export interface PodStep {
  status: PodStatus;
  /** To pass to the next call. */
  runtime: PodRuntime;
  /** When to call again if the pod does not change before then. Infinity if nothing more happens by itself. */
  nextAt: number;
}

/** Gives a pod's status at `now` on a working node. `previous` is unset when the kubelet first sees the pod. */
export function stepPod(pod: Pod, previous: PodRuntime | undefined, now: number): PodStep {
  const runtime = previous ?? runtimeFromStatus(pod, now);
  if (isTerminal(pod.status.phase)) return { status: pod.status, runtime, nextAt: Infinity };

  const { settings, error } = readAnnotations(pod);
  const containers = planContainers(pod, settings).map((plan) => ({ plan, run: runtime.runs.get(plan.name) }));
  if (pod.metadata.deletionTimestamp) return stopPod(pod, { runtime, containers, stopDelay: settings.stopDelay }, now);

  const waitingFor = (waiting: ContainerState['waiting'], hasSandbox: boolean) => {
    const reported = containers.map(({ plan, run }) => ({
      plan,
      run,
      status: { ...unstartedStatus(plan, { waiting }), restartCount: run?.restartCount ?? 0 },
    }));
    return podStatus(pod, { phase: pod.status.phase, containers: reported, hasSandbox }, now);
  };
  if (error) {
    const status = waitingFor({ reason: 'CreateContainerConfigError', message: error }, true);
    return { status, runtime, nextAt: Infinity };
  }
  const startAt = runtime.firstSeen + (settings.startDelay ?? 0);
  if (now < startAt && containers.every(({ run }) => !run)) {
    const reason = pod.spec.initContainers?.length ? 'PodInitializing' : 'ContainerCreating';
    return { status: waitingFor({ reason }, false), runtime, nextAt: startAt };
  }
  return runPod(pod, runtime, containers, now);
}

/** Starts, crashes and restarts containers. Each init container holds back the containers after it. */
function runPod(pod: Pod, runtime: PodRuntime, before: PodContainer[], now: number): PodStep {
  let blocked = false;
  const advanced = before.map(({ plan, run: last }) => {
    if (blocked && !last) return { plan, run: undefined, waiting: { reason: 'PodInitializing' } };
    const run = last ? advanceContainer(plan, last, now) : startContainer(plan, now);
    if (plan.role === 'init') blocked ||= run?.exit?.exitCode !== 0;
    if (plan.role === 'sidecar') blocked ||= !run || run.exit !== undefined;
    return { plan, run, waiting: { reason: 'ImagePullBackOff', message: `Back-off pulling image "${plan.image}"` } };
  });

  const phase = phaseOf(advanced);
  const containers = advanced.map(({ plan, run, waiting }) => {
    if (!run) return { plan, run, status: unstartedStatus(plan, { waiting }) };
    // Only sidecars can still be running when the pod has ended.
    if (isTerminal(phase)) return stopped(pod, { plan, run }, 0, now);
    return { plan, run, status: containerStatus(pod, plan, run, now) };
  });
  return {
    status: podStatus(pod, { phase, containers, hasSandbox: true }, now),
    runtime: { ...runtime, runs: new Map(containers.map(({ plan, run }) => [plan.name, run])) },
    nextAt: Math.min(...containers.map(({ plan, run }) => (run ? nextChange(plan, run, now) : Infinity))),
  };
}

/** Stops a deleted pod. Its status stays as it is until its containers exit, or its grace period ends. */
function stopPod(
  pod: Pod,
  { runtime, containers, stopDelay = 0 }: { runtime: PodRuntime; containers: PodContainer[]; stopDelay?: number },
  now: number,
): PodStep {
  const { stoppingSince = now } = runtime;
  const gracePeriod = (pod.metadata.deletionGracePeriodSeconds ?? 0) * 1000;
  const stopAt = stoppingSince + Math.min(stopDelay, gracePeriod);
  if (now < stopAt && containers.some(({ run }) => run && !run.exit)) {
    return { status: pod.status, runtime: { ...runtime, stoppingSince }, nextAt: stopAt };
  }

  const ended = containers.map((container) => {
    // A server shuts down cleanly on SIGTERM, while a task that is cut short has failed.
    const onSigterm = container.plan.restartPolicy === 'Always' ? 0 : SIGTERM_EXIT_CODE;
    return stopped(pod, container, stopDelay > gracePeriod ? SIGKILL_EXIT_CODE : onSigterm, now);
  });
  const failed = ended.some(({ plan, run }) => plan.role === 'regular' && run?.exit?.exitCode !== 0);
  const status = podStatus(pod, { phase: failed ? 'Failed' : 'Succeeded', containers: ended, hasSandbox: false }, now);
  return { status, runtime: { ...runtime, stoppingSince }, nextAt: Infinity };
}

/** Ends a container for good. */
function stopped(pod: Pod, container: PodContainer, exitCode: number, now: number) {
  const plan = { ...container.plan, restartPolicy: 'Never' };
  if (!container.run) {
    const message = 'The container could not be located when the pod was terminated';
    const terminated = { exitCode: SIGKILL_EXIT_CODE, reason: 'ContainerStatusUnknown', message };
    return { plan, run: undefined, status: unstartedStatus(plan, { terminated }) };
  }
  const run = stopContainer(container.run, exitCode, now);
  return { plan, run, status: containerStatus(pod, plan, run, now) };
}

/** Lists the containers in the order in which they start. Annotations apply to the regular ones, over image presets. */
function planContainers({ spec }: Pod, annotated: PodSettings): ContainerPlan[] {
  const { restartPolicy: podPolicy = 'Always', initContainers = [], containers } = spec;
  const plan = ({ name, image }: Container, role: ContainerPlan['role'], policy: string): ContainerPlan => {
    // A `crashing` image fails a Job's pod at once under either policy, so that the Job does not wait for back-offs.
    const restartPolicy = podPolicy === 'OnFailure' && image.includes('crashing') ? 'Never' : policy;
    const settings = { ...imagePreset(image), ...(role === 'regular' && annotated) };
    return { name, image, role, restartPolicy, settings };
  };
  return [
    ...initContainers.map((container) =>
      container.restartPolicy === 'Always'
        ? plan(container, 'sidecar', 'Always')
        : plan(container, 'init', podPolicy === 'Never' ? 'Never' : 'OnFailure'),
    ),
    ...containers.map((container) => plan(container, 'regular', podPolicy)),
  ];
}

function runtimeFromStatus({ status }: Pod, now: number): PodRuntime {
  const { startTime, initContainerStatuses = [], containerStatuses = [] } = status;
  const statuses = [...initContainerStatuses, ...containerStatuses];
  return {
    firstSeen: startTime ? Date.parse(startTime) : now,
    runs: new Map(statuses.map((container) => [container.name, runFromStatus(container, now)])),
  };
}
