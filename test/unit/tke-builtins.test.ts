import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { tke } from '../../src/integrations/tke/index.js';
import { configMap, yaml } from '../support/objects.js';
import { PLATFORM_CONFIG } from '../support/tke.js';

const CEPH = { type: 'Ceph', monitors: 'm', adminKey: 'k' };

/** The built-ins as they are without --tke, over a management cluster that holds `stored`. */
function renderer({ stored = [], served = () => true } = {}) {
  const resources = [{ name: 'configmaps', kind: 'ConfigMap', namespaced: false }];
  const management = { get: async () => (served() ? { resources } : undefined) };
  const { builtins } = tke({ management: management, namespace: 'ops' }, {});
  const get = async ({ apiVersion, kind }, { namespace, name }) =>
    stored.find(
      ({ metadata, ...type }) =>
        type.apiVersion === apiVersion &&
        type.kind === kind &&
        metadata.namespace === namespace &&
        metadata.name === name,
    );
  return async (name, values = {}, { version = name === 'logagent' ? 'v1.0.0' : 'v1.0.2', namespace = 'ops' } = {}) => {
    const context = { namespace, trusted: namespace === 'ops', reader: { get }, cluster: { name: 'edge' } };
    const builtin = builtins.find((one) => one.name === name);
    const { objects, fingerprint } = await builtin.resolve({ version, values, targetNamespace: 'target' }, context);
    const [, { rules }, , workload, secret] = objects;
    return { fingerprint, rules, pod: workload.spec.template.spec, keys: secret?.stringData };
  };
}

const defaults = (data) => configMap('fitout-builtins', data, { namespace: 'ops' });
const storageConfig = (data) => ({ ...PLATFORM_CONFIG, metadata: { name: 'storage-config' }, data });
const withStorage = (data) => renderer({ stored: [storageConfig(data)] })('csi-operator', { storageConfig: true });

describe('values', () => {
  const rule = (resource) => ({ apiGroups: [''], resources: [resource], verbs: ['get'] });
  const render = renderer({
    stored: [
      defaults({
        logagent: yaml({ registry: 'all', extraRules: [rule('a')] }),
        'logagent.edge': yaml({ registry: 'edge', extraRules: [rule('b')] }),
      }),
    ],
  });

  test.each([
    ["the cluster's defaults win", {}, 'ops', 'edge/log-agent:v1.2.0', ['a', 'b']],
    ["the spec's win", { registry: '', extraRules: [rule('c')] }, 'ops', 'log-agent:v1.2.0', ['a', 'b', 'c']],
    ["a tenant's cluster is not the admin's", {}, 'tenant', 'all/log-agent:v1.2.0', ['a']],
  ])('%s, and rules add up', async (_name, values, namespace, image, extra) => {
    const { pod, rules } = await render('logagent', values, { namespace });
    expect(pod.containers[0].image).toBe(image);
    expect(rules.slice(-extra.length)).toEqual(extra.map(rule));
  });

  test('a version that is added but not used changes nothing', async () => {
    const stored = [defaults({ logagent: yaml({ versions: { v2: { logagent: 'a:2', file: 'b:2' } } }) })];
    expect((await renderer({ stored })('logagent')).fingerprint).toEqual((await renderer()('logagent')).fingerprint);
  });

  test.each([
    [{ privilged: true }, '', 'spec.values: Unrecognized key: "privilged"'],
    [{ stateDirectory: '/var/../etc' }, '', 'spec.values: stateDirectory: must be an absolute path'],
    [{ versions: { v2: { logagent: 'a:2' } } }, '', 'spec.values: versions.v2.file'],
    [{}, 'extraRules: [{resources: [pods]}]', 'ConfigMap ops/fitout-builtins key logagent: extraRules[0].verbs'],
    [{}, 'a: [', 'ConfigMap ops/fitout-builtins key logagent is not valid YAML'],
  ])('%j over %j is refused', async (values, logagent, message) => {
    await expect(renderer({ stored: [defaults({ logagent })] })('logagent', values)).rejects.toThrow(message);
  });

  test.each(['v9', 'constructor'])('the version %s is unknown', async (version) => {
    await expect(renderer()('csi-operator', {}, { version })).rejects.toMatchObject({
      faultClass: 'invalid',
      reason: 'UnknownVersion',
      message: expect.stringContaining('Choose from v1.0.1, v1.0.2'),
    });
  });
});

describe('storage', () => {
  test.each([
    [{ ...CEPH, adminID: 'me' }, ['--ceph-monitors=m', '--ceph-admin-id=me', '--ceph-admin-key=$(CEPH_ADMIN_KEY)']],
    [
      { type: 'TencentCloud', secretID: 'i', secretKey: 'k' },
      [
        '--tencent-cloud-secret-id=$(TENCENT_CLOUD_SECRET_ID)',
        '--tencent-cloud-secret-key=$(TENCENT_CLOUD_SECRET_KEY)',
      ],
    ],
  ])('%j gives its own flags only', async (data, flags) => {
    expect((await withStorage(data)).pod.containers[0].args.slice(5)).toEqual(flags);
  });

  test.each([
    [{ ...CEPH, type: 'NFS' }, 'type: must be Ceph or TencentCloud'],
    [{ type: 'Ceph', monitors: 'm' }, 'adminKey: is missing'],
    [{ type: 'TencentCloud', secretID: '', secretKey: 'k' }, 'secretID: is missing'],
  ])('%j is refused', async (data, message) => {
    await expect(withStorage(data)).rejects.toThrow(`ConfigMap storage-config: ${message}.`);
  });

  test('a key that the vendor does not use changes nothing', async () => {
    expect((await withStorage({ ...CEPH, secretKey: 'x' })).fingerprint).toEqual((await withStorage(CEPH)).fingerprint);
  });

  test('a missing storage-config context no vendor, but an API that has gone is an outage', async () => {
    let served = true;
    const render = renderer({ served: () => served });
    expect((await render('csi-operator', { storageConfig: true })).keys).toBeUndefined();
    served = false;
    await expect(render('csi-operator', { storageConfig: true })).rejects.toMatchObject({ faultClass: 'outage' });
  });

  test("a tenant gets its own Secret's keys, and never those of storage-config", async () => {
    const data = { type: btoa('Ceph'), monitors: btoa('m'), adminKey: btoa('own') };
    const own = { apiVersion: 'v1', kind: 'Secret', metadata: { namespace: 'tenant', name: 'own' }, data };
    const stored = [own, storageConfig(CEPH), defaults({ 'csi-operator': 'storageConfig: true' })];
    const render = (values) => renderer({ stored })('csi-operator', values, { namespace: 'tenant' });
    expect((await render({ storageSecret: 'own' })).keys).toEqual({ 'ceph-admin-key': 'own' });
    await expect(render({})).rejects.toMatchObject({ reason: 'NotAllowed' });
    await expect(render({ storageSecret: 'storage-config' })).rejects.toThrow('tenant/storage-config does not exist');
  });
});

describe('the log agent', () => {
  test('gets more access to the node only when asked', async () => {
    const { pod } = await renderer()('logagent', {
      privileged: true,
      hostNetwork: true,
      dockerSocket: '/run/docker.sock',
      stateDirectory: '/tmp/ccs-log-collector',
      logDirectories: ['/var/log/pods', '/mnt/logs'],
    });
    expect(pod).toMatchObject({ hostNetwork: true, dnsPolicy: 'ClusterFirstWithHostNet' });
    expect(pod).not.toHaveProperty('initContainers');
    expect(pod.containers.map(({ securityContext }) => securityContext.privileged)).toEqual([true, false]);
    expect(pod.volumes.map(({ hostPath }) => hostPath.path).join(' ')).toBe(
      '/ /tmp/ccs-log-collector /etc/localtime /run/docker.sock /var/log/pods /var/log/containers /mnt/logs',
    );
  });

  test('copies its old state once, and starts without any', async () => {
    const dir = mkdtempSync(join(tmpdir(), 'fitout-state-'));
    onTestFinished(() => rmSync(dir, { recursive: true }));
    const [program, ...args] = (await renderer()('logagent')).pod.initContainers[0].command;
    const start = (from, to) => execFileSync(program, [...args.slice(0, -2), join(dir, from), join(dir, to)]);
    for (const folder of ['old', 'new', 'fresh']) mkdirSync(join(dir, folder));

    for (const position of ['first', 'stale']) {
      writeFileSync(join(dir, 'old/pos'), position);
      start('old', 'new');
      expect(readFileSync(join(dir, 'new/pos'), 'utf8')).toBe('first');
    }
    start('absent', 'fresh');
    expect(readdirSync(join(dir, 'fresh'))).toEqual(['.carried-over']);
  });
});
