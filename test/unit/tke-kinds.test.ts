import { describe, expect, test } from 'vitest';
import { endpointOf, credentialsFrom } from '../../src/integrations/tke/clusters.js';
import { tke } from '../../src/integrations/tke/index.js';
import { statusPatch } from '../../src/integrations/tke/status.js';
import { ApiError } from '../../src/kube/errors.js';
import { CLUSTER, CREDENTIAL, LOG_AGENT } from '../support/tke.js';

const integration = (options, management = {}) => tke({ management: management, namespace: 'fitout-system' }, options);
const logAgents = (management) => integration({ tke: true }, management).kinds[1];
const resource = (spec, metadata) => ({
  ...LOG_AGENT,
  metadata: { name: 'lc', uid: 'u', ...metadata },
  spec: { clusterName: 'a', ...spec },
});
const interpret = (spec, metadata) => logAgents().interpret(resource(spec, metadata));

test.each([
  [{ tkeRegistry: 'https://registry.example.com/a' }, '--tke-registry must be DOMAIN/NAMESPACE'],
  [{ tkeRegistry: 'registry.example.com/' }, '--tke-registry must be DOMAIN/NAMESPACE'],
  [{ tkeLogagentKubeconfig: 'file' }, '--tke-logagent-kubeconfig needs --tke'],
])('the options %j are refused', (options, message) => {
  expect(() => integration(options)).toThrow(message);
});

describe('a resource as an Addon', () => {
  test("has TKEStack's timings, and a version if it names none", () => {
    expect(interpret({ version: '' }).spec).toMatchObject({
      cluster: 'a',
      version: 'v1.0.0',
      retry: { maxRetries: 5, interval: '5m', maxInterval: '5m' },
      health: { timeout: '5m', interval: '5m' },
    });
  });

  test('has a generation that follows its spec and settings, and nothing else', () => {
    const { generation } = interpret();
    expect(interpret({}, { generation: 7, annotations: { note: 'x' } }).generation).toBe(generation);
    expect(interpret({ version: 'v2' }).generation).not.toBe(generation);
    expect(interpret({}, { annotations: { 'fitout.dev/suspend': 'true' } }).generation).not.toBe(generation);
  });

  test.each([
    [{ clusterName: '..' }, {}, 'spec.clusterName: must be a lower-case DNS name'],
    [{ version: 'v'.repeat(200) }, {}, 'spec.version'],
    [{}, { 'fitout.dev/suspend': 'yes' }, 'fitout.dev/suspend'],
    [{}, { 'fitout.dev/max-retries': '-1' }, 'must be a number from 0 to 999'],
    [{}, { 'fitout.dev/health-timeout': 'soon' }, 'must be a duration'],
  ])('is invalid with %j and %j, but can be orphaned', (spec, annotations, message) => {
    const addon = interpret(spec, { annotations: { ...annotations, 'fitout.dev/deletion-policy': 'Orphan' } });
    expect(addon.invalid.message).toMatch(/^LogAgent lc: /);
    expect(addon.invalid.message).toContain(message);
    expect(addon.spec.deletionPolicy).toBe('Orphan');
  });
});

describe('status', () => {
  const stored = { phase: 'Running', version: 'v1', retryCount: 0, lastReInitializingTimestamp: null };
  const healthy = { phase: 'Running', reason: 'Healthy', message: 'Fine.', version: 'v1', retryCount: 0 };
  const at = '2026-01-02T03:04:05';

  test.each([
    ['no change', {}, {}, {}],
    ['Pending', {}, { phase: 'Pending' }, { phase: 'Initializing' }],
    ['RollingBack', {}, { phase: 'RollingBack' }, { phase: 'Upgrading' }],
    ['InvalidConfig', {}, { phase: 'InvalidConfig', reason: 'X', message: 'No.' }, { phase: 'Failed', reason: 'No.' }],
    ['a deletion', {}, { phase: 'Terminating', reason: 'Uninstalling' }, {}],
    ['a recovery', { reason: 'No.', retryCount: 3 }, {}, { reason: null, retryCount: 0 }],
    ['a takeover that is not healthy yet', {}, { phase: 'Checking', version: undefined }, { phase: 'Checking' }],
    ['the same second', { lastReInitializingTimestamp: `${at}Z` }, { lastReInitializingTimestamp: `${at}.678Z` }, {}],
    ['a status that lacks its count', { retryCount: undefined }, {}, { retryCount: 0 }],
  ])('the patch for %s', (_name, before, now, patch) => {
    expect(statusPatch({ ...stored, ...before }, { ...healthy, ...now })).toEqual(patch);
  });

  test('loses its vendor version with the vendor', () => {
    expect(statusPatch({ ...stored, storageVendorVersion: '7' }, healthy, '')).toEqual({ storageVendorVersion: null });
  });

  test.each([
    ['is written again on fresh data', 'u', 'Running'],
    ['is not written to a recreated object', 'other', 'Checking'],
  ])('after a conflict, it %s', async (_name, uid, phase) => {
    const live = { ...resource({}, { uid, resourceVersion: '2' }), status: { phase: 'Checking' } };
    const kind = logAgents({
      get: async () => live,
      async patch(_path, { metadata, status }) {
        if (metadata.resourceVersion !== live.metadata.resourceVersion) throw new ApiError(409, {});
        Object.assign(live.status, status);
      },
    });
    await kind.report(kind.interpret(resource({}, { resourceVersion: '1' })), healthy);
    expect(live.status.phase).toBe(phase);
  });
});

describe('a Cluster', () => {
  const address = (type, host, more) => ({ type, host, port: 6443, ...more });
  const cluster = (addresses, spec) => ({ ...CLUSTER, metadata: { name: 'c' }, spec, status: { addresses } });

  test.each([
    [[address('Real', 'r'), address('Advertise', 'a'), address('Internal', 'i')], 'https://i:6443'],
    [[address('Public', 'p'), address('Real', 'r'), address('Advertise', 'a')], 'https://a:6443'],
    [[address('Real', 'r1'), address('Real', 'r2')], 'https://r1:6443'],
    [[address('Real', '2001:db8::1')], 'https://[2001:db8::1]:6443'],
    [[address('Real', 'r', { path: 'proxy/c' })], 'https://r:6443/proxy/c'],
  ])('with %j is at %s', (addresses, server) => {
    const spec = { clusterCredentialRef: { name: 'cc' } };
    expect(endpointOf(cluster(addresses, spec))).toEqual({ server, credentialName: 'cc' });
  });

  test.each([
    [[address('Public', 'p')], 'Cluster c: status.addresses has none of the types'],
    [undefined, 'Cluster c: status.addresses has none of the types'],
    [[address('Real', 'a/b')], 'Cluster c: its Real address is not a host and a port'],
    [[address('Real', 'r', { port: '1' })], 'Cluster c: status.addresses[0].port'],
  ])('with %j is refused', (addresses, message) => {
    expect(() => endpointOf(cluster(addresses))).toThrow(message);
  });
});

describe('a ClusterCredential', () => {
  const read = (fields) => credentialsFrom({ ...CREDENTIAL, metadata: { name: 'cc' }, ...fields }, 'https://a');

  test.each([
    [{ token: 't\n' }, { ca: undefined, rejectUnauthorized: true, headers: { authorization: 'Bearer t' } }],
    [
      { caCert: btoa('ca'), clientCert: btoa('cert'), clientKey: btoa('key') },
      { ca: 'ca', cert: 'cert', key: 'key' },
    ],
    [{ token: 't', 'as-user-extra': { 'a/b': 'x,y' } }, { headers: { 'impersonate-extra-a%2Fb': ['x', 'y'] } }],
  ])('%j is used', (fields, credentials) => {
    expect(read(fields)).toMatchObject(credentials);
  });

  test.each([
    [{ clientCert: btoa('cert') }, /^ClusterCredential cc has neither a token nor a clientCert with a clientKey\.$/],
    [{ token: 'two\nlines' }, /^ClusterCredential cc: token: must be printable ASCII\.$/],
    [{ token: 't', clientKey: 'not base64' }, /^ClusterCredential cc: clientKey: Invalid base64-encoded string\.$/],
  ])('%j is refused, without being quoted', (fields, message) => {
    expect(() => read(fields)).toThrow(message);
  });
});
