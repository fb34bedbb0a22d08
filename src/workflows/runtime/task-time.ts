// Keeps a workflow's clock the same in a replay as it was in the first run.
//
// If two workflow tasks in a row issue no command, and the second is renewed because a local activity is slow or a
// query is waiting, the SDK replays the second task with the time of its renewal. A decision that reads the clock can
// then differ, and the workflow is stuck. Here that happens when a signal arrives during an activity, and a local
// activity follows. So the workflow issues a command there, which changes nothing.
// See arch_docs/workflow_task_chunking.md in https://github.com/temporalio/sdk-rust
import { patched, upsertMemo, workflowInfo, type WorkflowInterceptors } from '@temporalio/workflow';

export function keepTaskTime(): WorkflowInterceptors {
  /** Set from the scheduling of an activity until the next timer or local activity. */
  let activity: { signalled: boolean; searchAttributes: unknown } | undefined;
  return {
    inbound: [
      {
        handleSignal(input, next) {
          if (activity) activity.signalled = true;
          return next(input);
        },
      },
    ],
    outbound: [
      {
        scheduleActivity(input, next) {
          activity = { signalled: false, searchAttributes: workflowInfo().typedSearchAttributes };
          return next(input);
        },
        startTimer(input, next) {
          activity = undefined;
          return next(input);
        },
        scheduleLocalActivity(input, next) {
          // An update of the search attributes replaces that object, and is a command already.
          const needsCommand =
            activity?.signalled && activity.searchAttributes === workflowInfo().typedSearchAttributes;
          // This removes a key that the memo does not have.
          if (needsCommand && patched('keep-task-time')) upsertMemo({ none: null });
          activity = undefined;
          return next(input);
        },
      },
    ],
  };
}
