import { describe, expect, test } from 'vitest';
import { configMap, deployment, inline, namespace, ownerOf, secret } from '../support/objects.js';
import { useRig } from '../support/rig.js';
import { eventually, query, throughout } from '../support/wait.js';

const rig = useRig();

describe.concurrent("an addon's workflow", () => {
  test('fails with the real cause after its retries, removes what it created, and recovers on retry', async () => {
    const { management } = rig;
    const quota = {
      apiVersion: 'v1',
      kind: 'ResourceQuota',
      metadata: { name: 'none', namespace: 'quota' },
      spec: { hard: { secrets: '1' } },
    };
    await management.apply(namespace('quota'), quota, configMap('mine', { a: 'b' }, { namespace: 'quota' }));
    await eventually(async () =>
      expect((await management.get('ResourceQuota', 'quota/none')).status.hard).toBeDefined(),
    );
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
    expect(await management.get('ConfigMap', 'quota/first')).toBeUndefined();
    expect(await management.list('Secret', 'quota')).toEqual([]);
    expect(await management.get('ConfigMap', 'quota/mine')).toSatisfy((mine) => mine && !ownerOf(mine));

    await management.delete('ResourceQuota', 'quota/none');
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
    expect(await rig.management.get('Namespace', 'waiting')).toBeUndefined();
  });

  test('writes nothing while suspended, and is still deleted', async () => {
    const { management } = rig;
    const addon = await rig.running('pause', { source: inline(configMap('a'), configMap('b')) });
    await addon.signal('suspend');
    await addon.reaches('Running', { reason: 'Suspended' });
    await management.delete('ConfigMap', 'pause/a');
    await addon.patch({ version: 'v2' });
    await addon.reaches('Upgrading', { reason: 'Suspended', Ready: 'False', Drifted: 'True' });
    expect(await management.get('ConfigMap', 'pause/a')).toBeUndefined();
    expect((await management.get('ConfigMap', 'pause/b')).data.version).toBe('is v1');

    await addon.signal('resume');
    await addon.reaches('Running', { version: 'v2', reason: 'Healthy' });
    await addon.patch({ suspend: true });
    await addon.remove();
    expect(await management.get('ConfigMap', 'pause/b')).toBeUndefined();
  });

  test('works with a name as long as Kubernetes allows', async () => {
    const addon = await rig.running('n'.repeat(253), { targetNamespace: 'long', source: inline(configMap('a')) });
    await addon.hasEvent({ reason: 'Healthy' });
    const { workflowId } = await addon.status();
    expect(workflowId).toMatch(/^addon\/fitout-system\/n{218}~[0-9a-f]{16}$/);
    expect(await query(rig.temporalClient.workflow.getHandle(workflowId))).toMatchObject({ phase: 'Running' });
    await rig.management.delete('ConfigMap', 'long/a');
    await eventually(async () => expect(await rig.management.get('ConfigMap', 'long/a')).toBeDefined());
    await addon.remove();
    expect(await rig.management.get('ConfigMap', 'long/a')).toBeUndefined();
  });

  test('shows its state in a query, its details, search attributes and event summaries', async () => {
    const addon = await rig.running('shown', {
      version: 'v1_*x*',
      source: inline(deployment('app', { image: 'app:1' })),
    });
    const json = async (...args) => JSON.parse(await rig.temporalCli(['workflow', ...args, '--output', 'json']));
    expect(await query(addon.workflow)).toMatchObject({ phase: 'Running', version: 'v1_*x*' });

    const [metadata] = (await eventually(() => json('metadata', '--workflow-id', addon.id))).queryResult;
    expect(metadata.currentDetails).toMatch(/### Running: Healthy[^]*Wanted version: v1\\_\\\*x\\\*[^]*1 of 1 pods/);
    expect(metadata.definition.signalDefinitions.map(({ name }) => name)).toContain('upgrade');
    expect(await (await addon.workflow.describe()).staticSummary()).toContain('fitout-system/shown');

    const filter =
      "AddonName='shown' AND AddonPhase='Running' AND AddonVersion='v1_*x*' AND AddonCluster='(management)'";
    await eventually(async () => expect(await json('list', '--query', filter)).toHaveLength(1));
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
  ])('a bad signal (%s) changes nothing, is reported, and blocks nothing', async (name, signal, flags, message) => {
    const addon = await rig.running(`signal-${name}`, { source: inline(configMap('a')) });
    await addon.signal(signal, ...flags);
    await addon.hasEvent({ type: 'Warning', reason: 'SignalRejected', message: expect.stringMatching(message) });
    expect((await addon.get()).metadata.generation).toBe(1);
    await addon.signal('upgrade', '--input', '{"version":"v2","ifGeneration":1}');
    await addon.reaches('Running', { version: 'v2' });
  });

  test('a signal cannot change a spec that has another owner', async () => {
    const annotations = { 'fitout.dev/spec-owner': 'Flux' };
    const addon = await rig.running('gitops', { source: inline(configMap('a')) }, { annotations });
    await addon.signal('upgrade', '--input', '"v2"');
    await addon.hasEvent({ reason: 'SignalRejected', message: expect.stringContaining('belongs to "Flux"') });
    expect((await addon.get()).spec.version).toBe('v1');
  });

  test('no signal is lost or reordered around continue-as-new', async () => {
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
