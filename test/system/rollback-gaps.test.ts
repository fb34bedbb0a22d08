import { describe, expect, test } from 'vitest';
import { textOf } from '../support/addon.js';
import {
  configMap,
  deployment,
  imageOf,
  inline,
  ownerOf,
  secret,
  widget,
  widgetCrd,
  workload,
} from '../support/objects.js';
import { useRig } from '../support/rig.js';
import { breakWith, closesGaps, gap, rollBack } from '../support/rollbacks.js';
import { claim, LATE_BINDING_CLASS } from '../support/volumes.js';
import { eventually } from '../support/wait.js';
import { serveWebhook, webhookConfiguration } from '../support/webhook.js';

const rig = useRig();
const NO_RETRIES = { retry: { maxRetries: 0 } };
const app = deployment('app');
const image = async (key, kind = 'Deployment') => imageOf(await rig.management.get(kind, key));
const sized = (volumeClaim, storage) => ({
  ...volumeClaim,
  spec: { ...volumeClaim.spec, resources: { requests: { storage } } },
});

/** Has a webhook that belongs to no addon review one resource in a namespace, and waits until it is called. */
async function guard(namespace, resource, review, [kind, key]) {
  let called = false;
  const clientConfig = await serveWebhook(rig, rig.management, (object) => {
    called = true;
    return review(object);
  });
  await rig.management.apply(webhookConfiguration('Validating', namespace, { namespace, resource, clientConfig }));
  await eventually(async () => {
    await rig.management
      .patch(kind, key, { metadata: { annotations: { at: `${Date.now()}` } } })
      .catch(() => undefined);
    expect(called).toBe(true);
  });
}

describe.concurrent('a rollback that the cluster refuses in part', () => {
  test('restores the workloads although a claim has grown, and keeps the claim', async () => {
    const { management } = rig;
    const growing = { ...LATE_BINDING_CLASS, metadata: { name: 'growing' }, allowVolumeExpansion: true };
    const data = claim('data', 'growing');
    const { accessModes, storageClassName } = data.spec;
    await management.apply(growing, {
      apiVersion: 'v1',
      kind: 'PersistentVolume',
      metadata: { name: 'grown' },
      spec: {
        ...{ accessModes, storageClassName, capacity: { storage: '1Gi' }, hostPath: { path: '/data' } },
        claimRef: { namespace: 'grown', name: 'data' },
      },
    });
    const addon = await rig.running('grown', { source: inline(data, app, configMap('settings')), ...NO_RETRIES });
    await eventually(async () =>
      expect((await management.get('PersistentVolumeClaim', 'grown/data')).status.phase).toBe('Bound'),
    );
    const source = inline(sized(data, '2Gi'), app, configMap('settings'), configMap('new'));
    await addon.patch({ version: 'crashing', source, health: { timeout: '8s' } });

    const status = await addon.reaches('Failed', {
      reason: 'UpgradeRolledBack',
      Available: 'True',
      notRestored: [gap('PersistentVolumeClaim grown/data', /^spec.resources.requests.storage: Forbidden/)],
    });
    expect(status.message).toContain('The rollback is incomplete for PersistentVolumeClaim grown/data');
    expect(status.message).not.toContain('CRDs');
    expect(await image('grown/app')).toBe('app:v1');
    expect((await management.get('ConfigMap', 'grown/settings')).data.version).toBe('is v1');
    await eventually(async () => expect(await management.get('ConfigMap', 'grown/new')).toBeUndefined());
    expect(ownerOf(await management.get('PersistentVolumeClaim', 'grown/data'))).toBeDefined();
  });

  test('goes on when the newer CRD lacks a field of the old resource, also by a revert of the spec', async () => {
    const group = 'dropped.test.example';
    const number = { type: 'integer' };
    const first = inline(widgetCrd(group, ['v1'], { old: number }), widget(group, 'w', { old: 1 }), app);
    const addon = await rig.running('dropped', { source: first });
    const source = inline(widgetCrd(group, ['v1'], { new: number }), widget(group, 'w', { new: 2 }), app);
    await addon.patch({ version: 'v2-crashing', source });
    await addon.reaches('Checking');
    await addon.patch({ version: 'v1', source: first });
    await addon.reaches('Running', {
      revision: 1,
      notRestored: [gap('Widget dropped/w', /spec.old: field not declared/)],
      newerCrds: [`widgets.${group}`],
    });
    await addon.checked();
    expect(await image('dropped/app')).toBe('app:v1');
    expect((await rig.management.get(widget(group), 'dropped/w')).spec).toEqual({ new: 2 });
  });

  test('does not prune a cluster-scoped object whose version is no longer served', async () => {
    const { management } = rig;
    const group = 'unserved.test.example';
    const crd = widgetCrd(group, ['v1', 'v2']);
    crd.spec.scope = 'Cluster';
    await management.apply(crd);
    const serve = (value) =>
      management.patch(crd, crd.metadata.name, [{ op: 'replace', path: '/spec/versions/0/served', value }]);
    const newer = { ...widget(group, 'w', { size: 2 }), apiVersion: `${group}/v2` };
    const addon = await rig.running('unserved', { source: inline(widget(group, 'w', { size: 1 }), app) });
    await breakWith(addon, newer, app, configMap('new'));
    await serve(false);
    await eventually(async () => expect(await management.client.get(`/apis/${group}/v1/widgets`)).toBeUndefined());

    await rollBack(addon, { notRestored: [gap('Widget w', /does not serve Widget/)] });
    await eventually(async () => expect(await management.get('ConfigMap', 'unserved/new')).toBeUndefined());
    expect((await management.get(newer, 'w')).spec).toEqual({ size: 2 });
    await serve(true);
    await closesGaps(addon);
    expect((await management.get(newer, 'w')).spec).toEqual({ size: 1 });
  });

  test("restores a StatefulSet's pods although its claim templates have grown, and does not delete it", async () => {
    const { management } = rig;
    const db = (storage) =>
      workload('StatefulSet', 'db', { replicas: 0, volumeClaimTemplates: [sized(claim('data'), storage)] });
    const addon = await rig.running('templates', { source: inline(db('1Gi'), app), upgrade: { recreate: true } });
    await breakWith(addon, db('2Gi'), app);
    await addon.patch({ upgrade: { recreate: false } });
    const { uid } = (await management.get('StatefulSet', 'templates/db')).metadata;

    const notRestored = [gap('StatefulSet templates/db', /updates to statefulset spec.*upgrade.recreate/)];
    await rollBack(addon, { notRestored });
    await addon.checked();
    const live = await management.get('StatefulSet', 'templates/db');
    expect([imageOf(live), live.metadata.uid]).toEqual(['app:v1', uid]);
    expect(live.spec.volumeClaimTemplates[0].spec.resources.requests.storage).toBe('2Gi');
    expect(await addon.status()).toMatchObject({ notRestored });

    await management.delete('StatefulSet', 'templates/db');
    await closesGaps(addon);
  });

  test('lists twenty denied objects without secrets, and writes them all later whatever the drift mode', async () => {
    const { management } = rig;
    const maps = Array.from({ length: 22 }, (_, index) => configMap(`map-${index}`));
    const password = secret('password', { value: 'hunter2-of-${VERSION}' });
    const addon = await rig.running('denied', { source: inline(...maps, password, app), drift: { mode: 'Disabled' } });
    await breakWith(addon, ...maps, password, app);
    let deny = `not hunter2-of-v1 after hunter2-of-crashing ${'ever '.repeat(200)}`;
    await guard('denied', 'configmaps', () => ({ deny }), ['ConfigMap', 'denied/map-0']);

    const { notRestored } = await rollBack(addon);
    expect(notRestored).toHaveLength(20);
    expect(notRestored[0].why).toContain('not *** after ***');
    expect(notRestored[0].why).toHaveLength(400);
    await addon.checked();
    expect(JSON.stringify([await addon.status(), await addon.events()])).not.toContain('hunter2');
    expect(textOf(await addon.histories())).not.toContain('hunter2');

    deny = undefined;
    await closesGaps(addon);
    const live = await Promise.all(maps.map(({ metadata }) => management.get('ConfigMap', `denied/${metadata.name}`)));
    expect(new Set(live.map(({ data }) => data.version))).toEqual(new Set(['is v1']));
  });

  test('leaves what a quota or another addon keeps out, and tracks an object that it creates later', async () => {
    const { management } = rig;
    const service = { apiVersion: 'v1', kind: 'Service', metadata: { name: 'old' }, spec: { ports: [{ port: 80 }] } };
    const addon = await rig.running('crowded', { source: inline(service, configMap('taken'), app) });
    await addon.patch({ version: 'v2', source: inline(app) });
    await addon.reaches('Running', { version: 'v2' });
    await eventually(async () => expect(await management.get('ConfigMap', 'crowded/taken')).toBeUndefined());
    const other = await rig.running('other', { source: inline(configMap('taken', {})), targetNamespace: 'crowded' });
    const metadata = { name: 'none', namespace: 'crowded' };
    await management.apply({ apiVersion: 'v1', kind: 'ResourceQuota', metadata, spec: { hard: { services: '0' } } });
    await eventually(async () => expect((await management.get('ResourceQuota', metadata)).status.used).toBeDefined());

    const taken = gap('ConfigMap crowded/taken', /belongs to the addon/);
    await rollBack(addon, { notRestored: [taken, gap('Service crowded/old', /exceeded quota/)] });
    await management.delete('ResourceQuota', metadata);
    await addon.reaches('Running', { notRestored: [taken] });
    expect(await management.get('Service', 'crowded/old')).toBeDefined();
    await addon.remove();
    expect(await management.get('Service', 'crowded/old')).toBeUndefined();
    expect(ownerOf(await management.get('ConfigMap', 'crowded/taken'))).toContain(other.name);
  });

  test('passes although an object is stuck terminating, and creates it again once it is gone', async () => {
    const { management } = rig;
    const addon = await rig.running('dying', { source: inline(configMap('held'), app) });
    await breakWith(addon, configMap('held'), app);
    await management.patch('ConfigMap', 'dying/held', { metadata: { finalizers: ['test.example/hold'] } });
    await management.delete('ConfigMap', 'dying/held');
    await rollBack(addon, { notRestored: [gap('ConfigMap dying/held', /being deleted.*test.example\/hold/)] });
    expect((await management.get('ConfigMap', 'dying/held')).data.version).toBe('is v1');
    await management.patch('ConfigMap', 'dying/held', { metadata: { finalizers: null } });
    await closesGaps(addon);
    expect((await management.get('ConfigMap', 'dying/held')).metadata.deletionTimestamp).toBeUndefined();
  });

  test('fails if a workload is refused, but only after restoring everything else', async () => {
    const objects = [deployment('banned'), app, configMap('settings')];
    const addon = await rig.running('banned', { source: inline(...objects), retry: { maxRetries: 1 } });
    await breakWith(addon, ...objects);
    let deny = 'it is banned';
    const review = ({ metadata }) => ({ deny: metadata.name === 'banned' ? deny : undefined });
    await guard('banned', 'deployments', review, ['Deployment', 'banned/app']);
    await addon.workflow.signal('rollback');
    const notRestored = [gap('Deployment banned/banned', /it is banned/)];
    const { message } = await addon.reaches('Failed', { reason: 'RollbackFailed', notRestored });
    expect(message.match(/it is banned/g)).toHaveLength(1);
    expect([await image('banned/app'), await image('banned/banned')]).toEqual(['app:v1', 'app:crashing']);
    expect((await rig.management.get('ConfigMap', 'banned/settings')).data.version).toBe('is v1');

    deny = undefined;
    expect((await rollBack(addon)).notRestored).toBeUndefined();
    expect(await image('banned/banned')).toBe('app:v1');
  });

  test('fails if every object is refused', async () => {
    const addon = await rig.running('sealed', { source: inline(configMap('only')), ...NO_RETRIES });
    await addon.patch({ version: 'v2' });
    await addon.reaches('Running', { version: 'v2' });
    await guard('sealed', 'configmaps', () => ({ deny: 'it is sealed' }), ['ConfigMap', 'sealed/only']);
    await addon.workflow.signal('rollback');
    expect((await addon.reaches('Failed', { reason: 'RollbackFailed' })).message).toContain('it is sealed');
  });
});
