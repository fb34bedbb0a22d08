import { continueAsNew, defineQuery, patched, setHandler, workflowInfo } from '@temporalio/workflow';
import type { AddonRef } from '../api/names.js';
import { STATUS_QUERY } from '../api/signals.js';
import type { AddonStatus } from '../api/status.js';
import { advance, receive } from './advance.js';
import { announceContinueAsNew } from './continue-as-new.js';
import { nextStep } from './decide.js';
import { display } from './display.js';
import { Inbox } from './inbox.js';
import { perform } from './perform.js';
import { acknowledgeRequest, takeRequest, type RequestState } from './requests.js';
import { initialState, isLoaded, type State } from './state.js';
import { statusOf } from './status.js';

/**
 * A worker holds a whole run in memory, or else replays it before it can react, so runs are kept short. They end
 * sooner at a routine check, where that cuts no change in two.
 */
const EVENTS_PER_RUN = { atRest: 100, busy: 200 };

/**
 * One addon, from its first sight to its removal. `nextStep` decides, `perform` acts and `advance` takes in the
 * result; only `perform` is not pure. `carried` and `request` are the state of the run before.
 */
export async function addon(ref: AddonRef, carried?: State, request: RequestState = {}): Promise<void> {
  let state = carried ?? initialState();
  const inbox = new Inbox(request);
  setHandler(defineQuery<AddonStatus | null>(STATUS_QUERY), () => (isLoaded(state) ? statusOf(ref, state) : null), {
    description: "The addon's status, as on its resource. Null until the resource has been read.",
  });
  if (isLoaded(state)) display(ref, state, state.reported ?? statusOf(ref, state));

  for (;;) {
    const requested = await takeRequest(ref, request);
    for (const message of [...inbox.take(), ...(requested ? [requested] : [])])
      state = receive(state, message, Date.now());
    state = { ...state, beforeProbation: !patched('probation') };
    const step = nextStep(ref, state, Date.now());
    const { historyLength, continueAsNewSuggested } = workflowInfo();
    if (historyLength >= EVENTS_PER_RUN[step.type === 'checkup' ? 'atRest' : 'busy'] || continueAsNewSuggested) {
      await announceContinueAsNew();
      state = inbox.take().reduce((next, message) => receive(next, message, Date.now()), state);
      await continueAsNew<typeof addon>(ref, state, request);
    }

    if (step.type === 'report' && isLoaded(state)) display(ref, state, step.status);
    if (step.type === 'wait' && !state.mustRead && !state.stalls.report) await acknowledgeRequest(ref, request);
    const outcome = await perform(ref, state, step, inbox);
    state = advance(state, step, outcome, Date.now());

    if (step.type === 'forget' && 'value' in outcome && !state.woken && !inbox.hasMail()) return;
  }
}
