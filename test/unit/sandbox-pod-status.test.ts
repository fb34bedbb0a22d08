import { expect, test } from 'vitest';
import {
  creatingStatus,
  isSameWait,
  START_DELAY_ANNOTATION,
  startedStatus,
  type Pod,
} from '../../src/sandbox/pod-status.js';

const NOW = '2030-01-01T00:00:00Z';

function pod(restartPolicy: string, init: string[], main: string[]): Pod {
  const container = (image: string) => ({
    name: image,
    image,
    ...(image === 'sidecar' && { restartPolicy: 'Always' }),
  });
  return {
    metadata: { namespace: 'default', name: 'demo', uid: '1' },
    spec: { restartPolicy, initContainers: init.map(container), containers: main.map(container) },
    status: { phase: 'Pending' },
  };
}

test.each([
  ['Always', [], ['app'], 'Running ready: running'],
  ['Always', ['setup', 'sidecar'], ['app'], 'Running ready: Completed running running'],
  ['Always', [], ['app', 'unpullable'], 'Pending: running ImagePullBackOff'],
  ['Always', ['unpullable', 'setup'], ['app'], 'Pending: ImagePullBackOff PodInitializing PodInitializing'],
  ['Always', [], ['app', 'crashing'], 'Running: running CrashLoopBackOff'],
  ['Always', ['crashing'], ['app'], 'Pending: CrashLoopBackOff PodInitializing'],
  ['Never', ['sidecar'], ['app'], 'Succeeded: Completed Completed'],
  ['Never', [], ['unpullable'], 'Pending: ImagePullBackOff'],
  ['Never', ['crashing'], ['app'], 'Failed: Error PodInitializing'],
  ['OnFailure', [], ['app', 'crashing'], 'Failed: Completed Error'],
])('restart %s, init %j and containers %j give "%s"', (restartPolicy, init, main, expected) => {
  const {
    phase,
    conditions,
    initContainerStatuses = [],
    containerStatuses = [],
  } = startedStatus(pod(restartPolicy, init, main), NOW);
  const ready = conditions?.some(({ type, status }) => type === 'Ready' && status === 'True');
  const states = [...initContainerStatuses, ...containerStatuses].map(
    ({ state }) => (state.waiting ?? state.terminated)?.reason ?? 'running',
  );
  expect(`${phase}${ready ? ' ready' : ''}: ${states.join(' ')}`).toBe(expected);
});

test('a pod that still waits for the same reason needs no write', () => {
  const stuck = pod('Always', [], ['unpullable']);
  const status = startedStatus(stuck, NOW);
  expect(isSameWait(status, startedStatus(stuck, '2031-01-01T00:00:00Z'))).toBe(true);
  expect(isSameWait(creatingStatus(stuck, NOW), status)).toBe(false);
});

test('a start delay that is not a duration is reported on the pod', () => {
  const delayed = pod('Always', [], ['app']);
  delayed.metadata.annotations = { [START_DELAY_ANNOTATION]: 'soon' };
  expect(creatingStatus(delayed, NOW).containerStatuses?.[0]?.state.waiting?.message).toContain('must be a duration');
});
