// Checks that workflows run, for the readiness probe and the CLI. api/heartbeat.ts describes how.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '@temporalio/client';
import {
  BEAT,
  HEARTBEAT_INTERVAL_MS,
  HEARTBEAT_LEASE,
  HEARTBEAT_PROBLEM_ANNOTATION,
  HEARTBEAT_TIMEOUT_MS,
  HEARTBEAT_WORKFLOW,
  LEASES,
  type HeartbeatProblem,
} from '../api/heartbeat.js';
import type { Log } from '../api/log.js';
import type { KubeClient } from '../kube/client.js';
import { createIfAbsent, ignoring } from '../kube/errors.js';
import { rethrowAsFault } from '../kube/faults.js';
import { pathOf } from '../kube/paths.js';
import { explainTemporalError } from '../starter/temporal-errors.js';

export interface HeartbeatOptions {
  client: Client;
  taskQueue: string;
  log: Log;
  /** Where to keep the Lease. Only starters pass this, so the Lease also expires when none of them runs. */
  lease?: { management: KubeClient; namespace: string };
}

const RETRY_MS = 2000;
const ADVICE = 'Check that a worker runs with this --task-queue, and the health of Temporal and its database.';

/** Sends heartbeats until the signal aborts. Returns a function that says whether one has succeeded lately. */
export function startHeartbeat(options: HeartbeatOptions, signal: AbortSignal): () => boolean {
  const { log, lease } = options;
  // A new process gets the whole timeout for its first heartbeat, since its workers may be starting too.
  let lastBeat = performance.now();
  const isAlive = () => performance.now() - lastBeat < HEARTBEAT_TIMEOUT_MS;
  const logged = { stall: false, lease: false };

  void (async () => {
    while (!signal.aborted) {
      const failure = await beat(options);
      if (!failure) lastBeat = performance.now();
      const isStalled = failure?.problem === 'WorkflowsNotRunning' && !isAlive();
      if (isStalled && !logged.stall)
        log.warn({ cause: failure.cause, advice: ADVICE }, 'Temporal answers, but no workflow runs.');
      logged.stall = isStalled;
      if (lease) {
        logged.lease = await writeLease(lease, failure?.problem).then(
          () => false,
          (error: unknown) => {
            if (!logged.lease)
              log.warn(
                { cause: String(error) },
                'Could not write the Lease from which "fitout status" learns of outages.',
              );
            return true;
          },
        );
      }
      await sleep(failure ? RETRY_MS : HEARTBEAT_INTERVAL_MS, undefined, { signal }).catch(() => undefined);
    }
  })();
  return isAlive;
}

/** Sends one heartbeat, and says why if it fails. Temporal answers the query only after the signal has been handled. */
async function beat({
  client,
  taskQueue,
}: HeartbeatOptions): Promise<{ problem: HeartbeatProblem; cause: string } | undefined> {
  const withDeadline = <T>(call: () => Promise<T>) => client.withDeadline(Date.now() + HEARTBEAT_INTERVAL_MS, call);
  try {
    await withDeadline(async () => {
      const workflow = await client.workflow.signalWithStart(HEARTBEAT_WORKFLOW, {
        // A running workflow stays on its queue, so each queue has its own.
        workflowId: `${HEARTBEAT_WORKFLOW}/${taskQueue}`,
        taskQueue,
        signal: BEAT,
        signalArgs: [],
        workflowTaskTimeout: '6s',
        staticSummary: 'Shows Fitout that workflows run',
      });
      await workflow.query(BEAT);
    });
    return undefined;
  } catch (error) {
    const problem = await withDeadline(() =>
      client.workflowService.describeNamespace({ namespace: client.options.namespace }),
    ).then(
      () => 'WorkflowsNotRunning' as const,
      () => 'TemporalUnreachable' as const,
    );
    return { problem, cause: explainTemporalError(error).cause };
  }
}

/** Renews the Lease, or else notes the problem on it. Its time is the API server's, as in the CLI. */
async function writeLease(
  { management, namespace }: NonNullable<HeartbeatOptions['lease']>,
  problem: HeartbeatProblem | undefined,
): Promise<void> {
  const key = { namespace, name: HEARTBEAT_LEASE };
  const client = management.within(HEARTBEAT_INTERVAL_MS);
  // The API server wants six decimals.
  const now = new Date(Date.now() + management.clockSkew).toISOString().replace('Z', '000Z');
  const spec = { leaseDurationSeconds: HEARTBEAT_TIMEOUT_MS / 1000, ...(!problem && { renewTime: now }) };
  const annotations = problem && { [HEARTBEAT_PROBLEM_ANNOTATION]: problem };
  const patch = { metadata: { annotations: annotations ?? { [HEARTBEAT_PROBLEM_ANNOTATION]: null } }, spec };
  const asFault = rethrowAsFault({ kind: LEASES.kind, ...key });
  if (await client.patch(pathOf(LEASES, key), patch).catch(ignoring(404)).catch(asFault)) return;
  const body = { apiVersion: LEASES.apiVersion, kind: LEASES.kind, metadata: { ...key, annotations }, spec };
  const path = pathOf(LEASES, { namespace });
  await createIfAbsent(() => client.request({ method: 'POST', path, body })).catch(asFault);
}
