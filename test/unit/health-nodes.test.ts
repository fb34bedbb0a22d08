import { describe, expect, test } from 'vitest';
import { nodesNeeded } from '../../src/health/evidence.js';
import { healthFingerprint } from '../../src/health/fingerprint.js';
import {
  ago,
  CANNOT_PULL,
  condition,
  container,
  daemonSet,
  deployment,
  judgeOne,
  NOW,
  object,
  podOf,
  READY,
  revisionOf,
  observed,
  STARTING,
  statefulSet,
  withMeta,
} from '../support/health-objects.js';

/** The change began 100 seconds ago, and its pods started 90 seconds ago. */
const CHANGE = { startedAt: NOW - 100_000, passed: false, timeout: 300_000 };
const PASSED = { ...CHANGE, passed: true };
const UNREADY = container({ state: { running: {} } });
const RUNNING_UNREADY = { ...UNREADY, phase: 'Running' };
const NEVER_STARTED = { phase: 'Pending', startTime: undefined };

const node = (status = 'True', since = 5000, { age = 9000, ...spec } = {}) => ({
  ...withMeta(object('v1', 'Node'), { creationTimestamp: ago(age) }),
  spec,
  status: { conditions: [condition('Ready', status, { lastTransitionTime: ago(since) })] },
});
const taint = (key) => ({ taints: [{ key, effect: 'NoSchedule' }] });
const HEALTHY_NODE = [node(), READY];

function podOn(owner, name, status, revision = 2) {
  const pod = podOf(owner, `web-${name}`, { startTime: ago(90), ...status }, revision);
  const tolerations = [{ key: 'tolerated', operator: 'Exists' }];
  return {
    ...withMeta(pod, { creationTimestamp: ago(revision === 2 ? 90 : 8000) }),
    spec: { nodeName: name, tolerations },
  };
}

/** A DaemonSet with a pod on each of the nodes a, b, c and so on, given as `[node, status, revision]`. */
function daemonSetOn(placements, { change = CHANGE, status, spec } = {}) {
  const count = (test) => placements.filter(test).length;
  const live = daemonSet(
    {
      desiredNumberScheduled: placements.length,
      currentNumberScheduled: placements.length,
      updatedNumberScheduled: count(([, , revision = 2]) => revision === 2),
      numberAvailable: count(([, pod]) => pod === READY),
      ...status,
    },
    spec,
  );
  const names = placements.map((_, index) => 'abcdef'[index]);
  const evidence = {
    pods: placements.map(([, pod, revision], index) => podOn(live, names[index], pod, revision)),
    nodes: new Map(placements.map(([one], index) => [names[index], one])),
    controllerRevisions: [1, 2].map((revision) => ({ ...podOf(live, `v${revision}`, {}, revision), revision })),
    change,
  };
  return [live, evidence];
}

const HEALTHY = { healthy: true };
const BLOCKED = { healthy: false, failing: false, blocked: true, reason: 'NodeNotReady' };
const BLAMED = { healthy: false, failing: true, reason: 'NodeNotReady' };
const WAITING = { healthy: false, reason: 'Progressing' };
const CANNOT_START = { healthy: false, reason: 'ImagePullBackOff' };
const surging = { spec: { updateStrategy: { rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } } } };
const halfMayBeUnavailable = { spec: { updateStrategy: { rollingUpdate: { maxUnavailable: '50%' } } } };

describe('a DaemonSet', () => {
  // prettier-ignore
  test.each([
    ['that was dead before the change', [[node('Unknown'), NEVER_STARTED], HEALTHY_NODE], {}, { ...HEALTHY, message: expect.stringContaining('node a is NotReady') }],
    ['that was dead, and still has the old pod', [[node('Unknown'), UNREADY, 1], HEALTHY_NODE], {}, HEALTHY],
    ['that was dead, with a stale failure', [[node('Unknown'), CANNOT_PULL, 1], HEALTHY_NODE], {}, HEALTHY],
    ['that died before it could start the new pod', [[node('Unknown', 50), NEVER_STARTED], HEALTHY_NODE], {}, HEALTHY],
    ['that died while it had the old pod', [[node('Unknown', 50), UNREADY, 1], HEALTHY_NODE], {}, HEALTHY],
    ['that died after the revision had passed', [[node('Unknown', 50), UNREADY], HEALTHY_NODE], { change: PASSED }, HEALTHY],
    ['that was cordoned and switched off', [[node('Unknown', 50, { unschedulable: true }), UNREADY], HEALTHY_NODE], {}, HEALTHY],
    ['that died after it started the new pod', [[node('Unknown', 50), UNREADY], HEALTHY_NODE], {}, BLAMED],
    ['that turned NotReady under a Ready pod', [[node('False', 50), READY], HEALTHY_NODE], {}, BLAMED],
    ['that is dead, beside a pod that fails', [[node('Unknown'), NEVER_STARTED], [node(), CANNOT_PULL], HEALTHY_NODE], {}, CANNOT_START],
    ['that is dead and uses up maxUnavailable', [[node('Unknown'), UNREADY, 1], [node(), READY, 1], HEALTHY_NODE], {}, BLOCKED],
    ['that is dead, during a surge', [[node('Unknown'), NEVER_STARTED], [node(), READY, 1], HEALTHY_NODE], surging, WAITING],
    ['that is dead, within maxUnavailable', [[node('Unknown'), UNREADY, 1], [node(), READY, 1], HEALTHY_NODE], halfMayBeUnavailable, WAITING],
    ['that is dead, as most are', [[node('Unknown'), NEVER_STARTED], [node('Unknown'), NEVER_STARTED], HEALTHY_NODE], {}, BLOCKED],
    ['that is dead and not counted, while a pod is missing', [[node('Unknown', 5000, taint('unreachable')), UNREADY, 1], HEALTHY_NODE], { status: { currentNumberScheduled: 1 } }, WAITING],
    ['that is dead and tolerated', [[node('Unknown', 5000, taint('tolerated')), UNREADY, 1], HEALTHY_NODE], {}, HEALTHY],
    ['without a network, where the pod cannot be created', [[node('False'), STARTING], HEALTHY_NODE], {}, HEALTHY],
    ['that waits for this pod, which fails', [[node('False'), CANNOT_PULL], HEALTHY_NODE], {}, CANNOT_START],
    ['that waits for this pod, which runs and is not Ready', [[node('False'), RUNNING_UNREADY], HEALTHY_NODE], {}, WAITING],
    ['that has just joined', [[node('True', 20, { age: 30 }), STARTING], HEALTHY_NODE], {}, { ...HEALTHY, provisional: true, message: 'All objects are healthy' }],
    ['that has just joined, and is not Ready yet', [[node('False', 90, { age: 90 }), STARTING], HEALTHY_NODE], {}, HEALTHY],
    ['that has just joined, where the pod fails', [[node('True', 20, { age: 30 }), CANNOT_PULL], HEALTHY_NODE], {}, CANNOT_START],
    ['that joined longer ago than the timeout', [[node('True', 20, { age: 30 }), STARTING], HEALTHY_NODE], { change: { ...CHANGE, timeout: 25_000 } }, WAITING],
    ['that joined just before the change', [[node('True', 101, { age: 101 }), STARTING], HEALTHY_NODE], {}, WAITING],
    ['that has just joined, and is the only one', [[node('True', 20, { age: 30 }), STARTING]], {}, WAITING],
    ['that is the first of a pool, after the revision has passed', [[node('True', 20, { age: 30 }), STARTING]], { change: PASSED }, HEALTHY],
    ['that is gone', [[null, UNREADY], HEALTHY_NODE], {}, HEALTHY],
    ['that an autoscaler is removing', [[node('False', 50, taint('ToBeDeletedByClusterAutoscaler')), READY], HEALTHY_NODE], {}, HEALTHY],
    ['that could not be read', [[undefined, NEVER_STARTED], HEALTHY_NODE], {}, WAITING],
  ])('with a node %s', (_name, placements, options, expected) => {
    const health = judgeOne(...daemonSetOn(placements, options));
    expect(health).toMatchObject(expected);
    expect(health.blocked).toBe(expected.blocked);
  });

  test('needs all of its nodes until it has passed, and then those whose pod is not available', () => {
    const placements = [[node(), STARTING], HEALTHY_NODE];
    expect(nodesNeeded(observed(...daemonSetOn(placements)), NOW)).toEqual(['a', 'b']);
    expect(nodesNeeded(observed(...daemonSetOn(placements, { change: PASSED })), NOW)).toEqual(['a']);
    expect(nodesNeeded(observed(...daemonSetOn([HEALTHY_NODE, HEALTHY_NODE], { change: PASSED })), NOW)).toEqual([]);
  });

  test('wakes its workflow when a second pod fails beside a dead node, but not for each step of a rollout', () => {
    const at = (updated, available) =>
      healthFingerprint(
        daemonSet(
          { desiredNumberScheduled: 50, updatedNumberScheduled: updated, numberAvailable: available },
          { updateStrategy: { rollingUpdate: { maxUnavailable: 5 } } },
        ),
      );
    expect(at(49, 48)).not.toBe(at(49, 49));
    expect(at(10, 48)).toBe(at(11, 49));
  });
});

describe.each([
  ['Deployment', deployment({ availableReplicas: 2 })],
  ['StatefulSet', statefulSet({ availableReplicas: 2 })],
])('a %s', (_kind, live) => {
  const judgeWith = (dead, status, other) =>
    judgeOne(live, {
      pods: [podOn(live, 'a', status), podOn(live, 'b', other)],
      nodes: new Map(Object.entries({ a: dead, b: node() })),
      change: CHANGE,
    });

  test.each([
    ['waits only for a node that was dead', node('Unknown'), NEVER_STARTED, READY, BLOCKED],
    ['also has a pod that fails', node('Unknown'), NEVER_STARTED, CANNOT_PULL, CANNOT_START],
    ['took its node down', node('Unknown', 50), UNREADY, READY, BLAMED],
  ])('that %s', (_name, dead, status, other, expected) => {
    expect(judgeWith(dead, status, other)).toMatchObject(expected);
  });
});

describe("a revision's pod counts", () => {
  const live = deployment({ replicas: 4, updatedReplicas: 2, availableReplicas: 3 });
  const replicaSets = [revisionOf(live, 1), revisionOf(live, 2)];
  const restarted = (restartCount, seconds) =>
    container({
      restartCount,
      state: { running: {} },
      lastState: { terminated: { exitCode: 1, finishedAt: ago(seconds) } },
    });
  const aged = (pod) => withMeta(pod, { creationTimestamp: ago(8000) });
  const countsOf = (pods) => judgeOne(live, { replicaSets, pods, change: CHANGE }).podCounts['Deployment ns/web'];

  // prettier-ignore
  test.each([
    ['leave out the pods of other revisions', [podOn(live, 'a', READY), podOn(live, 'b', READY, 1), podOn(live, 'c', restarted(9, 5), 1)], { available: 1, restarts: 0 }],
    ["have every restart of the change's own pods", [podOn(live, 'a', restarted(3, 5))], { available: 0, restarts: 3, lastExitAt: NOW - 5000 }],
    ['leave out restarts from before the change', [aged(podOn(live, 'a', restarted(40, 500)))], { available: 0, restarts: 0 }],
    ['have the last restart of an older pod, if it came after', [aged(podOn(live, 'a', restarted(41, 5)))], { available: 0, restarts: 1, lastExitAt: NOW - 5000 }],
    ['are a lower bound from the status if pods cannot be listed', undefined, { available: 1 }],
  ])('%s', (_name, pods, expected) => expect(countsOf(pods)).toEqual(expected));
});
