// Rollouts that are slow, and nodes that die, join and leave. Each test has nodes of its own.
import { describe, expect, test } from 'vitest';
import { imageOf, inline, workload } from '../support/objects.js';
import { useRig } from '../support/rig.js';
import { eventually, throughout } from '../support/wait.js';

const rig = useRig();
const TOLERATE_ALL = [{ operator: 'Exists' }];
const HEALTH = { timeout: '12s', probation: '3s' };
const LONGER_THAN_TIMEOUT = 16_000;

async function addNodes(pool, count) {
  const names = Array.from({ length: count }, (_, index) => `${pool}-${index + 1}`);
  await Promise.all(names.map((name) => rig.management.cluster.nodes.add(name, { labels: { pool } })));
  return names;
}

const onPool = (kind, pool, { pod, ...options } = {}) =>
  inline(workload(kind, 'app', { pod: { nodeSelector: { pool }, tolerations: TOLERATE_ALL, ...pod }, ...options }));
const limit = (rollingUpdate) => ({ updateStrategy: { rollingUpdate } });
const liveImage = async (kind, name) => imageOf(await rig.management.get(kind, `${name}/app`));

describe.concurrent('a rollout that takes longer than the timeout', () => {
  const oneByOne = { strategy: { rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } } };
  test.each([
    ['DaemonSet', 50, { delay: '500ms' }],
    ['Deployment', 1, { delay: '3s', replicas: 8, ...oneByOne }],
    ['StatefulSet', 1, { delay: '3s', replicas: 8, podManagementPolicy: 'Parallel' }],
  ])('completes while it advances, and is rolled back once it stalls: %s', async (kind, count, options) => {
    const name = `slow-${kind.toLowerCase()}`;
    await addNodes(name, count);
    const quick = onPool(kind, name, { ...options, delay: undefined });
    const addon = await rig.running(name, { source: quick, health: { probation: '0s' } });
    const statuses = await addon.recordStatuses();
    await addon.patch({ version: 'v2', source: onPool(kind, name, options), health: HEALTH });
    addon.patience = 240_000;
    const { history } = await addon.passes('v2');
    expect(Date.parse(history[1].healthyAt) - Date.parse(history[1].appliedAt)).toBeGreaterThan(LONGER_THAN_TIMEOUT);
    expect(statuses().filter(({ phase }) => ['RollingBack', 'Failed'].includes(phase))).toEqual([]);

    await addon.patch({ version: 'unready' });
    await addon.reaches('Failed', { reason: 'UpgradeRolledBack', version: 'v2' });
  });
});

describe.concurrent('a node that was down before the change', () => {
  test('is named, and stops neither an install nor an upgrade, nor the rollback of a bad one', async () => {
    const [dead] = await addNodes('dead', 3);
    await rig.management.cluster.nodes.kill(dead);
    const source = onPool('DaemonSet', 'dead', limit({ maxUnavailable: 2 }));
    const addon = await rig.running('dead', { source, health: HEALTH });
    await addon.patch({ version: 'v2' });
    expect((await addon.passes('v2')).message).toContain(`DaemonSet dead/app: node ${dead} is NotReady`);

    await addon.patch({ version: 'unpullable' });
    await addon.reaches('Failed', { reason: 'UpgradeRolledBack', version: 'v2', Degraded: 'False' });
  });

  async function runningWithDeadNode(name, rollingUpdate) {
    const [dead] = await addNodes(name, 3);
    const addon = await rig.running(name, { source: onPool('DaemonSet', name, limit(rollingUpdate)), health: HEALTH });
    await addon.passes('v1');
    await rig.management.cluster.nodes.kill(dead);
    await addon.reaches('Running', { message: expect.stringContaining(dead), Ready: 'True' });
    return { addon, dead };
  }

  test('does not hold up an upgrade that surges', async () => {
    const { addon, dead } = await runningWithDeadNode('surge', { maxUnavailable: 0, maxSurge: 1 });
    await addon.patch({ version: 'v2' });
    expect((await addon.passes('v2')).message).toContain(`node ${dead} is NotReady`);
  });

  test('and uses up maxUnavailable makes the upgrade wait, and nothing is rolled back', async () => {
    const name = 'unavailable';
    const { addon, dead } = await runningWithDeadNode(name, { maxUnavailable: 1 });
    await addon.patch({ version: 'v2' });
    const message = expect.stringContaining(`node ${dead} is NotReady, which uses up maxUnavailable`);
    await addon.reaches('Checking', { reason: 'NodeNotReady', message });
    await throughout(LONGER_THAN_TIMEOUT, async () => expect(await liveImage('DaemonSet', name)).toBe('app:v2'));
    await rig.management.cluster.nodes.remove(dead);
    expect((await addon.passes('v2')).message).not.toContain(dead);
  });

  test.each([
    ['StatefulSet', {}],
    ['Deployment', { strategy: { type: 'Recreate' } }],
  ])('and holds the pod of a %s makes the upgrade wait', async (kind, options) => {
    const name = `held-${kind.toLowerCase()}`;
    const [dead] = await addNodes(name, 1);
    const addon = await rig.running(name, { source: onPool(kind, name, options), health: HEALTH });
    await addon.passes('v1');
    await rig.management.cluster.nodes.kill(dead);
    await addon.patch({ version: 'v2' });
    await addon.reaches('Checking', { reason: 'NodeNotReady', message: expect.stringContaining(dead) });
    await throughout(LONGER_THAN_TIMEOUT, async () => expect(await liveImage(kind, name)).toBe('app:v2'));
    await rig.management.cluster.nodes.revive(dead);
    await addon.passes('v2');
  });
});

describe.concurrent('a revision whose pods take their nodes down', () => {
  test.each([
    ['tolerant', TOLERATE_ALL],
    ['intolerant', []],
  ])('fails, and is rolled back: %s', async (name, tolerations) => {
    await addNodes(name, 3);
    const source = onPool('DaemonSet', name, { pod: { tolerations } });
    const addon = await rig.running(name, { source, health: { probation: '0s' } });
    await addon.patch({ version: 'nodebreaking', health: { ...HEALTH, probation: '10m' } });
    const { message } = await addon.reaches('Failed', { version: 'v1' });
    expect(message).toMatch(new RegExp(`node ${name}-\\d turned NotReady after it started pod app-`));
    expect(await liveImage('DaemonSet', name)).toBe('app:v1');
  });

  test('fails if the node dies altogether', async () => {
    const [first] = await addNodes('fatal', 3);
    const addon = await rig.running('fatal', { source: onPool('DaemonSet', 'fatal'), health: { probation: '0s' } });
    await addon.patch({ version: 'v2', health: { ...HEALTH, probation: '10m' } });
    await addon.reaches('Running', { version: 'v2' });
    await rig.management.cluster.nodes.kill(first);
    await eventually(async () => expect(await liveImage('DaemonSet', 'fatal')).toBe('app:v1'));
    await addon.hasEvent({ reason: 'RollingBack', message: expect.stringContaining(`node ${first} turned NotReady`) });
  });
});

describe.concurrent('nodes that join and leave', () => {
  const podOn = async (namespace, node) =>
    (await rig.management.list('Pod', namespace)).find(({ spec }) => spec.nodeName === node);

  test.each([
    ['after probation', 'churn', '0s'],
    ['on probation', 'churn-early', '1h'],
  ])('leave the addon Ready %s', async (_when, name, probation) => {
    const { nodes } = rig.management.cluster;
    await addNodes(name, 2);
    const addon = await rig.running(name, {
      source: onPool('DaemonSet', name, { delay: '3s' }),
      health: { probation },
    });
    const statuses = await addon.recordStatuses();
    for (const node of ['a', 'b', 'c'].map((letter) => `${name}-${letter}`)) {
      await nodes.add(node, { labels: { pool: name } });
      await addon.checked();
      await eventually(async () => expect((await podOn(name, node)).status.phase).toBe('Running'));
      await nodes.remove(node);
    }
    await addon.checked();
    expect(statuses().filter(({ Ready }) => Ready !== 'True')).toEqual([]);
  });

  test('do not hide a pod that never starts there', async () => {
    await addNodes('never', 2);
    const addon = await rig.running('never', { source: onPool('DaemonSet', 'never', { delay: '5s' }), health: HEALTH });
    await addon.passes('v1');
    await rig.management.cluster.nodes.add('never-new', { labels: { pool: 'never' } });
    await eventually(async () => {
      const annotations = { 'sandbox.fitout.dev/ready-delay': 'never' };
      await rig.management.patch('Pod', (await podOn('never', 'never-new')).metadata, { metadata: { annotations } });
    });
    await addon.reaches('Failed', { reason: 'Unhealthy', message: expect.stringContaining('is not ready yet') });
  });
});
