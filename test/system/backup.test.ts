// Loses the management cluster and Temporal, and restores a backup into new ones. The target is a third API server.
// @module-tag long
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { afterEach, beforeAll, describe, expect, test } from 'vitest';
import { AddonHandle } from '../support/addon.js';
import { backUp, restoreBackup } from '../support/backup.js';
import { forceDelete } from '../support/ledger.js';
import { configMap, deployment, imageOf, inline, secret } from '../support/objects.js';
import { Rig, useRig } from '../support/rig.js';
import { registerClusters, SetHandle, versionsOf, wave } from '../support/set.js';
import { eventually, throughout } from '../support/wait.js';

const old = useRig({ remotes: ['edge'] });
const SPEC = {
  cluster: 'edge',
  source: inline(deployment('app'), configMap('for-${VERSION}')),
  health: { probation: '0s' },
};
const image = async (namespace) => imageOf(await old.edge.get('Deployment', `${namespace}/app`));
const pods = async () => (await old.edge.list('Pod')).map(({ metadata }) => metadata.uid).sort();

const started = [];
async function newManagement() {
  const rig = new Rig();
  started.push(rig);
  await rig.start({});
  return rig;
}
afterEach(() => Promise.all(started.splice(0).map((rig) => rig.stop())));

async function upgrade(addon, version) {
  await addon.patch({ version });
  await addon.passes(version);
  const configMaps = async () => (await old.edge.list('ConfigMap', addon.name)).map(({ metadata }) => metadata.name);
  await eventually(async () =>
    expect((await configMaps()).filter((name) => /^for-/.test(name))).toEqual([`for-${version}`]),
  );
}

test('a second installation reports a conflict with the first, and changes nothing of it', async () => {
  const first = await old.running('twin', SPEC);
  const other = await newManagement();
  await other.register('edge', old.edge.cluster.kubeconfig);
  const writes = old.edge.writes();
  const second = await other.addon('twin', { ...SPEC, version: 'v2' });
  const message = expect.stringContaining(
    'Deployment twin/app belongs to an addon of this name in another installation',
  );
  await second.reaches('Initializing', { reason: 'OwnershipConflict', message });
  await second.workflow.signal('retry');
  await second.reaches('Failed', { message });
  await second.remove();
  expect(old.edge.writes()).toEqual(writes);

  // With no backup, the message's command lets the second take the place of the first.
  await first.patch({ suspend: true });
  await other.addon('twin', { ...SPEC, version: 'v2' });
  const status = await second.reaches('Initializing', { reason: 'OwnershipConflict' });
  await other.management.kubectl(/kubectl (annotate \S+ \S+ \S+)\./.exec(status.message)[1].split(' '));
  await second.passes('v2');
  await first.remove();
});

describe('a backup', () => {
  const NAMES = ['healthy', 'failed', 'held'];
  let backup, oldBackup, before, set;

  const statesOn = (rig) => {
    const [healthy, failed, held] = NAMES.map((name) => new AddonHandle(rig, name));
    return Promise.all([
      healthy.reaches('Running', { version: 'v2', Ready: 'True' }),
      failed.reaches('Failed', { reason: 'UpgradeRolledBack', version: 'v2', Available: 'True' }),
      held.reaches('Running', { reason: 'RolledBack', version: 'v1' }),
    ]).then((statuses) => statuses.map(({ history, specHash }) => ({ history, specHash })));
  };

  beforeAll(async () => {
    await old.management.apply(secret('values', { 'values.yaml': 'a: 1' }, { namespace: 'fitout-system' }));
    const spec = { ...SPEC, valuesFrom: [{ kind: 'Secret', name: 'values' }] };
    const addons = await Promise.all([...NAMES, 'ahead', 'undone'].map((name) => old.running(name, spec)));
    await Promise.all(addons.map((addon) => addon.passes('v1')));
    oldBackup = (await backUp(old.management)).filter(({ metadata }) => /ahead|undone|edge|values/.test(metadata.name));
    await Promise.all(addons.map((addon) => upgrade(addon, 'v2')));
    const [, failed, held] = addons;
    await held.workflow.signal('rollback');
    await failed.patch({ version: 'unpullable', health: { timeout: '4s' } });
    await failed.reaches('Failed');
    await failed.patch({ health: { timeout: '5m' } });

    await registerClusters(old, 'fleet', { a: 'canary', b: 'staging', c: 'prod' }, old.edge.cluster.kubeconfig);
    const gated = [wave('canary'), wave('staging', { approval: true }), wave('prod', { approval: true })];
    set = await SetHandle.create(old, 'fleet', { template: { source: inline(deployment('app')) } });
    await set.reaches('Complete');
    await set.patch({ template: { spec: { version: 'v2' } }, rollout: { waves: gated } });
    await set.reaches('WaitingForApproval', { wave: 'staging' });
    await set.approve('staging');
    await set.reaches('WaitingForApproval', { wave: 'prod' });

    before = { states: await statesOn(old), set: await set.status() };
    await Promise.all(addons.map((addon) => addon.checked()));
    await old.operator.stop('SIGKILL');
    backup = (await backUp(old.management)).filter(({ metadata }) => !/ahead|undone/.test(metadata.name));
    await Promise.all([old.temporal.stop(), old.management.cluster.stop()]);
  }, 360_000);

  const isLedger = ({ type }) => /ledger|rollout/.test(type);
  const isRevision = ({ type }) => type === 'fitout.dev/revision';
  const isResource = ({ kind }) => kind === 'Addon' || kind === 'AddonSet';
  const inGroups = (...tests) => {
    const groups = tests.map((matches) => backup.filter(matches));
    return [backup.filter((object) => !groups.flat().includes(object)), ...groups];
  };
  const shuffled = (seed) => {
    const [order] = fc.sample(fc.shuffledSubarray(backup, { minLength: backup.length }), { seed, numRuns: 1 });
    return [0, 1, 2, 3].map((part) => order.filter((_, index) => index % 4 === part));
  };

  test.each([
    ['records before resources', () => inGroups(isRevision, isLedger, isResource)],
    ['resources, then ledgers, then revisions', () => inGroups(isResource, isLedger, isRevision)],
    ['shuffled', () => shuffled(Number(process.env.FITOUT_SEED ?? 1))],
  ])('is restored under a running operator with nothing lost or written: %s', async (order, groups) => {
    const [writes, running] = [old.edge.writes(), await pods()];
    const rig = await newManagement();
    await eventually(async () => expect(await rig.log()).toMatch(/worker is connected/));
    for (const group of groups()) {
      expect(await restoreBackup(rig.management, group)).toEqual([]);
      await sleep(4000);
    }

    expect(await statesOn(rig)).toEqual(before.states);
    const restored = new SetHandle(rig, 'fleet');
    await restored.reaches('WaitingForApproval', { wave: 'prod', revision: before.set.revision });
    expect(await versionsOf(restored)).toEqual({ a: 'v2', b: 'v2', c: 'v1' });
    await Promise.all(NAMES.map((name) => new AddonHandle(rig, name).checked()));
    expect(old.edge.writes()).toEqual(writes);
    expect(await pods()).toEqual(running);
    if (order !== 'shuffled') return;

    // The last restore carries on: the rollout finishes, and the stored revisions are still a way back.
    await restored.approve('prod');
    await restored.reaches('Complete', { version: 'v2' });
    await restored.workflow.signal('rollback');
    await restored.reaches('RolledBack');
    expect(await Promise.all(['a', 'b', 'c'].map((name) => image(`fleet-${name}`)))).toEqual(Array(3).fill('app:v1'));
    const healthy = new AddonHandle(rig, 'healthy');
    await healthy.workflow.signal('rollback');
    await healthy.reaches('Running', { version: 'v1', revision: 1 });
    await healthy.remove();
    expect([await image('healthy'), ...(await healthy.records())]).toEqual([undefined]);
  });

  test('that is one upgrade old changes nothing until a user says which version should run', async () => {
    const [writes, running] = [old.edge.writes(), await pods()];
    const rig = await newManagement();
    await restoreBackup(rig.management, oldBackup);
    const [ahead, undone] = ['ahead', 'undone'].map((name) => new AddonHandle(rig, name));
    for (const addon of [ahead, undone]) {
      await eventually(async () =>
        expect(await addon.condition('Drifted')).toMatchObject({ reason: 'DiffersFromBackup' }),
      );
      expect((await addon.status()).message).toContain('Set the spec to the version that should run');
      await addon.checked();
    }
    expect(old.edge.writes()).toEqual(writes);

    await upgrade(ahead, 'v2');
    expect(await pods()).toEqual(running);

    await undone.workflow.signal('retry');
    await eventually(async () => expect(await image('undone')).toBe('app:v1'));
    await undone.reaches('Running', { version: 'v1', Ready: 'True' });
    // The backup does not know this object, so it stays.
    expect(await old.edge.get('ConfigMap', 'undone/for-v2')).toBeDefined();
  });
});

test('in the same cluster, an Addon waits for its ledger, and records wait for their Addon until they are deleted', async () => {
  const rig = await newManagement();
  const local = { ...SPEC, cluster: undefined };
  const [waiting, anew, unclaimed] = await Promise.all(
    ['waiting', 'anew', 'unclaimed'].map((name) => rig.running(name, local)),
  );
  await waiting.patch({ version: 'v2' });
  await waiting.passes('v2');
  await waiting.workflow.signal('rollback');
  await waiting.reaches('Running', { reason: 'RolledBack' });
  await eventually(async () => expect(await rig.management.get('ConfigMap', 'waiting/for-v2')).toBeUndefined());
  const backup = await backUp(rig.management);
  for (const addon of [waiting, anew, unclaimed]) {
    await forceDelete(rig.management, await addon.get());
    await eventually(async () => expect(await addon.records()).toEqual([]));
  }
  const restore = (kind, name) =>
    restoreBackup(
      rig.management,
      backup.filter((object) => object.kind === kind && object.metadata.name.includes(name)),
    );

  await Promise.all([restore('Addon', 'waiting'), restore('Addon', 'anew'), restore('Secret', 'unclaimed')]);
  for (const addon of [waiting, anew]) await addon.reaches('Initializing', { reason: 'RestoreIncomplete' });
  await throughout(2000, async () => expect(await unclaimed.records()).toHaveLength(2));
  await rig.management.delete('ConfigMap', 'waiting/for-v1');
  expect(await restore('Secret', 'waiting')).toEqual([]);
  await waiting.reaches('Running', { Drifted: 'True' });
  // This `retry` accepts the backup, and does not end its hold.
  await waiting.workflow.signal('retry');
  await eventually(async () => expect(await rig.management.get('ConfigMap', 'waiting/for-v1')).toBeDefined());
  await waiting.reaches('Running', { reason: 'RolledBack', version: 'v1' });
  await anew.workflow.signal('retry');
  await anew.passes('v1');

  await rig.management.delete('Secret', 'fitout-system/fitout.addon.unclaimed.ledger');
  await eventually(async () => expect(await unclaimed.records()).toEqual([]));
});
