import { execFile } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { Client, Connection } from '@temporalio/client';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { startCluster, type Cluster } from '../../src/sandbox/cluster.js';
import { isFree } from '../../src/sandbox/ports.js';
import { ensurePrograms } from '../../src/sandbox/programs.js';
import { START_DELAY_ANNOTATION } from '../../src/sandbox/simulator/annotations.js';
import type { Pod } from '../../src/sandbox/simulator/objects.js';
import { startTemporal, type TemporalOptions } from '../../src/sandbox/temporal.js';

const run = promisify(execFile);
const programs = await ensurePrograms();
const root = mkdtempSync(join(tmpdir(), 'fitout-sandbox-'));
afterAll(() => rmSync(root, { recursive: true, force: true }));

const eventually = <T>(read: () => Promise<T>) => expect.poll(read, { timeout: 120_000, interval: 200 });

/** The servers that this file started with their data in `dir`. */
async function serversIn(dir: string): Promise<{ pid: number; command: string }[]> {
  const { stdout } = await run('ps', ['-A', '-ww', '-o', 'pid=,ppid=,args='], { maxBuffer: Infinity });
  const rows = stdout.split('\n').map((row) => row.trim().split(/\s+/));
  return rows
    .filter(([, parent, ...args]) => Number(parent) === process.pid && args.join(' ').includes(dir))
    .map(([pid, , command = '']) => ({ pid: Number(pid), command }));
}

async function expectOnlyLoopback(dir: string): Promise<void> {
  const sockets = await run('ss', ['-Htuanp'], { maxBuffer: Infinity }).catch(() => undefined);
  if (!sockets) return; // macOS has no ss.
  const pids = (await serversIn(dir)).map(({ pid }) => `pid=${pid},`);
  const rows = sockets.stdout.split('\n').filter((row) => pids.some((pid) => row.includes(pid)));
  expect(rows).not.toEqual([]);
  for (const row of rows) expect(row).toMatch(/ 127\.0\.0\.1:\d+ +(127\.0\.0\.1:\d+|0\.0\.0\.0:\*) /);
}

describe('Temporal', () => {
  async function start(options: Omit<TemporalOptions, 'programs'>) {
    const server = await startTemporal({ programs, ...options });
    onTestFinished(() => server.stop());
    const connection = Connection.lazy({ address: server.address });
    onTestFinished(() => connection.close());
    return { ...server, workflows: new Client({ connection }).workflow };
  }

  test('keeps its data in its folder', async () => {
    const dir = join(root, 'temporal');
    const first = await start({ dir, ui: true });
    await first.workflows.start('demo', { workflowId: 'kept', taskQueue: 'demo' });
    expect((await fetch(first.uiUrl!)).status).toBe(200);
    await expectOnlyLoopback(dir);
    await expect(start({ dir: join(root, 'late'), port: first.port })).rejects.toThrow('is already in use');
    await first.stop();
    expect(await serversIn(dir)).toEqual([]);

    const second = await start({ dir, port: first.port });
    expect((await second.workflows.getHandle('kept').describe()).status.name).toBe('RUNNING');
    await second.stop();

    const wiped = await start({ dir: join(root, 'wiped'), port: first.port });
    await expect(wiped.workflows.getHandle('kept').describe()).rejects.toThrow('not found');
  });

  test('recovers from an interrupted first start, and reports an unexpected exit', async () => {
    const dir = mkdtempSync(join(root, 'dying-'));
    await expect(startTemporal({ programs: { temporal: join(dir, 'absent') }, dir })).rejects.toThrow('code 127');
    writeFileSync(join(dir, 'temporal.db'), 'half a database');
    const { failed } = await start({ dir });
    process.kill((await serversIn(dir))[0]!.pid, 'SIGKILL');
    expect((await failed).message).toContain('temporal was killed by SIGKILL');
  });
});

describe('a cluster', () => {
  const options = { programs, dir: join(root, 'cluster'), name: 'demo', auditLog: true };
  let cluster: Cluster;
  beforeAll(async () => void (cluster = await startCluster(options)));
  afterAll(() => cluster?.stop());

  const PODS = '/api/v1/namespaces/default/pods';
  const JOBS = '/apis/batch/v1/namespaces/default/jobs';
  const create = (path: string, body: object) => cluster.client.request({ method: 'POST', path, body });
  const statusOf = async (path: string) => (await cluster.client.get(path))?.status;
  const containers = (image: string) => [{ name: 'main', image }];
  const createPod = (name: string, image: string, annotations = {}) =>
    create(PODS, { metadata: { name, annotations }, spec: { containers: containers(image) } });
  const createJob = (name: string, image: string, spec = {}) =>
    create(JOBS, {
      metadata: { name },
      spec: { template: { spec: { restartPolicy: 'Never', containers: containers(image) } }, ...spec },
    });
  const kubectl = async (...args: string[]) =>
    (
      await run(programs.kubectl, [
        `--kubeconfig=${cluster.kubeconfigPath}`,
        `--cache-dir=${join(root, 'kubectl')}`,
        ...args,
      ])
    ).stdout;

  /** A pod's phase and state, such as `Pending ImagePullBackOff`. */
  async function stateOf(name: string): Promise<string> {
    const { status } = await cluster.client.request<Pod>({ path: `${PODS}/${name}` });
    const ready = status.conditions?.some((condition) => condition.type === 'Ready' && condition.status === 'True');
    return `${status.phase} ${status.containerStatuses?.[0]?.state.waiting?.reason ?? (ready ? 'ready' : 'unready')}`;
  }

  test('has ready nodes without taints or addresses, and a private kubeconfig', async () => {
    const nodes = await kubectl(
      'get',
      'nodes',
      '-o',
      'jsonpath={range .items[*]}{.metadata.name}{.spec.taints}{.status.addresses} {.status.conditions[?(@.type=="Ready")].status} {end}',
    );
    expect(nodes).toBe('node-1 True node-2 True ');
    expect(statSync(cluster.kubeconfigPath).mode & 0o777).toBe(0o600);
    expect(readFileSync(cluster.kubeconfigPath, 'utf8')).toBe(cluster.kubeconfig);
    expect(cluster.kubeconfig).not.toContain(root);
  });

  test.each([
    ['deployments', { replicas: 2 }],
    ['statefulsets', { replicas: 2 }],
    ['daemonsets', {}],
  ])('rolls out, upgrades and deletes %s', async (resource, spec) => {
    const labels = { app: resource };
    const template = { metadata: { labels }, spec: { containers: containers('app:1') } };
    const images = () =>
      kubectl(
        'get',
        'pods',
        `--selector=app=${resource}`,
        '-o',
        'jsonpath={..containerStatuses[?(@.ready==true)].image}',
      );
    await create(`/apis/apps/v1/namespaces/default/${resource}`, {
      metadata: { name: resource },
      spec: { selector: { matchLabels: labels }, template, ...spec },
    });
    await kubectl('rollout', 'status', `${resource}/${resource}`);
    await kubectl('set', 'image', `${resource}/${resource}`, 'main=app:2');
    await kubectl('rollout', 'status', `${resource}/${resource}`);
    await eventually(images).toBe('app:2 app:2');
    await kubectl('delete', `${resource}/${resource}`, '--cascade=foreground');
    await eventually(images).toBe('');
  });

  test('completes, fails, times out and expires Jobs', async () => {
    await createJob('good', 'app');
    await createJob('bad', 'crashing', { backoffLimit: 0 });
    await createJob('late', 'unpullable', { activeDeadlineSeconds: 2 });
    await createJob('brief', 'app', { ttlSecondsAfterFinished: 0 });
    const ended = (type: string, reason: string) => ({
      conditions: expect.arrayContaining([expect.objectContaining({ type, reason })]),
    });
    await eventually(() => statusOf(`${JOBS}/good`)).toMatchObject(ended('Complete', 'CompletionsReached'));
    await eventually(() => statusOf(`${JOBS}/bad`)).toMatchObject(ended('Failed', 'BackoffLimitExceeded'));
    await eventually(() => statusOf(`${JOBS}/late`)).toMatchObject(ended('Failed', 'DeadlineExceeded'));
    await eventually(() => statusOf(`${JOBS}/brief`)).toBeUndefined();
  });

  test('holds pods back by image name and by annotation', async () => {
    await createPod('stuck', 'example/unpullable:1');
    await createPod('looping', 'example/crashing:1');
    await createPod('slow', 'app', { [START_DELAY_ANNOTATION]: '1000h' });
    await createPod('soon', 'app', { [START_DELAY_ANNOTATION]: '1s' });
    await eventually(() => stateOf('stuck')).toBe('Pending ImagePullBackOff');
    await eventually(() => stateOf('looping')).toBe('Running CrashLoopBackOff');
    await eventually(() => stateOf('soon')).toBe('Running ready');
    await eventually(() => stateOf('slow')).toBe('Pending ContainerCreating');

    await kubectl('annotate', 'pod/slow', `${START_DELAY_ANNOTATION}-`);
    await eventually(() => stateOf('slow')).toBe('Running ready');
  });

  test('binds volumes, counts quota, and empties a deleted namespace', async () => {
    const volume = { accessModes: ['ReadWriteOnce'] };
    const base = '/api/v1/namespaces/doomed';
    await kubectl('create', 'namespace', 'doomed');
    await kubectl('create', 'quota', 'limit', '--namespace=doomed', '--hard=secrets=1');
    await create('/api/v1/persistentvolumes', {
      metadata: { name: 'disk' },
      spec: { ...volume, capacity: { storage: '1Gi' }, csi: { driver: 'example', volumeHandle: 'disk' } },
    });
    await create(`${base}/persistentvolumeclaims`, {
      metadata: { name: 'data' },
      spec: { ...volume, resources: { requests: { storage: '1Gi' } } },
    });
    await eventually(() => statusOf(`${base}/persistentvolumeclaims/data`)).toMatchObject({ phase: 'Bound' });
    await eventually(() => statusOf(`${base}/resourcequotas/limit`)).toMatchObject({ used: { secrets: '0' } });
    await kubectl('delete', 'namespace/doomed', 'persistentvolume/disk');
  });

  test('audits writes, and only writes', async () => {
    const path = '/api/v1/namespaces/default/configmaps';
    const headers = { 'user-agent': 'audited' };
    await cluster.client.list({ path, headers });
    await cluster.client.request({ method: 'POST', path, headers, body: { metadata: { name: 'audited' } } });
    const events = async () => {
      const lines = readFileSync(cluster.auditLogPath!, 'utf8').split('\n').slice(0, -1);
      return lines.map((line) => JSON.parse(line)).filter(({ userAgent }) => userAgent === 'audited');
    };
    await eventually(events).toMatchObject([{ verb: 'create', stage: 'ResponseComplete', level: 'Metadata' }]);
  });

  test('uses only loopback', () => expectOnlyLoopback(options.dir));

  test("comes back from an outage, and leaves a started pod's status alone", async () => {
    await createPod('sick', 'app');
    await eventually(() => stateOf('sick')).toBe('Running ready');
    await cluster.client.patch(`${PODS}/sick/status`, { status: { conditions: [{ type: 'Ready', status: 'False' }] } });

    await cluster.stopApiServer();
    await expect(stateOf('sick')).rejects.toThrow('Cannot reach cluster demo');
    await Promise.all([cluster.startApiServer(), cluster.startApiServer()]);

    await createJob('after', 'app');
    await eventually(() => statusOf(`${JOBS}/after`)).toMatchObject({ succeeded: 1 });
    expect(await stateOf('sick')).toBe('Running unready');
    expect(await Promise.race([cluster.failed, 'alive'])).toBe('alive');
  });

  test('stops completely, keeps its data and credentials, and reports an unexpected exit', async () => {
    const { kubeconfig, server } = cluster;
    const port = Number(new URL(server).port);
    const { metadata } = await createPod('kept', 'app');
    await cluster.stop();
    expect(await serversIn(options.dir)).toEqual([]);
    expect(await isFree(port)).toBe(true);
    await expect(cluster.startApiServer()).rejects.toThrow('has been stopped');

    cluster = await startCluster({ ...options, port });
    expect(cluster.kubeconfig).toBe(kubeconfig);
    expect((await cluster.client.get(`${PODS}/kept`))?.metadata.uid).toBe(metadata.uid);

    process.kill(
      (await serversIn(options.dir)).find(({ command }) => command === programs.kubeScheduler)!.pid,
      'SIGKILL',
    );
    expect((await cluster.failed).message).toContain('cluster demo: kube-scheduler was killed by SIGKILL');
  });
});

test('a cluster that cannot start shows why, and leaves nothing running', async () => {
  const dir = mkdtempSync(join(root, 'broken-'));
  const kubeApiserver = join(dir, 'kube-apiserver');
  writeFileSync(kubeApiserver, '#!/bin/sh\necho "Error: unknown flag" >&2\nexit 1\n', { mode: 0o755 });
  await expect(startCluster({ programs: { ...programs, kubeApiserver }, dir, name: 'broken' })).rejects.toThrow(
    /kube-apiserver exited with code 1 while starting.*\n {2}Error: unknown flag/,
  );
  expect(await serversIn(dir)).toEqual([]);
});
