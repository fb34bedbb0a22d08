import { describe, expect, test } from 'vitest';
import { configMap, deployment, imageOf, inline, namespace, ownerOf, widget, widgetCrd } from '../support/objects.js';
import { useRig } from '../support/rig.js';
import { claim, LATE_BINDING_CLASS } from '../support/volumes.js';

const rig = useRig();
const NO_RETRIES = { retry: { maxRetries: 0 } };

describe.concurrent('apply order', () => {
  test('a resource may come before its CRD, and use a field that the same upgrade adds', async () => {
    const group = 'order.test.example';
    const text = { type: 'string' };
    const addon = await rig.running('order', {
      source: inline(widget(group, 'w', { a: 'x' }), widgetCrd(group, ['v1'], { a: text })),
      ...NO_RETRIES,
    });
    await addon.patch({
      source: inline(widget(group, 'w', { a: 'x', b: 'y' }), widgetCrd(group, ['v1'], { a: text, b: text })),
    });
    await addon.reaches('Running', { revision: 2 });
    expect((await rig.management.get(widget(group), 'order/w')).spec).toEqual({ a: 'x', b: 'y' });
  });

  test("a resource waits for the CRD that the addon's own controller registers", async () => {
    const group = 'later.test.example';
    const addon = await rig.addon('later', {
      source: inline(widget(group, 'w'), deployment('controller')),
      retry: { maxRetries: 100 },
    });
    await addon.reaches('Reinitializing', { reason: 'UnknownKind' });
    expect(await rig.management.get('Deployment', 'later/controller')).toBeDefined();
    await rig.management.apply(widgetCrd(group));
    await addon.reaches('Running');
    await addon.remove();
    expect(await rig.management.get(widget(group), 'later/w')).toBeUndefined();
  });

  test('an upgrade with a kind that nothing in the addon can register changes nothing', async () => {
    const addon = await rig.running('hopeless', { source: inline(deployment('app')), ...NO_RETRIES });
    await addon.patch({ version: 'v2', source: inline(deployment('app'), widget('absent.test.example', 'w')) });
    await addon.reaches('Failed', { history: [{ revision: 1 }] });
    expect(imageOf(await rig.management.get('Deployment', 'hopeless/app'))).toBe('app:v1');
  });

  test('dependencies gate installs and upgrades, and are removed last', async () => {
    const source = inline(deployment('app'));
    const top = await rig.addon('top', { source, dependsOn: [{ name: 'base' }] });
    expect((await top.reaches('Pending')).message).toContain('base, which does not exist');
    const base = await rig.running('base', { source, upgrade: { rollback: false } });
    await top.reaches('Running');

    await base.patch({ version: 'unpullable' });
    await base.reaches('Checking');
    await top.reaches('Running');
    await top.patch({ version: 'v2' });
    await top.reaches('Pending', { version: 'v1', Available: 'True' });
    await base.patch({ version: 'v2' });
    await top.reaches('Running', { version: 'v2' });

    await base.delete();
    expect((await base.reaches('Terminating', { reason: 'UninstallBlocked' })).message).toContain('top');
    expect(await rig.management.get('Deployment', 'base/app')).toBeDefined();
    await top.remove();
    await base.isGone();
  });

  test('a cycle is InvalidConfig, and can be deleted', async () => {
    const source = inline(configMap('a'));
    const egg = await rig.addon('egg', { source, dependsOn: [{ name: 'hen' }] });
    const hen = await rig.addon('hen', { source, dependsOn: [{ name: 'egg' }] });
    expect((await egg.reaches('InvalidConfig', { reason: 'DependencyCycle' })).message).toContain('egg → hen → egg');
    await Promise.all([egg.remove(), hen.remove()]);
  });
});

describe.concurrent('prune and uninstall', () => {
  test("both keep users' data, and list it", async () => {
    const { management } = rig;
    const group = 'data.test.example';
    await management.apply(LATE_BINDING_CLASS);
    const annotated = (name, annotations) => configMap(name, {}, { annotations });
    const protectedObjects = [
      namespace('data'),
      widgetCrd(group),
      claim('data'),
      annotated('never', { 'fitout.dev/prune': 'never' }),
      annotated('helm', { 'helm.sh/resource-policy': 'keep' }),
    ];
    const scratch = claim('scratch', 'late', { annotations: { 'fitout.dev/prune': 'always' } });
    const addon = await rig.running('data', {
      source: inline(...protectedObjects, scratch, configMap('a'), configMap('b')),
    });
    await management.apply(widget(group, 'mine', {}, { namespace: 'data' }));
    const expectKept = async () => {
      for (const object of protectedObjects)
        expect(await management.get(object, `data/${object.metadata.name}`)).toSatisfy(
          (live) => live && !ownerOf(live),
        );
      expect(await management.get(widget(group), 'data/mine')).toBeDefined();
    };

    await addon.patch({ source: inline(configMap('a')) });
    const kept = [
      'ConfigMap data/helm',
      'ConfigMap data/never',
      `CustomResourceDefinition widgets.${group}`,
      'Namespace data',
      'PersistentVolumeClaim data/data',
    ];
    await addon.reaches('Running', { kept });
    await expectKept();
    expect(await management.get('ConfigMap', 'data/b')).toBeUndefined();
    expect(await management.get('PersistentVolumeClaim', 'data/scratch')).toBeUndefined();

    await addon.patch({
      source: inline(...protectedObjects.with(1, widgetCrd(group, ['v1', 'v2']))),
      adoption: 'Never',
    });
    expect((await addon.reaches('Running', { revision: 3 })).kept).toBeUndefined();
    await addon.remove();
    await expectKept();
    expect((await addon.events()).filter(({ reason }) => reason === 'Kept')).toHaveLength(2);
  });

  test('uninstall keeps a controller until its resource has lost its finalizer', async () => {
    const group = 'slow.test.example';
    const source = inline(widgetCrd(group), deployment('controller'), widget(group, 'w'));
    const addon = await rig.running('finalized', { source });
    await rig.management.patch(widget(group), 'finalized/w', { metadata: { finalizers: ['test.example/hold'] } });
    await addon.patch({ health: { timeout: '1s' } });
    await addon.delete();
    expect((await addon.reaches('Terminating', { reason: 'UninstallBlocked' })).message).toMatch(
      /Widget finalized\/w.*test.example\/hold/,
    );
    expect(await rig.management.get('Deployment', 'finalized/controller')).toBeDefined();
    await rig.management.patch(widget(group), 'finalized/w', { metadata: { finalizers: null } });
    await addon.isGone();
    expect(await rig.management.get('Deployment', 'finalized/controller')).toBeUndefined();
  });
});
