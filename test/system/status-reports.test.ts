import { describe, expect, test } from 'vitest';
import { AddonHandle } from '../support/addon.js';
import { corpus } from '../support/corpus.js';
import { configMap, deployment, inline, namespace } from '../support/objects.js';
import { CLUSTER_OPERATOR, conditionOf, example, realCrd, setReady, verdicts } from '../support/openshift.js';
import { useRig } from '../support/rig.js';
import { eventually, throughout } from '../support/wait.js';

const rig = useRig({ operator: false });
const startStarter = (release) => rig.launch('starter', ['--cluster-operator', 'fitout'], { RELEASE_VERSION: release });

describe('the Dell-shaped example', () => {
  const addon = new AddonHandle(rig, 'powermax');
  const workloadOf = ({ workloads }, part) => workloads.find(({ name }) => name === `powermax-${part}`);
  const podNames = async () =>
    (await rig.management.list('Pod', 'powermax')).map(({ metadata }) => metadata.name).sort();
  const shows = (part, expected) =>
    eventually(async () => expect(workloadOf(await addon.status(), part)).toMatchObject(expected));

  test('is InvalidConfig until what it lacks appears, and then lists the pods of all three workloads', async () => {
    rig.starter = startStarter('4.16.0');
    rig.worker = rig.launch('worker');
    await rig.management.apply(...example('dell/addon.yaml'));
    await addon.reaches('InvalidConfig', { reason: 'SourceNotFound' });
    await rig.management.apply(...example('dell/manifests.yaml'));
    const status = await addon.reaches('Running', { specHash: expect.stringMatching(/^[0-9a-f]{32}$/) });
    const names = await podNames();
    for (const part of ['controller', 'node', 'reverseproxy']) {
      const available = names.filter((name) => name.startsWith(`powermax-${part}`));
      expect(available).not.toEqual([]);
      expect(workloadOf(status, part)).toMatchObject({
        desired: available.length,
        pods: { available, ready: [], starting: [], stopped: [] },
      });
    }
  });

  test('a running pod that is not ready is not available, and times move only with the state', async () => {
    const before = await addon.status();
    const [name, other] = workloadOf(before, 'controller').pods.available;
    await addon.checked();
    expect(await addon.status()).toEqual(before);

    await setReady(rig.management, `powermax/${name}`, false);
    await shows('controller', { pods: { available: [other], ready: [], starting: [name] } });
    const during = await addon.reaches('Checking', { Ready: 'False', Progressing: 'False' });
    expect(conditionOf(during, 'Progressing')).toEqual(conditionOf(before, 'Progressing'));
    await addon.checked();
    const since = (status) => conditionOf(status, 'Ready').lastTransitionTime;
    expect(since(await addon.status())).toBe(since(during));
    await setReady(rig.management, `powermax/${name}`, true);
    await addon.reaches('Running');
  });

  test('the hash follows the inputs alone, and no replicas is healthy', async () => {
    const { specHash } = await addon.status();
    await addon.patch({ retry: { interval: '100ms', maxInterval: '400ms', maxRetries: 4 } });
    await addon.reaches('Running', { specHash, revision: 1 });
    await addon.patch({ values: { PROXY_REPLICAS: 0 } });
    const status = await addon.reaches('Running', { revision: 2 });
    expect(status.specHash).not.toBe(specHash);
    expect(workloadOf(status, 'reverseproxy').desired).toBe(0);

    await rig.management.patch('ConfigMap', 'fitout-system/powermax-manifests', { data: { 'notes.yaml': '# edited' } });
    expect((await addon.reaches('Running', { revision: 3 })).specHash).not.toBe(status.specHash);
  });

  test('old pods do not pass a broken upgrade, and pods that cannot start are stopped', async () => {
    await addon.patch({ version: 'unpullable' });
    await shows('node', { counts: { stopped: 1, starting: 0 } });
    await shows('controller', { counts: { available: 2, stopped: 1 } });
    await addon.reaches('Checking', { version: 'v2.7.0', Progressing: 'True' });
    await addon.patch({ version: 'v2.7.0' });
    await addon.reaches('Running', { revision: 3 });
  });

  test('refusals wait longer up to the cap, and "retry" forces an update out of Failed', async () => {
    const { management } = rig;
    await management.apply(configMap('extra', { a: 'theirs' }, { namespace: 'powermax' }));
    const data = { 'extra.yaml': inline(configMap('extra', { a: 'ours' })).inline };
    await addon.patch({ retry: { interval: '500ms', maxInterval: '1s', maxRetries: 3 } });
    const began = Date.now();
    await management.patch('ConfigMap', 'fitout-system/powermax-manifests', { data });
    const failed = await addon.reaches('Failed', { retryCount: 3, Available: 'True' });
    expect(Date.parse(failed.lastReInitializingTimestamp) - began).toBeGreaterThanOrEqual(500 + 1000 + 1000);

    // A timer covers what is left of its wait, so it can fall short of the schedule but never exceed it.
    const timers = (await addon.histories())
      .flatMap(({ events }) => events)
      .filter((event) => event.timerStartedEventAttributes)
      .map(({ userMetadata, timerStartedEventAttributes: { startToFireTimeout: wait } }) => ({
        summary: Buffer.from(userMetadata?.summary?.data ?? []).toString(),
        ms: Number(wait.seconds) * 1000 + wait.nanos / 1e6,
      }));
    const longest = (retry) => Math.max(0, ...timers.filter((t) => t.summary.includes(retry)).map(({ ms }) => ms));
    expect(longest('Retry 1')).toBeLessThanOrEqual(500);
    expect(longest('Retry 3')).toBeLessThanOrEqual(1000);

    await management.delete('ConfigMap', 'powermax/extra');
    await addon.checked();
    await addon.reaches('Failed');
    await addon.signal('retry');
    await addon.reaches('Running', { retryCount: 0 });
    expect((await management.get('ConfigMap', 'powermax/extra')).data).toEqual({ a: 'ours' });
  });

  test('"reconcile" and a repair restart nothing, and a new value restarts everything', async () => {
    const before = await podNames();
    await rig.management.patch('Service', 'powermax/powermax-reverseproxy', { spec: { selector: { name: 'edited' } } });
    await addon.hasEvent({ reason: 'DriftRepaired' });
    await addon.checked();
    expect(await podNames()).toEqual(before);

    await addon.patch({ values: { RESTART: '1' } });
    await addon.reaches('Running');
    await eventually(async () => expect((await podNames()).filter((name) => before.includes(name))).toEqual([]));
    await addon.remove();
  });
});

describe.skipIf(!corpus)('the ClusterOperator', () => {
  const WELL = {
    Available: 'True AsExpected',
    Progressing: 'False AsExpected',
    Degraded: 'False AsExpected',
    Upgradeable: 'True AsExpected',
  };
  const addon = new AddonHandle(rig, 'agent');
  const get = () => rig.management.get(CLUSTER_OPERATOR, 'fitout');
  const says = (expected, release) =>
    eventually(async () => {
      const { status } = await get();
      expect(verdicts(status)).toEqual({ ...WELL, ...expected });
      expect(status.versions.find(({ name }) => name === 'operator')?.version).toBe(release);
      return status;
    });
  const shortenPatience = () =>
    eventually(() =>
      rig.management.patch(CLUSTER_OPERATOR, 'fitout', {
        metadata: { annotations: { 'fitout.dev/degraded-after': '1s' } },
      }),
    );
  const gated = inline(deployment('app', { pod: { nodeSelector: { gate: '${VERSION}' } } }));
  const open = (gate) => rig.management.patch('Node', 'node-1', { metadata: { labels: { gate } } });

  test('is waited for quietly, made when its API appears, and has a version once the addons are there', async () => {
    const lines = (await rig.log()).split('\n').filter((line) => line.includes('"clusterOperator"'));
    expect(lines).toEqual([expect.stringContaining('Waiting for the cluster to serve ClusterOperators')]);

    await rig.addon('agent', { source: gated });
    await rig.management.apply(realCrd('clusteroperators'));
    const moving = { Progressing: 'True AddonProgressing::Deploying', Upgradeable: 'False AddonProgressing' };
    await says({ ...moving, Available: 'False Installing' }, undefined);
    await open('v1');
    await addon.reaches('Running');
    await shortenPatience();
    const status = await says({}, '4.16.0');
    expect(status.versions).toContainEqual({ name: 'addon/agent', version: 'v1' });
    expect(status.relatedObjects).toEqual(
      expect.arrayContaining([
        { group: '', resource: 'namespaces', name: 'agent' },
        { group: 'fitout.dev', resource: 'addons', namespace: 'fitout-system', name: 'agent' },
      ]),
    );
  });

  test("an administrator's broken addon is Degraded and blocks upgrades, and a tenant's is only counted", async () => {
    await rig.management.apply(namespace('tenant'));
    const source = { configMap: { name: 'missing' } };
    const tenant = await rig.addon('theirs', { source }, { namespace: 'tenant' });
    await tenant.reaches('InvalidConfig');
    const broken = await rig.addon('broken', { source });
    const status = await says({ Degraded: 'True AddonFailed', Upgradeable: 'False AddonFailed' }, '4.16.0');
    expect(conditionOf(status, 'Degraded').message).toMatch(/^Addon broken: .*missing does not exist\.$/);
    await broken.remove();
    expect(conditionOf(await says({}, '4.16.0'), 'Available').message).toContain('0 of 1 that belong to tenants');
  });

  test('a missing worker is Degraded, and a new release waits for the addons while the old starter gives way', async () => {
    await rig.worker.stop();
    await addon.patch({ version: 'v2' });
    const idle = { Degraded: 'True WorkersNotResponding', Upgradeable: 'False WorkersNotResponding' };
    await says(idle, '4.16.0');
    startStarter('4.17.0');
    await says({ ...idle, Progressing: 'True Deploying' }, '4.16.0');
    await open('v2');
    rig.launch('worker');
    await says({}, '4.17.0');
    const { resourceVersion } = (await get()).metadata;
    await throughout(4500, async () => expect((await get()).metadata.resourceVersion).toBe(resourceVersion));
    await rig.starter.stop();
  });

  test('losing Temporal is Degraded though Available, and the report outlasts the loss of its API', async () => {
    await rig.temporal.stop();
    await says({ Degraded: 'True TemporalUnreachable', Upgradeable: 'False TemporalUnreachable' }, '4.17.0');
    await rig.startTemporal('temporal');
    await says({}, '4.17.0');

    const definition = realCrd('clusteroperators');
    await rig.management.delete(definition, definition.metadata.name);
    await eventually(async () =>
      expect(await rig.management.get(definition, definition.metadata.name)).toBeUndefined(),
    );
    await rig.management.apply(definition);
    await shortenPatience();
    await says({}, '4.17.0');
  });
});
