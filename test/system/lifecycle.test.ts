import { describe, expect, test } from 'vitest';
import { configMap, deployment, imageOf, inline, ownerOf, workload, yaml } from '../support/objects.js';
import { useRig } from '../support/rig.js';
import { eventually } from '../support/wait.js';

const rig = useRig();

describe.concurrent('an addon', () => {
  test('is installed, upgraded by signal and removed', async () => {
    const { management } = rig;
    const objects = [
      workload('DaemonSet', 'node'),
      deployment('web', { replicas: 2, delay: '8s' }),
      workload('StatefulSet', 'db'),
    ];
    const addon = await rig.addon('life', { source: inline(...objects, configMap('settings')) });

    const status = await addon.reaches('Running', {
      reason: 'Healthy',
      version: 'v1',
      revision: 1,
      retryCount: 0,
      workflowId: 'addon/fitout-system/life',
      Ready: 'True',
      Available: 'True',
      Progressing: 'False',
      Degraded: 'False',
      Upgradeable: 'True',
    });
    expect(status.conditions.map(({ type }) => type)).not.toContain('Stalled');
    expect(status.workloads.map(({ name, desired, pods }) => [name, desired, pods.available.length])).toEqual([
      ['node', 2, 2],
      ['web', 2, 2],
      ['db', 1, 1],
    ]);
    const web = await management.get('Deployment', 'life/web');
    expect(ownerOf(web)).toBe('fitout-system.life');
    expect(web.spec.template.metadata.labels).toEqual({ app: 'web' });
    await management.kubectl(['wait', '-n', 'fitout-system', 'addon/life', '--for=condition=Ready', '--timeout=30s']);
    expect(await management.kubectl(['get', '-n', 'fitout-system', 'addon/life'])).toMatch(
      /life +v1 +v1 +Running +True +Healthy/,
    );

    await addon.signal('upgrade', '--input', '{"version":"v2"}');
    await addon.reaches('Running', {
      version: 'v2',
      revision: 2,
      history: [{ outcome: 'Healthy' }, { outcome: 'Healthy' }],
    });
    expect((await addon.get()).spec.version).toBe('v2');
    expect(imageOf(await management.get('StatefulSet', 'life/db'))).toBe('app:v2');
    expect((await management.get('ConfigMap', 'life/settings')).data).toEqual({ version: 'is v2' });
    for (const reason of ['Installing', 'Progressing', 'Healthy', 'SignalAccepted', 'Upgrading']) {
      await addon.hasEvent({ type: 'Normal', reason });
    }

    await addon.remove();
    for (const kind of ['Deployment', 'DaemonSet', 'StatefulSet'])
      expect(await management.list(kind, 'life')).toEqual([]);
    expect(await addon.records()).toEqual([]);
    await eventually(async () => expect((await addon.workflow.describe()).status.name).toBe('COMPLETED'));
  });

  test.each(['Deployment', 'DaemonSet', 'StatefulSet'])(
    'does not count the old pods of a broken %s as healthy',
    async (kind) => {
      const name = `old-${kind.toLowerCase()}`;
      const replicas = kind === 'DaemonSet' ? {} : { replicas: 2 };
      const addon = await rig.running(name, { source: inline(workload(kind, 'app', replicas)) });
      await addon.patch({ version: 'unpullable' });
      const status = await addon.reaches('Checking', {
        reason: 'ImagePullBackOff',
        version: 'v1',
        Ready: 'False',
        Available: 'True',
      });
      expect(status.message).toMatch(new RegExp(`${kind} ${name}/app.*pod app-.*app:unpullable`));

      await addon.patch({ version: 'v3' });
      await addon.reaches('Running', {
        version: 'v3',
        history: [{}, { outcome: 'Superseded' }, { outcome: 'Healthy' }],
      });
    },
  );

  test('runs when its DaemonSet matches no node, and says so', async () => {
    const addon = await rig.running('nowhere', {
      source: inline(workload('DaemonSet', 'app', { pod: { nodeSelector: { gpu: 'a' } } })),
    });
    expect((await addon.status()).message).toContain('0 nodes');
  });

  test('follows edits to its source ConfigMap, and a version that selects another', async () => {
    const source = (name, value) =>
      configMap(
        name,
        { 'b.yaml': yaml(configMap('b', { value })), 'a.yaml': yaml(configMap('a')) },
        { namespace: 'fitout-system' },
      );
    const addon = await rig.addon('follow', { source: { configMap: { name: 'follow-${VERSION}' } } });
    const { message } = await addon.reaches('InvalidConfig', { reason: 'SourceNotFound', Stalled: 'True' });
    expect(message).toContain('ConfigMap fitout-system/follow-v1 does not exist');

    await rig.management.apply(source('follow-v1', 'one'), source('follow-v2', 'three'));
    await addon.reaches('Running', { revision: 1 });
    await rig.management.apply(source('follow-v1', 'two'));
    await addon.reaches('Running', { revision: 2 });
    expect((await rig.management.get('ConfigMap', 'follow/b')).data.value).toBe('two');
    await addon.patch({ version: 'v2' });
    await addon.reaches('Running', { revision: 3, version: 'v2' });
    expect((await rig.management.get('ConfigMap', 'follow/b')).data.value).toBe('three');
  });

  test('keeps values as text, however much they look like YAML', async () => {
    const tricky = 'x"\n---\nkind: Secret\n${VERSION}: [';
    const addon = await rig.running('values', {
      values: { TEXT: tricky.replace('$', () => '$$'), REPLICAS: 3 },
      source: inline(
        configMap('text', { text: 'got ${TEXT}', script: 'echo ${HOME}' }),
        deployment('app', { replicas: '${REPLICAS}' }),
      ),
    });
    expect((await rig.management.get('ConfigMap', 'values/text')).data).toEqual({
      text: `got ${tricky}`,
      script: 'echo ${HOME}',
    });
    expect((await rig.management.get('Deployment', 'values/app')).spec.replicas).toBe(3);
    await addon.patch({ values: { REPLICAS: 1 } });
    await addon.reaches('Running', { revision: 2, workloads: [{ desired: 1 }] });
  });

  test('fails when it never turns healthy, keeps its objects, and recovers by itself', async () => {
    const source = inline(deployment('app', { pod: { nodeSelector: { late: 'label' } } }));
    const addon = await rig.addon('late', { source, health: { timeout: '2s' } });
    const { message } = await addon.reaches('Failed', { reason: 'Unhealthy', Degraded: 'True' });
    expect(message).toMatch(/Deployment late\/app/);
    await rig.management.patch('Node', 'node-1', { metadata: { labels: { late: 'label' } } });
    await addon.reaches('Running', { version: 'v1', Degraded: 'False' });
  });

  test('is repaired when an object is deleted or edited', async () => {
    const { management } = rig;
    const addon = await rig.running('repair', { source: inline(deployment('app'), configMap('settings')) });
    const { uid } = (await management.get('Deployment', 'repair/app')).metadata;
    await management.delete('Deployment', 'repair/app');
    await eventually(async () => expect((await management.get('Deployment', 'repair/app')).metadata.uid).not.toBe(uid));

    await management.patch(
      'ConfigMap',
      'repair/settings',
      { data: { version: 'edited' } },
      { manager: 'kubectl-edit' },
    );
    await eventually(async () =>
      expect((await management.get('ConfigMap', 'repair/settings')).data.version).toBe('is v1'),
    );
    await addon.hasEvent({
      reason: 'DriftRepaired',
      message: expect.stringMatching(/data.version changed.*kubectl-edit/),
    });

    await management.patch('ConfigMap', 'repair/settings', { metadata: { labels: null } });
    await eventually(async () => expect(ownerOf(await management.get('ConfigMap', 'repair/settings'))).toBeDefined());
    await addon.reaches('Running', { revision: 1 });
  });

  test('applies and prunes the items of a List singly', async () => {
    const list = (...names) =>
      inline({ apiVersion: 'v1', kind: 'ConfigMapList', items: names.map((name) => configMap(name)) });
    const addon = await rig.running('list', { source: list('a', 'b') });
    await addon.patch({ source: list('b') });
    await addon.reaches('Running', { revision: 2 });
    expect((await rig.management.list('ConfigMap', 'list')).map(({ metadata }) => metadata.name)).toEqual(['b']);
  });
});
