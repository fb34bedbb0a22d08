import { Context } from '@temporalio/activity';
import type { Outcome } from '../api/activities.js';
import { Fault } from '../api/fault.js';
import { workflowLogField, type Log } from '../api/log.js';
import { workflowIdOf, type AddonRef } from '../api/names.js';
import { ApiError } from '../kube/errors.js';

const HEARTBEAT_MS = 2000;

/**
 * Runs an activity's work, with heartbeats, and turns whatever it throws into a value. An error that nobody expected
 * could say anything, so only the log gets its words.
 */
export async function outcomeOf<T>(
  log: Log,
  ref: AddonRef,
  work: (signal: AbortSignal) => Promise<T>,
): Promise<Outcome<T>> {
  const context = Context.current();
  const { isLocal, activityType, startToCloseTimeoutMs } = context.info;
  const stopper = new AbortController();
  context.cancellationSignal.addEventListener('abort', () => stopper.abort());
  const deadline = setTimeout(() => stopper.abort(), startToCloseTimeoutMs * 0.95);
  const pulse = isLocal ? undefined : setInterval(() => context.heartbeat(), HEARTBEAT_MS);
  try {
    return { value: await work(stopper.signal) };
  } catch (error) {
    // A worker that is shutting down leaves the work to the next one.
    context.cancellationSignal.throwIfAborted();
    const fields = { ...workflowLogField(workflowIdOf(ref)), activity: activityType };
    if (error instanceof Fault && !stopper.signal.aborted) {
      const { faultClass, reason, message } = error;
      // When the management cluster refuses, no status can say so.
      log[isLocal && faultClass !== 'outage' ? 'warn' : 'debug']({ ...fields, reason }, message);
      return { fault: { faultClass, reason, message } };
    }
    if (error instanceof ApiError) {
      const message = `The step ${activityType} failed: ${error.message}.`;
      log.warn(fields, message);
      return { fault: { faultClass: 'outage', reason: 'ServerError', message } };
    }
    log.error({ ...fields, err: error }, 'An activity failed unexpectedly.');
    const what = stopper.signal.aborted ? 'it ran out of time' : 'an internal error';
    const message = `The step ${activityType} failed: ${what}. See the workers' logs.`;
    return { fault: { faultClass: 'outage', reason: 'OperatorError', message } };
  } finally {
    clearTimeout(deadline);
    clearInterval(pulse);
  }
}
