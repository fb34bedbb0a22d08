import type { WorkflowInterceptors } from '@temporalio/workflow';
import { refuseEarlyQueries } from './early-query.js';
import { keepTaskTime } from './task-time.js';

/** The SDK calls this once for each run. Both interceptors make sure that a later replay decides as this run does. */
export function interceptors(): WorkflowInterceptors {
  return { ...keepTaskTime(), internals: [refuseEarlyQueries()] };
}
