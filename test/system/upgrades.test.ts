import { describe, expect, test } from 'vitest';
import { freePort } from '../../src/sandbox/ports.js';
import {
  configMap,
  deployment,
  imageOf,
  inline,
  job,
  namespace,
  ownerOf,
  widget,
  widgetCrd,
  workload,
} from '../support/objects.js';
import { useRig } from '../support/rig.js';
import { comparable } from '../support/stored.js';
import { eventually, throughout } from '../support/wait.js';
import { serveWebhook, webhookConfiguration } from '../support/webhook.js';

const rig = useRig();
const quickly = { health: { timeout: '6s' } };
const once = { retry: { maxRetries: 0 } };
const writesIn = (name) =>
  rig.home.writes().filter((write) => write.namespace === name || (write.name === name && write.resource !== 'addons'));

const csiDriver = (name, attachRequired) => ({
  apiVersion: 'storage.k8s.io/v1',
  kind: 'CSIDriver',
  metadata: { name },
  spec: { attachRequired },
});
const claim = (name, storageClassName = 'late', metadata = {}) => ({
  apiVersion: 'v1',
  kind: 'PersistentVolumeClaim',
  metadata: { name, ...metadata },
  spec: { storageClassName, accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } },
});
const lateClass = {
  apiVersion: 'storage.k8s.io/v1',
  kind: 'StorageClass',
  metadata: { name: 'late' },
  provisioner: 'test.example/none',
  volumeBindingMode: 'WaitForFirstConsumer',
};

describe.concurrent('preflight', () => {
  const relabelled = { selector: { matchLabels: { app: 'b' } }, template: deployment('b').spec.template };
  test.each([
    [
      'driver',
      csiDriver('driver', false),
      csiDriver('driver', true),
      /CSIDriver driver: spec.attached?Required: .*immutable/,
    ],
    [
      'selector',
      deployment('app'),
      deployment('app', relabelled),
      /Deployment selector\/app: spec.selector: .*immutable/,
    ],
    ['task', job('task'), job('task', { image: 'task:2' }), /Job task\/task: spec.template: .*immutable/],
  ])(
    'finds an immutable field (%s) before any write, and recreates only when allowed',
    async (name, before, after, message) => {
      const addon = await rig.running(name, { source: inline(configMap('a'), before) });
      const { uid } = (await rig.home.get(before, `${name}/${before.metadata.name}`)).metadata;
      const writes = writesIn(name);

      await addon.patch({ version: 'v2', source: inline(configMap('a'), after), retry: { maxRetries: 1 } });
      const status = await addon.reaches('Failed', {
        reason: 'UpgradeRolledBack',
        version: 'v1',
        Available: 'True',
        Degraded: 'False',
      });
      expect(status.message).toMatch(message);
      await addon.hasEvent({ reason: 'ImmutableField' });
      expect(writesIn(name)).toEqual(writes);

      await addon.patch({ upgrade: { recreate: true } });
      await addon.reaches('Running', { version: 'v2' });
      expect((await rig.home.get(after, `${name}/${after.metadata.name}`)).metadata.uid).not.toBe(uid);
    },
  );

  test('never recreates a claim or a CRD, nor anything for a typo', async () => {
    await rig.home.apply(lateClass);
    const crd = widgetCrd('never.test.example');
    const parts = { claim: claim('data'), crd, app: deployment('app') };
    const addon = await rig.running('never', {
      source: inline(...Object.values(parts)),
      upgrade: { recreate: true },
      ...once,
    });
    for (const [phase, change, message] of [
      ['Failed', { claim: claim('data', 'other') }, /PersistentVolumeClaim never\/data.*never recreates/],
      ['Failed', { crd: { ...crd, spec: { ...crd.spec, scope: 'Cluster' } } }, /spec.scope.*never recreates/],
      ['InvalidConfig', { app: deployment('app', { ...relabelled, replicas: -1 }) }, /spec.replicas/],
    ]) {
      await addon.patch({ source: inline(...Object.values({ ...parts, ...change })) });
      expect((await addon.reaches(phase)).message).toMatch(message);
    }
    expect(writesIn('never').filter(({ verb }) => verb === 'delete')).toEqual([]);
  });

  test("refuses another addon's object, but shares a Namespace", async () => {
    const shared = (label) => namespace('shared', { labels: { [label]: 'true' } });
    const first = await rig.running('first', {
      targetNamespace: 'shared',
      source: inline(shared('a'), configMap('a')),
    });
    const second = await rig.addon('second', {
      targetNamespace: 'shared',
      adoption: 'Always',
      source: inline(shared('b'), configMap('a')),
      ...once,
    });
    expect((await second.reaches('Failed')).message).toContain(
      'ConfigMap shared/a belongs to the addon fitout-system.first',
    );

    await second.patch({ source: inline(shared('b'), configMap('b')) });
    await second.reaches('Running');
    await first.checked();
    expect((await rig.home.get('Namespace', 'shared')).metadata.labels).toMatchObject({ a: 'true', b: 'true' });
    await second.remove();
    expect(ownerOf(await rig.home.get('ConfigMap', 'shared/a'))).toBe('fitout-system.first');
    expect(ownerOf(await rig.home.get('Namespace', 'shared'))).toBe('fitout-system.first');
  });

  test('of addons that race for one object, one wins', async () => {
    await rig.home.apply(namespace('race'));
    const racers = await Promise.all(
      [1, 2, 3, 4].map((n) =>
        rig.addon(`racer-${n}`, {
          targetNamespace: 'race',
          source: inline(configMap('prize', { n: `${n}` })),
          ...once,
        }),
      ),
    );
    await eventually(async () => {
      const phases = await Promise.all(racers.map(async (racer) => (await racer.status()).phase));
      expect([...phases].sort()).toEqual(['Failed', 'Failed', 'Failed', 'Running']);
      expect((await rig.home.get('ConfigMap', 'race/prize')).data.n).toBe(`${phases.indexOf('Running') + 1}`);
    });
  });

  test('refuses a CRD that drops a stored version', async () => {
    const group = 'strand.test.example';
    const addon = await rig.running('strand', { source: inline(widgetCrd(group), widget(group, 'w')), ...once });
    await addon.patch({ source: inline(widgetCrd(group, ['v2'])) });
    expect((await addon.reaches('Failed', { Available: 'True' })).message).toContain('spec.versions drops v1');
    expect(await rig.home.get(widget(group), 'strand/w')).toBeDefined();
  });

  test("counts a webhook's denial, and a dead webhook's 500, as refusals", async () => {
    const { home } = rig;
    const addon = await rig.running('policy', { source: inline(configMap('a')), retry: { maxRetries: 1 } });
    const guard = (clientConfig) =>
      webhookConfiguration('Validating', 'policy', { namespace: 'policy', resource: 'configmaps', clientConfig });
    const probe = () => home.patch('ConfigMap', 'policy/probe', { data: { at: `${Date.now()}` } });
    await home.apply(configMap('probe', {}, { namespace: 'policy' }));

    await home.apply(guard(await serveWebhook(rig, home, () => ({ deny: 'not on a Friday' }))));
    await eventually(() => expect(probe()).rejects.toThrow(/Friday/));
    await addon.patch({ version: 'v2' });
    expect((await addon.reaches('Failed', { retryCount: 1 })).message).toContain('not on a Friday');

    await home.apply(guard({ url: `https://127.0.0.1:${await freePort()}` }));
    await eventually(() => expect(probe()).rejects.toThrow(/failed calling/));
    await addon.patch({ version: 'v3' });
    expect((await addon.reaches('Failed', { retryCount: 1 })).message).toContain('failed calling webhook');
  });
});

describe.concurrent('order', () => {
  test('a resource may come before its CRD, and use a field that the same upgrade adds', async () => {
    const group = 'order.test.example';
    const text = { type: 'string' };
    const addon = await rig.running('order', {
      source: inline(widget(group, 'w', { a: 'x' }), widgetCrd(group, ['v1'], { a: text })),
      ...once,
    });
    await addon.patch({
      source: inline(widget(group, 'w', { a: 'x', b: 'y' }), widgetCrd(group, ['v1'], { a: text, b: text })),
    });
    await addon.reaches('Running', { revision: 2 });
    expect((await rig.home.get(widget(group), 'order/w')).spec).toEqual({ a: 'x', b: 'y' });
  });

  test("a resource waits for the CRD that the addon's own controller registers", async () => {
    const group = 'later.test.example';
    const addon = await rig.addon('later', {
      source: inline(widget(group, 'w'), deployment('controller')),
      retry: { maxRetries: 100 },
    });
    await addon.reaches('Reinitializing', { reason: 'UnknownKind' });
    expect(await rig.home.get('Deployment', 'later/controller')).toBeDefined();
    await rig.home.apply(widgetCrd(group));
    await addon.reaches('Running');
    await addon.remove();
    expect(await rig.home.get(widget(group), 'later/w')).toBeUndefined();
  });

  test('a running addon is not touched for a kind that nothing in it can register', async () => {
    const addon = await rig.running('hopeless', { source: inline(deployment('app')), ...once });
    await addon.patch({ version: 'v2', source: inline(deployment('app'), widget('absent.test.example', 'w')) });
    await addon.reaches('Failed', { history: [{ revision: 1 }] });
    expect(imageOf(await rig.home.get('Deployment', 'hopeless/app'))).toBe('app:v1');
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
    expect(await rig.home.get('Deployment', 'base/app')).toBeDefined();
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

describe.concurrent('a failed upgrade', () => {
  test('returns to the stored revision exactly, although its source is gone, and prunes nothing before', async () => {
    const { home } = rig;
    const publish = (version, ...objects) =>
      home.apply(configMap(`exact-${version}`, { all: inline(...objects).inline }, { namespace: 'fitout-system' }));
    await publish('v1', deployment('app', { delay: '2s' }), configMap('old'));
    await publish(
      'unpullable',
      deployment('app', { container: { env: [{ name: 'NEW', value: 'a' }] } }),
      configMap('new'),
    );
    const addon = await rig.running('exact', { source: { configMap: { name: 'exact-${VERSION}' } } });
    const before = await Promise.all([home.get('Deployment', 'exact/app'), home.get('ConfigMap', 'exact/old')]);

    await addon.patch({ version: 'unpullable', ...quickly });
    await home.delete('ConfigMap', 'fitout-system/exact-v1');
    const status = await addon.reaches('Failed', {
      reason: 'UpgradeRolledBack',
      version: 'v1',
      Ready: 'False',
      Available: 'True',
      history: [{ outcome: 'Healthy' }, { outcome: 'Failed' }],
    });
    expect(status.message).toMatch(/ImagePullBackOff.*Rolled back to revision 1/);
    await addon.hasEvent({ reason: 'RollingBack' });
    expect(comparable(await home.get('Deployment', 'exact/app'))).toEqual(comparable(before[0]));
    expect(await home.get('ConfigMap', 'exact/old')).toEqual(before[1]);
    expect(await home.get('ConfigMap', 'exact/new')).toBeUndefined();

    await addon.patch({ version: 'v1' });
    await publish('v1', deployment('app', { delay: '2s' }), configMap('old'));
    await addon.reaches('Running', { revision: 1, Ready: 'True' });
  });

  test('keeps the newer CRD and its resources', async () => {
    const group = 'storage.test.example';
    const addon = await rig.running('versions', { source: inline(widgetCrd(group), deployment('app')) });
    await rig.home.apply(widget(group, 'mine', {}, { namespace: 'versions' }));
    await addon.patch({
      version: 'crashing',
      source: inline(widgetCrd(group, ['v1', 'v2']), deployment('app')),
      ...quickly,
    });
    expect((await addon.reaches('Failed', { reason: 'UpgradeRolledBack' })).message).toMatch(
      /CrashLoopBackOff.*CRDs stay/,
    );
    await addon.checked();
    expect(imageOf(await rig.home.get('Deployment', 'versions/app'))).toBe('app:v1');
    expect((await rig.home.get('CustomResourceDefinition', `widgets.${group}`)).status.storedVersions).toEqual([
      'v1',
      'v2',
    ]);
    expect(await rig.home.get(widget(group), 'versions/mine')).toBeDefined();
  });

  test('is rolled back past its own dead webhook and its stuck StatefulSet pod', async () => {
    const set = workload('StatefulSet', 'db', { replicas: 2 });
    const clientConfig = { service: { namespace: 'stuck', name: 'none' } };
    const guard = webhookConfiguration('Validating', 'stuck', {
      namespace: 'stuck',
      resource: 'statefulsets',
      clientConfig,
    });
    const addon = await rig.running('stuck', { source: inline(set) });
    await addon.patch({ version: 'unpullable', source: inline(set, guard), health: { timeout: '10s' } });
    await addon.reaches('Failed', { reason: 'UpgradeRolledBack', workloads: [{ counts: { available: 2 } }] });
    expect(await rig.home.get('ValidatingWebhookConfiguration', 'stuck')).toBeUndefined();
  });

  test('is mended although its own webhook, being down, refuses its resources', async () => {
    const group = 'guarded.test.example';
    let up = true;
    const clientConfig = await serveWebhook(rig, rig.home, () => (up ? {} : undefined));
    const guard = webhookConfiguration('Validating', 'guarded', {
      namespace: 'guarded',
      resource: 'widgets',
      clientConfig,
    });
    const source = inline(
      widgetCrd(group),
      deployment('backend'),
      widget(group, 'w', { version: 'is ${VERSION}' }),
      guard,
    );
    const addon = await rig.running('guarded', { source, retry: { maxRetries: 1000 } });
    up = false;
    await eventually(() =>
      expect(rig.home.patch(widget(group), 'guarded/w', { spec: { at: Date.now() } })).rejects.toThrow(
        /failed calling/,
      ),
    );
    await addon.patch({ version: 'v2' });
    await addon.reaches('Upgrading', { reason: 'WebhookFailed' });
    expect(imageOf(await rig.home.get('Deployment', 'guarded/backend'))).toBe('app:v2');
    up = true;
    await addon.reaches('Running', { version: 'v2' });
  });

  test('stays as it is with rollback off, until someone rolls back', async () => {
    const addon = await rig.running('manual', { source: inline(deployment('app')), upgrade: { rollback: false } });
    await addon.patch({ version: 'unpullable', ...quickly });
    await addon.reaches('Failed', { reason: 'UpgradeFailed' });
    expect(imageOf(await rig.home.get('Deployment', 'manual/app'))).toBe('app:unpullable');
    await addon.signal('rollback');
    await addon.reaches('Running', { reason: 'RolledBack', version: 'v1', Ready: 'False' });
  });

  test('says so when the rollback fails too, and retry leaves that', async () => {
    const { home } = rig;
    const addon = await rig.running('trapped', { source: inline(deployment('app')), ...once });
    const clientConfig = await serveWebhook(rig, home, (object) => ({
      deny: imageOf(object) === 'app:v1' ? 'v1 is banned' : undefined,
    }));
    await home.apply(
      webhookConfiguration('Validating', 'trapped', { namespace: 'trapped', resource: 'deployments', clientConfig }),
    );
    await addon.patch({ version: 'unpullable', ...quickly });
    expect((await addon.reaches('Failed', { reason: 'RollbackFailed' })).message).toContain('v1 is banned');
    await home.delete('ValidatingWebhookConfiguration', 'trapped');
    await addon.signal('retry');
    await addon.reaches('Failed', { reason: 'UpgradeRolledBack' });
  });

  test('a revision that has passed is not rolled back when it breaks', async () => {
    const addon = await rig.running('proven', { source: inline(deployment('app')), health: { probation: '1s' } });
    await addon.patch({ version: 'v2' });
    await addon.passes('v2');
    await addon.patch({ health: { timeout: '1s' } });
    const pod = (await rig.home.list('Pod', 'proven')).find(({ spec }) => spec.containers[0].image === 'app:v2');
    await rig.home.patch(
      'Pod',
      pod.metadata,
      { status: { conditions: [{ type: 'Ready', status: 'False' }] } },
      { subresource: 'status' },
    );
    await addon.reaches('Failed', { reason: 'Unhealthy', version: 'v2' });
    await throughout(1000, async () => expect(imageOf(await rig.home.get('Deployment', 'proven/app'))).toBe('app:v2'));
    await rig.home.delete('Pod', pod.metadata);
    await addon.reaches('Running', { version: 'v2' });
  });
});

describe.concurrent('revisions', () => {
  test('a rollback by signal holds, leaves the spec alone, and ends with retry or new inputs', async () => {
    const addon = await rig.running('hold', { source: inline(configMap('a')) });
    const live = async () => (await rig.home.get('ConfigMap', 'hold/a')).data.version;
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
    expect((await rig.home.get('CustomResourceDefinition', `widgets.${group}`)).spec.versions).toHaveLength(2);
  });

  test('old ones are trimmed, but not the last healthy one', async () => {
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

  test("prune and uninstall keep users' data, and list it", async () => {
    const { home } = rig;
    const group = 'data.test.example';
    await home.apply(lateClass);
    const marked = (name, annotations) => configMap(name, {}, { annotations });
    const precious = [
      namespace('data'),
      widgetCrd(group),
      claim('data'),
      marked('never', { 'fitout.dev/prune': 'never' }),
      marked('helm', { 'helm.sh/resource-policy': 'keep' }),
    ];
    const scratch = claim('scratch', 'late', { annotations: { 'fitout.dev/prune': 'always' } });
    const addon = await rig.running('data', { source: inline(...precious, scratch, configMap('a'), configMap('b')) });
    await home.apply(widget(group, 'mine', {}, { namespace: 'data' }));
    const expectKept = async () => {
      for (const object of precious)
        expect(await home.get(object, `data/${object.metadata.name}`)).toSatisfy((live) => live && !ownerOf(live));
      expect(await home.get(widget(group), 'data/mine')).toBeDefined();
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
    expect(await home.get('ConfigMap', 'data/b')).toBeUndefined();
    expect(await home.get('PersistentVolumeClaim', 'data/scratch')).toBeUndefined();

    await addon.patch({ source: inline(...precious.with(1, widgetCrd(group, ['v1', 'v2']))), adoption: 'Never' });
    expect((await addon.reaches('Running', { revision: 3 })).kept).toBeUndefined();
    await addon.remove();
    await expectKept();
    expect((await addon.events()).filter(({ reason }) => reason === 'Kept')).toHaveLength(2);
  });

  test('uninstall keeps a controller until its resource has lost its finalizer', async () => {
    const group = 'slow.test.example';
    const source = inline(widgetCrd(group), deployment('controller'), widget(group, 'w'));
    const addon = await rig.running('finalized', { source });
    await rig.home.patch(widget(group), 'finalized/w', { metadata: { finalizers: ['test.example/hold'] } });
    await addon.patch({ health: { timeout: '1s' } });
    await addon.delete();
    expect((await addon.reaches('Terminating', { reason: 'UninstallBlocked' })).message).toMatch(
      /Widget finalized\/w.*test.example\/hold/,
    );
    expect(await rig.home.get('Deployment', 'finalized/controller')).toBeDefined();
    await rig.home.patch(widget(group), 'finalized/w', { metadata: { finalizers: null } });
    await addon.isGone();
    expect(await rig.home.get('Deployment', 'finalized/controller')).toBeUndefined();
  });
});
