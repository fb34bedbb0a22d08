import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { NativeConnection, Worker } from '@temporalio/worker';
import type { Registry } from 'prom-client';
import type { Log } from '../api/log.js';
import { troubleOf } from '../starter/trouble.js';
import { withMetrics } from './metrics/activities.js';
import { poll, type Readiness } from './readiness.js';
import { withClusterShares } from './shares.js';
import type { TemporalSettings } from './temporal-settings.js';

export interface WorkerOptions extends TemporalSettings {
  taskQueue: string;
  activities: object;
  /** How many workflows stay in memory. Any other must be replayed before it can act. */
  workflowCache: number;
  log: Log;
  readiness: Readiness;
  registry?: Registry;
}

/** An activity mostly waits for a cluster, so a slot is cheap. */
const SLOTS = { all: 500, forOneCluster: 100 };
const READY = 'temporal-worker';
const WAITING = 'The worker is waiting for Temporal.';

/**
 * Runs until the signal aborts, waiting for a Temporal that is not there yet and outlasting one that goes. Activities
 * then get time to finish, and those that do not are cancelled and left to the next worker.
 */
export async function runWorker(options: WorkerOptions, signal: AbortSignal): Promise<void> {
  const { log, readiness, registry } = options;
  const shared = withClusterShares(options.activities, SLOTS.forOneCluster);
  const activities = registry ? withMetrics(shared, registry) : shared;
  const stopped = () => signal.aborted;
  readiness.add(READY, () => false);
  let lastCause;
  while (!stopped()) {
    try {
      await serve({ ...options, activities }, signal);
    } catch (error) {
      const { cause, advice } = troubleOf(error);
      if (stopped()) log.warn({ cause }, 'The worker did not stop in order. Another will take over its work.');
      else if (cause !== lastCause) log.warn({ cause, advice }, WAITING);
      lastCause = cause;
      await sleep(1000, undefined, { signal }).catch(() => undefined);
    }
  }
}

async function serve(options: WorkerOptions, signal: AbortSignal): Promise<void> {
  const { connectionOptions, namespace, taskQueue, log, readiness } = options;
  const connection = await NativeConnection.connect(connectionOptions);
  const ask = (timeoutMs: number) =>
    connection.withDeadline(Date.now() + timeoutMs, () => connection.workflowService.describeNamespace({ namespace }));
  const closing = new AbortController();
  try {
    // Creating a worker compiles the bundle, which is too dear to repeat while a namespace is missing.
    await ask(10_000);
    const worker = await withSmallNursery(() => createWorker(connection, options));
    const running = worker.run();
    const answers = poll(ask, (error) => log.warn(troubleOf(error), WAITING), closing.signal);
    readiness.add(READY, () => worker.getState() === 'RUNNING' && answers());
    log.info({ namespace, taskQueue }, 'The worker is connected to Temporal.');
    const stop = () => {
      if (worker.getState() !== 'RUNNING') return;
      log.info({ activities: worker.getStatus().numInFlightActivities }, 'The worker is draining.');
      worker.shutdown();
    };
    if (signal.aborted) stop();
    signal.addEventListener('abort', stop, { signal: closing.signal });
    await running;
  } finally {
    closing.abort();
    await connection.close();
  }
}

/** The SDK has no option for its workflow thread's heap, whose young generation would otherwise take 32 MB. */
function withSmallNursery<T>(startThread: () => Promise<T>): Promise<T> {
  setFlagsFromString('--max-semi-space-size=4');
  return startThread().finally(() => setFlagsFromString('--max-semi-space-size=0'));
}

function createWorker(connection: NativeConnection, options: WorkerOptions): Promise<Worker> {
  const { namespace, taskQueue, activities } = options;
  return Worker.create({
    connection,
    namespace,
    taskQueue,
    activities,
    workflowBundle: { codePath: join(import.meta.dirname, '../workflow-bundle.js') },
    maxCachedWorkflows: options.workflowCache,
    // Few, so that a burst of addons is finished a few at a time and not begun all at once.
    maxConcurrentWorkflowTaskExecutions: 12,
    // A task queue has four partitions. With fewer pollers, a backlog on one can wait out a minute's poll of another.
    maxConcurrentWorkflowTaskPolls: 10,
    nonStickyToStickyPollRatio: 0.4,
    maxConcurrentActivityTaskExecutions: SLOTS.all,
    // After a crash, another worker takes over a workflow this soon.
    stickyQueueScheduleToStartTimeout: '1s',
    maxHeartbeatThrottleInterval: '2s',
    // Both fit within the 30 seconds that Kubernetes gives a pod by default.
    shutdownGraceTime: '15s',
    shutdownForceTime: '25s',
  });
}
