// @module-tag long
import { expect, test } from 'vitest';
import { deployment, imageOf, inline, workload } from '../support/objects.js';
import { useRig } from '../support/rig.js';
import { SetHandle } from '../support/set.js';
import { eventually, throughout } from '../support/wait.js';

// Three real API servers, each with its own etcd and controllers. The third is also the management cluster.
const rig = useRig({ remotes: ['canary', 'staging'] });
const waves = ['canary', 'staging', 'prod'].map((name) => ({ name, selector: { matchLabels: { stage: name } } }));

test('a rollout goes wave by wave, and one that fails in the last wave is undone everywhere, across a crash', async () => {
  const targets = { canary: rig.canary, staging: rig.staging, prod: rig.management };
  // Version v3 has a tag that only production cannot pull.
  for (const [name, { cluster }] of Object.entries(targets)) {
    await rig.register(name, cluster.kubeconfig, {
      labels: { set: 'driver', stage: name },
      values: { tag: name === 'prod' ? 'unpullable' : 'fine' },
    });
  }
  const images = () =>
    Promise.all(Object.values(targets).map(async (kube) => imageOf(await kube.get('DaemonSet', 'driver/node'))));
  const sourceWith = (image) => inline(workload('DaemonSet', 'node', { image }), deployment('controller'));
  const set = await SetHandle.create(rig, 'driver', {
    template: { targetNamespace: 'driver', source: sourceWith('app:${VERSION}'), upgrade: { rollback: false } },
    rollout: { waves, onFailure: 'RollbackAll' },
  });
  await set.reaches('Complete', {
    Ready: 'True',
    version: 'v1',
    waves: waves.map(({ name }) => ({ name, total: 1, updated: 1 })),
  });
  expect((await set.child('prod').get()).metadata.labels).toEqual({
    'fitout.dev/set': 'driver',
    'fitout.dev/cluster': 'prod',
    'fitout.dev/wave': 'prod',
  });

  await set.signal('upgrade', '--input', '"v2"');
  await set.reaches('Complete', { Ready: 'True', version: 'v2' });
  expect(await images()).toEqual(['app:v2', 'app:v2', 'app:v2']);
  const [canary, staging, prod] = await Promise.all(
    Object.keys(targets).map(async (name) => (await set.child(name).status()).history[1]),
  );
  expect([canary.healthyAt <= staging.createdAt, staging.healthyAt <= prod.createdAt]).toEqual([true, true]);
  const before = await Promise.all(Object.keys(targets).map(async (name) => (await set.child(name).get()).spec));

  await set.template({
    version: 'v3',
    source: sourceWith('app:${VERSION}-${cluster.values.tag}'),
    health: { timeout: '15s' },
  });
  await set.child('prod').reaches('Checking', { reason: 'ImagePullBackOff' });
  expect(await images()).toEqual(['app:v3-fine', 'app:v3-fine', 'app:v3-unpullable']);
  await rig.operator.stop('SIGKILL');
  rig.operator = rig.launch('run');

  // Kill the operator again during the rollback, which cannot end while the canary's quota allows no pod.
  await rig.canary.apply({
    apiVersion: 'v1',
    kind: 'ResourceQuota',
    metadata: { name: 'hold', namespace: 'driver' },
    spec: { hard: { pods: '0' } },
  });
  await set.reaches('RollingBack');
  await rig.operator.stop('SIGKILL');
  await rig.canary.delete('ResourceQuota', 'driver/hold');
  rig.operator = rig.launch('run');

  const status = await set.reaches('RolledBack', {
    version: 'v2',
    wave: 'prod',
    Ready: 'False',
    Stalled: 'True',
    failures: [{ cluster: 'prod', reason: 'UpgradeFailed' }],
  });
  expect(status.message).toMatch(/Returned 3 clusters.*Wave prod failed on prod.*unpullable/);
  for (const [index, name] of Object.keys(targets).entries()) {
    await set.child(name).reaches('Running', { version: 'v2', revision: 2 });
    expect((await set.child(name).get()).spec).toEqual(before[index]);
  }
  expect(await images()).toEqual(['app:v2', 'app:v2', 'app:v2']);
  expect((await set.get()).spec.template.spec.version).toBe('v3');

  // The set stays RolledBack after Temporal loses its database, because that state is stored in Kubernetes.
  await rig.temporal.stop();
  await rig.startTemporal('wiped');
  await eventually(async () => expect(await set.workflow.query('status')).toMatchObject({ phase: 'RolledBack' }));
  await throughout(1000, async () => expect(await set.versions()).toEqual({ canary: 'v2', staging: 'v2', prod: 'v2' }));
  const [{ currentDetails }] = JSON.parse(
    await eventually(() => rig.temporalCli(['workflow', 'metadata', '-w', set.id, '-o', 'json'])),
  ).queryResult;
  expect(currentDetails).toMatch(/### RolledBack[^]*\*\*prod\*\*: 0 of 1 updated[^]*- prod: UpgradeFailed/);

  await rig.register('prod', rig.management.cluster.kubeconfig, {
    labels: { set: 'driver', stage: 'prod' },
    values: { tag: 'fine' },
  });
  await set.signal('retry');
  await set.reaches('Complete', { version: 'v3', Ready: 'True', failures: [] });

  await set.remove();
  expect(await images()).toEqual([undefined, undefined, undefined]);
  expect(
    (await rig.management.list('Secret', 'fitout-system'))
      .map(({ metadata }) => metadata.name)
      .filter((name) => name.includes('driver')),
  ).toEqual([]);
});
