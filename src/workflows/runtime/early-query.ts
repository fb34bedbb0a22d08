// Keeps a query from changing what a workflow does.
//
// To answer a query, the SDK may replay a history that ends in events for which no workflow task has started yet. It
// runs the workflow on those events, at the time of the previous task, and keeps that run in its cache. The next task
// then records what the run decided. A later replay sees the events at their task's time, may decide otherwise, and is
// stuck. A query that fails is the only way to have the SDK drop the run before that task.
import { workflowInfo, type WorkflowInternalsInterceptor } from '@temporalio/workflow';
import { HEARTBEAT_WORKFLOW } from '../../api/heartbeat.js';

export function refuseEarlyQueries(): WorkflowInternalsInterceptor {
  let previous = { time: '', historyLength: 0 };
  let isAheadOfTasks = false;
  return {
    activate(input, next) {
      const { historyLength, unsafe, workflowType } = workflowInfo();
      const jobs = input.activation.jobs ?? [];
      if (!jobs.some((job) => job.queryWorkflow)) {
        // Each workflow task moves the clock on, so new events at the same time have come without one.
        const { seconds, nanos } = input.activation.timestamp ?? {};
        const time = `${String(seconds)}.${String(nanos)}`;
        isAheadOfTasks = unsafe.isReplaying && time === previous.time && historyLength > previous.historyLength;
        previous = { time, historyLength };
      } else if (isAheadOfTasks && workflowType !== HEARTBEAT_WORKFLOW) {
        // The heartbeat is left out because it reads no clock, and a query that fails would count as an outage.
        throw new Error('The workflow has events that no worker has handled yet. Send the query again.');
      }
      next(input);
    },
  };
}
