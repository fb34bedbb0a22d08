import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { startCluster, type Cluster } from '../../src/sandbox/cluster.js';
import { ensurePrograms } from '../../src/sandbox/programs.js';
import { readyCondition } from '../../src/sandbox/simulator/objects.js';
import { Kube } from '../support/kube.js';
import { workload } from '../support/objects.js';
import { eventually, throughout } from '../support/wait.js';

const programs = await ensurePrograms();
const dir = mkdtempSync(join(tmpdir(), 'fitout-simulator-'));
const options = { programs, dir, name: 'demo', nodes: 50 };
let cluster: Cluster;
let kube: Kube;

async function start() {
  cluster = await startCluster(options);
  kube = new Kube(cluster, programs);
}
beforeAll(start);
afterAll(async () => {
  await cluster?.stop();
  rmSync(dir, { recursive: true, force: true });
});

const prefixed = (annotations: Record<string, string>) =>
  Object.fromEntries(Object.entries(annotations).map(([key, value]) => [`sandbox.fitout.dev/${key}`, value]));

function createPod(name: string, { image = 'app', annotations = {}, ...spec }: Record<string, unknown> = {}) {
  return kube.apply({
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: { name, namespace: 'default', annotations: prefixed(annotations as Record<string, string>) },
    spec: { containers: [{ name: 'main', image }], ...spec },
  });
}
const getPod = (name: string) => kube.get('Pod', `default/${name}`);
const deletePod = (name: string) => kube.delete('Pod', `default/${name}`);
const annotatePod = (name: string, annotations: Record<string, string>) =>
  kube.patch('Pod', `default/${name}`, { metadata: { annotations: prefixed(annotations) } });
const containerOf = async (name: string) => (await getPod(name)).status.containerStatuses[0];
const untilPodReadyIs = (name: string, ready: string) =>
  eventually(async () => expect(readyCondition(await getPod(name))?.status).toBe(ready));
const untilPodIsGone = (name: string) => eventually(async () => expect(await getPod(name)).toBeUndefined());

/** The status of the node's Ready condition, and then its taints. */
async function nodeState(name: string): Promise<string[]> {
  const node = await kube.get('Node', name);
  const taints = (node.spec.taints ?? []).map(({ key, effect }) => `${key.split('/').at(-1)}:${effect}`);
  return [readyCondition(node)?.status, ...taints.sort()];
}
const NOT_READY = ['False', 'not-ready:NoExecute', 'not-ready:NoSchedule'];
const UNREACHABLE = ['Unknown', 'unreachable:NoExecute', 'unreachable:NoSchedule'];
const untilNodeIs = (name: string, state: string[]) =>
  eventually(async () => expect(await nodeState(name)).toEqual(state));

test('a DaemonSet follows 50 nodes as they join and leave', async () => {
  await kube.apply(workload('DaemonSet', 'agent', { image: 'app', metadata: { namespace: 'default' } }));
  onTestFinished(() => kube.delete('DaemonSet', 'default/agent'));
  const runsOn = (count: number) =>
    eventually(async () => {
      const { status } = await kube.get('DaemonSet', 'default/agent');
      expect(status).toMatchObject({ desiredNumberScheduled: count, numberAvailable: count });
      expect(await kube.list('Pod', 'default', { labelSelector: 'app=agent' })).toHaveLength(count);
    });
  await runsOn(50);

  await cluster.nodes.add('extra', { labels: { pool: 'spot' } });
  expect(await nodeState('extra')).toEqual(['True']);
  const { labels } = (await kube.get('Node', 'extra')).metadata;
  expect(labels).toMatchObject({ pool: 'spot', 'kubernetes.io/hostname': 'extra', 'kubernetes.io/os': 'linux' });
  await runsOn(51);

  await Promise.all([cluster.nodes.remove('extra'), cluster.nodes.remove('node-50')]);
  await runsOn(49);
});

describe.concurrent('pods', () => {
  test('a slow pod is created, then runs, then is Ready', async () => {
    await createPod('slow', { nodeName: 'node-1', annotations: { 'start-delay': '1h', 'ready-delay': 'never' } });
    await eventually(async () => expect((await containerOf('slow')).state.waiting.reason).toBe('ContainerCreating'));
    await annotatePod('slow', { 'start-delay': '500ms' });
    await eventually(async () => expect(await containerOf('slow')).toMatchObject({ started: true, ready: false }));
    await annotatePod('slow', { 'ready-delay': '2s' });
    await untilPodReadyIs('slow', 'True');
  });

  test('a running pod crashes as often as it is told to, and then stays up', async () => {
    await createPod('wobbly', { nodeName: 'node-1' });
    await untilPodReadyIs('wobbly', 'True');
    const crashes = { 'crash-after': '200ms', crashes: '3', 'crash-reason': 'OOMKilled', 'restart-delay': '200ms' };
    await annotatePod('wobbly', crashes);
    const recovered = async () =>
      expect(await containerOf('wobbly')).toMatchObject({
        ready: true,
        restartCount: 3,
        lastState: { terminated: { exitCode: 137, reason: 'OOMKilled' } },
      });
    await eventually(recovered);
    await throughout(1000, recovered);
  });

  test('a status patched by hand stays until the annotations change', async () => {
    await createPod('patched', {
      nodeName: 'node-1',
      annotations: { 'crash-after': '100ms', 'restart-delay': '100ms' },
    });
    await eventually(async () => expect((await containerOf('patched')).restartCount).toBeGreaterThan(0));
    const containerStatuses = [{ ...(await containerOf('patched')), restartCount: 1000 }];
    await kube.patch('Pod', 'default/patched', { status: { containerStatuses } }, { subresource: 'status' });
    await throughout(1500, async () => expect(await containerOf('patched')).toEqual(containerStatuses[0]));
    await annotatePod('patched', { 'crash-after': '' });
    await eventually(async () => expect((await containerOf('patched')).restartCount).toBeLessThan(1000));
    await untilPodReadyIs('patched', 'True');
  });

  test('a pod that is slow to stop stays Ready and Terminating until its grace period ends', async () => {
    const spec = { nodeName: 'node-1', terminationGracePeriodSeconds: 3600, annotations: { 'stop-delay': '2h' } };
    await createPod('lingering', spec);
    await untilPodReadyIs('lingering', 'True');
    await deletePod('lingering');
    await throughout(1000, async () => expect(readyCondition(await getPod('lingering'))?.status).toBe('True'));
    await kube.kubectl(['delete', 'pod', 'lingering', '--grace-period=2', '--wait=false']);
    await untilPodIsGone('lingering');
  });
});

describe.concurrent('nodes', () => {
  test('a dead node freezes its pods, and catches up when it is revived', async () => {
    const nodeName = 'node-2';
    const nodeSelector = { 'kubernetes.io/hostname': nodeName };
    await Promise.all(['stale', 'deleted'].map((name) => createPod(name, { nodeName })));
    await Promise.all(['stale', 'deleted'].map((name) => untilPodReadyIs(name, 'True')));
    const container = await containerOf('stale');

    const killedAt = Math.floor(Date.now() / 1000) * 1000;
    await cluster.nodes.kill(nodeName);
    expect(await nodeState(nodeName)).toEqual(UNREACHABLE);
    const { lastTransitionTime } = readyCondition(await kube.get('Node', nodeName))!;
    expect(Date.parse(lastTransitionTime!)).toBeGreaterThanOrEqual(killedAt);
    expect(readyCondition(await getPod('stale'))?.status).toBe('False');

    await deletePod('deleted');
    await createPod('tolerant', { nodeSelector, tolerations: [{ operator: 'Exists' }] });
    await eventually(async () => expect((await getPod('tolerant')).spec.nodeName).toBe(nodeName));
    await createPod('intolerant', { nodeSelector });
    await eventually(async () =>
      expect((await getPod('intolerant')).status.conditions[0].reason).toBe('Unschedulable'),
    );
    await throughout(1000, async () => {
      expect(await containerOf('stale')).toEqual(container);
      expect((await getPod('deleted')).metadata.deletionTimestamp).toBeDefined();
      const { phase, containerStatuses, startTime } = (await getPod('tolerant')).status;
      expect({ phase, containerStatuses, startTime }).toEqual({ phase: 'Pending' });
    });

    await cluster.nodes.revive(nodeName);
    expect(await nodeState(nodeName)).toEqual(['True']);
    await Promise.all(['stale', 'tolerant', 'intolerant'].map((name) => untilPodReadyIs(name, 'True')));
    await untilPodIsGone('deleted');
  });

  test('a pod is evicted from a dead node when its toleration ends, and goes with the node', async () => {
    const toleration = { key: 'node.kubernetes.io/unreachable', operator: 'Exists', effect: 'NoExecute' };
    await createPod('evicted', { nodeName: 'node-3', tolerations: [{ ...toleration, tolerationSeconds: 1 }] });
    await untilPodReadyIs('evicted', 'True');
    await cluster.nodes.kill('node-3');
    await eventually(async () => expect((await getPod('evicted')).metadata.deletionTimestamp).toBeDefined());
    await cluster.nodes.remove('node-3');
    expect(await getPod('evicted')).toBeUndefined();
  });

  test('a NotReady node still runs pods, and keeps the taints that others gave it', async () => {
    await kube.patch('Node', 'node-4', { spec: { taints: [{ key: 'dedicated', effect: 'NoSchedule' }] } });
    await cluster.nodes.notReady('node-4');
    expect(await nodeState('node-4')).toEqual(NOT_READY.toSpliced(1, 0, 'dedicated:NoSchedule'));
    await createPod('served', { nodeName: 'node-4' });
    await untilPodReadyIs('served', 'True');
    await cluster.nodes.revive('node-4');
    expect(await nodeState('node-4')).toEqual(['True', 'dedicated:NoSchedule']);
  });

  test.each([
    ['node-5', { image: 'cni:nodebreaking' }],
    ['node-6', { annotations: { 'breaks-node': 'true' } }],
  ])('%s is NotReady while it has a pod with %j', async (nodeName, pod) => {
    await createPod(`on-${nodeName}`, { nodeName, ...pod });
    await untilNodeIs(nodeName, NOT_READY);
    await untilPodReadyIs(`on-${nodeName}`, 'True');
    await deletePod(`on-${nodeName}`);
    await untilNodeIs(nodeName, ['True']);
  });

  test('kubectl can add, kill, revive, cordon and remove a node', async () => {
    const annotate = (state: string) =>
      kube.kubectl(['annotate', '--overwrite', 'node/manual', `sandbox.fitout.dev/state=${state}`]);
    await kube.kubectl(['create', '-f', '-'], '{"apiVersion":"v1","kind":"Node","metadata":{"name":"manual"}}');
    await createPod('guest', { nodeSelector: { 'kubernetes.io/hostname': 'manual' } });
    await untilPodReadyIs('guest', 'True');
    await annotate('dead');
    await untilNodeIs('manual', UNREACHABLE);
    await annotate('asleep');
    await untilNodeIs('manual', NOT_READY);
    expect(readyCondition(await kube.get('Node', 'manual'))?.message).toBe(
      'Node manual: annotation sandbox.fitout.dev/state must be ready, not-ready or dead, not "asleep"',
    );
    await annotate('ready');
    await kube.kubectl(['cordon', 'manual']);
    await untilNodeIs('manual', ['True', 'unschedulable:NoSchedule']);
    await kube.kubectl(['delete', 'node/manual']);
    await untilPodIsGone('guest');
  });

  test('a change that cannot be made names the node and the cause', async () => {
    await expect(cluster.nodes.kill('absent')).rejects.toThrow(/cluster demo: cannot change node absent: .*not found/);
    await expect(cluster.nodes.remove('absent')).rejects.toThrow(/cannot remove node absent: .*not found/);
    await expect(cluster.nodes.remove('')).rejects.toThrow("a node's name must not be empty");
    await expect(cluster.nodes.add('node-1')).rejects.toThrow(/cannot add node node-1: .*already exists/);
    await expect(cluster.nodes.add('Bad_Name')).rejects.toThrow(/cannot add node Bad_Name: .*RFC 1123/);
  });
});

test('crash loops and dead nodes survive an outage and a restart', async () => {
  await createPod('looping', { nodeName: 'node-7', annotations: { 'crash-after': '200ms', 'restart-delay': '200ms' } });
  await cluster.nodes.kill('node-8');
  const restartsAgain = async () => {
    const { restartCount } = await eventually(() => containerOf('looping'));
    await eventually(async () => expect((await containerOf('looping')).restartCount).toBeGreaterThan(restartCount + 1));
  };
  await restartsAgain();

  await cluster.stopApiServer();
  await cluster.startApiServer();
  await restartsAgain();

  await cluster.stop();
  await start();
  await restartsAgain();
  expect(await nodeState('node-8')).toEqual(UNREACHABLE);
});
