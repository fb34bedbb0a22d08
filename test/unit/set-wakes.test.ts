import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { memberFingerprint, WakeThrottle } from '../../src/starter/sets.js';

const condition = (type, status) => ({ type, status, reason: 'Healthy', message: '' });
const member = () => ({
  metadata: { name: 'a', uid: '1', generation: 2, resourceVersion: '7', labels: {}, annotations: {} },
  status: {
    phase: 'Running',
    reason: 'Healthy',
    message: 'It is healthy.',
    observedGeneration: 2,
    probationUntil: '2030-01-01T00:00:00Z',
    conditions: [condition('Ready', 'True'), condition('Available', 'True'), condition('Degraded', 'False')],
    workloads: [{ desired: 2, counts: { available: 2 }, pods: { available: ['a-1', 'a-2'] } }],
    history: [],
  },
});

function wakes(change) {
  const changed = member();
  changed.metadata.resourceVersion = '8';
  change(changed);
  return memberFingerprint(changed) !== memberFingerprint(member());
}

describe("a change to a set's Addon", () => {
  test.each([
    ['its spec', ({ metadata }) => metadata.generation++],
    ['its deletion', ({ metadata }) => (metadata.deletionTimestamp = '2030-01-01T00:00:00Z')],
    ['its wave', ({ metadata }) => (metadata.labels['fitout.dev/wave'] = 'prod')],
    ['a request', ({ metadata }) => (metadata.annotations['fitout.dev/request'] = 'retry')],
    ['the generation it has seen', ({ status }) => status.observedGeneration++],
    ['its phase', ({ status }) => (status.phase = 'Failed')],
    ['its reason', ({ status }) => (status.reason = 'RolledBack')],
    ['its first restart on probation', ({ status }) => (status.probationRestarts = 1)],
    ['Ready', ({ status }) => (status.conditions[0].status = 'False')],
    ['Available', ({ status }) => (status.conditions[1].status = 'Unknown')],
    ['Degraded', ({ status }) => (status.conditions[2].status = 'True')],
    ['whether it wants pods', ({ status }) => (status.workloads[0].desired = 0)],
    ['whether it is on probation', ({ status }) => delete status.probationUntil],
    ['whether it has a status', (addon) => delete addon.status],
  ])('wakes the set: %s', (_name, change) => expect(wakes(change)).toBe(true));

  test.each([
    [
      'when probation ends',
      ({ status }) => {
        status.probationUntil = '2030-01-01T00:05:00Z';
        status.message = status.conditions[0].message = `On probation until ${status.probationUntil}.`;
      },
    ],
    ['its pods', ({ status }) => (status.workloads = [{ desired: 3, counts: { available: 3 }, pods: {} }])],
    ['its history', ({ status }) => status.history.push({ revision: 1 })],
    ['Drifted', ({ status }) => status.conditions.push(condition('Drifted', 'True'))],
    ['its finalizers', ({ metadata }) => (metadata.finalizers = ['example.com/keep'])],
  ])('does not wake the set: %s', (_name, change) => expect(wakes(change)).toBe(false));

  test('wakes the set for a new message if it is not Ready, since the set quotes it', () => {
    const saying = (message) => memberFingerprint({ ...member(), status: { phase: 'Checking', message } });
    expect(saying('A pod is pending.')).not.toBe(saying('A pod is crashing.'));
  });
});

test('a set is woken at once, then once a second, and once more after the last change', () => {
  vi.useFakeTimers();
  onTestFinished(() => vi.useRealTimers());
  const start = Date.now();
  const woken = [];
  const throttle = new WakeThrottle((id) => woken.push(`${id} at ${Date.now() - start}`));
  for (let changes = 0; changes < 25; changes++) {
    throttle.add('busy');
    if (changes === 5) throttle.add('calm');
    vi.advanceTimersByTime(100);
  }
  vi.advanceTimersByTime(60_000);
  expect(woken).toEqual(['busy at 0', 'calm at 500', 'busy at 1000', 'busy at 2000', 'busy at 3000']);
});
