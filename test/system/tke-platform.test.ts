// A cluster holds only one csi-operator, so the tests of the platform API build on one another.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { tkeDefinitions } from '../../src/integrations/tke/index.js';
import { textOf } from '../support/addon.js';
import { imageOf, namespace, yaml } from '../support/objects.js';
import { startProxy } from '../support/proxy.js';
import { useRig } from '../support/rig.js';
import {
  CLUSTER,
  CREDENTIAL,
  CSI_OPERATOR,
  LOG_AGENT,
  PLATFORM_CONFIG,
  platformCrd,
  TkeHandle,
  CEPH,
  REGISTRY,
  prepareForTke,
  tkeAccessors,
} from '../support/tke.js';
import { eventually } from '../support/wait.js';

const TENCENT = { type: 'TencentCloud', secretID: 'tencent-id', secretKey: 'tencent-key' };

const rig = useRig({ operator: false });
const { csiOperator, deployment, setDefaults, storedKeys } = tkeAccessors(rig);
const example = (file) => readFileSync(join(import.meta.dirname, '../../examples/tke', file), 'utf8');

let proxy;

beforeAll(async () => {
  const [, logAgentCrd] = tkeDefinitions();
  await Promise.all([prepareForTke(rig), rig.management.apply(logAgentCrd)]);
  proxy = await startProxy(rig, rig.management);
  rig.launch('run', ['--tke', '--tke-registry', REGISTRY, '--kubeconfig', proxy.kubeconfigPath]);
});

test('the CRDs validate and default as TKEStack does', async () => {
  const create = (name, spec) =>
    rig.management.kubectl(
      ['create', '--dry-run=server', '-o', 'json', '-f', '-'],
      yaml({ ...CSI_OPERATOR, metadata: { name }, spec }),
    );
  expect(JSON.parse(await create('plain', { clusterName: 'a' })).spec.version).toBe('v1.0.2');
  await expect(create('no-cluster', {})).rejects.toThrow('spec.clusterName: Required');
  await expect(create('a.b', { clusterName: 'a' })).rejects.toThrow('must be a DNS label');
  const csi = await csiOperator('co-fixed').create({ clusterName: 'absent' });
  const agent = await new TkeHandle(rig, rig.management, LOG_AGENT, 'lc-fixed').create({
    tenantID: 'default',
    clusterName: 'absent',
  });
  await expect(csi.patch({ clusterName: 'b' })).rejects.toThrow('clusterName is immutable');
  await expect(agent.patch({ tenantID: 'other' })).rejects.toThrow('tenantID is immutable');
});

describe("with TKEStack's platform API", () => {
  const setStorage = (data) => rig.management.apply({ ...PLATFORM_CONFIG, metadata: { name: 'storage-config' }, data });
  let csi, installed;

  beforeAll(async () => {
    // Look a cluster up first, so that the operator has to notice that the platform API appears later.
    const early = await csiOperator('co-early').create({ clusterName: 'absent' });
    await early.reaches('Failed', { reason: expect.stringContaining('TargetCluster') });
    await early.remove();

    await rig.management.apply(...[CLUSTER, CREDENTIAL, PLATFORM_CONFIG].map(platformCrd));
    await setStorage(CEPH);
    csi = csiOperator('co-c');
  });

  test('a cluster is reached through its credential, and never without verifying its certificate', async () => {
    const { clusters, users } = parse(rig.management.cluster.kubeconfig);
    const { server, 'certificate-authority-data': caCert } = clusters[0].cluster;
    const addresses = [{ type: 'Advertise', host: '127.0.0.1', port: Number(new URL(server).port) }];
    await csi.create({ clusterName: 'cls-b', version: 'v1.0.1' }, { 'fitout.dev/retry-interval': '1s' });
    await csi.reaches('Failed', { reason: 'Cluster cls-b does not exist.' });

    const identity = { token: users[0].user.token, as: 'tke', 'as-groups': ['tenants', 'system:masters'] };
    await rig.management.apply(
      { ...CREDENTIAL, metadata: { name: 'cc-b' }, clusterName: 'cls-b', ...identity },
      { ...CLUSTER, metadata: { name: 'cls-b' }, status: { addresses } },
    );
    await csi.reaches('Initializing', {
      retryCount: 0,
      reason: expect.stringMatching(/cc-b has no caCert.*(CERT|VERIFY)/),
    });
    expect(await deployment()).toBeUndefined();

    await rig.management.patch(CREDENTIAL, 'cc-b', { caCert });
    installed = await csi.runs(1, { version: 'v1.0.1', storageVendorVersion: expect.any(String) });
    expect(rig.management.writes().findLast(({ resource }) => resource === 'deployments').as).toBe('tke');
  });

  test('a label on storage-config, or a failure to read it, is no upgrade and writes no status', async () => {
    const versions = async () => [(await csi.get()).metadata.resourceVersion, (await deployment()).metadata.generation];
    const before = await versions();
    const isRead = ({ url }) => url.endsWith('/configmaps/storage-config');
    proxy.answer(isRead, 503, JSON.stringify({ kind: 'Status', message: 'the service is unavailable' }));
    await rig.management.patch(PLATFORM_CONFIG, 'storage-config', { metadata: { labels: { team: 'storage' } } });
    await csi.workflow.signal('reconcile');
    await eventually(async () => expect(textOf(await csi.histories())).toContain('PlatformUnavailable'));
    proxy.reset();
    await csi.checked();
    expect(await versions()).toEqual(before);
    expect((await csi.workflowStatus()).history).toHaveLength(1);
  });

  test('new keys, a new vendor and a new version are each an upgrade', async () => {
    const { generation } = (await deployment()).metadata;
    await setStorage({ ...CEPH, adminKey: 'second-ceph-key' });
    await csi.runs(2, { storageVendorVersion: expect.not.stringContaining(installed.storageVendorVersion) });
    expect(await storedKeys()).toEqual(['second-ceph-key']);
    expect((await deployment()).metadata.generation).toBeGreaterThan(generation);

    await setStorage(TENCENT);
    await csi.runs(3);
    await csi.patch({ version: 'v1.0.2' });
    installed = await csi.runs(4, { version: 'v1.0.2' });
    expect(await storedKeys()).toEqual([TENCENT.secretID, TENCENT.secretKey]);
    expect(imageOf(await deployment())).toBe(`${REGISTRY}/csi-operator:v1.0.2`);
  });

  test('a broken upgrade is rolled back with its keys, and the status describes what runs', async () => {
    const { version, storageVendorVersion } = installed;
    await setDefaults({ 'csi-operator': yaml({ versions: { broken: { 'csi-operator': 'unpullable:1' } } }) });
    await csi.patch({ version: 'broken' });
    await csi.reaches('Checking', { version, storageVendorVersion });
    await setStorage(CEPH);
    await eventually(async () => expect(await storedKeys()).toEqual([CEPH.adminKey]));

    await csi.annotate({ 'fitout.dev/health-timeout': '1s' });
    await csi.reaches('Failed', {
      version,
      storageVendorVersion,
      reason: expect.stringContaining('Rolled back to revision 4'),
    });
    expect(await storedKeys()).toEqual([TENCENT.secretID, TENCENT.secretKey]);
    expect(imageOf(await deployment())).toBe(`${REGISTRY}/csi-operator:v1.0.2`);
  });

  test('no key or token is in a log, a status, an event, the Deployment or the history', async () => {
    const seen = [await csi.get(), await rig.management.list('Event'), await deployment()];
    const text = [await rig.log(), JSON.stringify(seen), textOf(await csi.histories())].join();
    const { token } = await rig.management.get(CREDENTIAL, 'cc-b');
    for (const key of [CEPH.adminKey, 'second-ceph-key', TENCENT.secretKey, token]) {
      expect([text.includes(key), text.includes(btoa(key))]).toEqual([false, false]);
    }
  });

  test('a locked cluster blocks a deletion, and a deleted one does not', async () => {
    await rig.management.patch(CLUSTER, 'cls-b', { status: { locked: true } });
    await csi.delete();
    await csi.reaches('Failed', {
      reason: expect.stringMatching(/cls-b is locked.*fitout.dev\/deletion-policy to Orphan/),
    });
    await rig.management.delete(CLUSTER, 'cls-b');
    await csi.isGone();
    await csi.hasEvent({
      reason: 'Abandoned',
      message: expect.stringContaining('Deployment kube-system/csi-operator'),
    });
  });

  test("a tenant's Addon is refused storage-config", async () => {
    await rig.management.apply(namespace('tenant'));
    const spec = { version: 'v1.0.2', source: { builtin: 'csi-operator' }, values: { storageConfig: true } };
    const addon = await rig.addon('csi', { ...spec, serviceAccountName: 'default' }, { namespace: 'tenant' });
    await addon.reaches('InvalidConfig', { reason: 'NotAllowed', message: expect.stringContaining('storageConfig') });
  });
});

test('the examples are valid, and the plain Addon runs with its values', async () => {
  const apply = (file, ...flags) =>
    rig.management.kubectl(['apply', '--server-side', ...flags, '-f', '-'], example(file));
  await apply('csioperator.yaml', '--dry-run=server');
  await apply('logagent.yaml', '--dry-run=server');
  await apply('builtins.yaml', '--force-conflicts');
  await apply('addon.yaml');
  await eventually(async () => {
    const { status } = await rig.management.get('Addon', 'fitout-system/logagent');
    expect(status.phase, status.message).toBe('Running');
  });
  const { containers } = (await rig.management.get('DaemonSet', 'kube-system/logagent')).spec.template.spec;
  expect(containers.find(({ name }) => name === 'logagent').resources.limits.memory).toBe('1G');
});
