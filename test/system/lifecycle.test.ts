import { describe, expect, test } from 'vitest';
import {
  configMap,
  deployment,
  imageOf,
  inline,
  namespace,
  ownerOf,
  secret,
  workload,
  yaml,
} from '../support/objects.js';
import { useRig } from '../support/rig.js';
import { eventually, throughout } from '../support/wait.js';

const rig = useRig();

describe.concurrent('an addon', () => {
  test('is installed, upgraded by signal and removed', async () => {
    const { home } = rig;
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
    const web = await home.get('Deployment', 'life/web');
    expect(ownerOf(web)).toBe('fitout-system.life');
    expect(web.spec.template.metadata.labels).toEqual({ app: 'web' });
    await home.kubectl(['wait', '-n', 'fitout-system', 'addon/life', '--for=condition=Ready', '--timeout=30s']);
    expect(await home.kubectl(['get', '-n', 'fitout-system', 'addon/life'])).toMatch(
      /life +v1 +v1 +Running +True +Healthy/,
    );

    await addon.signal('upgrade', '--input', '{"version":"v2"}');
    await addon.reaches('Running', {
      version: 'v2',
      revision: 2,
      history: [{ outcome: 'Healthy' }, { outcome: 'Healthy' }],
    });
    expect((await addon.get()).spec.version).toBe('v2');
    expect(imageOf(await home.get('StatefulSet', 'life/db'))).toBe('app:v2');
    expect((await home.get('ConfigMap', 'life/settings')).data).toEqual({ version: 'is v2' });
    for (const reason of ['Installing', 'Progressing', 'Healthy', 'SignalAccepted', 'Upgrading']) {
      await addon.hasEvent({ type: 'Normal', reason });
    }

    await addon.remove();
    for (const kind of ['Deployment', 'DaemonSet', 'StatefulSet']) expect(await home.list(kind, 'life')).toEqual([]);
    expect(await addon.records()).toEqual([]);
    await eventually(async () => expect((await addon.workflow.describe()).status.name).toBe('COMPLETED'));
  });

  test.each(['Deployment', 'DaemonSet', 'StatefulSet'])('does not pass a broken %s on its old pods', async (kind) => {
    const name = `old-${kind.toLowerCase()}`;
    const spread = kind === 'DaemonSet' ? {} : { replicas: 2 };
    const addon = await rig.running(name, { source: inline(workload(kind, 'app', spread)) });
    await addon.patch({ version: 'unpullable' });
    const status = await addon.reaches('Checking', {
      reason: 'ImagePullBackOff',
      version: 'v1',
      Ready: 'False',
      Available: 'True',
    });
    expect(status.message).toMatch(new RegExp(`${kind} ${name}/app.*pod app-.*app:unpullable`));

    await addon.patch({ version: 'v3' });
    await addon.reaches('Running', { version: 'v3', history: [{}, { outcome: 'Superseded' }, { outcome: 'Healthy' }] });
  });

  test('runs when its DaemonSet matches no node, and says so', async () => {
    const addon = await rig.running('nowhere', {
      source: inline(workload('DaemonSet', 'app', { pod: { nodeSelector: { gpu: 'a' } } })),
    });
    expect((await addon.status()).message).toContain('0 nodes');
  });

  test('follows its ConfigMap, and the version names another', async () => {
    const source = (name, value) =>
      configMap(
        name,
        { 'b.yaml': yaml(configMap('b', { value })), 'a.yaml': yaml(configMap('a')) },
        { namespace: 'fitout-system' },
      );
    const addon = await rig.addon('follow', { source: { configMap: { name: 'follow-${VERSION}' } } });
    const { message } = await addon.reaches('InvalidConfig', { reason: 'SourceNotFound', Stalled: 'True' });
    expect(message).toContain('ConfigMap fitout-system/follow-v1 does not exist');

    await rig.home.apply(source('follow-v1', 'one'), source('follow-v2', 'three'));
    await addon.reaches('Running', { revision: 1 });
    await rig.home.apply(source('follow-v1', 'two'));
    await addon.reaches('Running', { revision: 2 });
    expect((await rig.home.get('ConfigMap', 'follow/b')).data.value).toBe('two');
    await addon.patch({ version: 'v2' });
    await addon.reaches('Running', { revision: 3, version: 'v2' });
    expect((await rig.home.get('ConfigMap', 'follow/b')).data.value).toBe('three');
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
    expect((await rig.home.get('ConfigMap', 'values/text')).data).toEqual({
      text: `got ${tricky}`,
      script: 'echo ${HOME}',
    });
    expect((await rig.home.get('Deployment', 'values/app')).spec.replicas).toBe(3);
    await addon.patch({ values: { REPLICAS: 1 } });
    await addon.reaches('Running', { revision: 2, workloads: [{ desired: 1 }] });
  });

  test('spends its retries, fails with the real cause, removes what it made, and leaves Failed on retry', async () => {
    const { home } = rig;
    const quota = {
      apiVersion: 'v1',
      kind: 'ResourceQuota',
      metadata: { name: 'none', namespace: 'quota' },
      spec: { hard: { secrets: '1' } },
    };
    await home.apply(namespace('quota'), quota, configMap('mine', { a: 'b' }, { namespace: 'quota' }));
    await eventually(async () => expect((await home.get('ResourceQuota', 'quota/none')).status.hard).toBeDefined());
    // Each Secret passes its dry run, so the refusal comes only after the first writes.
    const source = inline(configMap('first'), configMap('mine', { a: 'b' }), secret('one', {}), secret('two', {}));
    const addon = await rig.addon('quota', { source, retry: { maxRetries: 2 } });

    const failed = await addon.reaches('Failed', {
      reason: 'RetriesExhausted',
      retryCount: 2,
      Stalled: 'True',
      Available: 'False',
    });
    expect(failed.message).toMatch(/refused 3 times: Secret quota\/(one|two): .*exceeded quota/);
    expect(failed.lastReInitializingTimestamp).toBeDefined();
    await addon.hasEvent({ type: 'Warning', message: expect.stringMatching(/^Reinitializing: .*Retry 2 of 2/) });
    expect(await home.get('ConfigMap', 'quota/first')).toBeUndefined();
    expect(await home.list('Secret', 'quota')).toEqual([]);
    expect(await home.get('ConfigMap', 'quota/mine')).toSatisfy((mine) => mine && !ownerOf(mine));

    await home.delete('ResourceQuota', 'quota/none');
    await addon.signal('reconcile');
    await throughout(1500, async () => expect((await addon.status()).phase).toBe('Failed'));
    await addon.signal('retry');
    await addon.reaches('Running', { retryCount: 0, revision: 1 });
  });

  test('is deleted in the middle of a long wait between retries', async () => {
    const source = inline({ apiVersion: 'apps/v1', kind: 'Deploymint', metadata: { name: 'typo' } });
    const addon = await rig.addon('waiting', { source, retry: { interval: '1h', maxInterval: '1h' } });
    await addon.reaches('Reinitializing', { reason: 'UnknownKind', retryCount: 1 });
    await addon.remove();
    expect(await rig.home.get('Namespace', 'waiting')).toBeUndefined();
  });

  test('fails when it never turns healthy, keeps its objects, and recovers by itself', async () => {
    const source = inline(deployment('app', { pod: { nodeSelector: { late: 'label' } } }));
    const addon = await rig.addon('late', { source, health: { timeout: '2s' } });
    const { message } = await addon.reaches('Failed', { reason: 'Unhealthy', Degraded: 'True' });
    expect(message).toMatch(/Deployment late\/app/);
    await rig.home.patch('Node', 'node-1', { metadata: { labels: { late: 'label' } } });
    await addon.reaches('Running', { version: 'v1', Degraded: 'False' });
  });

  test('is repaired when an object is deleted or edited', async () => {
    const { home } = rig;
    const addon = await rig.running('repair', { source: inline(deployment('app'), configMap('settings')) });
    const { uid } = (await home.get('Deployment', 'repair/app')).metadata;
    await home.delete('Deployment', 'repair/app');
    await eventually(async () => expect((await home.get('Deployment', 'repair/app')).metadata.uid).not.toBe(uid));

    await home.patch('ConfigMap', 'repair/settings', { data: { version: 'edited' } }, { manager: 'kubectl-edit' });
    await eventually(async () => expect((await home.get('ConfigMap', 'repair/settings')).data.version).toBe('is v1'));
    await addon.hasEvent({
      reason: 'DriftRepaired',
      message: expect.stringMatching(/data.version changed.*kubectl-edit/),
    });

    await home.patch('ConfigMap', 'repair/settings', { metadata: { labels: null } });
    await eventually(async () => expect(ownerOf(await home.get('ConfigMap', 'repair/settings'))).toBeDefined());
    await addon.reaches('Running', { revision: 1 });
  });

  test('writes nothing while suspended, and is still deleted', async () => {
    const { home } = rig;
    const addon = await rig.running('pause', { source: inline(configMap('a'), configMap('b')) });
    await addon.signal('suspend');
    await addon.reaches('Running', { reason: 'Suspended' });
    await home.delete('ConfigMap', 'pause/a');
    await addon.patch({ version: 'v2' });
    await addon.reaches('Upgrading', { reason: 'Suspended', Ready: 'False', Drifted: 'True' });
    expect(await home.get('ConfigMap', 'pause/a')).toBeUndefined();
    expect((await home.get('ConfigMap', 'pause/b')).data.version).toBe('is v1');

    await addon.signal('resume');
    await addon.reaches('Running', { version: 'v2', reason: 'Healthy' });
    await addon.patch({ suspend: true });
    await addon.remove();
    expect(await home.get('ConfigMap', 'pause/b')).toBeUndefined();
  });

  test('applies and prunes the items of a List singly', async () => {
    const list = (...names) =>
      inline({ apiVersion: 'v1', kind: 'ConfigMapList', items: names.map((name) => configMap(name)) });
    const addon = await rig.running('list', { source: list('a', 'b') });
    await addon.patch({ source: list('b') });
    await addon.reaches('Running', { revision: 2 });
    expect((await rig.home.list('ConfigMap', 'list')).map(({ metadata }) => metadata.name)).toEqual(['b']);
  });

  test('works with a name as long as Kubernetes allows', async () => {
    const addon = await rig.running('n'.repeat(253), { targetNamespace: 'long', source: inline(configMap('a')) });
    await addon.hasEvent({ reason: 'Healthy' });
    const { workflowId } = await addon.status();
    expect(workflowId).toMatch(/^addon\/fitout-system\/n{218}~[0-9a-f]{16}$/);
    expect(await rig.temporalClient.workflow.getHandle(workflowId).query('status')).toMatchObject({ phase: 'Running' });
    await rig.home.delete('ConfigMap', 'long/a');
    await eventually(async () => expect(await rig.home.get('ConfigMap', 'long/a')).toBeDefined());
    await addon.remove();
    expect(await rig.home.get('ConfigMap', 'long/a')).toBeUndefined();
  });

  test('explains itself in Temporal', async () => {
    const addon = await rig.running('shown', {
      version: 'v1_*x*',
      source: inline(deployment('app', { image: 'app:1' })),
    });
    const json = async (...args) => JSON.parse(await rig.temporalCli(['workflow', ...args, '--output', 'json']));
    expect(await addon.workflow.query('status')).toMatchObject({ phase: 'Running', version: 'v1_*x*' });

    const [metadata] = (await json('metadata', '--workflow-id', addon.id)).queryResult;
    expect(metadata.currentDetails).toMatch(/### Running: Healthy[^]*Wanted version: v1\\_\\\*x\\\*[^]*1 of 1 pods/);
    expect(metadata.definition.signalDefinitions.map(({ name }) => name)).toContain('upgrade');
    expect(await (await addon.workflow.describe()).staticSummary()).toContain('fitout-system/shown');

    const query =
      "AddonName='shown' AND AddonPhase='Running' AND AddonVersion='v1_*x*' AND AddonCluster='(management)'";
    await eventually(async () => expect(await json('list', '--query', query)).toHaveLength(1));
    await addon.signal('reconcile');
    await eventually(async () => {
      const { events } = await addon.workflow.fetchHistory();
      const named = events.filter(
        (event) => event.timerStartedEventAttributes ?? event.activityTaskScheduledEventAttributes,
      );
      const summaries = named.map(({ userMetadata }) => JSON.parse(Buffer.from(userMetadata.summary.data).toString()));
      expect(summaries).toEqual(
        expect.arrayContaining(['Apply version v1\\_\\*x\\*', 'Check health and drift', 'Next health check']),
      );
    });
  });
});

describe.concurrent('signals', () => {
  const undecodable = ['--input', 'oops', '--input-meta', 'encoding=text/unknown'];
  test.each([
    ['number', 'upgrade', ['--input', '1.10'], /must be a string in quotes/],
    ['nothing', 'upgrade', [], /its input must be/],
    ['misspelt', 'upgrade', ['--input', '{"verison":"v2"}'], /its input must be/],
    ['encoding', 'upgrade', undecodable, /could not be decoded/],
    ['stale', 'upgrade', ['--input', '{"version":"v9","ifGeneration":7}'], /the generation is 1, not 7/],
    ['unknown', 'upgrayde', ['--input', '"v9"'], /"upgrayde" was ignored: the signals are upgrade/],
    ['reserved', '__temporal_x', [], /__temporal_.* was ignored/],
    ['first', 'rollback', [], /no earlier revision/],
  ])('a bad one (%s) changes nothing, is reported, and blocks nothing', async (name, signal, flags, message) => {
    const addon = await rig.running(`signal-${name}`, { source: inline(configMap('a')) });
    await addon.signal(signal, ...flags);
    await addon.hasEvent({ type: 'Warning', reason: 'SignalRejected', message: expect.stringMatching(message) });
    expect((await addon.get()).metadata.generation).toBe(1);
    await addon.signal('upgrade', '--input', '{"version":"v2","ifGeneration":1}');
    await addon.reaches('Running', { version: 'v2' });
  });

  test('one cannot write a spec that has another owner', async () => {
    const annotations = { 'fitout.dev/spec-owner': 'Flux' };
    const addon = await rig.running('gitops', { source: inline(configMap('a')) }, { annotations });
    await addon.signal('upgrade', '--input', '"v2"');
    await addon.hasEvent({ reason: 'SignalRejected', message: expect.stringContaining('belongs to "Flux"') });
    expect((await addon.get()).spec.version).toBe('v1');
  });

  test('none is lost or reordered around continue-as-new', async () => {
    const addon = await rig.running('stream', { source: inline(configMap('a')) });
    let sent = 1;
    while (sent < 60 || (await addon.histories()).length < 4) {
      for (let burst = 0; burst < 5; burst++) await addon.workflow.signal('upgrade', `v${++sent}`);
      await eventually(async () => expect((await addon.get()).metadata.generation).toBeGreaterThan(sent - 8));
    }
    await addon.reaches('Running', { version: `v${sent}` });
    // Each signal raises the generation by one.
    expect((await addon.get()).metadata.generation).toBe(sent);
  });
});
