import { describe, expect, test } from 'vitest';
import { readPlacement } from '../../src/integrations/hypershift/control-plane.js';
import { placePods } from '../../src/integrations/hypershift/pods.js';
import { guestConditions, parseStorage } from '../../src/integrations/hypershift/storage.js';
import { imagesFrom } from '../../src/integrations/hypershift/transform.js';
import { configMap, deployment, job } from '../support/objects.js';
import { CONTROL_PLANE, verdicts } from '../support/openshift.js';

// The current CRD refuses these, but an older one with less validation does not.
test.each([
  ['no spec', undefined, 'spec: '],
  ['a selector that is text', { nodeSelector: 'a=b' }, 'spec.nodeSelector: must be a map of strings'],
  ['a selector with a number', { nodeSelector: { a: 1 } }, 'spec.nodeSelector.a: '],
  ['a label key with a space', { labels: { 'a b': 'c' } }, 'must be a label key'],
  ['an unknown effect', { tolerations: [{ effect: 'Never' }] }, 'spec.tolerations[0].effect: '],
])('a HostedControlPlane with %s is invalid', async (_name, spec, message) => {
  const reader = { list: async () => [{ ...CONTROL_PLANE, metadata: { namespace: 'cp', name: 'one' }, spec }] };
  const fault = await readPlacement(reader, 'cp').catch((error) => error);
  expect(fault).toMatchObject({ faultClass: 'invalid', message: expect.stringMatching(/^HostedControlPlane cp\/one/) });
  expect(fault.message).toContain(message);
});

test.each([
  ['only images', { A_IMAGE: 'a', TOKEN: 't', A_IMAGE_VERSION: '1' }, undefined, { A_IMAGE: 'a' }],
  ['no blank ones', { A_IMAGE: '', B_IMAGE: ' ' }, undefined, {}],
  ["a driver's own", { X_DRIVER_IMAGE: 'x', DRIVER_IMAGE: 'y' }, 'X', { X_DRIVER_IMAGE: 'x', DRIVER_IMAGE: 'x' }],
  ["never another program's for a driver", { OPERATOR_IMAGE: 'fitout' }, 'X', {}],
])('the environment gives %s', (_name, env, prefix, expected) => {
  expect(imagesFrom(env, prefix)).toEqual(expected);
});

describe('pods', () => {
  const place = (object, placement, proxy = {}) =>
    placePods(object, { namespace: 'cp', placement: { tolerations: [], labels: {}, ...placement }, proxy });
  const injecting = (names) => ({ annotations: { 'config.openshift.io/inject-proxy': names } });
  const { template } = job('a').spec;

  test.each([
    [job('a'), (object) => object.spec.template],
    [{ apiVersion: 'v1', kind: 'Pod', metadata: { name: 'a' }, ...template }, (object) => object],
    [
      { ...job('a'), kind: 'CronJob', spec: { jobTemplate: { spec: { template } } } },
      (object) => object.spec.jobTemplate.spec.template,
    ],
  ])('of a $kind are placed too', (object, podOf) => {
    expect(podOf(place(object, { nodeSelector: { a: 'b' }, labels: { c: 'd' } }))).toMatchObject({
      metadata: { labels: { c: 'd' } },
      spec: { nodeSelector: { a: 'b' } },
    });
  });

  test.each([
    ['has none', configMap('a', { script: '${HOME}' })],
    [
      'has its own selector and toleration',
      deployment('a', { pod: { nodeSelector: { a: 'b' }, tolerations: [{}] } }),
      [{}],
    ],
    ['has a shell script', deployment('a', { container: { args: ['-c', 'echo ${HOME}'] } })],
    ['is malformed', deployment('a', { pod: { containers: 'none', tolerations: 'none' } }), [{}]],
  ])('an object that %s stays as it is', (_name, object, tolerations = []) => {
    expect(place(object, { tolerations })).toEqual(object);
  });

  test("the proxy goes to the named containers, expands nothing, and does not override the manifest's variables", () => {
    const pod = { initContainers: [{ name: 'init' }, { name: 'other' }] };
    const container = { env: [{ name: 'NO_PROXY', value: 'own' }] };
    const given = deployment('a', { pod, container, metadata: injecting('main, init') });
    const { spec } = place(given, {}, { NO_PROXY: 'n', HTTP_PROXY: 'http://$(KEY)@p' }).spec.template;
    const http = { name: 'HTTP_PROXY', value: 'http://$$(KEY)@p' };
    expect(spec.containers[0].env).toEqual([...container.env, http]);
    expect(spec.initContainers.map(({ env }) => env)).toEqual([[http, { name: 'NO_PROXY', value: 'n' }], undefined]);
  });

  test.each([
    [{ metadata: { namespace: 'elsewhere' } }, "must be in the control plane's namespace cp"],
    [{ metadata: injecting('mian') }, 'names "mian", which is none of its containers'],
    [{ container: { env: [{ name: 'A_IMAGE', value: '' }] } }, 'container main: the variable A_IMAGE is empty'],
    [{ container: { args: ['--image=${A_IMAGE}', '${B}'] } }, 'no value for ${A_IMAGE}, ${B}'],
  ])('%j is refused', (options, message) => {
    expect(() => place(deployment('a', options))).toThrow(message);
  });
});

test.each([
  [{}, 'Managed', { removed: false, logLevel: 'Normal', proxy: {} }],
  [{ managementState: 'Force', logLevel: '', observedConfig: null }, 'Managed', { logLevel: 'Normal' }],
  [{ managementState: 'Removed', observedConfig: { targetconfig: 1 } }, 'Removed', { removed: true }],
])('a Storage with %j is %s', (spec, managementState, settings) => {
  expect(parseStorage({ spec }, 'Storage')).toMatchObject({ managementState, settings });
});

test.each([
  ['a rollout', ['Progressing'], 0, 'Managed', 'True Deploying', 'False AsExpected'],
  ['a refused rollout', ['Progressing'], 1, 'Managed', 'True Deploying', 'True SyncError'],
  ['bad input or a rollback', ['Stalled'], 0, 'Managed', 'False AsExpected', 'True SyncError'],
  ['a stop in mid-rollout', ['Progressing', 'Degraded'], 0, 'Unmanaged', 'False Unmanaged', 'True SyncError'],
])("the guest's conditions show %s", (_name, trueConditions, retryCount, managementState, progressing, degraded) => {
  const status = { retryCount, conditions: trueConditions.map((type) => ({ type, status: 'True', message: 'why' })) };
  expect(verdicts({ conditions: guestConditions('X', status, { managementState }) })).toEqual({
    XProgressing: progressing,
    XCSIDriverOperatorDeploymentDegraded: degraded,
  });
});
