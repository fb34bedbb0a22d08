// The addons have fixed names, so a cluster holds one of each, and these tests build on one another.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { tkeDefinitions } from '../../src/integrations/tke/index.js';
import { textOf } from '../support/addon.js';
import { configMap, imageOf, namespace, ownerOf, secret, yaml } from '../support/objects.js';
import { startProxy } from '../support/proxy.js';
import { useRig } from '../support/rig.js';
import {
  CLUSTER,
  CREDENTIAL,
  CSI_OPERATOR,
  legacyCsiOperator,
  legacyLogAgent,
  LOG_AGENT,
  PLATFORM_CONFIG,
  platformCrd,
  TkeHandle,
} from '../support/tke.js';
import { eventually } from '../support/wait.js';

const REGISTRY = 'registry.example.com/library';
const CEPH = { type: 'Ceph', monitors: 'ceph.example.com:6789', adminKey: 'first-ceph-key' };
const TENCENT = { type: 'TencentCloud', secretID: 'tencent-id', secretKey: 'tencent-key' };
const TUNED = { limits: { cpu: '2', memory: '2G' }, requests: { cpu: '1', memory: '1G' } };

const rig = useRig({ operator: false });
const containing = (text) => expect.stringContaining(text);
const csiOperator = (name) => new TkeHandle(rig, rig.home, CSI_OPERATOR, name);
const logAgent = (name) => new TkeHandle(rig, rig.logs, LOG_AGENT, name);
const deployment = () => rig.home.get('Deployment', 'kube-system/csi-operator');
const daemonSet = () => rig.home.get('DaemonSet', 'kube-system/logagent');
const podOf = (workload) => workload.spec.template.spec;
const byName = (workload, field) => Object.fromEntries(podOf(workload).containers.map((one) => [one.name, one[field]]));
const setDefaults = (data) => rig.home.patch('ConfigMap', 'fitout-system/fitout-builtins', { data });
const example = (file) => readFileSync(join(import.meta.dirname, '../../examples/tke', file), 'utf8');

async function storedKeys() {
  const { data } = await rig.home.get('Secret', 'kube-system/csi-operator-storage');
  return Object.values(data).map((value) => atob(value));
}

async function may(account, verb, resource, group = '') {
  const spec = { user: `system:serviceaccount:kube-system:${account}`, resourceAttributes: { verb, resource, group } };
  const path = '/apis/authorization.k8s.io/v1/subjectaccessreviews';
  return (await rig.home.request({ method: 'POST', path, body: { spec } })).status.allowed;
}

let proxy, before;

beforeAll(async () => {
  const { home } = rig;
  // As on TKEStack, the LogAgents are on an API server of their own.
  rig.logs = await rig.startCluster('logs', { nodes: 0 });
  const [csiCrd, logAgentCrd] = tkeDefinitions();
  await Promise.all([home.apply(csiCrd), rig.logs.apply(logAgentCrd), rig.register('cls-a', home.cluster.kubeconfig)]);
  const inOperatorNamespace = { namespace: 'fitout-system' };
  await home.apply(
    secret('storage-config', CEPH, inOperatorNamespace),
    configMap('fitout-builtins', {}, inOperatorNamespace),
  );
  const taints = [{ key: 'node-role.kubernetes.io/control-plane', effect: 'NoSchedule' }];
  await home.patch('Node', 'node-2', { spec: { taints } });

  for (const body of [...legacyCsiOperator(REGISTRY, CEPH), ...legacyLogAgent(REGISTRY)]) {
    const path = await home.path(body, { namespace: body.metadata.namespace });
    await home.request({ method: 'POST', path, query: { fieldManager: 'tke-controller' }, body });
  }
  // Tuned, and no longer at the index where the controller put it.
  const containers = '/spec/template/spec/containers';
  await home.patch('DaemonSet', 'kube-system/logagent', [
    { op: 'replace', path: `${containers}/1/resources`, value: TUNED },
    { op: 'add', path: `${containers}/0`, value: { name: 'sidecar', image: 'sidecar:1' } },
  ]);
  for (const [addon, version, extra] of [
    [csiOperator('co-a'), 'v1.0.2', { storageVendorVersion: '4711' }],
    [logAgent('lc-a'), '1.0.0', {}],
  ]) {
    await addon.create({ tenantID: 'default', clusterName: 'cls-a', version });
    const status = { version, phase: 'Running', retryCount: 2, ...extra };
    await addon.kube.patch(addon.type, addon.name, { status }, { subresource: 'status' });
  }
  before = { deployment: await deployment(), daemonSet: await daemonSet() };

  proxy = await startProxy(rig, home);
  const flags = ['--tke', '--tke-registry', REGISTRY, '--tke-logagent-kubeconfig', rig.logs.cluster.kubeconfigPath];
  rig.launch('run', [...flags, '--kubeconfig', proxy.kubeconfigPath]);
});

test('the CRDs validate and default as TKEStack does', async () => {
  const create = (name, spec) =>
    rig.home.kubectl(
      ['create', '--dry-run=server', '-o', 'json', '-f', '-'],
      yaml({ ...CSI_OPERATOR, metadata: { name }, spec }),
    );
  expect(JSON.parse(await create('plain', { clusterName: 'a' })).spec.version).toBe('v1.0.2');
  await expect(create('no-cluster', {})).rejects.toThrow('spec.clusterName: Required');
  await expect(create('a.b', { clusterName: 'a' })).rejects.toThrow('must be a DNS label');
  await expect(csiOperator('co-a').patch({ clusterName: 'b' })).rejects.toThrow('clusterName is immutable');
  await expect(logAgent('lc-a').patch({ tenantID: 'other' })).rejects.toThrow('tenantID is immutable');
});

describe("what TKEStack's controllers installed", () => {
  test('a CSIOperator is taken over in place, and its key moves to a Secret', async () => {
    const storageVendorVersion = expect.stringMatching(/^[0-9a-f]{16}$/);
    const status = await csiOperator('co-a').runs(1, { storageVendorVersion, retryCount: 0 });
    expect(status).toEqual({ phase: 'Running', version: 'v1.0.2', retryCount: 0, storageVendorVersion });

    const live = await deployment();
    expect([live.metadata.uid, ownerOf(live)]).toEqual([before.deployment.metadata.uid, 'csioperator_co-a']);
    const [old] = podOf(before.deployment).containers;
    const secretKeyRef = { name: 'csi-operator-storage', key: 'ceph-admin-key' };
    expect(podOf(live).containers).toEqual([
      {
        ...old,
        args: old.args.map((arg) => arg.replace(CEPH.adminKey, '$(CEPH_ADMIN_KEY)')),
        env: [{ name: 'CEPH_ADMIN_KEY', valueFrom: { secretKeyRef } }],
      },
    ]);
    expect(await storedKeys()).toEqual([CEPH.adminKey]);
  });

  test('a LogAgent is taken over in place, keeps its tuning, and loses its hold on the node', async () => {
    expect(await logAgent('lc-a').runs(1, { retryCount: 0 })).toEqual({
      phase: 'Running',
      version: '1.0.0',
      retryCount: 0,
    });
    const live = await daemonSet();
    expect(live.metadata.uid).toBe(before.daemonSet.metadata.uid);
    for (const field of ['image', 'resources']) {
      const { logagent, file } = byName(before.daemonSet, field);
      expect(byName(live, field)).toMatchObject({ logagent, file });
    }
    // The second node has the control-plane taint.
    expect(live.status).toMatchObject({ numberAvailable: 2, updatedNumberScheduled: 2 });

    const { hostNetwork, volumes } = podOf(live);
    expect(hostNetwork).toBeUndefined();
    expect(volumes.map(({ hostPath }) => hostPath.path).join()).not.toMatch(/docker\.sock|\/tmp/);
    const confined = { privileged: false, allowPrivilegeEscalation: false };
    expect(byName(live, 'securityContext')).toEqual({ logagent: confined, file: confined });
    const { logagent, file } = byName(live, 'volumeMounts');
    expect([...logagent, ...file].filter(({ readOnly }) => !readOnly).map(({ name }) => name)).toEqual(['tdagent']);
  });

  test('neither is cluster-admin any more, and the admin can widen a role', async () => {
    const rights = () =>
      Promise.all([
        may('logagent', 'watch', 'logcollectors', 'tke.cloud.tencent.com'),
        may('logagent', 'list', 'secrets'),
        may('logagent', 'list', 'services'),
        may('csi-operator', 'create', 'clusterroles', 'rbac.authorization.k8s.io'),
        may('csi-operator', 'escalate', 'clusterroles', 'rbac.authorization.k8s.io'),
      ]);
    await eventually(async () => expect(await rights()).toEqual([true, false, false, true, false]));
    const extraRules = [{ apiGroups: [''], resources: ['services'], verbs: ['list'] }];
    await setDefaults({ 'logagent.cls-a': yaml({ extraRules }) });
    await eventually(async () => expect(await rights()).toEqual([true, false, true, true, false]));
    await logAgent('lc-a').runs(2);
  });

  test('an unknown version fails clearly until the admin adds it, and then every image changes', async () => {
    const agent = logAgent('lc-a');
    const index = podOf(await daemonSet()).containers.findIndex(({ name }) => name === 'logagent');
    const unlimited = { requests: TUNED.requests };
    const path = `/spec/template/spec/containers/${index}/resources`;
    await rig.home.patch('DaemonSet', 'kube-system/logagent', [{ op: 'replace', path, value: unlimited }]);
    await agent.workflow.signal('upgrade', 'v2');
    await agent.reaches('Failed', { version: '1.0.0', reason: containing('no version "v2". Choose from v1.0.0, or') });

    await setDefaults({ logagent: yaml({ versions: { v2: { logagent: 'log-agent:v2', file: 'log-file:v2' } } }) });
    await agent.runs(3, { version: 'v2' });
    const live = await daemonSet();
    expect(byName(live, 'image')).toMatchObject({
      logagent: `${REGISTRY}/log-agent:v2`,
      file: `${REGISTRY}/log-file:v2`,
    });
    expect(podOf(live).initContainers[0].image).toBe(`${REGISTRY}/log-agent:v2`);
    const { logagent, file } = byName(live, 'resources');
    expect([logagent, file]).toEqual([unlimited, TUNED]);
  });

  test('a deleted DaemonSet comes back, but not between the signals suspend and resume', async () => {
    const agent = logAgent('lc-a');
    await agent.workflow.signal('suspend');
    await agent.hasEvent({ reason: 'SignalAccepted', message: 'A signal suspended the addon.' });
    await agent.reaches('Running', { reason: containing('while the annotation fitout.dev/suspend is true') });
    await rig.home.delete('DaemonSet', 'kube-system/logagent');
    await agent.reaches('Checking');
    expect(await daemonSet()).toBeUndefined();

    await agent.workflow.signal('resume');
    await agent.runs(3);
    expect(imageOf(await daemonSet())).toBe(`${REGISTRY}/log-agent:v2`);
  });

  test('a second resource for the cluster spends its retries, and neither changes nor removes the first', async () => {
    const { uid, generation } = (await deployment()).metadata;
    const second = await csiOperator('co-b').create({ clusterName: 'cls-a', version: 'v1.0.1' });
    const reason = containing('belongs to the addon csioperator_co-a');
    const lastReInitializingTimestamp = expect.stringMatching(/:\d\dZ$/);
    await second.reaches('Reinitializing', { retryCount: 1, reason, lastReInitializingTimestamp });
    await second.annotate({ 'fitout.dev/retry-interval': '100ms' });
    expect(await second.reaches('Failed', { retryCount: 5, reason })).not.toHaveProperty('version');
    await second.remove();
    expect((await deployment()).metadata).toMatchObject({ uid, generation });
  });

  test('the kinds that are not served cause no warnings', async () => {
    const log = await rig.log();
    expect(log).toContain('csioperator/co-a');
    expect(log).not.toMatch(/platform.tkestack.io\/v1\/(cluster|configmaps)/);
  });

  test('deletion removes all of it', async () => {
    await Promise.all([csiOperator('co-a').remove(), logAgent('lc-a').remove()]);
    const kinds = 'deployments,daemonsets,serviceaccounts,secrets,clusterroles,clusterrolebindings';
    const names = await rig.home.kubectl(['get', kinds, '-A', '-o', 'name']);
    expect(names).toContain('cluster-admin');
    expect(names).not.toMatch(/csi-?operator|logagent/);
  });
});

describe("with TKEStack's platform API", () => {
  const setStorage = (data) => rig.home.apply({ ...PLATFORM_CONFIG, metadata: { name: 'storage-config' }, data });
  let csi, installed;

  beforeAll(async () => {
    await rig.home.apply(...[CLUSTER, CREDENTIAL, PLATFORM_CONFIG].map(platformCrd));
    await setStorage(CEPH);
    csi = csiOperator('co-c');
  });

  test('a cluster is reached through its credential, and never without verifying its certificate', async () => {
    const { clusters, users } = parse(rig.home.cluster.kubeconfig);
    const { server, 'certificate-authority-data': caCert } = clusters[0].cluster;
    const addresses = [{ type: 'Advertise', host: '127.0.0.1', port: Number(new URL(server).port) }];
    await csi.create({ clusterName: 'cls-b', version: 'v1.0.1' }, { 'fitout.dev/retry-interval': '1s' });
    await csi.reaches('Failed', { reason: 'Cluster cls-b does not exist.' });

    const identity = { token: users[0].user.token, as: 'tke', 'as-groups': ['tenants', 'system:masters'] };
    await rig.home.apply(
      { ...CREDENTIAL, metadata: { name: 'cc-b' }, clusterName: 'cls-b', ...identity },
      { ...CLUSTER, metadata: { name: 'cls-b' }, status: { addresses } },
    );
    await csi.reaches('Initializing', {
      retryCount: 0,
      reason: expect.stringMatching(/cc-b has no caCert.*(CERT|VERIFY)/),
    });
    expect(await deployment()).toBeUndefined();

    await rig.home.patch(CREDENTIAL, 'cc-b', { caCert });
    installed = await csi.runs(1, { version: 'v1.0.1', storageVendorVersion: expect.any(String) });
    expect(rig.home.writes().findLast(({ resource }) => resource === 'deployments').as).toBe('tke');
  });

  test('a label on storage-config, or a failure to read it, is no upgrade and writes no status', async () => {
    const versions = async () => [(await csi.get()).metadata.resourceVersion, (await deployment()).metadata.generation];
    const quiet = await versions();
    const isRead = ({ url }) => url.endsWith('/configmaps/storage-config');
    proxy.answer(isRead, 503, JSON.stringify({ kind: 'Status', message: 'the service is unavailable' }));
    await rig.home.patch(PLATFORM_CONFIG, 'storage-config', { metadata: { labels: { team: 'storage' } } });
    await csi.workflow.signal('reconcile');
    await eventually(async () => expect(textOf(await csi.histories())).toContain('PlatformUnavailable'));
    proxy.reset();
    await csi.checked();
    expect(await versions()).toEqual(quiet);
    expect((await csi.inside()).history).toHaveLength(1);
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

  test('a broken upgrade is rolled back with its keys, and the status keeps to what runs', async () => {
    const { version, storageVendorVersion } = installed;
    await setDefaults({ 'csi-operator': yaml({ versions: { broken: { 'csi-operator': 'unpullable:1' } } }) });
    await csi.patch({ version: 'broken' });
    await csi.reaches('Checking', { version, storageVendorVersion });
    await setStorage(CEPH);
    await eventually(async () => expect(await storedKeys()).toEqual([CEPH.adminKey]));

    await csi.annotate({ 'fitout.dev/health-timeout': '1s' });
    await csi.reaches('Failed', { version, storageVendorVersion, reason: containing('Rolled back to revision 4') });
    expect(await storedKeys()).toEqual([TENCENT.secretID, TENCENT.secretKey]);
    expect(imageOf(await deployment())).toBe(`${REGISTRY}/csi-operator:v1.0.2`);
  });

  test('no key or token is in a log, a status, an event, the Deployment or the history', async () => {
    const seen = [await csi.get(), await rig.home.list('Event'), await deployment()];
    const text = [await rig.log(), JSON.stringify(seen), textOf(await csi.histories())].join();
    const { token } = await rig.home.get(CREDENTIAL, 'cc-b');
    for (const key of [CEPH.adminKey, 'second-ceph-key', TENCENT.secretKey, token]) {
      expect([text.includes(key), text.includes(btoa(key))]).toEqual([false, false]);
    }
  });

  test('a locked cluster holds up a deletion, and a deleted one does not', async () => {
    await rig.home.patch(CLUSTER, 'cls-b', { status: { locked: true } });
    await csi.delete();
    await csi.reaches('Failed', {
      reason: expect.stringMatching(/cls-b is locked.*fitout.dev\/deletion-policy to Orphan/),
    });
    await rig.home.delete(CLUSTER, 'cls-b');
    await csi.isGone();
    await csi.hasEvent({ reason: 'Abandoned', message: containing('Deployment kube-system/csi-operator') });
  });

  test("a tenant's Addon is refused storage-config", async () => {
    await rig.home.apply(namespace('tenant'));
    const spec = { version: 'v1.0.2', source: { builtin: 'csi-operator' }, values: { storageConfig: true } };
    const addon = await rig.addon('csi', { ...spec, serviceAccountName: 'default' }, { namespace: 'tenant' });
    await addon.reaches('InvalidConfig', { reason: 'NotAllowed', message: containing('storageConfig') });
  });
});

test('the examples are valid, and the plain Addon runs with its values', async () => {
  const apply = (kube, file, ...flags) => kube.kubectl(['apply', '--server-side', ...flags, '-f', '-'], example(file));
  await apply(rig.home, 'csioperator.yaml', '--dry-run=server');
  await apply(rig.logs, 'logagent.yaml', '--dry-run=server');
  await apply(rig.home, 'builtins.yaml', '--force-conflicts');
  await apply(rig.home, 'addon.yaml');
  await eventually(async () => {
    const { status } = await rig.home.get('Addon', 'fitout-system/logagent');
    expect(status.phase, status.message).toBe('Running');
  });
  expect(byName(await daemonSet(), 'resources').logagent.limits.memory).toBe('1G');
});
