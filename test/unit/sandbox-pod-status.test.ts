import { describe, expect, test } from 'vitest';
import { breaksNodeAt } from '../../src/sandbox/simulator/node-status.js';
import { readyCondition, type Pod, type PodStatus } from '../../src/sandbox/simulator/objects.js';
import { stepPod, type PodRuntime } from '../../src/sandbox/simulator/pod-lifecycle.js';
import { fingerprint, unreachableStatus } from '../../src/sandbox/simulator/pod-status.js';

const START = Date.parse('2030-01-01T00:00:00Z');

interface Options {
  restartPolicy?: string;
  init?: string[];
  images?: string[];
  annotations?: Record<string, string>;
}

/** A pod on a clock that the test moves. Times are seconds since the kubelet first saw it. */
class ClockedPod {
  readonly pod: Pod;
  /** Each change of status, such as `2s Running: Error`. */
  readonly history: string[] = [];
  runtime?: PodRuntime;
  #now = START;

  constructor({ restartPolicy = 'Always', init = [], images = ['app'], annotations = {} }: Options) {
    const container = (image: string) => ({
      name: image,
      image,
      ...(image.includes('sidecar') && { restartPolicy: 'Always' }),
    });
    this.pod = {
      metadata: { namespace: 'default', name: 'demo', uid: '1' },
      spec: { restartPolicy, initContainers: init.map(container), containers: images.map(container) },
      status: { phase: 'Pending' },
    };
    this.annotate(annotations);
  }

  annotate(annotations: Record<string, string>): this {
    const prefixed = Object.entries(annotations).map(([key, value]) => [`sandbox.fitout.dev/${key}`, value]);
    this.pod.metadata.annotations = { ...this.pod.metadata.annotations, ...Object.fromEntries(prefixed) };
    return this;
  }

  delete(deletionGracePeriodSeconds: number): this {
    Object.assign(this.pod.metadata, { deletionTimestamp: '2030-01-02T00:00:00Z', deletionGracePeriodSeconds });
    return this;
  }

  runUntil(seconds: number): this {
    const end = START + seconds * 1000;
    while (this.#now <= end) {
      const { status, runtime, nextAt } = stepPod(this.pod, this.runtime, this.#now);
      if (fingerprint(status) !== fingerprint(this.pod.status)) {
        this.pod.status = status;
        this.history.push(`${(this.#now - START) / 1000}s ${summary(status)}`);
      }
      expect(nextAt).toBeGreaterThan(this.#now);
      this.runtime = runtime;
      this.#now = nextAt;
    }
    this.#now = end;
    return this;
  }

  get container() {
    return this.pod.status.containerStatuses![0]!;
  }
}

/** The phase, `ready` if so, and each container's state with its restart count. */
function summary({ phase, conditions, initContainerStatuses = [], containerStatuses = [] }: PodStatus): string {
  const ready = conditions?.some(({ type, status }) => type === 'Ready' && status === 'True');
  const states = [...initContainerStatuses, ...containerStatuses].map(
    ({ state, restartCount }) =>
      ((state.waiting ?? state.terminated)?.reason ?? 'running') + (restartCount > 0 ? `(${restartCount})` : ''),
  );
  return `${phase}${ready ? ' ready' : ''}: ${states.join(' ')}`;
}

test.each([
  ['Always', [], ['app'], 'Running ready: running'],
  ['Always', ['setup', 'sidecar'], ['app'], 'Running ready: Completed running running'],
  ['Always', ['unready-sidecar'], ['app'], 'Running: running running'],
  ['Always', [], ['app', 'unpullable'], 'Pending: running ImagePullBackOff'],
  ['Always', ['unpullable', 'setup'], ['app'], 'Pending: ImagePullBackOff PodInitializing PodInitializing'],
  ['Always', [], ['app', 'crashing'], 'Running: running CrashLoopBackOff(3)'],
  ['Always', ['crashing'], ['app'], 'Pending: CrashLoopBackOff(3) PodInitializing'],
  ['Always', [], ['unready'], 'Running: running'],
  ['Never', ['sidecar'], ['app'], 'Succeeded: Completed Completed'],
  ['Never', [], ['unpullable'], 'Pending: ImagePullBackOff'],
  ['Never', ['crashing'], ['app'], 'Failed: Error PodInitializing'],
  ['OnFailure', [], ['app', 'crashing'], 'Failed: Completed Error'],
])('restart %s, init %j and containers %j give "%s" in one write', (restartPolicy, init, images, expected) => {
  expect(new ClockedPod({ restartPolicy, init, images }).runUntil(30).history).toEqual([`0s ${expected}`]);
});

test.each<[string, Options, string[]]>([
  [
    'a slow start',
    { annotations: { 'start-delay': '3s', 'ready-delay': '500ms' } },
    ['0s Pending: ContainerCreating', '3s Running: running', '3.5s Running ready: running'],
  ],
  [
    'a slow start with an init container',
    { init: ['setup'], annotations: { 'start-delay': '3s' } },
    ['0s Pending: PodInitializing PodInitializing', '3s Running ready: Completed running'],
  ],
  ['a probe that never passes', { annotations: { 'ready-delay': 'never' } }, ['0s Running: running']],
  ['empty annotations', { annotations: { 'start-delay': '', 'crash-after': '' } }, ['0s Running ready: running']],
  [
    'a flapping image',
    { images: ['flapping'] },
    [
      '0s Running ready: running',
      '2s Running: Error',
      '3s Running ready: running(1)',
      '5s Running: Error(1)',
      '14.5s Running: CrashLoopBackOff(1)',
      '15s Running ready: running(2)',
      '17s Running: Error(2)',
      '26.5s Running: CrashLoopBackOff(2)',
      '37s Running ready: running(3)',
      '39s Running: Error(3)',
      '48.5s Running: CrashLoopBackOff(3)',
    ],
  ],
  [
    'crashes after the probe passes',
    { annotations: { 'crash-after': '10s', crashes: '2', 'ready-delay': '1s' } },
    [
      '0s Running: running',
      '1s Running ready: running',
      '10s Running: Error',
      '11s Running: running(1)',
      '12s Running ready: running(1)',
      '21s Running: Error(1)',
      '22s Running: CrashLoopBackOff(1)',
      '31s Running: running(2)',
      '32s Running ready: running(2)',
    ],
  ],
  [
    'a crashing image',
    { images: ['crashing'] },
    ['0s Running: CrashLoopBackOff(3)', '40s Running: Error(4)', '49.5s Running: CrashLoopBackOff(4)'],
  ],
  [
    'two crashes before the probe passes',
    { annotations: { 'crash-after': '1s', crashes: '2', 'ready-delay': '2s', 'restart-delay': '500ms' } },
    [
      '0s Running: running',
      '1s Running: Error',
      '1.5s Running: running(1)',
      '2.5s Running: Error(1)',
      '3s Running: running(2)',
      '5s Running ready: running(2)',
    ],
  ],
  [
    'annotations over a preset',
    { images: ['oom'], annotations: { 'crash-after': '10s', crashes: '1', 'restart-delay': '7s' } },
    [
      '0s Running ready: running',
      '10s Running: OOMKilled',
      '11s Running: CrashLoopBackOff',
      '17s Running ready: running(1)',
    ],
  ],
  [
    'a task that fails',
    { restartPolicy: 'Never', annotations: { 'crash-after': '2s' } },
    ['0s Running ready: running', '2s Failed: Error'],
  ],
  [
    'a task that fails once and is restarted',
    { restartPolicy: 'OnFailure', annotations: { 'crash-after': '2s', crashes: '1' } },
    ['0s Running ready: running', '2s Running: Error', '3s Succeeded: Completed(1)'],
  ],
])('the first minute of %s', (_, options, expected) => {
  expect(new ClockedPod(options).runUntil(60).history).toEqual(expected);
});

describe('a crash loop', () => {
  test('doubles its back-off up to five minutes', () => {
    const clocked = new ClockedPod({ images: ['flapping'] });
    const waits = [14.5, 30, 50, 100, 200, 400, 700].map(
      (time) => clocked.runUntil(time).container.state.waiting?.message,
    );
    expect(waits).toEqual(
      ['10s', '20s', '40s', '1m20s', '2m40s', '5m0s', '5m0s'].map(
        (wait) => `back-off ${wait} restarting failed container=flapping pod=demo_default(1)`,
      ),
    );
  });

  test('has no back-off after a run of more than ten minutes', () => {
    const { history } = new ClockedPod({ annotations: { 'crash-after': '11m' } }).runUntil(1400);
    expect(history.slice(-2)).toEqual(['1321s Running: Error(1)', '1322s Running ready: running(2)']);
  });

  test('reports the last exit, and moves only the times of conditions that change', () => {
    const { pod, container } = new ClockedPod({ images: ['oom'] }).runUntil(16);
    expect(container).toMatchObject({
      restartCount: 2,
      state: { running: { startedAt: '2030-01-01T00:00:15Z' } },
      lastState: {
        terminated: {
          exitCode: 137,
          reason: 'OOMKilled',
          startedAt: '2030-01-01T00:00:03Z',
          finishedAt: '2030-01-01T00:00:05Z',
        },
      },
    });
    expect(pod.status.startTime).toBe('2030-01-01T00:00:00Z');
    expect(pod.status.conditions?.map(({ type, lastTransitionTime }) => `${type} ${lastTransitionTime}`)).toEqual([
      'PodReadyToStartContainers 2030-01-01T00:00:00Z',
      'Initialized 2030-01-01T00:00:00Z',
      'Ready 2030-01-01T00:00:15Z',
      'ContainersReady 2030-01-01T00:00:15Z',
      'PodScheduled 2030-01-01T00:00:00Z',
    ]);
  });

  test('begins and ends with the annotation on a running pod', () => {
    const clocked = new ClockedPod({}).runUntil(100).annotate({ 'crash-after': '2s' }).runUntil(102);
    expect(clocked.annotate({ 'crash-after': '' }).runUntil(1000).history).toEqual([
      '0s Running ready: running',
      '100s Running: Error',
      '101s Running ready: running(1)',
    ]);
  });

  test.each([1, 2, 4, 5, 10, 16, 30])('goes on from its status if the sandbox restarts at %i s', (time) => {
    const restarted = new ClockedPod({ images: ['flapping'] }).runUntil(time);
    restarted.runtime = undefined;
    expect(restarted.runUntil(60).history).toEqual(new ClockedPod({ images: ['flapping'] }).runUntil(60).history);
  });
});

test.each<[Options, string, number]>([
  [{}, '10s Succeeded: Completed', 0],
  [{ annotations: { 'stop-delay': '5s' } }, '15s Succeeded: Completed', 0],
  [{ annotations: { 'stop-delay': '1h' } }, '40s Failed: Error', 137],
  [{ restartPolicy: 'Never', annotations: { 'crash-after': '1h' } }, '10s Failed: Error', 143],
  [{ images: ['crashing'], annotations: { 'stop-delay': '5s' } }, '10s Failed: Error(3)', 1],
  [{ images: ['unpullable'], annotations: { 'stop-delay': '5s' } }, '10s Failed: ContainerStatusUnknown', 137],
])('%j, deleted at 10 s with 30 s of grace, ends as "%s"', (options, expected, exitCode) => {
  const { history, container } = new ClockedPod(options).runUntil(10).delete(30).runUntil(100);
  expect(history.slice(1)).toEqual([expected]);
  expect(container.state.terminated?.exitCode).toBe(exitCode);
});

test.each<[Options, number]>([
  [{ images: ['nodebreaking'] }, START + 2000],
  [{ annotations: { 'breaks-node': 'true', 'start-delay': '3s' } }, START + 5000],
  [{ images: ['nodebreaking-flapping'] }, 0],
  [{ images: ['nodebreaking'], annotations: { 'breaks-node': 'false' } }, Infinity],
  [{ images: ['nodebreaking-unpullable'] }, Infinity],
  [{ images: ['nodebreaking'], restartPolicy: 'Never' }, Infinity],
])('%j breaks its node only once it has started, and until it has ended', (options, expected) => {
  expect(breaksNodeAt(new ClockedPod(options).runUntil(10).pod)).toBe(expected);
});

test('on an unreachable node only the Ready condition changes, and it comes back with the node', () => {
  const clocked = new ClockedPod({}).runUntil(10);
  const before = clocked.pod.status;
  clocked.pod.status = unreachableStatus(clocked.pod, START + 10_000);
  const changed = { type: 'Ready', status: 'False', lastTransitionTime: '2030-01-01T00:00:10Z' };
  expect(clocked.pod.status).toEqual({
    ...before,
    conditions: before.conditions?.map((condition) => (condition.type === 'Ready' ? changed : condition)),
  });
  expect(readyCondition(clocked.runUntil(20).pod)?.status).toBe('True');
  expect(clocked.container.restartCount).toBe(0);
});

test.each([
  ['start-delay', 'soon', 'must be a duration, such as 30s, not "soon"'],
  ['ready-delay', 'forever', 'must be a duration, such as 30s, or never, not "forever"'],
  ['crash-after', '2', 'must be a duration, such as 30s, not "2"'],
  ['restart-delay', '-1s', 'must be a duration, such as 30s, not "-1s"'],
  ['stop-delay', 'never', 'must be a duration, such as 30s, not "never"'],
  ['crashes', '1.5', 'must be a whole number, 0 or more, not "1.5"'],
  ['crash-reason', 'oom', 'must be Error or OOMKilled, not "oom"'],
  ['breaks-node', 'yes', 'must be true or false, not "yes"'],
  ['crash-afer', '2s', 'is not known; use one of start-delay, ready-delay, crash-after'],
])('%s: %s is reported on the pod until it is corrected', (key, value, cause) => {
  for (const clocked of [new ClockedPod({}), new ClockedPod({}).runUntil(1)]) {
    expect(clocked.annotate({ [key]: value }).runUntil(2).container.state.waiting).toEqual({
      reason: 'CreateContainerConfigError',
      message: expect.stringContaining(`Pod default/demo: annotation sandbox.fitout.dev/${key} ${cause}`),
    });
    clocked.annotate({ [key]: '' });
    expect(clocked.runUntil(3).history.at(-1)).toBe('2s Running ready: running');
  }
});
