import { beforeAll, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { AddonHandle, textOf } from '../support/addon.js';
import { corpus } from '../support/corpus.js';
import { deployment, imageOf, inline, namespace, ownerOf, secret } from '../support/objects.js';
import {
  conditionOf,
  CONTROL_PLANE,
  controlPlane,
  example,
  realAsset,
  realCrd,
  setReady,
  STORAGE,
  verdicts,
} from '../support/openshift.js';
import { startProxy } from '../support/proxy.js';
import { useRig } from '../support/rig.js';
import { eventually, throughout } from '../support/wait.js';

const IMAGES = [
  ...['PROVISIONER', 'ATTACHER', 'RESIZER', 'SNAPSHOTTER', 'NODE_DRIVER_REGISTRAR', 'KUBE_RBAC_PROXY', 'HYPERSHIFT'],
  ...['LIVENESS_PROBE', 'LIVENESS_PROBE_CONTROL_PLANE', 'CLUSTER_CLOUD_CONTROLLER_MANAGER_OPERATOR'],
  ...['AWS_EBS', 'AZURE_DISK'].flatMap((one) =>
    ['', '_OPERATOR', '_CONTROL_PLANE'].map((end) => `${one}_DRIVER${end}`),
  ),
];
const WORKER_ENV = Object.fromEntries(IMAGES.map((name) => [`${name}_IMAGE`, `${name.toLowerCase()}:1`]));

describe.skipIf(!corpus)('HyperShift', () => {
  const rig = useRig({ remotes: ['guest'], operator: false });
  const podOf = async (key) => (await rig.home.get('Deployment', key)).spec.template;
  const envOf = ({ spec }) => Object.fromEntries(spec.containers[0].env.map(({ name, value }) => [name, value]));
  const host = (name, spec) => rig.home.apply(namespace(name), controlPlane(name, spec));
  const account = (name, where) => ({ apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name, namespace: where } });

  beforeAll(async () => {
    // Two starters, and neither has the worker's images.
    rig.starters = [rig.launch('starter'), rig.launch('starter')];
    rig.launch('worker', [], { ...WORKER_ENV, EMPTY_IMAGE: '', DATABASE_PASSWORD: 'not-for-addons' });
    await rig.home.patch('Node', 'node-1', { metadata: { labels: { pool: 'hosted', zone: 'a' } } });
    await rig.home.apply({
      apiVersion: 'scheduling.k8s.io/v1',
      kind: 'PriorityClass',
      metadata: { name: 'hypershift-control-plane' },
      value: 1000,
    });
  });

  test('a missing API, and no, several or a malformed HostedControlPlane, are errors that mend themselves', async () => {
    const { home } = rig;
    const addon = await rig.addon('counted', {
      source: inline(deployment('app')),
      hypershift: { controlPlaneNamespace: 'counted' },
    });
    const says = (words) => addon.reaches('InvalidConfig', { message: expect.stringContaining(words) });
    await says('does not serve HostedControlPlane');
    await home.apply(realCrd('hostedcontrolplanes'), namespace('counted'));
    await says('Namespace counted holds no HostedControlPlane');
    await home.apply(controlPlane('counted', { nodeSelector: { pool: 'not a label' } }));
    await says('HostedControlPlane counted/hosted: spec.nodeSelector.pool: must be a label value');
    await home.apply(controlPlane('counted', {}, 'second'));
    await says('holds 2 HostedControlPlanes (hosted, second)');
    expect(await home.get('Deployment', 'counted/app')).toBeUndefined();

    await home.delete(CONTROL_PLANE, 'counted/hosted');
    await addon.reaches('Running');
    await home.delete(CONTROL_PLANE, 'counted/second');
    await says('holds no HostedControlPlane');
    expect(await home.get('Deployment', 'counted/app')).toBeDefined();
  });

  test.concurrent('the AWS EBS asset follows its control plane, and a change there is an upgrade', async () => {
    const key = 'aws/aws-ebs-csi-driver-operator';
    const toleration = { key: 'busy', operator: 'Exists', effect: 'NoExecute', tolerationSeconds: 300 };
    const labels = { team: 'storage', name: 'not-the-selector' };
    await host('aws', { nodeSelector: { pool: 'hosted' }, tolerations: [toleration], labels });
    await rig.home.apply(account('aws-ebs-csi-driver-operator', 'aws'));
    const addon = await rig.running('ebs', {
      source: { inline: realAsset('aws-ebs') },
      values: { RESIZER_IMAGE: 'mine:2 # not: [yaml' },
      hypershift: { controlPlaneNamespace: 'aws', imagePrefix: 'AWS_EBS', proxy: { noProxy: 'unasked' } },
    });
    const pod = await podOf(key);
    expect(JSON.stringify(pod)).not.toMatch(/\$\{|unasked/);
    expect(pod.metadata.labels).toMatchObject({ team: 'storage', name: 'aws-ebs-csi-driver-operator' });
    expect(pod.spec.nodeSelector).toEqual({ pool: 'hosted' });
    expect(pod.spec.tolerations.slice(3)).toEqual([expect.objectContaining({ value: 'aws' }), toleration]);
    expect(pod.spec.containers[0]).toMatchObject({ image: 'aws_ebs_driver_operator:1' });
    expect(pod.spec.containers[0].args).toContain('-v=2');
    expect(envOf(pod)).toMatchObject({
      HYPERSHIFT_IMAGE: 'hypershift:1',
      DRIVER_IMAGE: 'aws_ebs_driver:1',
      RESIZER_IMAGE: 'mine:2 # not: [yaml',
    });

    await rig.home.patch(CONTROL_PLANE, 'aws/hosted', { spec: { releaseImage: 'release:2' } });
    await addon.checked();
    expect((await addon.status()).history).toHaveLength(1);
    await rig.home.patch(CONTROL_PLANE, 'aws/hosted', { spec: { nodeSelector: { pool: null, zone: 'a' } } });
    await addon.reaches('Running', { revision: 2 });
    expect((await podOf(key)).spec.nodeSelector).toEqual({ zone: 'a' });
  });

  test.concurrent('the Azure Disk asset needs every placeholder, and takes the log level and proxy', async () => {
    await host('azure', { nodeSelector: { pool: 'hosted' } });
    await rig.home.apply(account('azure-disk-csi-driver-operator', 'azure'));
    const proxy = { httpsProxy: 'https://proxy.example:3128', noProxy: '.svc', httpProxy: '' };
    const addon = await rig.addon('disk', {
      source: { inline: realAsset('azure-disk') },
      hypershift: { controlPlaneNamespace: 'azure', imagePrefix: 'AZURE_DISK', logLevel: 'Trace', proxy },
    });
    const { message } = await addon.reaches('InvalidConfig', { reason: 'UnresolvedPlaceholder' });
    expect(message).toMatch(/^Deployment azure\/azure-disk.*no value for \$\{OPERATOR_IMAGE_VERSION\}/);

    await addon.patch({ values: { OPERATOR_IMAGE_VERSION: '${VERSION}' } });
    await addon.reaches('Running');
    const pod = await podOf('azure/azure-disk-csi-driver-operator');
    expect(JSON.stringify(pod)).not.toContain('${');
    expect(pod.spec.nodeSelector).toEqual({ pool: 'hosted' });
    expect(pod.spec.containers[0].args).toContain('-v=6');
    expect(pod.spec.containers[0].env.slice(-2)).toEqual([
      { name: 'HTTPS_PROXY', value: proxy.httpsProxy },
      { name: 'NO_PROXY', value: '.svc' },
    ]);
  });

  test.concurrent.each([
    ['aws-ebs', 'AWS_EBS'],
    ['azure-disk', 'AZURE_DISK'],
  ])('a Deployment that was made by filling the text of the %s asset is adopted unchanged', async (driver, prefix) => {
    const name = `${driver}-csi-driver-operator`;
    const fillings = {
      ...WORKER_ENV,
      OPERATOR_IMAGE: WORKER_ENV[`${prefix}_DRIVER_OPERATOR_IMAGE`],
      DRIVER_IMAGE: WORKER_ENV[`${prefix}_DRIVER_IMAGE`],
      DRIVER_CONTROL_PLANE_IMAGE: WORKER_ENV[`${prefix}_DRIVER_CONTROL_PLANE_IMAGE`],
      OPERATOR_IMAGE_VERSION: 'v1',
      CONTROLPLANE_NAMESPACE: driver,
      LOG_LEVEL: '2',
    };
    const old = parse(realAsset(driver).replace(/\$\{(\w+)\}/g, (_match, key) => fillings[key]));
    old.metadata.annotations = { ...old.metadata.annotations, 'operator.openshift.io/spec-hash': 'theirs' };
    old.spec.template.spec.nodeSelector = { pool: 'hosted' };
    await host(driver, { nodeSelector: { pool: 'hosted' } });
    await rig.home.apply(account(name, driver));
    await rig.home.kubectl(['create', '-f', '-'], JSON.stringify(old));
    const before = await podOf(`${driver}/${name}`);

    const addon = await rig.running(driver, {
      source: { inline: realAsset(driver) },
      values: { OPERATOR_IMAGE_VERSION: '${VERSION}' },
      hypershift: { controlPlaneNamespace: driver, imagePrefix: prefix },
    });
    await addon.hasEvent({ reason: 'Adopted' });
    expect(await podOf(`${driver}/${name}`)).toEqual(before);
    expect(ownerOf(await rig.home.get('Namespace', driver))).toBeUndefined();
  });

  test.concurrent.each(['EMPTY_IMAGE', 'UNSET_IMAGE', 'DATABASE_PASSWORD'])('%s fills nothing', async (variable) => {
    const name = variable.toLowerCase().replace('_', '-');
    await host(name);
    const container = { env: [{ name: 'X', value: `\${${variable}}` }] };
    const source = inline(deployment('app', { container }));
    const addon = await rig.addon(name, { source, hypershift: { controlPlaneNamespace: name } });
    expect((await addon.reaches('InvalidConfig')).message).toContain(`no value for \${${variable}}`);
    expect(await rig.home.get('Deployment', `${name}/app`)).toBeUndefined();
  });

  test.concurrent('it is refused to tenants, on other clusters, and with fields that contradict', async () => {
    await rig.home.apply(namespace('tenant'));
    const source = inline(deployment('app'));
    const hypershift = { controlPlaneNamespace: 'aws', guestCluster: 'guest', conditionPrefix: 'Refused' };
    const tenant = await rig.addon('t', { source, hypershift, serviceAccountName: 'sa' }, { namespace: 'tenant' });
    await tenant.reaches('InvalidConfig', { reason: 'NotAllowed' });
    const remote = await rig.addon('remote', { source, hypershift, cluster: 'guest' });
    await remote.reaches('InvalidConfig', { message: expect.stringContaining('spec.cluster cannot be set') });
    const create = (change) => rig.addon('never', { source, hypershift: { ...hypershift, ...change } });
    await expect(create({ conditionPrefix: undefined })).rejects.toThrow('must be set together');
    await expect(create({ logLevel: 'Debug' })).rejects.toThrow('cannot be set with guestCluster');
  });

  describe('with a guest', () => {
    const KEY = 'clusters-demo/disk-csi-driver-operator';
    const DEGRADED = 'DiskCSIDriverOperatorDeploymentDegraded';
    const HEALTHY = { DiskProgressing: 'False AsExpected', [DEGRADED]: 'False AsExpected' };
    const PROXY = 'http://user:hunter2-password@proxy.example:3128';
    const OTHERS = {
      conditions: [{ type: 'OtherDegraded', status: 'True', lastTransitionTime: '2020-01-01T00:00:00Z' }],
      generations: [{ group: 'apps', resource: 'daemonsets', namespace: 'x', name: 'y', lastGeneration: 7 }],
    };
    const addon = new AddonHandle(rig, 'demo-disk');
    const storage = () => rig.guest.get(STORAGE, 'cluster');
    const ask = (spec) => rig.guest.patch(STORAGE, 'cluster', { spec });
    const proxied = (proxy) => ({ observedConfig: { targetconfig: { proxy } } });
    const tells = (expected) =>
      eventually(async () => expect(verdicts((await storage()).status)).toMatchObject(expected));
    const tracksGeneration = () =>
      eventually(async () => {
        const { name, namespace, generation: lastGeneration } = (await rig.home.get('Deployment', KEY)).metadata;
        const ours = { group: 'apps', resource: 'deployments', namespace, name, lastGeneration };
        expect((await storage()).status.generations).toEqual([...OTHERS.generations, ours]);
      });
    const useCredentials = (kubeconfig) =>
      rig.home.apply(secret('admin-kubeconfig', { kubeconfig }, { namespace: 'clusters-demo' }));
    const mirrors = () => rig.home.list('Secret', 'fitout-system', { labelSelector: 'fitout.dev/guest-mirror' });
    const waits = (phase, words) =>
      addon.reaches(phase, { reason: 'Suspended', message: expect.stringContaining(words) });

    test('the example waits for the Storage, follows it, and reports beside other controllers', async () => {
      await host('clusters-demo');
      await rig.guest.apply(realCrd('storages'));
      await rig.home.apply(...example('hypershift/addon.yaml'));
      await waits('Initializing', 'Secret clusters-demo/admin-kubeconfig does not exist');
      await useCredentials(rig.guest.cluster.kubeconfig);
      await waits('Initializing', 'Storage "cluster" on guest demo does not exist');
      await rig.guest.apply({ ...STORAGE, metadata: { name: 'cluster' }, spec: { managementState: 'Unmanaged' } });
      await rig.guest.patch(STORAGE, 'cluster', { status: OTHERS }, { subresource: 'status' });
      await waits('Initializing', 'guest demo is Unmanaged');
      expect(await rig.home.get('Deployment', KEY)).toBeUndefined();

      await ask({ managementState: 'Force', logLevel: 'Debug', ...proxied({ HTTP_PROXY: PROXY, LD_PRELOAD: 'no' }) });
      await addon.reaches('Running', { revision: 1 });
      const pod = await podOf(KEY);
      expect(pod.spec.containers[0].args).toContain('-v=4');
      expect(envOf(pod)).toEqual({ DRIVER_IMAGE: expect.any(String), HTTP_PROXY: PROXY });
      await tells(HEALTHY);
      await tracksGeneration();
      expect((await storage()).status.conditions).toContainEqual(OTHERS.conditions[0]);
    });

    test('a repair moves the generation, and then nothing more is written', async () => {
      await rig.home.kubectl(['set', 'image', '-n', 'clusters-demo', 'deployment', '--all', 'operator=other:1']);
      await eventually(async () => expect(imageOf(await rig.home.get('Deployment', KEY))).toContain('4.16.0'));
      await addon.checked();
      await addon.reaches('Running');
      await tracksGeneration();
      await tells(HEALTHY);
      const { metadata } = await rig.guest.patch(STORAGE, 'cluster', { metadata: { labels: { poke: 'it' } } });
      await throughout(1500, async () =>
        expect((await storage()).metadata.resourceVersion).toBe(metadata.resourceVersion),
      );
    });

    test('a failing pod is Degraded but not Progressing, and Unmanaged neither clears that nor writes', async () => {
      await addon.patch({ health: { degradedAfter: '0s' } });
      const progressing = conditionOf((await storage()).status, 'DiskProgressing');
      const pod = await eventually(async () => {
        const pods = await rig.home.list('Pod', 'clusters-demo');
        expect(pods).toHaveLength(1);
        return pods[0].metadata;
      });
      await setReady(rig.home, pod, false);
      await tells({ [DEGRADED]: 'True SyncError' });
      expect(conditionOf((await storage()).status, 'DiskProgressing')).toEqual(progressing);

      await ask({ managementState: 'Unmanaged', logLevel: 'TraceAll' });
      await waits('Checking', 'is Unmanaged');
      await addon.checked();
      await tells({ DiskProgressing: 'False Unmanaged', [DEGRADED]: 'True SyncError' });
      expect((await podOf(KEY)).spec.containers[0].args).toContain('-v=4');
      await addon.workflow.signal('suspend');
      await eventually(async () => expect((await addon.get()).spec.suspend).toBe(true));
      await addon.patch({ suspend: false });

      await ask({ managementState: 'Managed' });
      await addon.reaches('Running', { revision: 2 });
      expect((await podOf(KEY)).spec.containers[0].args).toContain('-v=8');
      await tells(HEALTHY);
    });

    test('a malformed Storage is told so and changes nothing, and its prefix has one holder', async () => {
      await ask(proxied({ NO_PROXY: ['a list'] }));
      await tells({ [DEGRADED]: 'True SyncError' });
      expect(conditionOf((await storage()).status, DEGRADED).message).toContain('targetconfig.proxy.NO_PROXY');
      await addon.reaches('Running', { revision: 2 });
      await ask(proxied({ NO_PROXY: null }));
      await tells(HEALTHY);

      const rival = await rig.addon('rival', { ...(await addon.get()).spec, source: inline(deployment('rival')) });
      await rival.reaches('Initializing', { message: expect.stringContaining('Addon demo-disk already reports') });
      await rival.remove();
    });

    test('a guest that hangs is no change and holds up no upgrade, and new credentials are taken up', async () => {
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

    test('Removed takes the workload away, and Managed brings it back', async () => {
      await ask({ managementState: 'Removed' });
      await eventually(async () => expect(await rig.home.get('Deployment', KEY)).toBeUndefined());
      await addon.reaches('Running', { workloads: [], message: expect.stringContaining('is Removed') });
      await eventually(async () => expect((await storage()).status.generations).toEqual(OTHERS.generations));
      await ask({ managementState: 'Managed' });
      await addon.reaches('Running', { workloads: [{ counts: { available: 1 } }] });
      await tracksGeneration();
    });

    test("the proxy's password reaches no annotation, status, event, history or log", async () => {
      const seen = [await addon.get(), (await storage()).status, await addon.events(), await addon.histories()];
      expect(textOf([...seen, await rig.log()])).not.toContain('hunter2');
    });

    test('deletion does not wait for the guest, which is tidied later, even by another starter', async () => {
      const proxy = await startProxy(rig, rig.guest);
      proxy.stop();
      await useCredentials(proxy.kubeconfig);
      await addon.remove();
      await Promise.all(rig.starters.map((starter) => starter.stop('SIGKILL')));
      expect(await mirrors()).toHaveLength(1);

      await useCredentials(rig.guest.cluster.kubeconfig);
      rig.launch('starter');
      await eventually(async () => expect(await mirrors()).toEqual([]));
      expect((await storage()).status).toEqual(OTHERS);
    });
  });
});
