import { gzipSync } from 'node:zlib';
import { beforeAll, describe, expect, test } from 'vitest';
import { refOf } from '../../src/api/object.js';
import { readManifests } from '../../src/render/manifests.js';
import { corpus, readCorpus } from '../support/corpus.js';
import { configMap, imageOf } from '../support/objects.js';
import { useRig } from '../support/rig.js';
import { comparable } from '../support/stored.js';
import { eventually } from '../support/wait.js';

const rig = useRig({ remotes: ['edge'] });
/** What kubectl does to this cluster is the standard. */
let reference;
beforeAll(async () => {
  reference = await rig.startCluster('reference');
});

const refsIn = (content) => readManifests({ name: 'test', content }).map(({ object }) => refOf(object));

async function expectSameAsKubectl(cluster, text) {
  const applied = JSON.parse(await reference.kubectl(['apply', '--server-side', '-o', 'json', '-f', '-'], text));
  const refs = (applied.items ?? [applied]).map(refOf);
  expect(refs).toHaveLength(refsIn(text).length);
  for (const ref of refs) {
    expect(comparable(await cluster.get(ref, ref))).toEqual(comparable(await reference.get(ref, ref)));
  }
  return refs;
}

async function publish(name, versions) {
  for (const version of versions) {
    const data = { 'all.yaml': readCorpus(`${name}/${version}.yaml`) };
    await rig.management.apply(configMap(`${name}-${version}`, data, { namespace: 'fitout-system' }));
  }
  return {
    version: versions[0],
    targetNamespace: 'kube-system',
    source: { configMap: { name: `${name}-\${VERSION}` } },
  };
}

test('odd YAML is stored as kubectl stores it', async () => {
  const text = `# nothing yet
---   
apiVersion: v1
kind: ConfigMap
metadata: {name: odd, namespace: default}
data:
  date: 2024-01-02
  time: 12:30
  sign: =
  script: |
    one
    ---
    two
--- # a comment
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: odd, namespace: default}
spec: {podSelector: {}, ingress: [{from: [{podSelector: {matchLabels: {a: b}}}]}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: odd, namespace: default}
spec:
  selector: {matchLabels: &labels {app: odd}}
  template:
    metadata: {labels: {<<: *labels, more: "1.10"}}
    spec:
      automountServiceAccountToken: no
      terminationGracePeriodSeconds: 1_000
      containers: [{name: main, image: "app:1", stdin: yes}]
      volumes: [{name: v, configMap: {name: odd, defaultMode: 0644}}]
`.replaceAll('\n', '\r\n');
  await rig.running('odd', { source: { inline: text } });
  expect(await expectSameAsKubectl(rig.management, text)).toHaveLength(3);
  expect(
    (await rig.management.get('Deployment', 'default/odd')).spec.template.spec.volumes[0].configMap.defaultMode,
  ).toBe(420);
});

describe.skipIf(!corpus).concurrent('a real addon', () => {
  test.each([
    ['csi-driver-nfs', 'v4.11.0', 'v4.13.4', 'edge'],
    ['flannel', 'v0.26.7', 'v0.28.9', undefined],
    ['kube-state-metrics', 'v2.17.0', 'v2.20.0', undefined],
  ])('%s is installed at %s, upgraded to %s and removed', async (name, from, to, cluster) => {
    const target = rig[cluster ?? 'management'];
    const addon = await rig.running(name, { ...(await publish(name, [from, to])), cluster });
    await expectSameAsKubectl(target, readCorpus(`${name}/${from}.yaml`));

    await addon.signal('upgrade', '--input', JSON.stringify({ version: to }));
    await addon.reaches('Running', { version: to, Ready: 'True' });
    const refs = await expectSameAsKubectl(target, readCorpus(`${name}/${to}.yaml`));
    if (cluster) expect(await rig.management.get(refs[0], refs[0])).toBeUndefined();

    await addon.remove();
    for (const ref of refs) expect(Boolean(await target.get(ref, ref)), ref.kind).toBe(ref.kind === 'Namespace');
  });

  test('ingress-nginx is upgraded, and its finished Jobs do not run again', async () => {
    const { edge } = rig;
    const spec = await publish('ingress-nginx', ['v1.12.1', 'v1.15.1']);
    const addon = await rig.running('ingress-nginx', { ...spec, cluster: 'edge', retry: { maxRetries: 0 } });
    const jobWrites = () => edge.writes().filter(({ resource, verb }) => resource === 'jobs' && verb === 'patch');
    await edge.delete('Job', 'ingress-nginx/ingress-nginx-admission-patch');
    await addon.checked();
    expect(jobWrites()).toHaveLength(2);

    await addon.patch({ version: 'v1.15.1' });
    expect((await addon.reaches('Failed')).message).toMatch(
      /Job ingress-nginx\/ingress-nginx-admission-create: spec.template.*immutable/,
    );
    await addon.patch({ upgrade: { recreate: true } });
    await addon.reaches('Running', { version: 'v1.15.1' });
    expect(imageOf(await edge.get('Deployment', 'ingress-nginx/ingress-nginx-controller'))).toContain('v1.15.1');
    await eventually(async () => expect(await edge.list('Job', 'ingress-nginx')).toEqual([]));

    await addon.checked(2);
    await addon.patch({ values: { UNUSED: 'a new revision' } });
    await addon.reaches('Running', { revision: 3 });
    expect(jobWrites()).toHaveLength(4);
  });

  test('metrics-server, whose API never answers here, hinders neither another addon nor its own removal', async () => {
    const spec = await publish('metrics-server', ['v0.9.0']);
    const addon = await rig.addon('metrics-server', { ...spec, cluster: 'edge' });
    await eventually(async () =>
      expect((await addon.reaches('Checking')).message).toContain('APIService v1beta1.metrics.k8s.io'),
    );
    const other = await rig.running('bystander', {
      cluster: 'edge',
      source: { inline: JSON.stringify(configMap('a')) },
    });
    await other.remove();
    await addon.remove();
    expect(await rig.edge.get('APIService', 'v1beta1.metrics.k8s.io')).toBeUndefined();
  });
});

test.skipIf(!corpus)(
  'prometheus-operator and then kube-prometheus install, and the large CRDs change and roll back',
  async () => {
    const { management } = rig;
    const publishOperator = (text) =>
      management.apply({
        ...configMap('operator', {}, { namespace: 'fitout-system' }),
        binaryData: { 'all.yaml.gz': gzipSync(text).toString('base64') },
      });
    const stack = await rig.addon('kube-prometheus', {
      ...(await publish('kube-prometheus', ['v0.18.0'])),
      dependsOn: [{ name: 'operator' }],
    });
    await stack.reaches('Pending', { reason: 'DependencyNotReady' });

    const text = readCorpus('prometheus-operator/v0.93.0.yaml');
    await publishOperator(text);
    const operator = await rig.running('operator', { source: { configMap: { name: 'operator' } } });
    await stack.reaches('Running', { retryCount: 0 });
    expect(
      await management.get({ apiVersion: 'monitoring.coreos.com/v1', kind: 'Prometheus' }, 'monitoring/k8s'),
    ).toBeDefined();
    expect(await management.get('Role', 'kube-system/prometheus-k8s')).toBeDefined();

    const marked = text.replaceAll('operator.prometheus.io/version: 0.93.0', 'operator.prometheus.io/version: next');
    await publishOperator(marked.replace('prometheus-operator:v0.93.0', 'prometheus-operator:next'));
    await operator.reaches('Running', { revision: 2 });
    await operator.signal('rollback');
    await operator.reaches('Running', { reason: 'RolledBack', revision: 1 });
    expect(imageOf(await management.get('Deployment', 'default/prometheus-operator'))).toMatch(/:v0.93.0$/);
    const crd = await management.get('CustomResourceDefinition', 'prometheuses.monitoring.coreos.com');
    expect(crd.metadata.annotations['operator.prometheus.io/version']).toBe('next');
  },
);
