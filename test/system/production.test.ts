import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { Client } from '@temporalio/client';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { SEARCH_ATTRIBUTES } from '../../src/api/signals.js';
import { configMap, inline } from '../support/objects.js';
import { useRig } from '../support/rig.js';
import { launchServed } from '../support/served.js';
import { issueCertificate, startGateway } from '../support/temporal-gateway.js';
import { eventually } from '../support/wait.js';

const rig = useRig({ operator: false });
const source = inline(configMap('settings'));
const NO_ATTRIBUTES = /^Going without search attributes/;
let server, client;

beforeAll(async () => {
  server = issueCertificate(rig.dir, 'server');
  client = issueCertificate(rig.dir, 'client');
  for (const name of ['locked', 'keyed', 'clashing'])
    await rig.temporalCli(['operator', 'namespace', 'create', '--namespace', name]);
});

async function launch(...args) {
  const operator = await launchServed(rig, ...args);
  onTestFinished(() => operator.stop('SIGKILL'));
  return operator;
}

const workflowIn = (namespace, { id }) =>
  new Client({ connection: rig.temporalClient.connection, namespace }).workflow.getHandle(id);

const createAttributes = (namespace, names, type = 'Keyword') =>
  rig.temporalCli([
    ...['operator', 'search-attribute', 'create', '--namespace', namespace],
    ...names.flatMap((name) => ['--name', name, '--type', type]),
  ]);

const showsPhase = (namespace, addon) =>
  eventually(async () => {
    const { searchAttributes } = await workflowIn(namespace, addon).describe();
    expect(searchAttributes).toMatchObject({ AddonPhase: ['Running'] });
  });

describe('a production Temporal', () => {
  test('with mTLS, a namespace and task queue of our choice, and no right to list search attributes', async () => {
    const gateway = await startGateway(rig, { server, clientCa: client.ca, deny: /OperatorService/ });
    const operator = await launch('mtls', ['run', '--task-queue', 'edge'], {
      ...gateway.env,
      TEMPORAL_NAMESPACE: 'locked',
      TEMPORAL_TLS_SERVER_CA_CERT_PATH: server.ca,
      TEMPORAL_TLS_CLIENT_CERT_PATH: client.cert,
      TEMPORAL_TLS_CLIENT_KEY_DATA: readFileSync(client.key, 'utf8'),
    });
    await operator.ready();
    const before = await rig.running('before', { source });
    const { taskQueue, searchAttributes } = await workflowIn('locked', before).describe();
    expect(taskQueue).toBe('edge');
    expect(searchAttributes).not.toHaveProperty('AddonName');

    // The warning's command is the one that an administrator needs.
    const { advice } = await operator.logs(NO_ATTRIBUTES);
    await rig.temporalCli(advice.split('run: temporal ')[1].split(' '));
    await operator.logs(/^The search attributes now exist/);
    const after = await rig.running('after', { source });
    await showsPhase('locked', after);

    await workflowIn('locked', before).terminate();
    await before.patch({ version: 'v2' });
    await before.reaches('Running', { version: 'v2' });
    await showsPhase('locked', before);

    // Cancelling, like terminating, ends the workflow and leaves the addon to the next one.
    await workflowIn('locked', after).cancel();
    await expect(workflowIn('locked', after).result()).rejects.toThrow(/cancel/i);
    expect(await rig.management.get('ConfigMap', 'after/settings')).toBeDefined();

    await Promise.all([before.remove(), after.remove()]);
    expect(operator.lines(NO_ATTRIBUTES)).toHaveLength(1);
    expect(gateway.denied).toHaveLength(1);
    expect(operator.text()).not.toContain(readFileSync(client.key, 'utf8').split('\n')[1]);
  });

  test('with TLS and an API key that may not register the search attributes that are missing', async () => {
    await createAttributes('keyed', SEARCH_ATTRIBUTES.slice(0, 2));
    const gateway = await startGateway(rig, { server, apiKey: 'sesame-1234', deny: /AddSearchAttributes/ });
    const operator = await launch('key', ['run'], {
      ...gateway.env,
      TEMPORAL_NAMESPACE: 'keyed',
      TEMPORAL_TLS_SERVER_CA_CERT_PATH: server.ca,
      TEMPORAL_API_KEY: 'sesame-1234\n',
    });
    await (await rig.running('keyed', { source })).remove();
    expect(operator.lines(NO_ATTRIBUTES)).toHaveLength(1);
    expect(operator.text() + (await operator.get('/metrics')).body).not.toContain('sesame');
  });

  test('where a search attribute has another type', async () => {
    await createAttributes('clashing', ['AddonVersion'], 'Int');
    const operator = await launch('clash', ['run'], { TEMPORAL_NAMESPACE: 'clashing' });
    await (await rig.running('clash', { source })).remove();
    expect(operator.lines(NO_ATTRIBUTES)).toMatchObject([{ cause: expect.stringContaining('AddonVersion') }]);
  });

  test.each([
    ['key', () => ({ TEMPORAL_API_KEY: 'sesame-9999' }), 'TEMPORAL_API_KEY'],
    ['authority', () => ({ TEMPORAL_TLS_SERVER_CA_CERT_PATH: client.ca }), 'TEMPORAL_TLS_*'],
    ['namespace', () => ({ TEMPORAL_NAMESPACE: 'absent' }), 'Create the namespace'],
  ])('that is given the wrong %s leaves the operator alive, unready and explicit', async (name, wrong, advice) => {
    const gateway = await startGateway(rig, { server, apiKey: 'sesame-1234' });
    const right = { ...gateway.env, TEMPORAL_API_KEY: 'sesame-1234', TEMPORAL_TLS_SERVER_CA_CERT_PATH: server.ca };
    const operator = await launch(`wrong-${name}`, ['run'], { ...right, ...wrong() });
    for (const half of [/^The starter is waiting/, /^The worker is waiting/]) {
      await eventually(() => expect(operator.lines(half).at(-1).advice).toContain(advice));
    }
    expect((await operator.get('/healthz')).code).toBe(200);
    expect(await operator.get('/readyz')).toEqual({
      code: 503,
      body: expect.stringContaining('temporal-starter: not ready\ntemporal-worker: not ready'),
    });
    expect(operator.text()).not.toMatch(/sesame|\bat .*\.js:\d/);
    expect(await operator.stop()).toEqual({ code: 0, signal: null });
  });

  test('is not tried with a setting that can never work', async () => {
    const env = { TEMPORAL_TLS_SERVER_CA_CERT_PATH: `${rig.dir}/absent.crt` };
    expect(await rig.fitout(['worker'], { env })).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/^fitout: Temporal's settings are wrong: .*absent.crt cannot be read.*\n$/),
    });
  });
});

describe('signals as tctl encodes them', () => {
  let operator, addon;
  beforeAll(async () => {
    operator = await launchServed(rig, 'tctl', ['run']);
    addon = await rig.running('tctl', { source });
  });
  afterAll(async () => {
    await addon.remove();
    await operator.stop();
  });

  const json = (text) => ({ metadata: { encoding: Buffer.from('json/plain') }, data: Buffer.from(text) });
  const nil = { metadata: { encoding: Buffer.from('binary/null') } };
  const send = (signalName, ...payloads) =>
    rig.temporalClient.workflowService.signalWorkflowExecution({
      namespace: 'default',
      workflowExecution: { workflowId: addon.id },
      signalName,
      input: payloads.length > 0 ? { payloads } : undefined,
      identity: 'tctl@laptop',
    });

  test('are obeyed', async () => {
    await send('upgrade', json('"v2"'));
    await addon.reaches('Running', { version: 'v2' });
    // Go sorts an object's keys and escapes HTML's characters.
    await send('upgrade', json('{"ifGeneration":2,"version":"v3\\u0026b"}'));
    await addon.reaches('Running', { version: 'v3&b' });
    await send('rollback', json('{"revision":1}'));
    await addon.reaches('Running', { version: 'v1', reason: 'RolledBack' });
    await send('retry');
    await addon.reaches('Running', { version: 'v3&b', Ready: 'True' });
    await send('suspend', nil);
    await addon.reaches('Running', { reason: 'Suspended' });
    await send('resume');
    await addon.reaches('Running', { reason: 'Healthy' });
  });

  test.each([
    ['--input 1.10', [json('1.1')], 'in quotes'],
    ['--input null', [nil], 'its input must be'],
    ['two inputs', [json('"v8"'), json('"v9"')], 'more than one input'],
  ])('are refused with %s', async (_, payloads, why) => {
    const { spec } = await addon.get();
    await send('upgrade', ...payloads);
    await addon.hasEvent({ type: 'Warning', reason: 'SignalRejected', message: expect.stringContaining(why) });
    expect((await addon.get()).spec).toEqual(spec);
  });
});

test('SIGTERM lets a running activity finish', async () => {
  // A way to the cluster on which connections wait until the gate opens.
  let open;
  const opened = new Promise((resolve) => (open = resolve));
  const { kubeconfig } = rig.management.cluster;
  const [address, port] = /127\.0\.0\.1:(\d+)/.exec(kubeconfig);
  const gate = createServer(async (socket) => {
    socket.on('error', () => undefined);
    await opened;
    socket.pipe(connect(Number(port), '127.0.0.1').on('error', () => socket.destroy())).pipe(socket);
  });
  await once(gate.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void gate.close());

  const [worker] = await Promise.all([launch('worker', ['worker']), launch('starter', ['starter'])]);
  await worker.ready();
  await rig.register('gated', kubeconfig.replace(address, `127.0.0.1:${gate.address().port}`));
  const addon = await rig.addon('drained', { source, cluster: 'gated' });
  await eventually(async () => {
    const [activity] = (await addon.workflow.describe()).raw.pendingActivities;
    expect(activity.activityType.name).toBe('applyInputs');
    expect(activity.lastHeartbeatTime).toBeTruthy();
  });

  const exit = worker.stop('SIGTERM');
  expect(await worker.logs(/^The worker is draining/)).toMatchObject({ activities: 1 });
  expect([(await worker.get('/healthz')).code, (await worker.get('/readyz')).code]).toEqual([200, 503]);
  open();
  expect(await exit).toEqual({ code: 0, signal: null });

  expect(await rig.management.get('ConfigMap', 'drained/settings')).toBeDefined();
  const { events } = await addon.workflow.fetchHistory();
  const { result } = events.findLast(
    (event) => event.activityTaskCompletedEventAttributes,
  ).activityTaskCompletedEventAttributes;
  expect(JSON.parse(Buffer.from(result.payloads[0].data))).toHaveProperty('value');
});
