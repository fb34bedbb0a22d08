// The addons have fixed names, so a cluster holds one of each, and these tests build on one another.
import { beforeAll, describe, expect, test } from 'vitest';
import { tkeDefinitions } from '../../src/integrations/tke/index.js';
import { textOf } from '../support/addon.js';
import { imageOf, ownerOf, yaml } from '../support/objects.js';
import { useRig } from '../support/rig.js';
import {
  legacyCsiOperator,
  legacyLogAgent,
  LOG_AGENT,
  TkeHandle,
  CEPH,
  REGISTRY,
  prepareForTke,
  tkeAccessors,
} from '../support/tke.js';
import { eventually } from '../support/wait.js';

const TUNED = { limits: { cpu: '2', memory: '2G' }, requests: { cpu: '1', memory: '1G' } };

const rig = useRig({ operator: false });
const { csiOperator, deployment, setDefaults, storedKeys } = tkeAccessors(rig);
const logAgent = (name) => new TkeHandle(rig, rig.logs, LOG_AGENT, name);
const daemonSet = () => rig.management.get('DaemonSet', 'kube-system/logagent');
const podOf = (workload) => workload.spec.template.spec;
const byName = (workload, field) => Object.fromEntries(podOf(workload).containers.map((one) => [one.name, one[field]]));

async function isAllowed(account, verb, resource, group = '') {
  const spec = { user: `system:serviceaccount:kube-system:${account}`, resourceAttributes: { verb, resource, group } };
  const path = '/apis/authorization.k8s.io/v1/subjectaccessreviews';
  return (await rig.management.request({ method: 'POST', path, body: { spec } })).status.allowed;
}

let before;

beforeAll(async () => {
  const { management } = rig;
  // As on TKEStack, the LogAgents are on an API server of their own.
  rig.logs = await rig.startCluster('logs', { nodes: 0 });
  const [, logAgentCrd] = tkeDefinitions();
  await Promise.all([
    prepareForTke(rig),
    rig.logs.apply(logAgentCrd),
    rig.register('cls-a', management.cluster.kubeconfig),
  ]);
  const taints = [{ key: 'node-role.kubernetes.io/control-plane', effect: 'NoSchedule' }];
  await management.patch('Node', 'node-2', { spec: { taints } });

  for (const body of [...legacyCsiOperator(REGISTRY, CEPH), ...legacyLogAgent(REGISTRY)]) {
    const path = await management.path(body, { namespace: body.metadata.namespace });
    await management.request({ method: 'POST', path, query: { fieldManager: 'tke-controller' }, body });
  }
  // An administrator has tuned the log agent's resources, and has put a sidecar before its containers.
  const containers = '/spec/template/spec/containers';
  await management.patch('DaemonSet', 'kube-system/logagent', [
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

  const flags = ['--tke', '--tke-registry', REGISTRY, '--tke-logagent-kubeconfig', rig.logs.cluster.kubeconfigPath];
  rig.launch('run', flags);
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

  test('a LogAgent is taken over in place, keeps its tuning, and loses its privileges on the node', async () => {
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
        isAllowed('logagent', 'watch', 'logcollectors', 'tke.cloud.tencent.com'),
        isAllowed('logagent', 'list', 'secrets'),
        isAllowed('logagent', 'list', 'services'),
        isAllowed('csi-operator', 'create', 'clusterroles', 'rbac.authorization.k8s.io'),
        isAllowed('csi-operator', 'escalate', 'clusterroles', 'rbac.authorization.k8s.io'),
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
    await rig.management.patch('DaemonSet', 'kube-system/logagent', [{ op: 'replace', path, value: unlimited }]);
    await agent.workflow.signal('upgrade', 'v2');
    await agent.reaches('Failed', {
      version: '1.0.0',
      reason: expect.stringContaining('no version "v2". Choose from v1.0.0, or'),
    });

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
    await agent.reaches('Running', {
      reason: expect.stringContaining('while the annotation fitout.dev/suspend is true'),
    });
    await rig.management.delete('DaemonSet', 'kube-system/logagent');
    await agent.reaches('Checking');
    expect(await daemonSet()).toBeUndefined();

    await agent.workflow.signal('resume');
    await agent.runs(3);
    expect(imageOf(await daemonSet())).toBe(`${REGISTRY}/log-agent:v2`);
  });

  test('a second resource for the cluster uses up its retries, and neither changes nor removes the first', async () => {
    const { uid, generation } = (await deployment()).metadata;
    const second = await csiOperator('co-b').create({ clusterName: 'cls-a', version: 'v1.0.1' });
    const reason = expect.stringContaining('belongs to the addon csioperator_co-a');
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

  test('the key that was in the old Deployment is in no log, status, event or history', async () => {
    const csi = csiOperator('co-a');
    const text = textOf([await rig.log(), await csi.get(), await rig.management.list('Event'), await csi.histories()]);
    expect([text.includes(CEPH.adminKey), text.includes(btoa(CEPH.adminKey))]).toEqual([false, false]);
  });

  test('deletion removes all of it', async () => {
    await Promise.all([csiOperator('co-a').remove(), logAgent('lc-a').remove()]);
    const kinds = 'deployments,daemonsets,serviceaccounts,secrets,clusterroles,clusterrolebindings';
    const names = await rig.management.kubectl(['get', kinds, '-A', '-o', 'name']);
    expect(names).toContain('cluster-admin');
    expect(names).not.toMatch(/csi-?operator|logagent/);
  });
});
