import { describe, expect, test } from 'vitest';
import { configMap, deployment, imageOf, inline, widget, widgetCrd, workload } from '../support/objects.js';
import { useRig } from '../support/rig.js';
import { comparable } from '../support/stored.js';
import { eventually, throughout } from '../support/wait.js';
import { serveWebhook, webhookConfiguration } from '../support/webhook.js';

const rig = useRig();
const NO_RETRIES = { retry: { maxRetries: 0 } };
const SHORT_TIMEOUT = { health: { timeout: '6s' } };

describe.concurrent('a failed upgrade', () => {
  test('returns to the stored revision exactly, although its source is gone, and has pruned nothing', async () => {
    const { management } = rig;
    const publish = (version, ...objects) =>
      management.apply(
        configMap(`exact-${version}`, { all: inline(...objects).inline }, { namespace: 'fitout-system' }),
      );
    await publish('v1', deployment('app', { delay: '2s' }), configMap('old'));
    await publish(
      'unpullable',
      deployment('app', { container: { env: [{ name: 'NEW', value: 'a' }] } }),
      configMap('new'),
    );
    const addon = await rig.running('exact', { source: { configMap: { name: 'exact-${VERSION}' } } });
    const before = await Promise.all([
      management.get('Deployment', 'exact/app'),
      management.get('ConfigMap', 'exact/old'),
    ]);

    await addon.patch({ version: 'unpullable', ...SHORT_TIMEOUT });
    await management.delete('ConfigMap', 'fitout-system/exact-v1');
    const status = await addon.reaches('Failed', {
      reason: 'UpgradeRolledBack',
      version: 'v1',
      Ready: 'False',
      Available: 'True',
      history: [{ outcome: 'Healthy' }, { outcome: 'Failed' }],
    });
    expect(status.message).toMatch(/ImagePullBackOff.*Rolled back to revision 1/);
    await addon.hasEvent({ reason: 'RollingBack' });
    expect(comparable(await management.get('Deployment', 'exact/app'))).toEqual(comparable(before[0]));
    expect(await management.get('ConfigMap', 'exact/old')).toEqual(before[1]);
    expect(await management.get('ConfigMap', 'exact/new')).toBeUndefined();

    await addon.patch({ version: 'v1' });
    await publish('v1', deployment('app', { delay: '2s' }), configMap('old'));
    await addon.reaches('Running', { revision: 1, Ready: 'True' });
  });

  test('keeps the newer CRD and its resources', async () => {
    const group = 'storage.test.example';
    const addon = await rig.running('versions', { source: inline(widgetCrd(group), deployment('app')) });
    await rig.management.apply(widget(group, 'mine', {}, { namespace: 'versions' }));
    await addon.patch({
      version: 'crashing',
      source: inline(widgetCrd(group, ['v1', 'v2']), deployment('app')),
      ...SHORT_TIMEOUT,
    });
    expect((await addon.reaches('Failed', { reason: 'UpgradeRolledBack' })).message).toMatch(
      /CrashLoopBackOff.*CRDs stay/,
    );
    await addon.checked();
    expect(imageOf(await rig.management.get('Deployment', 'versions/app'))).toBe('app:v1');
    expect((await rig.management.get('CustomResourceDefinition', `widgets.${group}`)).status.storedVersions).toEqual([
      'v1',
      'v2',
    ]);
    expect(await rig.management.get(widget(group), 'versions/mine')).toBeDefined();
  });

  test('is rolled back past its own dead webhook and its stuck StatefulSet pod', async () => {
    const statefulSet = workload('StatefulSet', 'db', { replicas: 2 });
    const clientConfig = { service: { namespace: 'stuck', name: 'none' } };
    const webhook = webhookConfiguration('Validating', 'stuck', {
      namespace: 'stuck',
      resource: 'statefulsets',
      clientConfig,
    });
    const addon = await rig.running('stuck', { source: inline(statefulSet) });
    await addon.patch({ version: 'unpullable', source: inline(statefulSet, webhook), health: { timeout: '10s' } });
    await addon.reaches('Failed', { reason: 'UpgradeRolledBack', workloads: [{ counts: { available: 2 } }] });
    expect(await rig.management.get('ValidatingWebhookConfiguration', 'stuck')).toBeUndefined();
  });

  test('updates the backend of its own dead webhook, and then succeeds', async () => {
    const group = 'guarded.test.example';
    let up = true;
    const clientConfig = await serveWebhook(rig, rig.management, () => (up ? {} : undefined));
    const webhook = webhookConfiguration('Validating', 'guarded', {
      namespace: 'guarded',
      resource: 'widgets',
      clientConfig,
    });
    const source = inline(
      widgetCrd(group),
      deployment('backend'),
      widget(group, 'w', { version: 'is ${VERSION}' }),
      webhook,
    );
    const addon = await rig.running('guarded', { source, retry: { maxRetries: 1000 } });
    up = false;
    await eventually(() =>
      expect(rig.management.patch(widget(group), 'guarded/w', { spec: { at: Date.now() } })).rejects.toThrow(
        /failed calling/,
      ),
    );
    await addon.patch({ version: 'v2' });
    await addon.reaches('Upgrading', { reason: 'WebhookFailed' });
    expect(imageOf(await rig.management.get('Deployment', 'guarded/backend'))).toBe('app:v2');
    up = true;
    await addon.reaches('Running', { version: 'v2' });
  });

  test('stays as it is with rollback off, until someone rolls back', async () => {
    const addon = await rig.running('manual', { source: inline(deployment('app')), upgrade: { rollback: false } });
    await addon.patch({ version: 'unpullable', ...SHORT_TIMEOUT });
    await addon.reaches('Failed', { reason: 'UpgradeFailed' });
    expect(imageOf(await rig.management.get('Deployment', 'manual/app'))).toBe('app:unpullable');
    await addon.signal('rollback');
    await addon.reaches('Running', { reason: 'RolledBack', version: 'v1', Ready: 'False' });
  });

  test('reports a rollback that fails too, and retry then completes it', async () => {
    const { management } = rig;
    const addon = await rig.running('trapped', { source: inline(deployment('app')), ...NO_RETRIES });
    const clientConfig = await serveWebhook(rig, management, (object) => ({
      deny: imageOf(object) === 'app:v1' ? 'v1 is banned' : undefined,
    }));
    await management.apply(
      webhookConfiguration('Validating', 'trapped', { namespace: 'trapped', resource: 'deployments', clientConfig }),
    );
    await addon.patch({ version: 'unpullable', ...SHORT_TIMEOUT });
    expect((await addon.reaches('Failed', { reason: 'RollbackFailed' })).message).toContain('v1 is banned');
    await management.delete('ValidatingWebhookConfiguration', 'trapped');
    await addon.signal('retry');
    await addon.reaches('Failed', { reason: 'UpgradeRolledBack' });
  });

  test('a revision that has passed is not rolled back when it breaks', async () => {
    const addon = await rig.running('proven', { source: inline(deployment('app')), health: { probation: '1s' } });
    await addon.patch({ version: 'v2' });
    await addon.passes('v2');
    await addon.patch({ health: { timeout: '1s' } });
    const pod = (await rig.management.list('Pod', 'proven')).find(({ spec }) => spec.containers[0].image === 'app:v2');
    await rig.management.patch(
      'Pod',
      pod.metadata,
      { status: { conditions: [{ type: 'Ready', status: 'False' }] } },
      { subresource: 'status' },
    );
    await addon.reaches('Failed', { reason: 'Unhealthy', version: 'v2' });
    await throughout(1000, async () =>
      expect(imageOf(await rig.management.get('Deployment', 'proven/app'))).toBe('app:v2'),
    );
    await rig.management.delete('Pod', pod.metadata);
    await addon.reaches('Running', { version: 'v2' });
  });
});

describe.concurrent('revisions', () => {
  test('a rollback by signal holds, leaves the spec alone, and ends with retry or new inputs', async () => {
    const addon = await rig.running('hold', { source: inline(configMap('a')) });
    const live = async () => (await rig.management.get('ConfigMap', 'hold/a')).data.version;
    for (const version of ['v2', 'v3']) {
      await addon.patch({ version });
      await addon.reaches('Running', { version });
    }
    await addon.signal('rollback');
    await addon.signal('rollback');
    await addon.reaches('Running', { reason: 'RolledBack', version: 'v2', Ready: 'False' });
    await addon.checked();
    expect([await live(), (await addon.get()).spec.version]).toEqual(['is v2', 'v3']);

    await addon.signal('rollback', '--input', '{"revision":9}');
    await addon.hasEvent({ reason: 'SignalRejected', message: expect.stringContaining('choose from 2, 1') });
    await addon.signal('rollback', '--input', '{"revision":1}');
    await addon.reaches('Running', { reason: 'RolledBack', version: 'v1' });
    await addon.signal('retry');
    await addon.reaches('Running', { reason: 'Healthy', revision: 3 });
    await addon.signal('rollback');
    await addon.reaches('Running', { reason: 'RolledBack' });
    await addon.patch({ version: 'v4' });
    await addon.reaches('Running', { reason: 'Healthy', revision: 4 });
  });

  test('going back by the spec keeps the newer CRD, as a rollback does', async () => {
    const group = 'revert.test.example';
    const first = { version: 'v1', source: inline(widgetCrd(group), configMap('a')) };
    const addon = await rig.running('revert', first);
    await addon.patch({ version: 'v2', source: inline(widgetCrd(group, ['v1', 'v2']), configMap('a')) });
    await addon.reaches('Running', { version: 'v2' });
    await addon.patch(first);
    await addon.reaches('Running', { revision: 1, Ready: 'True' });
    expect((await rig.management.get('CustomResourceDefinition', `widgets.${group}`)).spec.versions).toHaveLength(2);
  });

  test('old revisions are trimmed, but not the last healthy one', async () => {
    const addon = await rig.running('trim', { source: inline(deployment('app')) });
    for (let n = 1; n <= 11; n++) {
      await addon.patch({ version: `unpullable-${n}` });
      await addon.reaches('Checking');
    }
    expect((await addon.status()).history.map(({ revision }) => revision)).toEqual([1, 4, 5, 6, 7, 8, 9, 10, 11, 12]);
    expect(await addon.records()).toHaveLength(11);
    await addon.signal('rollback');
    await addon.reaches('Running', { revision: 1 });
  });
});
