import { once } from 'node:events';
import { createServer } from 'node:net';
import { describe, expect, test } from 'vitest';
import { textOf } from '../support/addon.js';
import { configMap, deployment, inline, ownerOf, secret, workload, yaml } from '../support/objects.js';
import { startProxy } from '../support/proxy.js';
import { useRig } from '../support/rig.js';
import { SetHandle } from '../support/set.js';
import { eventually, throughout } from '../support/wait.js';
import { serveWebhook, webhookConfiguration } from '../support/webhook.js';

// Every TargetCluster here is the one real API server, and gets a namespace of its own on it.
const rig = useRig();
const wave = (name, options) => ({ name, selector: { matchLabels: { stage: name } }, ...options });
const app = inline(deployment('app'));
const light = inline(configMap('app'));

/** Registers `<set>-<name>` for each name and stage. Returns `versions` for those short names. */
async function fleet(set, stages, kubeconfig = rig.home.cluster.kubeconfig) {
  for (const [name, stage] of Object.entries(stages))
    await rig.register(`${set}-${name}`, kubeconfig, { labels: { set, stage } });
}
const versionsOf = async (set) =>
  Object.fromEntries(
    Object.entries(await set.versions()).map(([cluster, version]) => [cluster.slice(set.name.length + 1), version]),
  );
const childOf = (set, name) => set.child(`${set.name}-${name}`);
const relabel = (cluster, labels) =>
  rig.home.patch('TargetCluster', `fitout-system/${cluster}`, { metadata: { labels } });

describe.concurrent('waves', () => {
  test("the next wave waits for the canary's new revision, not its old green status", async () => {
    const proxy = await startProxy(rig, rig.home);
    await fleet('gate', { a: 'canary' }, proxy.kubeconfig);
    await fleet('gate', { b: 'prod' });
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
    await rig.home.patch('Node', 'node-1', { metadata: { labels: { gate: 'open' } } });
    await set.reaches('Complete', { version: 'v2' });
  });

  test('an approval comes before its wave and is for one revision, and a new template starts again', async () => {
    await fleet('ok', { a: 'canary', b: 'prod' });
    const set = await SetHandle.create(rig, 'ok', {
      template: { source: light },
      rollout: { waves: [wave('canary'), wave('prod', { approval: true })] },
    });
    const { revision: first } = await set.reaches('WaitingForApproval', { wave: 'prod' });
    expect(await versionsOf(set)).toEqual({ a: 'v1' });
    expect(await set.approve('nonesuch')).toMatchObject({ code: 1, stderr: expect.stringContaining('canary, prod') });
    expect(await set.approve('prod')).toMatchObject({ code: 0, stdout: expect.stringContaining(first) });
    await set.reaches('Complete');

    await set.template({ version: 'v2' });
    const { revision: second } = await set.reaches('WaitingForApproval');
    // A new cluster gets what is complete, until its wave opens.
    await fleet('ok', { c: 'prod' });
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
    await fleet('few', { a: 'x', b: 'x', c: 'x', d: 'x', e: 'x' });
    const source = inline(deployment('app', { pod: { nodeSelector: { few: 'open' } } }));
    const set = await SetHandle.create(rig, 'few', {
      template: { source },
      rollout: { waves: [wave('x', { maxConcurrent: 2 })] },
    });
    await childOf(set, 'b').reaches('Checking');
    await set.signal('suspend');
    await set.reaches('Progressing', { reason: 'Suspended', Progressing: 'False' });
    await rig.home.patch('Node', 'node-1', { metadata: { labels: { few: 'open' } } });
    await set.reaches('Progressing', { waves: [{ updated: 2 }] });
    expect(await versionsOf(set)).toEqual({ a: 'v1', b: 'v1' });
    await set.signal('resume');
    await set.reaches('Complete', { waves: [{ updated: 5 }] });
  });

  test('a canary that breaks during its soak halts the rollout, and retry goes on', async () => {
    await fleet('soak', { a: 'canary', b: 'prod' });
    const set = await SetHandle.create(rig, 'soak', {
      template: { source: app, health: { timeout: '15s' } },
      rollout: { waves: [wave('canary', { soak: '1h' })] },
    });
    await set.reaches('Progressing', { reason: 'Soaking' });
    const [pod] = await rig.home.list('Pod', 'soak-a');
    await rig.home.patch(
      'Pod',
      pod.metadata,
      { status: { conditions: [{ type: 'Ready', status: 'False' }] } },
      { subresource: 'status' },
    );
    await set.reaches('Halted', {
      failures: [{ cluster: 'soak-a', reason: 'Unhealthy' }],
      waves: [{ failed: 1 }, { updated: 0 }],
    });
    await rig.home.delete('Pod', pod.metadata);
    await set.patch({ rollout: { waves: [wave('canary', { soak: '1s' })] } });
    await set.reaches('Halted', { waves: [{ updated: 1 }, { updated: 0 }] });
    await set.signal('retry');
    await set.reaches('Complete', { Ready: 'True' });
  });

  test('failures within the budget are passed over, RollbackWave returns one wave, and retry reaches failed Addons', async () => {
    await fleet('part', { a: 'canary', b: 'prod', c: 'prod' });
    const set = await SetHandle.create(rig, 'part', {
      template: { source: light },
      rollout: { waves: [wave('canary'), wave('prod')], onFailure: 'RollbackWave' },
    });
    await set.reaches('Complete');
    await rig.home.apply(configMap('extra', { a: 'theirs' }, { namespace: 'part-c' }));
    await set.template({ version: 'v2', source: inline(configMap('app'), configMap('extra')) });
    await set.reaches('RolledBack', { wave: 'prod', failures: [{ cluster: 'part-c' }] });
    expect(await versionsOf(set)).toEqual({ a: 'v2', b: 'v1', c: 'v1' });

    await set.patch({ rollout: { maxFailures: '50%' } });
    await set.signal('retry');
    await set.reaches('Complete', { reason: 'ClustersBehind', Ready: 'False', waves: [{}, { updated: 1, failed: 1 }] });
    await rig.home.delete('ConfigMap', 'part-c/extra');
    await set.signal('retry');
    await set.reaches('Complete', { Ready: 'True' });
  });

  test('a run is short enough to replay within its task timeout, and the next one keeps that timeout', async () => {
    await fleet('long', { a: 'x' });
    const set = await SetHandle.create(rig, 'long', { template: { source: light } });
    await set.reaches('Complete');
    const { runId } = await set.workflow.describe();
    const next = await eventually(async () => {
      for (let sent = 0; sent < 10; sent++) await set.workflow.signal('reconcile');
      const described = await set.workflow.describe();
      expect(described.runId).not.toBe(runId);
      return described;
    });
    const { events } = await rig.temporalClient.workflow.getHandle(next.workflowId, runId).fetchHistory();
    expect(events.filter((event) => event.workflowTaskCompletedEventAttributes).length).toBeLessThan(25);
    expect(Number(next.raw.executionConfig.defaultWorkflowTaskTimeout.seconds)).toBe(20);
  });

  test('a maintenance window holds a wave back', async () => {
    await fleet('night', { a: 'x' });
    const windows = (schedule, timeZone = 'Asia/Tokyo') => ({
      rollout: { windows: [{ schedule, duration: '2m', timeZone }] },
    });
    const set = await SetHandle.create(rig, 'night', {
      template: { source: light },
      ...windows(`${(new Date().getMinutes() + 30) % 60} * * * *`, 'UTC'),
    });
    await set.reaches('Progressing', { reason: 'WaitingForWindow' });
    await set.patch(windows('* * * * *', 'Mars/Olympus'));
    expect((await set.reaches('Halted')).message).toContain('windows[0].timeZone');
    expect(await versionsOf(set)).toEqual({});
    await set.patch(windows('* * * * *'));
    await set.reaches('Complete');
  });

  test('a canary on which no pod runs is no proof', async () => {
    await fleet('idle', { a: 'canary', b: 'prod' });
    const source = inline(workload('DaemonSet', 'app', { pod: { nodeSelector: { gpu: 'none' } } }));
    const set = await SetHandle.create(rig, 'idle', { template: { source }, rollout: { waves: [wave('canary')] } });
    await set.reaches('WaitingForApproval', { reason: 'NoProof', wave: 'rest' });
    await set.approve('rest');
    await set.reaches('Complete');
  });
});

describe.concurrent('members', () => {
  test('overrides set values and pin versions, and a hand edit of an Addon is undone', async () => {
    await fleet('pin', { a: 'x', b: 'y', c: 'y' });
    const overrides = [
      { selector: { matchExpressions: [{ key: 'stage', operator: 'In', values: ['y'] }] }, values: { SIZE: 'large' } },
      { clusters: ['pin-c'], version: 'v0', reason: 'an old kernel' },
    ];
    const source = inline(configMap('app', { about: '${VERSION} ${SIZE} ${cluster.labels.stage}' }));
    const set = await SetHandle.create(rig, 'pin', { template: { source, values: { SIZE: 'small' } }, overrides });
    await set.reaches('Complete');
    await set.template({ version: 'v2' });
    await set.reaches('Complete', { Ready: 'True', waves: [{ total: 3, updated: 3, pinned: 1 }] });
    const about = async (name) => (await rig.home.get('ConfigMap', `pin-${name}/app`)).data.about;
    expect(await Promise.all(['a', 'b', 'c'].map(about))).toEqual(['v2 small x', 'v2 large y', 'v0 large y']);
    expect((await childOf(set, 'c').get()).metadata.generation).toBe(1);

    await childOf(set, 'a').signal('upgrade', '--input', '"v9"');
    await childOf(set, 'a').hasEvent({ reason: 'SignalRejected', message: expect.stringContaining('AddonSet/pin') });
    await childOf(set, 'a').patch({ version: 'v9' });
    await relabel('pin-b', { stage: 'x' });
    await eventually(async () =>
      expect([await about('a'), await about('b'), (await versionsOf(set)).a]).toEqual([
        'v2 small x',
        'v2 small x',
        'v2',
      ]),
    );
  });

  test("an edit of the template's ConfigMap rolls out in waves, and can be undone", async () => {
    await fleet('data', { a: 'canary', b: 'prod' });
    const publish = (value) =>
      rig.home.apply(configMap('data-v1', { all: yaml(configMap('app', { value })) }, { namespace: 'fitout-system' }));
    const values = () =>
      Promise.all(['a', 'b'].map(async (name) => (await rig.home.get('ConfigMap', `data-${name}/app`)).data.value));
    const set = await SetHandle.create(rig, 'data', {
      template: { source: { configMap: { name: 'data-${VERSION}' } } },
      rollout: { waves: [wave('canary')] },
    });
    expect((await set.reaches('Halted', { reason: 'SourceNotFound' })).message).toContain('ConfigMap data-v1');
    await publish('one');
    await set.reaches('Complete');
    await set.patch({ rollout: { waves: [wave('canary', { soak: '1h' })] } });
    await publish('two');
    await set.reaches('Progressing', { reason: 'Soaking' });
    expect(await values()).toEqual(['two', 'one']);

    await rig.home.delete('ConfigMap', 'fitout-system/data-v1');
    await set.signal('rollback');
    await set.reaches('RolledBack');
    expect(await values()).toEqual(['one', 'one']);
    await set.remove();
    expect(await rig.home.list('ConfigMap', 'fitout-system', { labelSelector: 'fitout.dev/snapshot-of=data' })).toEqual(
      [],
    );
  });

  test("a Secret's values roll out in waves too, and an optional one may be missing", async () => {
    await fleet('keys', { a: 'canary', b: 'prod' });
    const store = (key) => rig.home.apply(secret('keys', { key }, { namespace: 'fitout-system' }));
    const keys = () =>
      Promise.all(['a', 'b'].map(async (name) => atob((await rig.home.get('Secret', `keys-${name}/app`)).data.key)));
    await store('marker-one');
    const valuesFrom = [
      { kind: 'Secret', name: 'keys', key: 'key', targetPath: 'KEY' },
      { kind: 'ConfigMap', name: 'none', optional: true },
    ];
    const set = await SetHandle.create(rig, 'keys', {
      template: { source: inline(secret('app', { key: '${KEY}' })), valuesFrom },
    });
    await set.reaches('Complete');
    expect((await childOf(set, 'a').get()).spec.releaseName).toBe('keys');
    await set.patch({ rollout: { waves: [wave('canary', { soak: '1h' })] } });
    await store('marker-two');
    await set.reaches('Progressing', { reason: 'Soaking' });
    expect(await keys()).toEqual(['marker-two', 'marker-one']);
    expect(textOf(await set.histories()) + JSON.stringify(await childOf(set, 'a').get())).not.toContain('marker-');
  });

  test('a label typo uninstalls nothing, and onUnmatch: Delete does', async () => {
    await fleet('typo', { a: 'x', b: 'x' });
    const set = await SetHandle.create(rig, 'typo', { template: { source: app }, deletionPolicy: 'Orphan' });
    await set.reaches('Complete');
    const { uid } = (await rig.home.get('Deployment', 'typo-a/app')).metadata;
    await set.patch({ clusterSelector: { matchLabels: { set: 'tpyo' } } });
    await eventually(async () => expect(await versionsOf(set)).toEqual({}));
    await set.reaches('Complete', { reason: 'NoClusters' });
    await set.patch({ clusterSelector: { matchLabels: { set: 'typo' } }, onUnmatch: 'Delete' });
    await set.reaches('Complete', { waves: [{ updated: 2 }] });
    expect((await rig.home.get('Deployment', 'typo-a/app')).metadata.uid).toBe(uid);

    await relabel('typo-b', { set: null });
    await childOf(set, 'b').isGone();
    expect(await rig.home.get('Deployment', 'typo-b/app')).toBeUndefined();
    await set.remove();
    expect(await rig.home.get('Deployment', 'typo-a/app')).toSatisfy(
      (live) => live.metadata.uid === uid && !ownerOf(live),
    );
  });

  test('a name that is taken is reported and left alone, and a long one is shortened', async () => {
    const long = 'l'.repeat(70);
    await fleet('clash', { a: 'x', [long]: 'x' });
    const theirs = await rig.running('clash-clash-a', { version: 'mine', source: light });
    const set = await SetHandle.create(rig, 'clash', {
      template: { source: light, targetNamespace: 'clash' },
      rollout: { maxFailures: 1 },
    });
    await set.reaches('Complete', {
      failures: [{ cluster: 'clash-a', reason: 'NameConflict' }],
      waves: [{ updated: 1 }],
    });
    await set.remove();
    await theirs.reaches('Running', { version: 'mine' });
  });

  test('a write that is refused is reported, holds up no other cluster, and is tried again', async () => {
    const clientConfig = await serveWebhook(rig, rig.home, ({ spec }) => ({
      deny: spec.cluster === 'veto-a' ? 'not there' : undefined,
    }));
    const guard = webhookConfiguration('Validating', 'veto', {
      namespace: 'fitout-system',
      resource: 'addons',
      clientConfig,
    });
    guard.webhooks[0].objectSelector = { matchLabels: { 'fitout.dev/set': 'veto' } };
    await rig.home.apply(guard);
    await fleet('veto', { a: 'x', b: 'x' });
    const set = await SetHandle.create(rig, 'veto', {
      template: { source: light },
      rollout: { waves: [wave('x', { maxConcurrent: 1 })] },
    });
    await set.reaches('Progressing', {
      reason: 'WriteRefused',
      waves: [{ updated: 1 }],
      failures: [{ cluster: 'veto-a', reason: 'AdmissionDenied' }],
    });
    await rig.home.delete(guard, 'veto');
    await set.reaches('Complete', { Ready: 'True' });
  });

  test("dependsOn waits for the other set's Addon on the same cluster", async () => {
    await fleet('lower', { a: 'x', b: 'x' });
    const upper = await SetHandle.create(rig, 'upper', {
      clusterSelector: { matchLabels: { set: 'lower' } },
      template: { source: inline(configMap('upper')), dependsOn: [{ addonSet: 'lower' }] },
    });
    await eventually(async () =>
      expect((await upper.status()).message).toContain('Addon lower-lower-a, which does not exist'),
    );
    await SetHandle.create(rig, 'lower', {
      template: { source: light },
      overrides: [{ clusters: ['lower-b'], values: { A: '${cluster.labels.none}' } }],
    });
    await upper.child('lower-a').reaches('Running');
    await upper.child('lower-b').reaches('Pending');
  });
});

describe.concurrent('clusters out of reach', () => {
  test('five that never answer do not hold up fifteen that do', async () => {
    const sockets = [];
    const silent = createServer((socket) => sockets.push(socket.on('error', () => undefined)));
    await once(silent.listen(0, '127.0.0.1'), 'listening');
    rig.stops.push(() => [silent.close(), sockets.forEach((socket) => socket.destroy())]);
    const { kubeconfig, server } = rig.home.cluster;
    const named = (prefix, length) =>
      Object.fromEntries(Array.from({ length }, (_, index) => [`${prefix}${index}`, 'x']));
    await fleet('many', named('dead', 5), kubeconfig.replace(server, `https://127.0.0.1:${silent.address().port}`));
    await fleet('many', named('live', 15));

    const set = await SetHandle.create(rig, 'many', {
      template: { source: light },
      rollout: { waves: [wave('x', { maxConcurrent: 5 })] },
    });
    const status = await set.reaches('Progressing', {
      reason: 'ClustersUnreachable',
      waves: [{ total: 20, updated: 15, unreachable: 5 }],
    });
    expect(status.failures.map(({ reason }) => reason)).toEqual(Array(5).fill('ClusterUnreachable'));
    await childOf(set, 'dead0').reaches('Initializing', { reason: 'ClusterUnreachable', retryCount: 0 });
    await set.patch({ rollout: { onUnreachable: 'Skip', progressDeadline: '1s' } });
    await set.reaches('Complete', { reason: 'ClustersBehind' });
    await set.patch({ deletionPolicy: 'Orphan' });
    await set.remove();
  });

  test('one that was skipped catches up when it is back, and Fail counts it as failed', async () => {
    await fleet('away', { a: 'x', b: 'x' });
    const set = await SetHandle.create(rig, 'away', {
      template: { source: light },
      rollout: { onUnreachable: 'Fail', progressDeadline: '1s' },
    });
    await set.reaches('Complete');
    await fleet('away', { b: 'x' }, rig.home.cluster.kubeconfig.replace(/token: \S+/, 'token: expired'));
    await set.reaches('Complete', { waves: [{ unreachable: 1 }] });
    await set.template({ version: 'v2' });
    await set.reaches('Halted', { failures: [{ cluster: 'away-b', reason: 'ClusterUnreachable' }] });
    await set.patch({ rollout: { onUnreachable: 'Skip' } });
    await set.signal('retry');
    await set.reaches('Complete');
    expect(await versionsOf(set)).toEqual({ a: 'v2', b: 'v1' });
    await fleet('away', { b: 'x' });
    await set.reaches('Complete', { Ready: 'True' });
    expect(await versionsOf(set)).toEqual({ a: 'v2', b: 'v2' });
  });
});
