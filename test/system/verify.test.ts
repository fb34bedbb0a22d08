// The checks of `spec.verify`, on a real API server with simulated pods.
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { askPrometheus } from '../../src/activities/verify/prometheus.js';
import { KubeClient } from '../../src/kube/client.js';
import { CircuitBreaker } from '../../src/kube/http/circuit-breaker.js';
import { textOf } from '../support/addon.js';
import { samplesOf } from '../support/monitoring.js';
import { behaving, configMap, deployment, imageOf, inline, namespace, secret, yaml } from '../support/objects.js';
import { PROMETHEUS, startPrometheus } from '../support/prometheus.js';
import { useRig } from '../support/rig.js';
import { launchServed } from '../support/served.js';
import { memberOf, registerClusters, SetHandle, versionsOf, wave } from '../support/set.js';
import { LOGIN, startSources } from '../support/source-servers.js';
import { eventually, query } from '../support/wait.js';

const rig = useRig({ operator: false });
let operator;
let sources;
beforeAll(async () => {
  [operator, sources] = await Promise.all([launchServed(rig, 'operator', ['run']), startSources(rig)]);
});

const APP = { source: inline(deployment('app')), health: { probation: '0s' } };
const ROLLED_BACK = { reason: 'UpgradeRolledBack', version: 'v1', revision: 1 };

/** A check whose Job fails if its image has `crashing` in it. */
const jobCheck = (name, image, { behaviour, pod, ...check } = {}) => ({
  name,
  job: {
    template: {
      metadata: { annotations: behaviour && behaving(behaviour) },
      spec: { containers: [{ name: 'main', image }], ...pod },
    },
  },
  ...check,
});
const endless = (name, check) => jobCheck(name, 'check:${VERSION}', { behaviour: { 'start-delay': '1h' }, ...check });
const jobsIn = (namespace) => rig.management.list('Job', namespace);
const leavesNothing = (namespace) =>
  eventually(async () => {
    const pods = await rig.management.list('Pod', namespace, { labelSelector: 'app!=app' });
    expect([...(await jobsIn(namespace)), ...pods].map(({ metadata }) => metadata.name)).toEqual([]);
  });

/** Grants rights to the account `deployer` of a tenant's namespace. */
async function allow(namespace, role, verbs, resources) {
  for (const command of [
    `create role ${role} --verb=${verbs} --resource=${resources}`,
    `create rolebinding ${role} --role=${role} --serviceaccount=${namespace}:deployer`,
  ])
    await rig.management.kubectl([...command.split(' '), '-n', namespace]);
}

describe.concurrent('a Job', () => {
  test('lets a revision pass, and rolls back one that it fails', async () => {
    const verify = [jobCheck('volume', 'check:${VERSION}')];
    const addon = await rig.addon('job', {
      ...APP,
      source: inline(deployment('app', { image: 'app:1', metadata: { labels: { v: 'v-${VERSION}' } } })),
      verify,
    });
    expect(await addon.passes('v1')).toMatchObject({
      verifications: [{ name: 'volume', outcome: 'Passed' }],
      history: [{ outcome: 'Healthy', passedChecks: ['volume'] }],
    });
    await addon.hasEvent({ type: 'Normal', reason: 'VerificationPassed' });
    await leavesNothing('job');

    const upgrade = await rig.fitout(['upgrade', 'job', '-n', 'fitout-system', '--to', 'crashing', '--wait']);
    expect(upgrade.code).toBe(1);
    const status = await addon.reaches('Failed', {
      ...ROLLED_BACK,
      verifications: [{ name: 'volume', outcome: 'Failed' }],
      history: [{ outcome: 'Healthy' }, { outcome: 'Failed', failedChecks: ['volume'] }],
    });
    expect(status.message).toMatch(/VerificationFailed.*Check volume failed: Job job\/job-volume-.*exited with code 1/);
    expect((await rig.management.get('Deployment', 'job/app')).metadata.labels.v).toBe('v-v1');
    await addon.hasEvent({ type: 'Warning', reason: 'VerificationFailed' });
    await leavesNothing('job');

    expect((await rig.fitout(['status', 'job', '-n', 'fitout-system'])).stdout).toMatch(
      /volume +Failed +Job .* code 1/,
    );
    const { stdout: history } = await rig.fitout(['history', 'job', '-n', 'fitout-system']);
    expect(history).toMatch(/1 \* .* passed volume\n2 .* failed volume/);
    expect(history).toContain('Version v1 has passed, verified by volume.');
    expect(history).toMatch(/Version crashing has failed. Check volume failed/);
    expect((await query(addon.workflow, '__temporal_workflow_metadata')).currentDetails).toContain('- volume: Failed.');
    expect(await addon.timeline()).toContain('Verify revision 2');
    expect(textOf(await addon.histories())).not.toContain('containers');
  });

  test('is stopped by an edit, an upgrade, a rollback and a deletion', async () => {
    const addon = await rig.running('stopped', APP);
    await addon.patch({ verify: [endless('slow')] });
    await addon.reaches('Running', { revision: 1, verifications: [{ outcome: 'Skipped' }] });
    const runsOnly = (image) => eventually(async () => expect((await jobsIn('stopped')).map(imageOf)).toEqual([image]));

    await addon.patch({ version: 'v2' });
    await runsOnly('check:v2');
    const status = await addon.reaches('Running', { Ready: 'True', verifications: [{ outcome: 'Running' }] });
    expect(status).toMatchObject({
      probationUntil: expect.any(String),
      message: expect.stringContaining('passes the check slow'),
    });
    await addon.patch({ verify: [jobCheck('slow', 'edited:${VERSION}', { behaviour: { 'start-delay': '1h' } })] });
    await runsOnly('edited:v2');
    await addon.patch({ version: 'v3' });
    await runsOnly('edited:v3');

    // Revision 2 was replaced before its check had passed, so it is no target.
    await addon.signal('rollback');
    await addon.reaches('Running', { reason: 'RolledBack', version: 'v1' });
    await leavesNothing('stopped');

    await addon.patch({ version: 'v4' });
    await runsOnly('edited:v4');
    await addon.remove();
    await leavesNothing('stopped');
  });

  test.each([
    ['unscheduled', jobCheck('a', 'check', { pod: { nodeSelector: { none: 'none' } } }), /Unschedulable/],
    ['unpulled', jobCheck('a', 'unpullable'), /cannot pull unpullable/],
    ['accountless', jobCheck('a', 'check', { pod: { serviceAccountName: 'none' } }), /pods cannot be created/],
  ])('that cannot start fails at its timeout: %s', async (name, check, cause) => {
    const addon = await rig.addon(name, { ...APP, verify: [check] });
    await addon.reaches('Running', { verifications: [{ outcome: 'Running', message: expect.stringMatching(cause) }] });
    await addon.patch({ verify: [{ ...check, timeout: '1s' }] });
    const { message } = await addon.reaches('Failed', { reason: 'VerificationFailed' });
    expect(message).toContain('Check a failed: It did not finish within 1s');
    expect(message).toMatch(cause);
    await leavesNothing(name);
  });

  test('that is wrong stops an upgrade before it begins, and render and diff show checks', async () => {
    const addon = await rig.running('wrong', APP);
    const preview = async (command, verify) => {
      const { apiVersion, kind, metadata, spec } = await addon.get();
      const file = join(rig.dir, 'wrong.yaml');
      const changed = { ...spec, version: 'v2', verify };
      await writeFile(
        file,
        yaml({ apiVersion, kind, metadata: { name: 'wrong', namespace: metadata.namespace }, spec: changed }),
      );
      return rig.fitout([command, '-f', file]);
    };
    const good = [jobCheck('volume', 'check:${VERSION}')];
    const misspelt = [jobCheck('volume', 'check', { pod: { nodeSelektor: {} } })];
    expect((await preview('render', good)).stdout).toMatch(/kind: Job[^]*image: check:v2/);
    expect((await preview('diff', good)).stdout).toContain('# Must pass the check volume');
    expect((await preview('diff', misspelt)).stderr).toMatch(/spec.verify: Job volume: .*nodeSelektor/);

    await addon.patch({ version: 'v2', verify: misspelt });
    await addon.reaches('InvalidConfig', { message: expect.stringContaining('nodeSelektor') });
    await addon.patch({ verify: [{ name: 'chart', helmTest: true }] });
    await addon.reaches('InvalidConfig', { message: expect.stringContaining('not a chart') });
    expect(imageOf(await rig.management.get('Deployment', 'wrong/app'))).toBe('app:v1');
    await expect(addon.patch({ verify: [{ name: 'empty' }] })).rejects.toThrow('exactly one of job');
    await addon.patch({ verify: good });
    await addon.passes('v2');
  });

  test('that may not be deleted does not stop a rollback, and is deleted once it may be', async () => {
    await rig.management.apply(namespace('sticky'));
    await allow('sticky', 'run', 'get,create,patch', 'configmaps,jobs');
    const spec = { ...APP, source: inline(configMap('app')), serviceAccountName: 'deployer' };
    const addon = await rig.running('sticky', spec, { namespace: 'sticky' });
    await addon.patch({ version: 'v2', verify: [jobCheck('a', 'crashing')] });
    await addon.reaches('Failed', {
      ...ROLLED_BACK,
      message: expect.stringContaining('cannot delete resource "jobs"'),
    });
    await allow('sticky', 'clean', 'delete', 'jobs');
    await leavesNothing('sticky');
  });

  test('holds up its wave, has its cluster filled in, and counts against the wave', async () => {
    await registerClusters(rig, 'fleet', { a: 'canary', b: 'prod' });
    const set = await SetHandle.create(rig, 'fleet', {
      template: { ...APP, source: inline(configMap('app')) },
      rollout: { waves: [wave('canary')], onFailure: 'RollbackAll' },
    });
    await set.reaches('Complete');
    await set.template({
      version: 'v2',
      verify: [jobCheck('a', '${cluster.name}', { behaviour: { 'start-delay': '1h' } })],
    });
    await set.reaches('Progressing', { wave: 'canary', message: expect.stringContaining('waits for probation') });
    await eventually(async () => expect((await jobsIn('fleet-a')).map(imageOf)).toEqual(['fleet-a']));
    expect(await versionsOf(set)).toEqual({ a: 'v2', b: 'v1' });

    // The undo goes back to v1, because v2 was never verified.
    await set.template({ version: 'v3', verify: [jobCheck('a', 'crashing')] });
    await set.reaches('RolledBack', { message: expect.stringMatching(/Check a failed: .*exited with code 1/) });
    expect(await versionsOf(set)).toEqual({ a: 'v1', b: 'v1' });
    await memberOf(set, 'a').passes('v1');
    await leavesNothing('fleet-a');
  });

  test("that is added to a set's template reaches every member, and upgrades none", async () => {
    await registerClusters(rig, 'edit', { a: 'canary', b: 'prod' });
    const set = await SetHandle.create(rig, 'edit', { template: APP, rollout: { waves: [wave('canary')] } });
    const { revision } = await set.reaches('Complete', { Ready: 'True' });
    const members = ['a', 'b'].map((name) => memberOf(set, name));
    const histories = await Promise.all(members.map(async (member) => (await member.passes('v1')).history));
    const writes = () => rig.management.writes().filter(({ namespace }) => ['edit-a', 'edit-b'].includes(namespace));
    const before = writes();

    await set.template({ verify: [jobCheck('late', 'crashing')] });
    await set.reaches('Complete', { Ready: 'True', revision: expect.not.stringContaining(revision) });
    for (const [index, member] of members.entries()) {
      const verifications = [{ name: 'late', outcome: 'Skipped' }];
      expect((await member.reaches('Running', { revision: 1, verifications })).history).toEqual(histories[index]);
    }
    expect(writes()).toEqual(before);
  });
});

const hook = (object, annotations) => ({
  ...object,
  metadata: { ...object.metadata, annotations: { 'helm.sh/hook': 'test', ...annotations } },
});
const testPod = (name, image) => ({
  apiVersion: 'v1',
  kind: 'Pod',
  metadata: { name },
  spec: { restartPolicy: 'Never', containers: [{ name: 'main', image }] },
});
const chartSpec = (chart) => ({
  ...APP,
  version: '1.0.0',
  source: { helm: { repository: `${sources.url}/public/${chart}`, chart } },
  verify: [{ name: 'chart', helmTest: true }],
});
const createdIn = (namespace, resource) =>
  rig.management
    .writes()
    .filter((write) => write.namespace === namespace && write.resource === resource && write.verb === 'patch')
    .map(({ name }) => name);

describe.concurrent("a chart's tests", () => {
  test('run by weight, fail an upgrade, and leave only what was there before', async () => {
    const chart = (version, image) =>
      sources.chart('tested', version, {
        'templates/all.yaml': yaml(
          deployment('app', { image: 'app:{{ .Chart.Version }}' }),
          hook(configMap('shared', {}), { 'helm.sh/hook': 'pre-install,test', 'helm.sh/hook-weight': '-1' }),
          hook(configMap('script', {}), {
            'helm.sh/hook-weight': '-1',
            'helm.sh/hook-delete-policy': 'hook-succeeded',
          }),
          hook(testPod('a-last', image), { 'helm.sh/hook-weight': '5' }),
          hook(testPod('z-first', 'check'), { 'helm.sh/hook': 'test-success' }),
        ),
      });
    await chart('1.0.0', 'check');
    await chart('2.0.0', 'crashing');
    // An earlier `helm test` has left its pod.
    await rig.management.apply(namespace('tested'));
    const { metadata, ...leftover } = hook(testPod('z-first', 'crashing'));
    await eventually(() => rig.management.apply({ ...leftover, metadata: { ...metadata, namespace: 'tested' } }));

    const addon = await rig.addon('tested', chartSpec('tested'));
    expect((await addon.passes('1.0.0')).verifications[0].message).toBe("The chart's 2 tests have passed.");
    expect(createdIn('tested', 'pods').slice(-2)).toEqual(['z-first', 'a-last']);
    await addon.patch({ version: '2.0.0' });
    const { message } = await addon.reaches('Failed', { reason: 'UpgradeRolledBack', version: '1.0.0' });
    expect(message).toMatch(/Check chart failed: Pod tested\/a-last: .*exited with code 1/);
    await leavesNothing('tested');
    expect(await rig.management.get('ConfigMap', 'tested/script')).toBeUndefined();
    expect(await rig.management.get('ConfigMap', 'tested/shared')).toBeDefined();
  });

  test("are skipped if there are none, and never replace someone else's object", async () => {
    await sources.chart('untested', '1.0.0', { 'templates/all.yaml': yaml(configMap('app', {})) });
    await sources.chart('untested', '2.0.0', {
      'templates/all.yaml': yaml(configMap('app', {}), hook(configMap('a-theirs', {})), hook(testPod('test', 'check'))),
    });
    const addon = await rig.addon('untested', { ...chartSpec('untested'), adoption: 'Always' });
    expect((await addon.passes('1.0.0')).verifications).toMatchObject([{ outcome: 'Skipped' }]);
    await addon.hasEvent({ type: 'Warning', reason: 'VerificationSkipped' });

    await rig.management.apply(configMap('a-theirs', { a: 'b' }, { namespace: 'untested' }));
    await addon.patch({ version: '2.0.0', verify: [{ name: 'chart', helmTest: true, timeout: '1s' }] });
    await addon.reaches('Failed', { version: '1.0.0', message: expect.stringContaining('exists and is no hook') });
    expect((await rig.management.get('ConfigMap', 'untested/a-theirs')).data).toEqual({ a: 'b' });
  });
});

const queryCheck = (name, fields) => ({
  name,
  prometheus: { query: 'vector(0)', condition: 'result < 0.01', ...fields },
});
const ZERO = JSON.stringify({ status: 'success', data: { resultType: 'scalar', result: [0, '0'] } });

describe.concurrent('a query', () => {
  test.skipIf(!PROMETHEUS)('is asked of a real Prometheus', async () => {
    const metrics = {
      'errors{version="v1"}': 0.001,
      'errors{version="v2",pod="a"}': 0,
      'errors{version="v2",pod="b"}': 0,
    };
    for (let index = 0; index < 5000; index++) metrics[`wide{index="${index}",pad="${'x'.repeat(200)}"}`] = 1;
    const url = await startPrometheus(rig, metrics);
    const verify = [queryCheck('errors', { url, query: 'errors{version="${VERSION}"}' })];
    const addon = await rig.addon('query', { ...APP, verify });
    expect((await addon.passes('v1')).verifications[0].message).toBe(
      'The query gives 0.001, which meets result < 0.01.',
    );

    // The condition holds at first, and breaks during probation.
    await addon.patch({ version: 'v2', health: { probation: '40s' } });
    await addon.reaches('Running', {
      version: 'v2',
      verifications: [{ message: expect.stringContaining('gives 0,') }],
    });
    metrics['errors{version="v2",pod="b"}'] = 0.5;
    await addon.reaches('Failed', { ...ROLLED_BACK, message: expect.stringContaining('gives 0.5 for 1 of 2 series') });

    await addon.patch({ version: 'v3', health: { probation: '0s' }, verify: [{ ...verify[0], timeout: '2s' }] });
    await addon.reaches('Failed', { ...ROLLED_BACK, message: expect.stringContaining('The query gives no data') });

    const ask = (promql) => askPrometheus({ address: { url: new URL(url) }, promql }, { trusted: true });
    expect(await Promise.all(['0/0', '-1/0', 'errors[1m]', 'errors{', 'wide', 'count(wide)'].map(ask))).toEqual([
      { values: [NaN] },
      { values: [-Infinity] },
      { unusable: expect.stringContaining('instant vector') },
      { unusable: expect.stringContaining('rejects the query (400)') },
      { unusable: expect.stringContaining('1 MiB') },
      { values: [5000] },
    ]);
  });

  test('waits through an outage, and its credentials reach no status or history', async () => {
    const verify = [
      queryCheck('errors', { url: `${sources.url}/private/prometheus`, secretRef: { name: 'prometheus' } }),
    ];
    const addon = await rig.addon('outage', { ...APP, verify: [{ ...verify[0], timeout: '1s' }] });
    const waits = (cause) =>
      addon.reaches('Running', {
        Ready: 'True',
        reason: 'PrometheusUnavailable',
        message: expect.stringMatching(cause),
      });
    const login = (fields) => rig.management.apply(secret('prometheus', fields, { namespace: 'fitout-system' }));
    await waits(/Secret fitout-system\/prometheus does not exist/);
    await eventually(async () => {
      const samples = samplesOf((await operator.get('/metrics')).body);
      expect(samples).toContainEqual(expect.objectContaining({ addon: addon.id, problem: 'Unverified' }));
    });
    sources.files.set('/private/prometheus/api/v1/query', ZERO);
    await login({ ...LOGIN, password: 'wrong-horse' });
    await waits(/denies access \(401\)/);
    await login(LOGIN);
    await addon.passes('v1');
    await addon.hasEvent({ reason: 'VerificationPassed', message: expect.stringContaining('gives 0') });
    const seen = textOf([await addon.histories(), await addon.events(), await addon.status()]);
    expect(seen).not.toMatch(/-horse|a secret body|vector\(0\)/);
  });

  test("through a Service that is slow, or answers too much, leaves the cluster's other requests alone", async () => {
    const client = new KubeClient({
      name: 'a cluster',
      credentials: { server: sources.url },
      breaker: new CircuitBreaker(),
    });
    const ask = (name, answer) => {
      sources.files.set(`/api/v1/namespaces/a/services/${name}:80/proxy/api/v1/query`, answer);
      return askPrometheus(
        { address: { namespace: 'a', service: `${name}:80`, prefix: '' }, promql: 'up' },
        { client },
      );
    };
    expect(await ask('slow', { send: () => undefined })).toEqual({ outage: expect.stringContaining('within 10s') });
    expect(await ask('good', ZERO)).toEqual({ values: [0] });
    expect(sources.requests.map(({ path }) => path)).not.toContain('/readyz');
    expect(await ask('large', ' '.repeat(2 ** 21))).toEqual({ unusable: expect.stringContaining('1 MiB') });
    expect(await ask('rejects', { code: 400 })).toEqual({ unusable: expect.stringContaining('400') });
    expect(await ask('absent', { code: 404 })).toEqual({ outage: 'Service a/absent:80 answered 404' });
  });

  test("and a Job of a tenant have only its account's rights, and no loopback address", async () => {
    await rig.management.apply(namespace('team'));
    await allow('team', 'install', 'get,create,patch,delete', 'configmaps');
    const verify = [
      jobCheck('job', 'check'),
      queryCheck('proxy', { service: 'team/prometheus:80' }),
      queryCheck('local', { url: `${sources.url}/tenant` }),
    ];
    const spec = {
      ...APP,
      source: inline(configMap('app')),
      targetNamespace: 'team',
      serviceAccountName: 'deployer',
      verify,
    };
    const addon = await rig.addon('tenant', spec, { namespace: 'team' });
    const shows = (...messages) =>
      addon.reaches('Running', { verifications: messages.map((text) => ({ message: expect.stringMatching(text) })) });
    await shows(/team:deployer" cannot get resource "jobs"/, /cannot get resource "services\/proxy"/, /loopback/);
    await allow('team', 'verify', 'get,create,patch,delete', 'jobs,services/proxy');
    await shows(/Its Job has completed/, /"prometheus" not found/, /loopback/);
    expect(sources.requests.filter(({ path }) => path.startsWith('/tenant'))).toEqual([]);
    await leavesNothing('team');
  });
});

test('the metrics count the checks that have ended', async () => {
  const samples = samplesOf((await operator.get('/metrics')).body);
  const counted = samples.filter(({ name, value }) => name === 'fitout_addon_verifications_total' && value > 0);
  expect(counted.map(({ outcome }) => outcome)).toEqual(['Passed', 'Failed', 'Skipped']);
});

test('a Job that ends while the operator is dead is not run again, and is deleted', async () => {
  const addon = await rig.addon('killed', { ...APP, verify: [endless('slow')] });
  await eventually(async () => expect(await rig.management.list('Pod', 'killed')).toHaveLength(2));
  await operator.stop('SIGKILL');
  const [pod] = await rig.management.list('Pod', 'killed', { labelSelector: 'app!=app' });
  await rig.management.patch('Pod', pod.metadata, { metadata: { annotations: behaving({ 'start-delay': '0s' }) } });
  await eventually(async () => expect((await jobsIn('killed'))[0].status.succeeded).toBe(1));
  rig.launch('run');
  await addon.passes('v1');
  expect(createdIn('killed', 'jobs')).toHaveLength(1);
  await leavesNothing('killed');
});
