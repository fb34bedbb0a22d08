// `kubectl delete --cascade=orphan`, against a real garbage collector.
import { beforeAll, describe, expect, test } from 'vitest';
import { configMap, deployment, inline, ownerOf } from '../support/objects.js';
import { useRig } from '../support/rig.js';
import { memberOf, registerClusters, SetHandle } from '../support/set.js';
import { prepareForTke, REGISTRY, tkeAccessors } from '../support/tke.js';
import { eventually } from '../support/wait.js';

const rig = useRig({ operator: false });
const source = inline(deployment('app'));
const launch = () => rig.launch('run', ['--tke', '--tke-registry', REGISTRY]);
let operator;

beforeAll(async () => {
  await prepareForTke(rig);
  operator = launch();
});

const remove = ({ kind, name }, cascade) =>
  rig.management.kubectl(['-n', 'fitout-system', 'delete', kind, name, `--cascade=${cascade}`, '--wait=false']);
const appIn = (namespace) => rig.management.get('Deployment', `${namespace}/app`);
const markersOf = ({ kind, name }) =>
  rig.management.list('ConfigMap', 'fitout-system', {
    labelSelector: `fitout.dev/marker-of=${kind.toLowerCase()}.${name}`,
  });

async function completeSet(name) {
  await registerClusters(rig, name, { a: 'x' });
  await rig.management.apply(configMap(`${name}-values`, { 'values.yaml': 'A: b' }, { namespace: 'fitout-system' }));
  const template = { source, valuesFrom: [{ kind: 'ConfigMap', name: `${name}-values` }], health: { probation: '0s' } };
  const create = () => SetHandle.create(rig, name, { template });
  const set = await create();
  await set.reaches('Complete', { Ready: 'True' });
  return Object.assign(set, { create, member: await memberOf(set, 'a').get() });
}

async function expectReleased(addon) {
  await addon.isGone();
  expect(await appIn(addon.name)).toSatisfy((app) => app && !app.metadata.deletionTimestamp && !ownerOf(app));
  expect([...(await addon.records()), ...(await markersOf(addon))]).toEqual([]);
}

async function expectMemberStays(set) {
  await set.isGone();
  const member = memberOf(set, 'a');
  await member.checked();
  await member.reaches('Running', { Ready: 'True' });
  expect((await member.get()).metadata).toMatchObject({ uid: set.member.metadata.uid, generation: 1 });
  expect(await appIn(`${set.name}-a`)).toBeDefined();
  await eventually(async () => expect(await markersOf(set)).toEqual([]));
  expect(await rig.management.get('Secret', `fitout-system/fitout.addonset.${set.name}.rollout`)).toBeUndefined();
}

describe.concurrent('while the operator runs', () => {
  test('an Addon leaves its objects, and does not wait for its dependants', async () => {
    const addon = await rig.running('base', { source });
    await rig.running('upper', { source, dependsOn: [{ name: 'base' }] });
    await remove(addon, 'orphan');
    await expectReleased(addon);
  });

  test('a set leaves its members, and a new set of its name takes them back as they are', async () => {
    const set = await completeSet('fleet');
    await remove(set, 'orphan');
    await expectMemberStays(set);
    await set.create();
    await set.reaches('Complete', { Ready: 'True' });
    expect((await memberOf(set, 'a').get()).metadata).toMatchObject({ uid: set.member.metadata.uid, generation: 1 });
    await set.remove();
    expect(await appIn('fleet-a')).toBeUndefined();
  });

  test('the ownerless marker that a backup brings does not make an ordinary deletion an orphaning', async () => {
    const first = await rig.running('again', { source });
    const [{ metadata }] = await markersOf(first);
    await first.remove();
    await rig.management.apply(configMap(metadata.name, {}, { namespace: 'fitout-system', labels: metadata.labels }));
    const second = await rig.running('again', { source });
    await second.remove();
    expect([await appIn('again'), ...(await markersOf(second))]).toEqual([undefined]);
  });

  test("orphaning an Addon's owner leaves the Addon managed", async () => {
    await rig.management.apply(configMap('parent', {}, { namespace: 'fitout-system' }));
    const { uid } = (await rig.management.get('ConfigMap', 'fitout-system/parent')).metadata;
    const ownerReferences = [{ apiVersion: 'v1', kind: 'ConfigMap', name: 'parent', uid }];
    const addon = await rig.running('child', { source }, { ownerReferences });
    await remove({ kind: 'ConfigMap', name: 'parent' }, 'orphan');
    await eventually(async () => expect(await rig.management.get('ConfigMap', 'fitout-system/parent')).toBeUndefined());
    await addon.checked();
    expect((await addon.get()).metadata.deletionTimestamp).toBeUndefined();
    expect(ownerOf(await appIn('child'))).toBe('fitout-system.child');
  });
});

test('while the operator is down, and the garbage collector removes the finalizer before it is back', async () => {
  const { csiOperator, deployment: tkeDeployment } = tkeAccessors(rig);
  await rig.register('tke', rig.management.cluster.kubeconfig);
  const [set, orphaned, background, foreground, csi] = await Promise.all([
    completeSet('down'),
    ...['orphaned', 'background', 'foreground'].map((name) => rig.running(name, { source })),
    csiOperator('csi').create({ clusterName: 'tke' }),
  ]);
  await csi.reaches('Running');
  await operator.stop('SIGKILL');

  for (const one of [set, orphaned, { kind: 'CSIOperator', name: 'csi' }]) await remove(one, 'orphan');
  for (const one of [background, foreground]) await remove(one, one.name);
  for (const one of [set, orphaned, csi, background, foreground])
    await eventually(async () => expect((await one.get()).metadata.finalizers).toEqual(['fitout.dev/uninstall']));
  operator = launch();

  await Promise.all([expectReleased(orphaned), expectMemberStays(set), csi.isGone()]);
  expect(await tkeDeployment()).toSatisfy((live) => live && !live.metadata.deletionTimestamp && !ownerOf(live));
  for (const one of [background, foreground]) {
    await one.isGone();
    expect(await appIn(one.name)).toBeUndefined();
  }
});
