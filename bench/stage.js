// A fresh sandbox for one measurement.
import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client, Connection } from '@temporalio/client';
import { watchCollection } from '../dist/kube/watch/watch.js';
import { applyObjects } from '../dist/sandbox/apply.js';
import { startCluster } from '../dist/sandbox/cluster.js';
import { installCrds, sandboxEnv, startOperator } from '../dist/sandbox/operator.js';
import { freePort } from '../dist/sandbox/ports.js';
import { ensurePrograms } from '../dist/sandbox/programs.js';
import { startTemporal } from '../dist/sandbox/temporal.js';
import { NAMESPACE } from './workload.js';

export const FITOUT_API = '/apis/fitout.dev/v1alpha1/namespaces/fitout-system';

class Stage {
  #stops = [];

  async start({ operator, auditLog, metrics, flags = [] }) {
    this.dir = mkdtempSync(join(tmpdir(), 'fitout-bench-'));
    const programs = (this.programs = await ensurePrograms({ onProgress: console.error }));
    this.cluster = this.own(await startCluster({ programs, dir: join(this.dir, 'cluster'), name: 'bench', auditLog }));
    this.client = this.cluster.client;
    await applyObjects(this.client, [{ apiVersion: 'v1', kind: 'Namespace', metadata: { name: NAMESPACE } }]);
    if (!operator) return;
    this.temporal = this.own(await startTemporal({ programs, dir: join(this.dir, 'temporal') }));
    await installCrds(this.cluster);
    this.addons = await this.mirror(`${FITOUT_API}/addons`);
    if (metrics) this.httpAddress = `127.0.0.1:${await freePort()}`;
    this.args = ['run', ...flags, ...(metrics ? ['--http-address', this.httpAddress] : [])];
    this.launch();
  }

  async temporalClient() {
    const connection = await Connection.connect({ address: this.temporal.address });
    this.own({ stop: () => connection.close() });
    return new Client({ connection });
  }

  own(server) {
    this.#stops.push(() => server.stop());
    return server;
  }

  launch() {
    const env = sandboxEnv(this.cluster.kubeconfigPath, this.temporal.address, this.programs);
    const operator = startOperator({ args: this.args, env, logFile: join(this.dir, 'operator.log') });
    this.operator = operator;
    this.#stops.push(() => operator.stop('SIGKILL'));
  }

  /** A live view of a collection. `until(name, holds)` resolves as soon as that object satisfies it. */
  mirror(path) {
    const items = new Map();
    const waiters = new Map();
    const see = (type, object) => {
      const { name } = object.metadata;
      if (type === 'DELETED') items.delete(name);
      else items.set(name, object);
      for (const waiter of waiters.get(name) ?? []) waiter();
    };
    const until = (name, holds) =>
      new Promise((resolve, reject) => {
        const timer = setTimeout(
          () => reject(new Error(`${name} is stuck: ${items.get(name)?.status?.message}`)),
          20 * 60_000,
        ).unref();
        const waiter = () => {
          if (!items.has(name) || !holds(items.get(name))) return;
          waiters.get(name).delete(waiter);
          clearTimeout(timer);
          resolve(items.get(name));
        };
        waiters.set(name, (waiters.get(name) ?? new Set()).add(waiter));
        waiter();
      });
    return new Promise((resolve) => {
      const onList = (objects) => resolve(objects.forEach((object) => see('ADDED', object)) ?? { items, until });
      this.own(watchCollection(this.client, { path, onList, onEvent: see }));
    });
  }

  create(path, body) {
    return this.client.request({ method: 'POST', path, body });
  }

  /** The operator's resident memory now and at its peak, in MB, and the CPU seconds that it has used. Linux only. */
  usage() {
    const status = readFileSync(`/proc/${this.operator.pid}/status`, 'utf8');
    const megabytes = (field) => (Number(new RegExp(`${field}:\\s+(\\d+)`).exec(status)[1]) * 1024) / 1e6;
    const [user, system] = readFileSync(`/proc/${this.operator.pid}/stat`, 'utf8')
      .split(') ')[1]
      .split(' ')
      .slice(11, 13);
    const ticks = Number(execFileSync('getconf', ['CLK_TCK']));
    return { memory: megabytes('VmRSS'), peak: megabytes('VmHWM'), cpu: (Number(user) + Number(system)) / ticks };
  }

  /** How many requests that can write, dry runs included, the operator has made. Needs `auditLog`. */
  writes() {
    return readFileSync(this.cluster.auditLogPath, 'utf8').split('"userAgent":"fitout"').length - 1;
  }

  async stop() {
    await Promise.all(this.#stops.map((stop) => stop()));
    rmSync(this.dir, { recursive: true, force: true, maxRetries: 5 });
  }
}

export async function onStage(options, measure) {
  const stage = new Stage();
  try {
    await stage.start(options);
    // A new API server is still busy with its own start-up.
    await sleep(1000);
    return await measure(stage);
  } finally {
    await stage.stop();
  }
}

export async function seconds(work) {
  const start = performance.now();
  await work();
  return (performance.now() - start) / 1000;
}

export function median(values) {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)];
}

export function isReady({ metadata, status }) {
  return (
    status.observedGeneration === metadata.generation &&
    status.conditions?.some((one) => one.type === 'Ready' && one.status === 'True')
  );
}
