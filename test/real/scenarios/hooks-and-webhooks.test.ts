import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { output } from '../../support/programs.js';
import { eventually, RealAddon, versions } from '../support/addon.js';
import { chartVersions, hookJob } from '../support/chart.js';
import { images, kube, kubectl } from '../support/cluster.js';
import { service, workload } from '../support/workloads.js';

test.concurrent(
  "a chart's hook Jobs run before its pods change, and a failed one stops the upgrade",
  async (context) => {
    const chart = (version, script) => [
      hookJob('migrate', 'pre-install,pre-upgrade', script),
      workload('Deployment', version),
      service('app', 8080),
    ];
    const source = await chartVersions('hooks', {
      v1: chart('v1', 'sleep 3; echo "installing {{ .Chart.Version }}"'),
      v2: chart(
        'v2',
        'sleep 3; until found=$(timeout 5 wget -q -O- http://app:8080/version); do sleep 1; done; echo "found $found"',
      ),
      v3: chart('v3', 'echo "cannot migrate"; exit 3'),
    });
    const hookLog = () => kubectl(['logs', '--namespace=hooks', 'job/migrate']);
    const addon = await RealAddon.install(context, 'hooks', { source });
    expect(await hookLog()).toBe('installing 1.0.0\n');
    const { completionTime } = (await kube.get('Job', 'hooks/migrate')).status;
    const { creationTimestamp } = (await kube.get('Deployment', 'hooks/app')).metadata;
    expect(Date.parse(creationTimestamp)).toBeGreaterThanOrEqual(Date.parse(completionTime));

    await addon.patch({ version: 'v2' });
    await addon.passes('v2');
    expect(await hookLog()).toContain('found v1\n');
    const [pod] = await addon.runsOnly('v2');

    await addon.patch({ version: 'v3', retry: { maxRetries: 0 } });
    const { message } = await addon.reaches('Failed', { version: 'v2' });
    expect(message).toContain('migrate');
    expect(await hookLog()).toBe('cannot migrate\n');
    expect(await addon.runsOnly('v2')).toMatchObject([{ metadata: { uid: pod.metadata.uid } }]);
  },
);

test.concurrent('an addon whose own pod admits its objects is installed, upgraded and removed', async (context) => {
  const tls = await selfSignedCertificate('app.webhook.svc');
  const source = await versions('webhook', { v1: webhookAddon('v1', tls), v2: webhookAddon('v2', tls) });
  const denial = () =>
    kubectl(['apply', '--dry-run=server', '--filename=-'], JSON.stringify(FORBIDDEN)).catch((error) => error.message);

  const addon = await RealAddon.install(context, 'webhook', { source });
  await eventually(async () => expect(await denial()).toContain('denied by v1'));

  await addon.patch({ version: 'v2' });
  await addon.passes('v2');
  await eventually(async () => expect(await denial()).toContain('denied by v2'));
  expect((await kube.get('ConfigMap', 'webhook/settings')).data).toEqual({ version: 'v2' });

  await addon.remove();
  expect(await kube.get('ValidatingWebhookConfiguration', 'fitout-test')).toBeUndefined();
  expect(await kube.get('ConfigMap', 'webhook/settings')).toBeUndefined();
  await eventually(async () => expect(await kube.list('Pod', 'webhook')).toEqual([]));
  await eventually(() => kube.apply(FORBIDDEN));
});

const FORBIDDEN = {
  apiVersion: 'v1',
  kind: 'ConfigMap',
  metadata: { name: 'forbidden', namespace: 'webhook', labels: { forbidden: 'true' } },
};

/** The webhook fails closed, and guards its own Deployment and ConfigMap. It runs on the Node in Fitout's image. */
function webhookAddon(version, { cert, key }) {
  const script = readFileSync(join(import.meta.dirname, '../fixtures/webhook.js'), 'utf8');
  const env = Object.entries({ TLS_CERT: cert, TLS_KEY: key, VERSION: version });
  const server = workload('Deployment', version, {
    image: images.fitout,
    // `$${` keeps Fitout from taking the script's template literals for placeholders.
    command: ['node', '--input-type=module', '--eval', script.split('${').join('$${')],
    env: env.map(([name, value]) => ({ name, value })),
    readinessProbe: { tcpSocket: { port: 8443 }, periodSeconds: 1, timeoutSeconds: 10 },
  });
  const webhook = {
    name: 'test.fitout.dev',
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
    failurePolicy: 'Fail',
    namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': 'webhook' } },
    rules: [
      {
        apiGroups: ['', 'apps'],
        apiVersions: ['v1'],
        resources: ['configmaps', 'deployments'],
        operations: ['CREATE', 'UPDATE'],
      },
    ],
    clientConfig: { service: { name: 'app', namespace: 'webhook' }, caBundle: btoa(cert) },
  };
  return [
    { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'settings' }, data: { version } },
    server,
    service('app', 443, { targetPort: 8443 }),
    {
      apiVersion: 'admissionregistration.k8s.io/v1',
      kind: 'ValidatingWebhookConfiguration',
      metadata: { name: 'fitout-test' },
      webhooks: [webhook],
    },
  ];
}

async function selfSignedCertificate(host) {
  const pem = await output('openssl', [
    ...['req', '-x509', '-newkey', 'ec', '-pkeyopt', 'ec_paramgen_curve:P-256', '-nodes', '-keyout', '-', '-days', '1'],
    ...['-subj', `/CN=${host}`, '-addext', `subjectAltName=DNS:${host}`],
  ]);
  const [key, cert] = pem.split(/(?=-----BEGIN CERTIFICATE)/);
  return { key, cert };
}
