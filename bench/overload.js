// Gives a starter and a worker every kind of oversized input at once, each under the memory limit that the chart sets.
// It needs root and cgroup v1.
import { once } from 'node:events';
import { existsSync, mkdirSync, readFileSync, rmdirSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { gzipSync } from 'node:zlib';
import { execa } from 'execa';
import { parse } from 'yaml';
import { applyObjects } from '../dist/sandbox/apply.js';
import { FITOUT, sandboxEnv } from '../dist/sandbox/operator.js';
import { startProcess } from '../dist/sandbox/process.js';
import { ownCgroups } from '../test/real/rig/cgroups.js';
import { namesOf } from './install.js';
import { isReady, seconds, withSandbox } from './sandbox.js';
import { addonOf, NAMESPACE, serveRepository } from './workload.js';

const MIB = 2 ** 20;
const TENANTS = namesOf('tenant', 3);
const VALUES = parse(readFileSync(join(import.meta.dirname, '../deploy/chart/values.yaml'), 'utf8'));

export async function overload(_arguments, round) {
  const parent = ownCgroups().find(({ controllers }) => controllers.includes('memory'))?.dir;
  if (!parent || process.getuid() !== 0) console.error('Skipping overload, which needs root and cgroup v1.');
  if (!parent || process.getuid() !== 0 || round > 1) return {};
  const cgroups = ['starter', 'worker'].map((component) => join(parent, `fitout-bench-${process.pid}-${component}`));
  try {
    return await withSandbox({ operator: 'starter' }, async (sandbox) => {
      await sandbox.operator.stop();
      const [starter, worker] = ['starter', 'worker'].map((name, index) => startCapped(sandbox, name, cgroups[index]));
      const killed = Promise.race([starter.exited, worker.exited]).then(() => ({
        'overload, a process was killed': 1,
      }));
      const times = await Promise.race([killed, measure(sandbox)]);
      return { ...times, ...starter.figures(), ...worker.figures() };
    });
  } finally {
    for (const dir of cgroups.filter((one) => existsSync(one))) {
      // The programs of a worker that has been killed end by themselves, some time later.
      while (readFileSync(join(dir, 'cgroup.procs'), 'utf8')) await sleep(200);
      rmdirSync(dir);
    }
  }
}

function startCapped(sandbox, component, cgroup) {
  mkdirSync(cgroup);
  writeFileSync(
    join(cgroup, 'memory.limit_in_bytes'),
    String(parseInt(VALUES[component].resources.limits.memory) * 1024 * MIB),
  );
  const args = ['-c', `echo $$ >"$0/cgroup.procs" && exec "$@"`, cgroup, process.execPath, FITOUT, component];
  const env = sandboxEnv(sandbox.cluster.kubeconfigPath, sandbox.temporal.address, sandbox.programs);
  const logFile = join(sandbox.dir, `${component}.log`);
  const { exited, stop } = startProcess({ name: component, program: '/bin/sh', args, env, logFile });
  const read = (file, field) =>
    Number(new RegExp(`^${field} (\\d+)`, 'm').exec(readFileSync(join(cgroup, file), 'utf8'))[1]);
  let peak = 0;
  const sampler = setInterval(() => (peak = Math.max(peak, read('memory.stat', 'total_rss'))), 50);
  sandbox.track({ stop: () => (clearInterval(sampler), stop('SIGKILL')) });
  const figures = () => ({
    [`overload, the ${component}'s peak memory (MiB)`]: peak / MIB,
    [`overload, the ${component}'s OOM kills`]: read('memory.oom_control', 'oom_kill'),
  });
  return { exited, figures };
}

async function measure(sandbox) {
  const addons = await sandbox.watch('/apis/fitout.dev/v1alpha1/addons');
  const create = (namespace, name, spec) =>
    sandbox.create(`/apis/fitout.dev/v1alpha1/namespaces/${namespace}/addons`, addonOf(name, spec));
  const installOrdinary = (name) =>
    seconds(() => create(NAMESPACE, name, { serviceAccountName: 'default' }).then(() => addons.until(name, isReady)));
  const oversized = [
    ...(await endlessSources(sandbox)),
    ...(await greedyCharts(sandbox)),
    ...(await denseManifests(sandbox)),
  ];
  await applyObjects(sandbox.client, [
    {
      apiVersion: 'rbac.authorization.k8s.io/v1',
      kind: 'ClusterRoleBinding',
      metadata: { name: 'tenant-admin' },
      roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: 'cluster-admin' },
      subjects: [{ kind: 'ServiceAccount', namespace: NAMESPACE, name: 'default' }],
    },
  ]);
  await installOrdinary('warm');
  await annotatedConfigMaps(sandbox);

  const refused = seconds(() =>
    Promise.all(
      oversized.map(async ([namespace, name, spec]) => {
        await create(namespace, name, spec);
        await addons.until(name, ({ status }) => status.phase === 'InvalidConfig');
      }),
    ),
  );
  await sleep(10_000);
  return {
    'overload, an ordinary install meanwhile (s)': await installOrdinary('ordinary'),
    [`overload, all ${oversized.length} are refused (s)`]: await refused,
  };
}

async function endlessSources(sandbox) {
  const chunk = Buffer.alloc(MIB, '# and so on\n');
  const server = createServer((_request, response) => {
    const write = () =>
      response.destroyed || (response.write(chunk) ? setImmediate(write) : response.once('drain', write));
    write();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  sandbox.track({ stop: () => server.close().closeAllConnections() });
  const url = `http://127.0.0.1:${server.address().port}`;
  return namesOf('endless', 40).map((name) => ['fitout-system', name, { source: { http: { url: `${url}/${name}` } } }]);
}

/** Charts that take memory until they are stopped. */
async function greedyCharts(sandbox) {
  const [chart, repository] = ['greedy', 'repository'].map((folder) => join(sandbox.dir, folder));
  mkdirSync(join(chart, 'templates'), { recursive: true });
  writeFileSync(join(chart, 'Chart.yaml'), 'apiVersion: v2\nname: greedy\nversion: 1.0.0\n');
  const template = '{{ $all := list }}{{ range until 4000 }}{{ $all = append $all (repeat 1000000 "x") }}{{ end }}';
  writeFileSync(join(chart, 'templates/all.yaml'), template);
  await execa(sandbox.programs.helm, ['package', chart, '--destination', repository]);
  const source = { helm: { repository: await serveRepository(sandbox, repository), chart: 'greedy' } };
  return namesOf('greedy', 4).map((name) => ['fitout-system', name, { source }]);
}

/** For each tenant, a small ConfigMap that unpacks to more values than a parser has memory for. */
async function denseManifests(sandbox) {
  const packed = (tenant) =>
    gzipSync(`# ${tenant}\nkind: Dense\nitems: [${'[a],'.repeat(15 * MIB)}]`).toString('base64');
  await applyObjects(
    sandbox.client,
    TENANTS.flatMap((namespace) => [
      { apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace } },
      {
        apiVersion: 'v1',
        kind: 'ConfigMap',
        metadata: { name: 'dense', namespace },
        binaryData: { all: packed(namespace) },
      },
    ]),
  );
  const spec = { serviceAccountName: 'default', source: { configMap: { name: 'dense' } } };
  return TENANTS.map((namespace) => [namespace, `dense-${namespace}`, spec]);
}

/** ConfigMaps that no Addon names, with large annotations. The starter watches them, and must not keep them. */
async function annotatedConfigMaps(sandbox) {
  const annotations = { notes: 'x'.repeat(100_000) };
  for (const name of namesOf('annotated', 3000))
    await sandbox.create(`/api/v1/namespaces/${NAMESPACE}/configmaps`, { metadata: { name, annotations } });
}
