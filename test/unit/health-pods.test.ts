import { describe, expect, test } from 'vitest';
import type { KubeObject } from '../../src/api/object.js';
import { stuckPods } from '../../src/health/pods/stuck.js';
import {
  ago,
  CANNOT_PULL,
  condition,
  container,
  daemonSet,
  deployment,
  job,
  judgeOne,
  podOf,
  READY,
  readyFor,
  revisionOf,
  observed,
  specWritten,
  STARTING,
  statefulSet,
  waitingOn,
  warning,
  withMeta,
} from '../support/health-objects.js';

const upgrading = deployment({ replicas: 4, updatedReplicas: 1 });
const replicaSets = [revisionOf(upgrading, 1), revisionOf(upgrading, 2)];
const judgePod = (status: Record<string, unknown>) =>
  judgeOne(upgrading, { replicaSets, pods: [podOf(upgrading, 'web-a', status)] });
const terminating = (pod: KubeObject) => withMeta(pod, { deletionTimestamp: ago(1) });

const crash = { exitCode: 3, reason: 'Error', message: 'password=hunter2', startedAt: ago(31), finishedAt: ago(30) };
const backingOff = (terminated: object, list?: string) =>
  container({ state: { waiting: { reason: 'CrashLoopBackOff', message: '40s' } }, lastState: { terminated } }, list);
const restarted = (seconds: number, terminated: object) =>
  container({ state: { running: { startedAt: ago(seconds) } }, lastState: { terminated }, restartCount: 7 });
const UNSCHEDULABLE = {
  conditions: [condition('PodScheduled', 'False', { reason: 'Unschedulable', message: '3 Insufficient cpu.' })],
};

describe('the cause of an unhealthy workload', () => {
  test('comes after the object and its pod counts in the message', () => {
    expect(judgePod(CANNOT_PULL).message).toBe(
      'Deployment ns/web: 1 of 3 pods updated, 3 available, 1 to be removed; ' +
        'pod web-a is in ImagePullBackOff: container app cannot pull example.com/app:2',
    );
  });

  // prettier-ignore
  test.each([
    ['a crash', backingOff(crash), 'CrashLoopBackOff', 'container app exited with code 3'],
    ['too little memory', backingOff({ exitCode: 137, reason: 'OOMKilled' }), 'CrashLoopBackOff', 'OOMKilled'],
    ['an init container', backingOff(crash, 'initContainerStatuses'), 'CrashLoopBackOff', 'init container app'],
    ['a missing Secret', waitingOn('CreateContainerConfigError', 'secret "x" not found'), 'CreateContainerConfigError', '"x" not found'],
    ['a bad image name', waitingOn('InvalidImageName'), 'InvalidImageName', 'example.com/app:2'],
    ['no room', UNSCHEDULABLE, 'Unschedulable', '3 Insufficient cpu'],
    ['an eviction', { phase: 'Failed', reason: 'Evicted' }, 'Evicted', 'web-a'],
    ['a slow start', STARTING, 'Progressing', 'pod web-a is not ready yet'],
    ['a finished init container', container({ state: { terminated: { exitCode: 0 } } }, 'initContainerStatuses'), 'Progressing', ''],
    ['a crash long ago', restarted(3600, crash), 'Progressing', ''],
    ['a restart after a long run', restarted(5, { ...crash, startedAt: ago(86_400) }), 'Progressing', ''],
  ])('is found for %s', (_name, status, reason, words) => {
    const health = judgePod(status);
    expect(health).toMatchObject({ reason, failing: reason !== 'Progressing', available: true });
    expect(health.message).toContain(words);
    expect(health.message).not.toContain('hunter2');
  });

  test('is the same in every state of a crash loop or an image pull backoff', () => {
    expect(judgePod(waitingOn('ErrImagePull', 'rpc error'))).toEqual(judgePod(CANNOT_PULL));
    expect(judgePod(container({ state: { terminated: crash } }))).toEqual(judgePod(backingOff(crash)));
    const { podCounts, ...verdict } = judgePod(backingOff(crash));
    expect(judgePod(restarted(1, crash))).toMatchObject(verdict);
  });

  describe.each([
    upgrading,
    statefulSet({ updatedReplicas: 1 }),
    withMeta(daemonSet({ updatedNumberScheduled: 1 }), {
      annotations: { 'deprecated.daemonset.template.generation': '2' },
    }),
  ])('in a $kind', (live) => {
    const old = podOf(live, 'web-0', backingOff(crash), 1);

    test('is the first failing pod of the current revision', () => {
      const pods = [podOf(live, 'web-2', CANNOT_PULL), podOf(live, 'web-1', CANNOT_PULL), old];
      expect(judgeOne(live, { pods, replicaSets }).message).toContain('pod web-1 is in ImagePullBackOff');
    });

    test('is named but is no failure if only an old pod has one', () => {
      const health = judgeOne(live, { pods: [old, podOf(live, 'web-1', READY)], replicaSets });
      expect(health).toMatchObject({ failing: false, message: expect.stringContaining('old pod web-0') });
    });
  });

  test('is not a deadline that an abandoned ReplicaSet missed', () => {
    const reasonFor = (name: string) => {
      const missed = { reason: 'ProgressDeadlineExceeded', message: `ReplicaSet "${name}" has timed out progressing.` };
      const live = deployment({ replicas: 4, conditions: [condition('Progressing', 'False', missed)] });
      return judgeOne(live, { replicaSets }).reason;
    };
    expect([reasonFor('web-v1'), reasonFor('web-v2')]).toEqual(['Progressing', 'ProgressDeadlineExceeded']);
  });

  test("of a failed Job includes its pod's exit code", () => {
    const live = job({ conditions: [condition('Failed', 'True', { reason: 'BackoffLimitExceeded' })] });
    const pod = podOf(live, 'web-a', { ...container({ state: { terminated: crash } }), phase: 'Failed' });
    expect(judgeOne(live, { pods: [pod] }).message).toBe(
      'Job ns/web: it failed (BackoffLimitExceeded); pod web-a failed: container app exited with code 3',
    );
  });
});

describe('a pod that was refused', () => {
  const quota = (name: string, used: number) =>
    `pods "${name}" is forbidden: exceeded quota: q, requested: cpu=2,pods=1, used: cpu=${used},pods=1, limited: cpu=2`;
  const refused = (message: string) =>
    judgeOne(deployment({ updatedReplicas: 0, conditions: [condition('ReplicaFailure', 'True', { message })] }));
  const short = daemonSet({ currentNumberScheduled: 2, updatedNumberScheduled: 2, numberAvailable: 2 });

  test('gives the same message at every attempt', () => {
    expect(refused(quota('web-6d4b-x2x4z', 1)).reason).toBe('QuotaExceeded');
    expect(refused(quota('web-6d4b-x2x4z', 1))).toEqual(refused(quota('web-6d4b-bcd22', 2)));
    expect(refused('webhook denied Pod/ns/web-6d4b-x2x4z')).toEqual(refused('webhook denied Pod/ns/web-6d4b-bcd22'));
  });

  test.each([short, statefulSet({ replicas: 2 }), job({})])('is found in the events of a $kind', (live) => {
    const events = [
      warning('FailedCreate', `Error creating: ${quota('web-x2x4z', 1)}`, { lastTimestamp: ago(90) }),
      warning('FailedCreate', '(combined from similar events): Error creating: pods "web-" is forbidden: no account'),
    ];
    expect(judgeOne(live, { events })).toMatchObject({
      reason: 'FailedCreate',
      message: expect.stringMatching(/; pods cannot be created: forbidden: no account$/),
    });
  });

  test.each([
    ['all pods exist by now', daemonSet({ numberAvailable: 2 }), {}],
    ['the spec has changed since', specWritten(short, ago(1)), {}],
    ['the event is about a deleted object of the same name', short, { involvedObject: { uid: 'other' } }],
  ])('is not reported when %s', (_name, live, rest) => {
    expect(judgeOne(live, { events: [warning('FailedCreate', 'no', rest)] }).failing).toBe(false);
  });
});

describe('workloads', () => {
  test('put each of their own pods in one state', () => {
    const live = deployment({}, { minReadySeconds: 30 });
    const statuses = {
      a: READY,
      b: readyFor(29),
      c: STARTING,
      d: UNSCHEDULABLE,
      e: CANNOT_PULL,
      f: { phase: 'Failed' },
    };
    const pods = [
      terminating(podOf(live, 'g', READY, 1)),
      ...Object.entries(statuses).map(([name, status]) => podOf(live, name, status)),
      podOf(withMeta(live, { name: 'web-canary', uid: 'other' }), 'stranger', READY),
      podOf(daemonSet(), 'namesake', READY),
    ];
    for (const evidence of [{ pods }, { pods, replicaSets }]) {
      expect(judgeOne(live, evidence).workloads).toEqual([
        {
          kind: 'Deployment',
          namespace: 'ns',
          name: 'web',
          desired: 3,
          counts: { available: 1, ready: 1, starting: 2, stopped: 3 },
          pods: { available: ['a'], ready: ['b'], starting: ['c', 'd'], stopped: ['e', 'f', 'g'] },
        },
      ]);
    }
  });

  test('count every pod but name 20', () => {
    const pods = Array.from({ length: 25 }, (_, index) => podOf(daemonSet(), `web-${index}`, READY));
    const [workload] = judgeOne(daemonSet(), { pods }).workloads;
    expect([workload?.counts.available, workload?.pods.available.length]).toEqual([25, 20]);
  });

  test('take the counts from their status if pods cannot be listed', () => {
    const [workload] = judgeOne(daemonSet({ numberReady: 2, numberAvailable: 1 })).workloads;
    expect(workload?.counts).toEqual({ available: 1, ready: 1, starting: 1, stopped: 0 });
  });
});

describe('a StatefulSet pod', () => {
  const set = statefulSet({ readyReplicas: 2 });
  const pod = (revision: number, status = CANNOT_PULL) => podOf(set, 'web-2', status, revision);
  const partition = (value: number) => ({ updateStrategy: { rollingUpdate: { partition: value } } });

  test.each([
    ['of an abandoned revision is stuck', set, pod(3), true],
    ['at the partition is stuck', statefulSet({}, partition(2)), pod(3), true],
    ['of a first revision that never worked is stuck', statefulSet({ readyReplicas: 0 }), pod(1), true],
    ['of the last complete revision is left while others serve', set, pod(1), false],
    ['of the wanted revision is left', statefulSet({ readyReplicas: 0 }), pod(2), false],
    ['that is ready is left', set, pod(3, READY), false],
    ['that is terminating is left', set, terminating(pod(3)), false],
    ['with no revision is left', set, withMeta(pod(3), { labels: {} }), false],
    ['below the partition is left', statefulSet({}, partition(3)), pod(3), false],
    ['below a shifted partition is left', statefulSet({}, { ...partition(1), ordinals: { start: 2 } }), pod(3), false],
    ['is left under OnDelete', statefulSet({}, { updateStrategy: { type: 'OnDelete' } }), pod(3), false],
    ['is left until the change is observed', statefulSet({ observedGeneration: 1 }), pod(3), false],
    ['of a deleted StatefulSet of the same name is left', withMeta(set, { uid: 'other' }), pod(3), false],
  ])('%s', (_name, live, candidate, stuck) => {
    expect(stuckPods(observed(live, { pods: [candidate] }))).toEqual(stuck ? [candidate] : []);
  });
});
