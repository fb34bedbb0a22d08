import { once } from 'node:events';
import { createServer } from 'node:net';
import { describe, expect, test } from 'vitest';
import { configMap, deployment, inline, workload } from '../support/objects.js';
import { startProxy } from '../support/proxy.js';
import { useRig } from '../support/rig.js';
import { memberOf, registerClusters, SetHandle, versionsOf, wave } from '../support/set.js';
import { eventually, throughout } from '../support/wait.js';

// Every TargetCluster here points at the one real API server, and gets a namespace of its own on it.
const rig = useRig();
const app = inline(deployment('app'));
const configOnly = inline(configMap('app'));

describe.concurrent('waves', () => {
  test("the next wave waits for the canary's new revision, not its old Ready status", async () => {
    const proxy = await startProxy(rig, rig.management);
    await registerClusters(rig, 'gate', { a: 'canary' }, proxy.kubeconfig);
    await registerClusters(rig, 'gate', { b: 'prod' });
    const set = await SetHandle.create(rig, 'gate', {
      template: { source: app },
      rollout: { waves: [wave('canary')] },
    });
    await set.reaches('Complete', { waves: [{ name: 'canary' }, { name: 'rest' }] });
    await set.template({
      version: 'v2',
      source: inline(deployment('app', { pod: { nodeSelector: { gate: 'open' } } })),
    });
    await set.reaches('Progressing', { wave: 'canary' });
    await throughout(3000, async () => expect((await versionsOf(set)).b).toBe('v1'));
    await set.reaches('Progressing', { message: expect.stringContaining('Waiting for gate-a. gate-a: Deployment') });
    await rig.management.patch('Node', 'node-1', { metadata: { labels: { gate: 'open' } } });
    await set.reaches('Complete', { version: 'v2' });
  });

  test('an approval comes before its wave and is for one revision, and a new template starts again', async () => {
    await registerClusters(rig, 'ok', { a: 'canary', b: 'prod' });
    const set = await SetHandle.create(rig, 'ok', {
      template: { source: configOnly },
      rollout: { waves: [wave('canary'), wave('prod', { approval: true })] },
    });
    const { revision: first } = await set.reaches('WaitingForApproval', { wave: 'prod' });
    expect(await versionsOf(set)).toEqual({ a: 'v1' });
    expect(await set.approve('nonesuch')).toMatchObject({ code: 1, stderr: expect.stringContaining('canary, prod') });
    expect(await set.approve('prod')).toMatchObject({ code: 0, stdout: expect.stringContaining(first) });
    await set.reaches('Complete');

    await set.template({ version: 'v2' });
    const { revision: second } = await set.reaches('WaitingForApproval');
    // A new cluster gets the last completed revision, until its wave opens.
    await registerClusters(rig, 'ok', { c: 'prod' });
    await eventually(async () => expect(await versionsOf(set)).toEqual({ a: 'v2', b: 'v1', c: 'v1' }));
    await set.template({ version: 'v3' });
    await set.reaches('WaitingForApproval');
    await set.approve('prod', '--revision', second);
    await throughout(1500, async () => expect(await versionsOf(set)).toEqual({ a: 'v3', b: 'v1', c: 'v1' }));
    await set.approve('prod');
    await set.reaches('Complete', { version: 'v3', Ready: 'True' });

    await set.signal('rollback');
    await set.reaches('RolledBack', { version: 'v1' });
    expect(await versionsOf(set)).toEqual({ a: 'v2', b: 'v1', c: 'v1' });
  });

  test('maxConcurrent bounds a wave, and suspend stops it', async () => {
    await registerClusters(rig, 'few', { a: 'x', b: 'x', c: 'x', d: 'x', e: 'x' });
    const source = inline(deployment('app', { pod: { nodeSelector: { few: 'open' } } }));
    const set = await SetHandle.create(rig, 'few', {
      template: { source },
      rollout: { waves: [wave('x', { maxConcurrent: 2 })] },
    });
    await memberOf(set, 'b').reaches('Checking');
    await set.signal('suspend');
    await set.reaches('Progressing', { reason: 'Suspended', Progressing: 'False' });
    await rig.management.patch('Node', 'node-1', { metadata: { labels: { few: 'open' } } });
    await set.reaches('Progressing', { waves: [{ updated: 2 }] });
    expect(await versionsOf(set)).toEqual({ a: 'v1', b: 'v1' });
    await set.signal('resume');
    await set.reaches('Complete', { waves: [{ updated: 5 }] });
  });

  test('a canary that breaks during its soak halts the rollout, and retry resumes it', async () => {
    await registerClusters(rig, 'soak', { a: 'canary', b: 'prod' });
    const set = await SetHandle.create(rig, 'soak', {
      template: { source: app, health: { timeout: '15s' } },
      rollout: { waves: [wave('canary', { soak: '1h' })] },
    });
    await set.reaches('Progressing', { reason: 'Soaking' });
    const [pod] = await rig.management.list('Pod', 'soak-a');
    await rig.management.patch(
      'Pod',
      pod.metadata,
      { status: { conditions: [{ type: 'Ready', status: 'False' }] } },
      { subresource: 'status' },
    );
    await set.reaches('Halted', {
      failures: [{ cluster: 'soak-a', reason: 'Unhealthy' }],
      waves: [{ failed: 1 }, { updated: 0 }],
    });
    await rig.management.delete('Pod', pod.metadata);
    await set.patch({ rollout: { waves: [wave('canary', { soak: '1s' })] } });
    await set.reaches('Halted', { waves: [{ updated: 1 }, { updated: 0 }] });
    await set.signal('retry');
    await set.reaches('Complete', { Ready: 'True' });
  });

  test('RollbackWave rolls one wave back, maxFailures tolerates failures, and retry reaches failed Addons', async () => {
    await registerClusters(rig, 'part', { a: 'canary', b: 'prod', c: 'prod' });
    const set = await SetHandle.create(rig, 'part', {
      template: { source: configOnly },
      rollout: { waves: [wave('canary'), wave('prod')], onFailure: 'RollbackWave' },
    });
    await set.reaches('Complete');
    await rig.management.apply(configMap('extra', { a: 'theirs' }, { namespace: 'part-c' }));
    await set.template({ version: 'v2', source: inline(configMap('app'), configMap('extra')) });
    await set.reaches('RolledBack', { wave: 'prod', failures: [{ cluster: 'part-c' }] });
    expect(await versionsOf(set)).toEqual({ a: 'v2', b: 'v1', c: 'v1' });

    await set.patch({ rollout: { maxFailures: '50%' } });
    await set.signal('retry');
    await set.reaches('Complete', { reason: 'ClustersBehind', Ready: 'False', waves: [{}, { updated: 1, failed: 1 }] });
    await rig.management.delete('ConfigMap', 'part-c/extra');
    await set.signal('retry');
    await set.reaches('Complete', { Ready: 'True' });
  });

  test('a maintenance window holds a wave back', async () => {
    await registerClusters(rig, 'night', { a: 'x' });
    const windows = (schedule, timeZone = 'Asia/Tokyo') => ({
      rollout: { windows: [{ schedule, duration: '2m', timeZone }] },
    });
    const set = await SetHandle.create(rig, 'night', {
      template: { source: configOnly },
      ...windows(`${(new Date().getMinutes() + 30) % 60} * * * *`, 'UTC'),
    });
    await set.reaches('Progressing', { reason: 'WaitingForWindow' });
    await set.patch(windows('* * * * *', 'Mars/Olympus'));
    expect((await set.reaches('Halted')).message).toContain('windows[0].timeZone');
    expect(await versionsOf(set)).toEqual({});
    await set.patch(windows('* * * * *'));
    await set.reaches('Complete');
  });

  test('the wave after a canary on which no pod runs needs approval', async () => {
    await registerClusters(rig, 'idle', { a: 'canary', b: 'prod' });
    const source = inline(workload('DaemonSet', 'app', { pod: { nodeSelector: { gpu: 'none' } } }));
    const set = await SetHandle.create(rig, 'idle', { template: { source }, rollout: { waves: [wave('canary')] } });
    await set.reaches('WaitingForApproval', { reason: 'NoProof', wave: 'rest' });
    await set.approve('rest');
    await set.reaches('Complete');
  });
});

describe.concurrent('unreachable clusters', () => {
  test('five that never answer do not hold up fifteen that do', async () => {
    const sockets = [];
    const silent = createServer((socket) => sockets.push(socket.on('error', () => undefined)));
    await once(silent.listen(0, '127.0.0.1'), 'listening');
    rig.stops.push(() => [silent.close(), sockets.forEach((socket) => socket.destroy())]);
    const { kubeconfig, server } = rig.management.cluster;
    const named = (prefix, length) =>
      Object.fromEntries(Array.from({ length }, (_, index) => [`${prefix}${index}`, 'x']));
    await registerClusters(
      rig,
      'many',
      named('dead', 5),
      kubeconfig.replace(server, `https://127.0.0.1:${silent.address().port}`),
    );
    await registerClusters(rig, 'many', named('live', 15));

    const set = await SetHandle.create(rig, 'many', {
      template: { source: configOnly },
      rollout: { waves: [wave('x', { maxConcurrent: 5 })] },
    });
    const status = await set.reaches('Progressing', {
      reason: 'ClustersUnreachable',
      waves: [{ total: 20, updated: 15, unreachable: 5 }],
    });
    expect(status.failures.map(({ reason }) => reason)).toEqual(Array(5).fill('ClusterUnreachable'));
    await memberOf(set, 'dead0').reaches('Initializing', { reason: 'ClusterUnreachable', retryCount: 0 });
    await set.patch({ rollout: { onUnreachable: 'Skip', progressDeadline: '1s' } });
    await set.reaches('Complete', { reason: 'ClustersBehind' });
    await set.patch({ deletionPolicy: 'Orphan' });
    await set.remove();
  });

  test('one that was skipped catches up when it is back, and Fail counts it as failed', async () => {
    await registerClusters(rig, 'away', { a: 'x', b: 'x' });
    const set = await SetHandle.create(rig, 'away', {
      template: { source: configOnly },
      rollout: { onUnreachable: 'Fail', progressDeadline: '1s' },
    });
    await set.reaches('Complete');
    await registerClusters(
      rig,
      'away',
      { b: 'x' },
      rig.management.cluster.kubeconfig.replace(/token: \S+/, 'token: expired'),
    );
    await set.reaches('Complete', { waves: [{ unreachable: 1 }] });
    await set.template({ version: 'v2' });
    await set.reaches('Halted', { failures: [{ cluster: 'away-b', reason: 'ClusterUnreachable' }] });
    await set.patch({ rollout: { onUnreachable: 'Skip' } });
    await set.signal('retry');
    await set.reaches('Complete');
    expect(await versionsOf(set)).toEqual({ a: 'v2', b: 'v1' });
    await registerClusters(rig, 'away', { b: 'x' });
    await set.reaches('Complete', { Ready: 'True' });
    expect(await versionsOf(set)).toEqual({ a: 'v2', b: 'v2' });
  });
});
