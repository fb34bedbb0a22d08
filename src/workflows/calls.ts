// How workflows call activities. Those return their faults, so Temporal's retries only make up for a worker that died.
import {
  ActivityFailure,
  isCancellation,
  proxyActivities,
  proxyLocalActivities,
  TemporalFailure,
  type ActivityInterfaceFor,
} from '@temporalio/workflow';
import type { LocalActivities, Outcome, RemoteActivities } from '../api/activities.js';
import type { RequestActivities, SetActivities } from '../api/set-activities.js';

/** For short work on the management cluster. The summary is what Temporal UI shows. */
export function localActivities(summary: string): ActivityInterfaceFor<LocalActivities & RequestActivities> {
  return proxyLocalActivities<LocalActivities & RequestActivities>({
    summary,
    startToCloseTimeout: '1m',
    retry: { maximumAttempts: 2 },
  });
}

/** For work that may take long, or that should have a row of its own in the history. */
export function activities(summary: string): ActivityInterfaceFor<RemoteActivities & SetActivities> {
  return proxyActivities<RemoteActivities & SetActivities>({
    summary,
    startToCloseTimeout: '10m',
    heartbeatTimeout: '6s',
    cancellationType: 'WAIT_CANCELLATION_COMPLETED',
    retry: { maximumAttempts: 3, initialInterval: '200ms' },
  });
}

/** The activity's outcome, which is an outage if no worker finished it. The workflow's cancellation is passed on. */
export async function outcomeOrOutage<T>(step: string, call: Promise<Outcome<T>>): Promise<Outcome<T>> {
  try {
    return await call;
  } catch (error) {
    if (isCancellation(error) || !(error instanceof TemporalFailure)) throw error;
    const cause = error instanceof ActivityFailure && error.cause ? error.cause.name : error.name;
    const message = `No worker finished the step "${step}" (${cause}). See the workers' logs.`;
    return { fault: { faultClass: 'outage', reason: 'OperatorError', message } };
  }
}
