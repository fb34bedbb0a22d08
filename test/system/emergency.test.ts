// What the probes and the CLI say and do while workflows do not run. The tests build on one another.
import { beforeAll, expect, test } from 'vitest';
import { parseAllDocuments } from 'yaml';
import { deployment, imageOf, inline, ownerOf, secret } from '../support/objects.js';
import { useRig } from '../support/rig.js';
import { launchServed } from '../support/served.js';
import { issueCertificate, startGateway } from '../support/temporal-gateway.js';
import { eventually } from '../support/wait.js';

const rig = useRig({ operator: false });
const fitout = (line) => rig.fitout(line.split(' '));
const statusSays = (words) => eventually(async () => expect((await fitout('status')).stdout).toContain(words));
const role = { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'ClusterRole', metadata: { name: 'web' } };
let addon, starter, worker;

beforeAll(async () => {
  [starter, worker] = await Promise.all(['starter', 'worker'].map((name) => launchServed(rig, name, [name])));
  await rig.management.apply(secret('token', { token: 'marker-token' }, { namespace: 'fitout-system' }));
  const app = deployment('app', { container: { env: [{ name: 'TOKEN', value: '${TOKEN}' }] } });
  addon = await rig.running('web', {
    source: inline(app, secret('login', { password: 'marker-password' }), role),
    valuesFrom: [{ kind: 'Secret', name: 'token', key: 'token', targetPath: 'TOKEN' }],
    health: { probation: '0s' },
  });
  await addon.patch({ version: 'v2' });
  await addon.passes('v2');
});

test('while workflows run, nothing warns', async () => {
  await eventually(async () => {
    const lease = await rig.management.get(
      { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease' },
      'fitout-system/fitout',
    );
    expect(lease.spec.renewTime).toBeDefined();
  });
  expect(await fitout('status')).toEqual({ code: 0, stdout: expect.stringMatching(/^ADDON /), stderr: '' });
  expect((await worker.get('/readyz')).body).toContain('workflows: ok');
});

test('when Temporal answers but hands out no task, readiness fails and the CLI says that its status is stale', async () => {
  await worker.stop('SIGKILL');
  const server = issueCertificate(rig.dir, 'server');
  const gateway = await startGateway(rig, { server, hold: /Poll\w+TaskQueue/ });
  const env = { ...gateway.env, TEMPORAL_TLS_SERVER_CA_CERT_PATH: server.ca };
  worker = await launchServed(rig, 'idle-worker', ['worker'], env);

  // The outage may not show yet, but the command must not claim that the rollback is under way.
  const early = await fitout('rollback web --timeout 1s');
  expect(early).toMatchObject({ code: 1, stderr: expect.stringContaining('fitout rollback web --direct') });
  expect(early.stderr).not.toContain('goes on');

  await statusSays('Temporal answers, but runs nothing');
  expect((await fitout('status')).stdout).toMatch(/status is stale.*WAITING REQUEST\naddon\/web +rollback/s);
  expect((await fitout('status web')).stdout).toMatch(/status is stale.*Waiting request +rollback/s);
  const json = await fitout('status web -o json');
  expect([JSON.parse(json.stdout).kind, json.stderr]).toEqual(['Addon', expect.stringContaining('status is stale')]);
  for (const [name, process] of Object.entries({ starter, worker })) {
    const body = expect.stringContaining(`workflows: not ready\ntemporal-${name}: ok`);
    await eventually(async () => expect(await process.get('/readyz')).toEqual({ code: 503, body }));
  }
  await starter.logs(/^Temporal answers, but no workflow runs/);
});

test('when Temporal is down, commands say that they wait', async () => {
  await Promise.all([worker.stop('SIGKILL'), rig.temporal.stop()]);
  await statusSays('Fitout cannot reach Temporal');
  expect(await fitout('rollback web')).toMatchObject({
    code: 0,
    stderr: expect.stringMatching(/The rollback waits until workflows run again.*rollback web --direct/),
  });
  expect(await fitout('rollback web --timeout 1s')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('The rollback is on hold'),
  });
});

test('fitout manifests prints a stored revision without Temporal, masked unless it is to be applied', async () => {
  const { stdout, stderr } = await fitout('manifests web');
  expect(stdout).toMatch(/^# Addon fitout-system\/web, revision 2, version v2\n# Secrets are masked/);
  expect(stderr).toContain('--show-secrets');
  for (const text of ['marker-', btoa('marker-password')]) expect(stdout).not.toContain(text);
  const objects = parseAllDocuments(stdout).map((document) => document.toJS());
  expect(objects.map(({ kind, metadata }) => [kind, metadata.namespace])).toEqual([
    ['ClusterRole', undefined],
    ['Secret', 'web'],
    ['Deployment', 'web'],
  ]);
  expect(await fitout('manifests web --revision 9')).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('has no revision 9. Give --revision one of 1, 2.'),
  });

  const before = await rig.management.get('Deployment', 'web/app');
  const first = await fitout('manifests web --revision 1 --show-secrets');
  expect(first).toMatchObject({ code: 0, stderr: '' });
  await rig.management.kubectl(
    'apply --server-side --force-conflicts --field-manager=fitout -f -'.split(' '),
    first.stdout,
  );
  const app = await rig.management.get('Deployment', 'web/app');
  expect([imageOf(app), ownerOf(app)]).toEqual(['app:v1', 'fitout-system.web']);
  const installationOf = ({ metadata }) => metadata.annotations['fitout.dev/installation'];
  expect(installationOf(app)).toEqual(expect.stringMatching(`^${installationOf(before)}$`));
  expect(app.spec.template.spec.containers[0].env).toEqual([{ name: 'TOKEN', value: 'marker-token' }]);
});

test('when workflows run again, the waiting request is carried out and the warnings end', async () => {
  await rig.startTemporal('temporal');
  worker = await launchServed(rig, 'new-worker', ['worker']);
  await addon.reaches('Running', { reason: 'RolledBack', version: 'v1' });
  await starter.ready();
  await eventually(async () => expect((await fitout('status')).stdout).not.toMatch(/stale|WAITING/));
});
