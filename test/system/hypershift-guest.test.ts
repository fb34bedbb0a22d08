// These tests follow one Addon and one guest, and build on one another.
import { beforeAll, describe, expect, test } from 'vitest';
import { AddonHandle, textOf } from '../support/addon.js';
import { corpus } from '../support/corpus.js';
import { deployment, imageOf, inline, secret } from '../support/objects.js';
import {
  conditionOf,
  example,
  realCrd,
  setReady,
  STORAGE,
  verdicts,
  useHyperShift,
  envOf,
} from '../support/openshift.js';
import { startProxy } from '../support/proxy.js';
import { eventually, throughout } from '../support/wait.js';

describe.skipIf(!corpus)('a hosted addon with a guest', () => {
  const { rig, podOf, createControlPlane } = useHyperShift({ remotes: ['guest'] });
  const KEY = 'clusters-demo/disk-csi-driver-operator';
  const DEGRADED = 'DiskCSIDriverOperatorDeploymentDegraded';
  const HEALTHY = { DiskProgressing: 'False AsExpected', [DEGRADED]: 'False AsExpected' };
  const PROXY = 'http://user:hunter2-password@proxy.example:3128';
  const FOREIGN_STATUS = {
    conditions: [{ type: 'OtherDegraded', status: 'True', lastTransitionTime: '2020-01-01T00:00:00Z' }],
    generations: [{ group: 'apps', resource: 'daemonsets', namespace: 'x', name: 'y', lastGeneration: 7 }],
  };
  const addon = new AddonHandle(rig, 'demo-disk');
  const storage = () => rig.guest.get(STORAGE, 'cluster');
  const patchStorage = (spec) => rig.guest.patch(STORAGE, 'cluster', { spec });
  const withProxy = (proxy) => ({ observedConfig: { targetconfig: { proxy } } });
  const storageShows = (expected) =>
    eventually(async () => expect(verdicts((await storage()).status)).toMatchObject(expected));
  const tracksGeneration = () =>
    eventually(async () => {
      const { name, namespace, generation: lastGeneration } = (await rig.management.get('Deployment', KEY)).metadata;
      const ours = { group: 'apps', resource: 'deployments', namespace, name, lastGeneration };
      expect((await storage()).status.generations).toEqual([...FOREIGN_STATUS.generations, ours]);
    });
  const useCredentials = (kubeconfig) =>
    rig.management.apply(secret('admin-kubeconfig', { kubeconfig }, { namespace: 'clusters-demo' }));
  const mirrors = () => rig.management.list('Secret', 'fitout-system', { labelSelector: 'fitout.dev/guest-mirror' });
  const isSuspended = (phase, text) =>
    addon.reaches(phase, { reason: 'Suspended', message: expect.stringContaining(text) });

  beforeAll(() => rig.management.apply(realCrd('hostedcontrolplanes')));

  test('the example waits for the Storage, follows it, and reports beside other controllers', async () => {
    await createControlPlane('clusters-demo');
    await rig.guest.apply(realCrd('storages'));
    await rig.management.apply(...example('hypershift/addon.yaml'));
    await isSuspended('Initializing', 'Secret clusters-demo/admin-kubeconfig does not exist');
    await useCredentials(rig.guest.cluster.kubeconfig);
    await isSuspended('Initializing', 'Storage "cluster" on guest demo does not exist');
    await rig.guest.apply({ ...STORAGE, metadata: { name: 'cluster' }, spec: { managementState: 'Unmanaged' } });
    await rig.guest.patch(STORAGE, 'cluster', { status: FOREIGN_STATUS }, { subresource: 'status' });
    await isSuspended('Initializing', 'guest demo is Unmanaged');
    expect(await rig.management.get('Deployment', KEY)).toBeUndefined();

    await patchStorage({
      managementState: 'Force',
      logLevel: 'Debug',
      ...withProxy({ HTTP_PROXY: PROXY, LD_PRELOAD: 'no' }),
    });
    await addon.reaches('Running', { revision: 1 });
    const pod = await podOf(KEY);
    expect(pod.spec.containers[0].args).toContain('-v=4');
    expect(envOf(pod)).toEqual({ DRIVER_IMAGE: expect.any(String), HTTP_PROXY: PROXY });
    await storageShows(HEALTHY);
    await tracksGeneration();
    expect((await storage()).status.conditions).toContainEqual(FOREIGN_STATUS.conditions[0]);
  });

  test('a repair updates the reported generation, and then nothing more is written', async () => {
    await rig.management.kubectl(['set', 'image', '-n', 'clusters-demo', 'deployment', '--all', 'operator=other:1']);
    await eventually(async () => expect(imageOf(await rig.management.get('Deployment', KEY))).toContain('4.16.0'));
    await addon.checked();
    await addon.reaches('Running');
    await tracksGeneration();
    await storageShows(HEALTHY);
    const { metadata } = await rig.guest.patch(STORAGE, 'cluster', { metadata: { labels: { poke: 'it' } } });
    await throughout(1500, async () =>
      expect((await storage()).metadata.resourceVersion).toBe(metadata.resourceVersion),
    );
  });

  test('a failing pod is Degraded but not Progressing, and Unmanaged neither clears that nor writes', async () => {
    await addon.patch({ health: { degradedAfter: '0s' } });
    const progressing = conditionOf((await storage()).status, 'DiskProgressing');
    const pod = await eventually(async () => {
      const pods = await rig.management.list('Pod', 'clusters-demo');
      expect(pods).toHaveLength(1);
      return pods[0].metadata;
    });
    await setReady(rig.management, pod, false);
    await storageShows({ [DEGRADED]: 'True SyncError' });
    expect(conditionOf((await storage()).status, 'DiskProgressing')).toEqual(progressing);

    await patchStorage({ managementState: 'Unmanaged', logLevel: 'TraceAll' });
    await isSuspended('Checking', 'is Unmanaged');
    await addon.checked();
    await storageShows({ DiskProgressing: 'False Unmanaged', [DEGRADED]: 'True SyncError' });
    expect((await podOf(KEY)).spec.containers[0].args).toContain('-v=4');
    await addon.workflow.signal('suspend');
    await eventually(async () => expect((await addon.get()).spec.suspend).toBe(true));
    await addon.patch({ suspend: false });

    await patchStorage({ managementState: 'Managed' });
    await addon.reaches('Running', { revision: 2 });
    expect((await podOf(KEY)).spec.containers[0].args).toContain('-v=8');
    await storageShows(HEALTHY);
  });

  test('a malformed Storage is reported and changes nothing, and only one Addon may use a prefix', async () => {
    await patchStorage(withProxy({ NO_PROXY: ['a list'] }));
    await storageShows({ [DEGRADED]: 'True SyncError' });
    expect(conditionOf((await storage()).status, DEGRADED).message).toContain('targetconfig.proxy.NO_PROXY');
    await addon.reaches('Running', { revision: 2 });
    await patchStorage(withProxy({ NO_PROXY: null }));
    await storageShows(HEALTHY);

    const rival = await rig.addon('rival', { ...(await addon.get()).spec, source: inline(deployment('rival')) });
    await rival.reaches('Initializing', { message: expect.stringContaining('Addon demo-disk already reports') });
    await rival.remove();
  });

  test('an unresponsive guest changes nothing and delays no upgrade, and new credentials are used', async () => {
    const proxy = await startProxy(rig, rig.guest);
    const held = proxy.hold(({ url }) => url.includes('/storages/cluster'));
    await useCredentials(proxy.kubeconfig);
    await held;
    await addon.patch({ version: '4.17.0' });
    await addon.reaches('Running', { version: '4.17.0', revision: 3 });
    expect(envOf(await podOf(KEY)).HTTP_PROXY).toBe(PROXY);
    await useCredentials(rig.guest.cluster.kubeconfig);
    proxy.stop();
    await tracksGeneration();
  });

  test('Removed deletes the workload, and Managed restores it', async () => {
    await patchStorage({ managementState: 'Removed' });
    await eventually(async () => expect(await rig.management.get('Deployment', KEY)).toBeUndefined());
    await addon.reaches('Running', { workloads: [], message: expect.stringContaining('is Removed') });
    await eventually(async () => expect((await storage()).status.generations).toEqual(FOREIGN_STATUS.generations));
    await patchStorage({ managementState: 'Managed' });
    await addon.reaches('Running', { workloads: [{ counts: { available: 1 } }] });
    await tracksGeneration();
  });

  test("the proxy's password reaches no annotation, status, event, history or log", async () => {
    const seen = [await addon.get(), (await storage()).status, await addon.events(), await addon.histories()];
    expect(textOf([...seen, await rig.log()])).not.toContain('hunter2');
  });

  test('deletion does not wait for the guest, which is cleaned up later, even by another starter', async () => {
    const proxy = await startProxy(rig, rig.guest);
    proxy.stop();
    await useCredentials(proxy.kubeconfig);
    await addon.remove();
    await Promise.all(rig.starters.map((starter) => starter.stop('SIGKILL')));
    expect(await mirrors()).toHaveLength(1);

    await useCredentials(rig.guest.cluster.kubeconfig);
    rig.launch('starter');
    await eventually(async () => expect(await mirrors()).toEqual([]));
    expect((await storage()).status).toEqual(FOREIGN_STATUS);
  });
});
