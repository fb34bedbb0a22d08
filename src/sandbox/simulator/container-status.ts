import { createHash } from 'node:crypto';
import { backOffTime, readyTime, restartDelay, type ContainerPlan, type ContainerRun, type Exit } from './container.js';
import { timestamp, type ContainerState, type ContainerStatus, type Pod, type Terminated } from './objects.js';

/** The status of a container that has never run. */
export function unstartedStatus({ name, image }: ContainerPlan, state: ContainerState): ContainerStatus {
  return { name, image, imageID: '', ready: false, started: false, restartCount: 0, state };
}

/** The status of a container that has run at least once. */
export function containerStatus(pod: Pod, plan: ContainerPlan, run: ContainerRun, now: number): ContainerStatus {
  const { name, image, role } = plan;
  const { restartCount, exit, previousExit } = run;
  const id = (attempt: number) => `simulated://${sha256(`${pod.metadata.uid}/${name}/${attempt}`)}`;
  const status = {
    name,
    image,
    imageID: `sha256:${sha256(image)}`,
    containerID: id(restartCount),
    restartCount,
    ready: false,
    started: false,
    ...(previousExit && { lastState: terminated(previousExit, id(restartCount - 1)) }),
  };
  if (!exit) {
    const ready = role !== 'init' && now >= readyTime(plan, run);
    return { ...status, ready, started: true, state: { running: { startedAt: timestamp(run.startedAt) } } };
  }
  const exited = terminated(exit, id(restartCount));
  if (now < backOffTime(plan, run)) return { ...status, ready: role === 'init' && exit.exitCode === 0, state: exited };
  const { metadata } = pod;
  const message =
    `back-off ${goDuration(restartDelay(plan, run))} restarting failed container=${name} ` +
    `pod=${metadata.name}_${metadata.namespace}(${metadata.uid})`;
  return { ...status, state: { waiting: { reason: 'CrashLoopBackOff', message } }, lastState: exited };
}

/** Reads a run back from a status, for a pod that was started before the sandbox was. */
export function runFromStatus(status: ContainerStatus, now: number): ContainerRun | undefined {
  const { state, lastState, restartCount } = status;
  const time = (text?: string) => (text ? Date.parse(text) : now);
  const exitOf = (ended?: Terminated): Exit | undefined =>
    ended && {
      exitCode: ended.exitCode,
      reason: ended.reason,
      startedAt: time(ended.startedAt),
      finishedAt: time(ended.finishedAt),
    };
  const last = exitOf(lastState?.terminated);
  if (state.running) {
    return { startedAt: time(state.running.startedAt), restartCount, failures: restartCount, previousExit: last };
  }
  const exit = exitOf(state.terminated) ?? last;
  const previousExit = state.terminated && last;
  return exit && { startedAt: exit.startedAt, restartCount, failures: restartCount + 1, exit, previousExit };
}

function terminated({ exitCode, reason, startedAt, finishedAt }: Exit, containerID: string): ContainerState {
  return {
    terminated: { exitCode, reason, startedAt: timestamp(startedAt), finishedAt: timestamp(finishedAt), containerID },
  };
}

/** Formats a duration as Go does, such as `40s` or `5m0s`. */
function goDuration(ms: number): string {
  const minutes = Math.floor(ms / 60_000);
  return `${minutes > 0 ? `${minutes}m` : ''}${(ms % 60_000) / 1000}s`;
}

function sha256(text: string): string {
  return createHash('sha256').update(text).digest('hex');
}
