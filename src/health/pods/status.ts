// Reads one pod's status: whether it is ready, what is wrong with it, and how often its containers have restarted.
import type { Problem } from '../../api/fault.js';
import type { PodState } from '../../api/health.js';
import type { KubeObject } from '../../api/object.js';
import { conditionOf, countAt, isConditionTrue, numberAt, recordsAt, textAt, timeAt, valueAt } from '../fields.js';
import { failing, healthy, waiting, type Rule } from '../object-health.js';
import { camelCaseOr, quote } from '../wording.js';

/** The kubelet resets a container's crash backoff once it has run for this long. */
const CRASH_BACKOFF_RESET_MS = 10 * 60_000;

/** The kubelet alternates between these reasons, so all are reported as ImagePullBackOff to keep the status steady. */
const PULL_FAILURES = new Set(['ImagePullBackOff', 'ErrImagePull', 'RegistryUnavailable']);
const IMAGE_FAILURES = new Set(['InvalidImageName', 'ErrImageNeverPull', 'ImageInspectError']);
/** The runtime's messages for these hold container ids and command lines, so they are not quoted. */
const START_FAILURES = new Set(['CreateContainerError', 'RunContainerError', 'PostStartHookError']);

interface Container {
  /** How messages name it: `container app` or `init container setup`. */
  title: string;
  image: string;
  /** The container's own restart policy, or the one that it gets from the pod. */
  restartPolicy: string;
  status: Record<string, unknown>;
}

/** A container that has restarted. */
export interface Restart {
  count: number;
  /** When its last run ended, by its node's clock. */
  exitedAt?: number;
  running: boolean;
  message: string;
}

export function isFinished(pod: KubeObject): boolean {
  return ['Succeeded', 'Failed'].includes(textAt(pod, 'status.phase'));
}

export function isReady(pod: KubeObject): boolean {
  return isConditionTrue(pod, 'Ready') && !isFinished(pod);
}

/**
 * Returns what is wrong with a pod, or undefined if it is ready or only needs time. The message follows the pod's name.
 */
export function podProblem(pod: KubeObject, now: number): Problem | undefined {
  if (isReady(pod)) return undefined;
  const phase = textAt(pod, 'status.phase');
  if (phase === 'Succeeded') return undefined;
  if (phase === 'Failed') return failedPodProblem(pod);

  const scheduled = conditionOf(pod, 'PodScheduled');
  if (scheduled?.status === 'False' && scheduled.reason === 'Unschedulable') {
    const why = quote(scheduled.message.replace(/( no new claims to deallocate,)? preemption: .*/s, ''));
    return { reason: 'Unschedulable', message: `is Unschedulable${why && `: ${why}`}` };
  }
  return containersOf(pod)
    .map((container) => containerProblem(container, now))
    .find((problem) => problem !== undefined);
}

export function podState(pod: KubeObject, minReadySeconds: number, now: number): PodState {
  if (pod.metadata.deletionTimestamp || isFinished(pod)) return 'stopped';
  if (isReady(pod)) {
    const since = conditionOf(pod, 'Ready')?.changedAt ?? now;
    return minReadySeconds === 0 || since + minReadySeconds * 1000 <= now ? 'available' : 'ready';
  }
  const problem = podProblem(pod, now);
  return problem && problem.reason !== 'Unschedulable' ? 'stopped' : 'starting';
}

export function restartsOf(pod: KubeObject): Restart[] {
  return containersOf(pod)
    .filter(({ status }) => countAt(status, 'restartCount') > 0)
    .map(({ title, status }) => ({
      count: countAt(status, 'restartCount'),
      exitedAt: timeAt(status, 'lastState.terminated.finishedAt'),
      running: valueAt(status, 'state.running') !== undefined,
      message: `pod ${pod.metadata.name} has restarted: ${title} ${lastExit(status)}`,
    }));
}

export const judgePod: Rule = (pod, _evidence, now) => {
  if (isReady(pod) || textAt(pod, 'status.phase') === 'Succeeded') return healthy();
  const problem = podProblem(pod, now);
  return problem ? failing(problem.reason, `it ${problem.message}`) : waiting('it is not ready yet');
};

function containersOf(pod: KubeObject): Container[] {
  const policy = textAt(pod, 'spec.restartPolicy') || 'Always';
  const list = (noun: string, specs: string, statuses: string, restartPolicy: string): Container[] =>
    recordsAt(pod, statuses).map((status) => {
      const spec = recordsAt(pod, specs).find(({ name }) => name === status.name);
      return {
        title: `${noun} ${textAt(status, 'name')}`,
        image: textAt(spec, 'image') || textAt(status, 'image'),
        restartPolicy: textAt(spec, 'restartPolicy') || restartPolicy,
        status,
      };
    });
  const initPolicy = policy === 'Never' ? policy : 'OnFailure';
  return [
    ...list('init container', 'spec.initContainers', 'status.initContainerStatuses', initPolicy),
    ...list('container', 'spec.containers', 'status.containerStatuses', policy),
  ];
}

function containerProblem(container: Container, now: number): Problem | undefined {
  const { title, image, status } = container;
  const reason = textAt(status, 'state.waiting.reason');
  if (PULL_FAILURES.has(reason)) {
    return { reason: 'ImagePullBackOff', message: `is in ImagePullBackOff: ${title} cannot pull ${image}` };
  }
  if (IMAGE_FAILURES.has(reason)) return { reason, message: `is in ${reason}: ${title} cannot use ${image}` };
  if (reason === 'CreateContainerConfigError') {
    const why = quote(textAt(status, 'state.waiting.message'));
    return { reason, message: `is in ${reason}: ${title} cannot be created${why && `: ${why}`}` };
  }
  if (isCrashLooping(container, now)) {
    return { reason: 'CrashLoopBackOff', message: `is in CrashLoopBackOff: ${title} ${lastExit(status)}` };
  }
  return START_FAILURES.has(reason) ? { reason, message: `is in ${reason}: ${title} cannot start` } : undefined;
}

/**
 * Whether the container is in a crash loop. A loop cycles through waiting, running and terminated, and is recognised in
 * all three so that the result does not flap.
 */
function isCrashLooping({ status, restartPolicy }: Container, now: number): boolean {
  if (status.ready === true) return false;
  if (textAt(status, 'state.waiting.reason') === 'CrashLoopBackOff') return true;
  if (valueAt(status, 'state.terminated')) {
    return restartPolicy === 'Always' || (restartPolicy === 'OnFailure' && exitedBadly(status));
  }
  const lastRun = valueAt(status, 'lastState.terminated');
  if (!lastRun) return false;
  const ended = timeAt(lastRun, 'finishedAt') ?? now;
  const began = timeAt(lastRun, 'startedAt') ?? ended;
  const restarted = timeAt(status, 'state.running.startedAt') ?? ended;
  return ended - began < CRASH_BACKOFF_RESET_MS && now - restarted < CRASH_BACKOFF_RESET_MS;
}

function exitedBadly(status: Container['status']): boolean {
  return (numberAt(status, 'state.terminated.exitCode') ?? 0) !== 0;
}

/** Describes how the container last exited. Its termination message is never quoted, because it may hold secrets. */
function lastExit(status: Container['status']): string {
  const run = valueAt(status, 'state.terminated') ?? valueAt(status, 'lastState.terminated');
  if (!run) return 'keeps exiting';
  return textAt(run, 'reason') === 'OOMKilled' ? 'was OOMKilled' : `exited with code ${countAt(run, 'exitCode')}`;
}

/** The problem of a pod in the phase Failed. */
function failedPodProblem(pod: KubeObject): Problem {
  const reason = camelCaseOr(textAt(pod, 'status.reason'), '');
  if (reason) return { reason, message: `failed (${reason})` };
  const culprit = containersOf(pod).find(({ status }) => exitedBadly(status));
  return { reason: 'PodFailed', message: culprit ? `failed: ${culprit.title} ${lastExit(culprit.status)}` : 'failed' };
}
