// A signal that arrives during a run's last workflow task fails that task. The worker must then replay the run, and
// Temporal refuses every signal with "workflow is closing" until it has. A run therefore announces its end, and the
// starters keep their wake-ups for the next run. https://github.com/temporalio/temporal/issues/8097
import { patched, sleep, upsertMemo, workflowInfo } from '@temporalio/workflow';
import { CLOSING_RUN_MEMO } from '../../api/signals.js';

/** Lets a wake-up arrive that a starter sent just before it could see the memo. */
const DRAIN_MS = 1000;

/**
 * Call before `continueAsNew`. Afterwards, move the inbox into the carried state, and neither await anything else nor
 * decide again: once a run has failed to close, Temporal refuses signals during every workflow task that it has left.
 */
export async function announceContinueAsNew(): Promise<void> {
  if (!patched('announce-continue-as-new')) return;
  upsertMemo({ [CLOSING_RUN_MEMO]: workflowInfo().runId });
  await sleep(DRAIN_MS, { summary: 'Prepare to continue as new' });
}
