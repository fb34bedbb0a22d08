import { setFlagsFromString } from 'node:v8';
import { Registry } from 'prom-client';
import { createActivities } from '../activities/index.js';
import { createRequestActivities } from '../activities/requests.js';
import { createSetActivities } from '../activities/sets/index.js';
import { initialStarterHealth } from '../api/starter-health.js';
import { connectToManagement } from '../kube/auth/management.js';
import { runStarter } from '../starter/index.js';
import { lazyClient } from '../starter/temporal.js';
import { createDependencies } from './dependencies.js';
import { serveHttp } from './http.js';
import { createLog, installTemporalRuntime } from './log.js';
import { registerProcessMetrics } from './metrics/process.js';
import { temporalMetrics } from './metrics/temporal.js';
import type { Component, OperatorOptions } from './options.js';
import { pollKubernetes, Readiness } from './readiness.js';
import { temporalSettings } from './temporal-settings.js';
import { runWorker } from './worker.js';

/** Runs the given halves of the operator until the signal aborts. */
export async function runOperator(halves: Component[], options: OperatorOptions, signal: AbortSignal): Promise<void> {
  const { taskQueue, signalWrites = true, resync: resyncMs = 30 * 60_000, watchTimeout: watchTimeoutMs } = options;
  const { workflowCache = 1200 } = options;
  // With memory to spare, V8 lets a heap grow to four times what is live before it collects.
  setFlagsFromString('--heap-growing-percent=15');
  const log = createLog(options.logLevel);
  const parts = createDependencies(connectToManagement(options).client, options, log);
  const temporal = temporalSettings(process.env);
  const vitals = initialStarterHealth();
  const readiness = new Readiness();
  readiness.add('process', () => !signal.aborted);
  let registry: Registry | undefined;
  if (options.httpAddress) {
    registry = new Registry();
    registerProcessMetrics(registry, readiness);
    readiness.add('kubernetes', () => false);
    await serveHttp(options.httpAddress, { readiness, registry, log });
    readiness.add('kubernetes', pollKubernetes(parts.management, log, signal));
  }

  const run = {
    async starter() {
      readiness.add('temporal-starter', () => !vitals.temporalDown);
      const client = lazyClient(temporal.connectionOptions, temporal.namespace);
      await Promise.all([
        runStarter({ ...parts, client, taskQueue, resyncMs, watchTimeoutMs, vitals, registry }, signal),
        ...parts.integrations.map(async (integration) =>
          integration.run?.({ kinds: parts.kinds, starterHealth: vitals }, signal),
        ),
      ]);
    },
    async worker() {
      installTemporalRuntime(log, registry && temporalMetrics(registry));
      const given = { ...parts, signalWrites };
      const activities = {
        ...createActivities(given),
        ...createSetActivities(given),
        ...createRequestActivities(given),
      };
      await runWorker({ ...temporal, taskQueue, activities, workflowCache, log, readiness, registry }, signal);
    },
  };
  await Promise.all(halves.map((half) => run[half]()));
}
