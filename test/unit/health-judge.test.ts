import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { refOf, type KubeObject } from '../../src/api/object.js';
import { evidenceNeeded } from '../../src/health/evidence.js';
import { healthFingerprint, isHealthyWithoutEvidence } from '../../src/health/fingerprint.js';
import { judge } from '../../src/health/judge.js';
import { stuckPods } from '../../src/health/pods/stuck.js';
import {
  ago,
  CANNOT_PULL,
  condition,
  custom,
  daemonSet,
  deployment,
  job,
  judgeOne,
  NO_RULES,
  NOW,
  object,
  podOf,
  READY,
  replicaSet,
  replicationController,
  observed,
  STARTING,
  statefulSet,
  withMeta,
} from '../support/health-objects.js';

const stalled = (message: string) => custom({ conditions: [condition('Stalled', 'True', { message })] });
const slow = deployment({ updatedReplicas: 1 });
const configMap = object('v1', 'ConfigMap');
const copies = (live: KubeObject, length: number) =>
  Array.from({ length }, (_, index) => observed(withMeta(live, { name: `copy-${index}` })));

describe('the verdict', () => {
  test('leads with a failure and counts the rest', () => {
    const health = judge([observed(slow), observed(stalled('word '.repeat(999))), observed(job({}))], NO_RULES, NOW);
    expect(health.message).toMatch(/^Widget ns\/web: Stalled is True: word .*…; and 2 more$/);
    expect(health.message.length).toBeLessThanOrEqual(600);
  });

  test("leaves the times out of another controller's message", () => {
    expect(judgeOne(stalled(`at ${ago(1)}, retry in 4m59.3s`))).toEqual(
      judgeOne(stalled(`at ${ago(9)}, retry in 1.5s`)),
    );
  });

  test('keeps many notes and workloads within bounds', () => {
    const health = judge(copies(daemonSet({ desiredNumberScheduled: 0 }), 60), NO_RULES, NOW);
    expect(health.message).toMatch(/^All objects are healthy\. .*0 nodes.*and \d+ more$/);
    expect(health.message.length).toBeLessThanOrEqual(600);
    expect(health.workloads).toHaveLength(50);
  });

  test('lists an ignored workload without judging it', () => {
    const rules = { ignore: [{ kind: 'Deployment' }], checks: [] };
    const health = judge([observed(deployment({ availableReplicas: 0 }))], rules, NOW);
    expect(health).toMatchObject({ healthy: true, available: true, workloads: [{ name: 'web' }] });
  });

  test.each([
    ['Deployment', deployment(), 'Missing', false],
    ['Service', object('v1', 'Service'), 'Missing', true],
    ['custom resource with a check', custom(), 'Missing', true],
    ['ConfigMap', configMap, 'Healthy', true],
    ['disruption budget', object('policy/v1', 'PodDisruptionBudget'), 'Healthy', true],
  ])('on a missing %s', (_name, live, reason, available) => {
    const checks = [{ apiVersion: 'example.com/v1', kind: 'Widget', ready: 'true' }];
    expect(judge([{ ref: refOf(live) }], { ignore: [], checks }, NOW)).toMatchObject({ reason, available });
  });
});

describe('the evidence needed', () => {
  const matchExpressions = [
    { key: 'a', operator: 'In', values: ['1', '2'] },
    { key: 'b', operator: 'NotIn', values: ['3'] },
    { key: 'c', operator: 'Exists' },
    { key: 'd', operator: 'DoesNotExist' },
  ];
  // prettier-ignore
  test.each([
    ['a healthy Deployment', deployment(), { pods: 'app=web' }],
    ['an unfinished Deployment', slow, { pods: 'app=web', replicaSets: 'app=web' }],
    ['an unfinished DaemonSet', daemonSet({ numberAvailable: 0 }), { pods: 'app=web', events: true, controllerRevisions: 'app=web' }],
    ['expressions', statefulSet({}, { selector: { matchExpressions } }), { pods: 'a in (1,2),b notin (3),c,!d' }],
    ['a plain selector', replicationController({ availableReplicas: 0 }, { selector: { a: 'b' } }), { pods: 'a=b' }],
    ['a healthy ReplicaSet', replicaSet(), { pods: 'app=web' }],
    ['a pending claim', object('v1', 'PersistentVolumeClaim'), { events: true, storageClasses: true }],
    ['a ConfigMap', configMap, {}],
  ])('for %s', (_name, live, expected) => expect(evidenceNeeded(live)).toEqual(expected));
});

describe('the health fingerprint', () => {
  // prettier-ignore
  test.each([
    ['stays as a rollout advances', slow, deployment({ updatedReplicas: 2 }), false],
    ['changes when it ends', slow, deployment(), true],
    ['changes when availability goes', slow, deployment({ availableReplicas: 0 }), true],
    ['stays when a time or the order of keys changes', custom({ a: 1n, at: ago(1) }), custom({ at: ago(2), a: 1n }), false],
    ['changes with any other part of a custom status', custom({ members: 1 }), custom({ members: 2 }), true],
    ['changes when deletion begins', configMap, withMeta(configMap, { deletionTimestamp: ago(1) }), true],
  ])('%s', (_name, before, after, changes) => expect(healthFingerprint(before) !== healthFingerprint(after)).toBe(changes));

  test('is empty for an object with nothing to judge, which never counts as healthy without evidence', () => {
    expect([configMap, custom(), custom({})].map(healthFingerprint)).toEqual(['', '', '']);
    expect([configMap, slow, deployment(), custom({ up: true })].map(isHealthyWithoutEvidence)).toEqual([
      false,
      false,
      true,
      true,
    ]);
  });
});

describe('for any input', () => {
  const runs = { seed: 1, numRuns: 300 };

  test('a malformed status does not throw', () => {
    const keys =
      `conditions type status reason message phase observedGeneration replicas availableReplicas state waiting
      terminated lastState containerStatuses name loadBalancer toString constructor`.split(/\s+/);
    const words = fc.constantFrom('Ready', 'True', 'False', 'Failed', 'Stalled', 'CrashLoopBackOff', 2, -1, 2n ** 70n);
    const odd = fc.anything({
      key: fc.constantFrom(...keys),
      values: [words, fc.jsonValue({ maxDepth: 0 })],
      maxDepth: 4,
    });
    const kinds = [
      ...[deployment(), daemonSet(), statefulSet(), replicaSet(), job({}), custom()],
      ...['Pod', 'Service', 'PersistentVolumeClaim'].map((kind) => object('v1', kind)),
      object('apiregistration.k8s.io/v1', 'APIService'),
    ];
    const checks = [{ apiVersion: 'example.com/v1', kind: 'Widget', ready: 'status.replicas > 1' }];
    fc.assert(
      fc.property(odd, odd, (status, podStatus) => {
        for (const kind of kinds) {
          const live = { ...kind, status };
          const evidence = { pods: [{ ...podOf(kind, 'web-0', {}), status: podStatus }] };
          expect(judgeOne(live, evidence).message.length).toBeLessThanOrEqual(600);
          judgeOne(live, evidence, checks);
          judgeOne({ ...kind, status: { observedGeneration: 2, desiredNumberScheduled: 1 } }, evidence);
          stuckPods(observed(live, evidence));
          evidenceNeeded(live);
          healthFingerprint(live);
        }
      }),
      runs,
    );
  });

  test('order does not matter', () => {
    const objects = [slow, statefulSet({ updatedReplicas: 1 }), daemonSet(), job({}), stalled('no'), configMap];
    const pods = objects.flatMap((owner) =>
      [READY, STARTING, CANNOT_PULL, CANNOT_PULL].map((status, index) => podOf(owner, `web-${index}`, status)),
    );
    const verdict = (lives: KubeObject[], listed: KubeObject[]) =>
      judge(
        lives.map((live) => observed(live, { pods: listed })),
        NO_RULES,
        NOW,
      );
    const shuffled = (items: KubeObject[]) => fc.shuffledSubarray(items, { minLength: items.length });
    fc.assert(
      fc.property(shuffled(objects), shuffled(pods), (lives, listed) => {
        expect(verdict(lives, listed)).toEqual(verdict(objects, pods));
      }),
      runs,
    );
  });

  test('available old pods never count as new ones', () => {
    const counts = fc.record({
      desired: fc.integer({ min: 1, max: 5 }),
      old: fc.nat(5),
      up: fc.nat(5),
      down: fc.nat(5),
    });
    fc.assert(
      fc.property(counts, ({ desired, old, up, down }) => {
        fc.pre(up < desired);
        const status = { replicas: old + up + down, updatedReplicas: up + down, availableReplicas: old + up };
        const lives = [deployment(status, { replicas: desired }), statefulSet(status, { replicas: desired })];
        if (status.replicas <= desired) {
          const nodes = { desiredNumberScheduled: desired, currentNumberScheduled: status.replicas };
          lives.push(daemonSet({ ...nodes, updatedNumberScheduled: up + down, numberAvailable: old + up }));
        }
        expect(lives.filter((live) => judgeOne(live).healthy)).toEqual([]);
      }),
      runs,
    );
  });
});
