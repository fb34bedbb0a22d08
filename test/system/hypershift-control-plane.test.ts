import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { corpus } from '../support/corpus.js';
import { deployment, inline, namespace, ownerOf } from '../support/objects.js';
import {
  CONTROL_PLANE,
  controlPlane,
  realAsset,
  realCrd,
  useHyperShift,
  WORKER_ENV,
  envOf,
} from '../support/openshift.js';

describe.skipIf(!corpus)('an addon beside a hosted control plane', () => {
  const { rig, podOf, createControlPlane } = useHyperShift();
  const serviceAccount = (name, where) => ({
    apiVersion: 'v1',
    kind: 'ServiceAccount',
    metadata: { name, namespace: where },
  });

  test('a missing API, and no, several or a malformed HostedControlPlane, are InvalidConfig until fixed', async () => {
    const { management } = rig;
    const addon = await rig.addon('counted', {
      source: inline(deployment('app')),
      hypershift: { controlPlaneNamespace: 'counted' },
    });
    const isInvalid = (text) => addon.reaches('InvalidConfig', { message: expect.stringContaining(text) });
    await isInvalid('does not serve HostedControlPlane');
    await management.apply(realCrd('hostedcontrolplanes'), namespace('counted'));
    await isInvalid('Namespace counted holds no HostedControlPlane');
    await management.apply(controlPlane('counted', { nodeSelector: { pool: 'not a label' } }));
    await isInvalid('HostedControlPlane counted/hosted: spec.nodeSelector.pool: must be a label value');
    await management.apply(controlPlane('counted', {}, 'second'));
    await isInvalid('holds 2 HostedControlPlanes (hosted, second)');
    expect(await management.get('Deployment', 'counted/app')).toBeUndefined();

    await management.delete(CONTROL_PLANE, 'counted/hosted');
    await addon.reaches('Running');
    await management.delete(CONTROL_PLANE, 'counted/second');
    await isInvalid('holds no HostedControlPlane');
    expect(await management.get('Deployment', 'counted/app')).toBeDefined();
  });

  test.concurrent('the AWS EBS asset follows its control plane, and a change there is an upgrade', async () => {
    const key = 'aws/aws-ebs-csi-driver-operator';
    const toleration = { key: 'busy', operator: 'Exists', effect: 'NoExecute', tolerationSeconds: 300 };
    const labels = { team: 'storage', name: 'not-the-selector' };
    await createControlPlane('aws', { nodeSelector: { pool: 'hosted' }, tolerations: [toleration], labels });
    await rig.management.apply(serviceAccount('aws-ebs-csi-driver-operator', 'aws'));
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

    await rig.management.patch(CONTROL_PLANE, 'aws/hosted', { spec: { releaseImage: 'release:2' } });
    await addon.checked();
    expect((await addon.status()).history).toHaveLength(1);
    await rig.management.patch(CONTROL_PLANE, 'aws/hosted', { spec: { nodeSelector: { pool: null, zone: 'a' } } });
    await addon.reaches('Running', { revision: 2 });
    expect((await podOf(key)).spec.nodeSelector).toEqual({ zone: 'a' });
  });

  test.concurrent('the Azure Disk asset needs every placeholder, and takes the log level and proxy', async () => {
    await createControlPlane('azure', { nodeSelector: { pool: 'hosted' } });
    await rig.management.apply(serviceAccount('azure-disk-csi-driver-operator', 'azure'));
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
    const placeholders = {
      ...WORKER_ENV,
      OPERATOR_IMAGE: WORKER_ENV[`${prefix}_DRIVER_OPERATOR_IMAGE`],
      DRIVER_IMAGE: WORKER_ENV[`${prefix}_DRIVER_IMAGE`],
      DRIVER_CONTROL_PLANE_IMAGE: WORKER_ENV[`${prefix}_DRIVER_CONTROL_PLANE_IMAGE`],
      OPERATOR_IMAGE_VERSION: 'v1',
      CONTROLPLANE_NAMESPACE: driver,
      LOG_LEVEL: '2',
    };
    const old = parse(realAsset(driver).replace(/\$\{(\w+)\}/g, (_match, key) => placeholders[key]));
    old.metadata.annotations = { ...old.metadata.annotations, 'operator.openshift.io/spec-hash': 'theirs' };
    old.spec.template.spec.nodeSelector = { pool: 'hosted' };
    await createControlPlane(driver, { nodeSelector: { pool: 'hosted' } });
    await rig.management.apply(serviceAccount(name, driver));
    await rig.management.kubectl(['create', '-f', '-'], JSON.stringify(old));
    const before = await podOf(`${driver}/${name}`);

    const addon = await rig.running(driver, {
      source: { inline: realAsset(driver) },
      values: { OPERATOR_IMAGE_VERSION: '${VERSION}' },
      hypershift: { controlPlaneNamespace: driver, imagePrefix: prefix },
    });
    await addon.hasEvent({ reason: 'Adopted' });
    expect(await podOf(`${driver}/${name}`)).toEqual(before);
    expect(ownerOf(await rig.management.get('Namespace', driver))).toBeUndefined();
  });

  test.concurrent.each(['EMPTY_IMAGE', 'UNSET_IMAGE', 'DATABASE_PASSWORD'])(
    'the variable %s fills no placeholder',
    async (variable) => {
      const name = variable.toLowerCase().replace('_', '-');
      await createControlPlane(name);
      const container = { env: [{ name: 'X', value: `\${${variable}}` }] };
      const source = inline(deployment('app', { container }));
      const addon = await rig.addon(name, { source, hypershift: { controlPlaneNamespace: name } });
      expect((await addon.reaches('InvalidConfig')).message).toContain(`no value for \${${variable}}`);
      expect(await rig.management.get('Deployment', `${name}/app`)).toBeUndefined();
    },
  );

  test.concurrent(
    'spec.hypershift is refused to tenants, on other clusters, and with fields that contradict',
    async () => {
      await rig.management.apply(namespace('tenant'));
      await rig.register('guest', rig.management.cluster.kubeconfig);
      const source = inline(deployment('app'));
      const hypershift = { controlPlaneNamespace: 'aws', guestCluster: 'guest', conditionPrefix: 'Refused' };
      const tenant = await rig.addon('t', { source, hypershift, serviceAccountName: 'sa' }, { namespace: 'tenant' });
      await tenant.reaches('InvalidConfig', { reason: 'NotAllowed' });
      const remote = await rig.addon('remote', { source, hypershift, cluster: 'guest' });
      await remote.reaches('InvalidConfig', { message: expect.stringContaining('spec.cluster cannot be set') });
      const create = (change) => rig.addon('never', { source, hypershift: { ...hypershift, ...change } });
      await expect(create({ conditionPrefix: undefined })).rejects.toThrow('must be set together');
      await expect(create({ logLevel: 'Debug' })).rejects.toThrow('cannot be set with guestCluster');
    },
  );
});
