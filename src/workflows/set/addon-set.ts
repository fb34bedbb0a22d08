import { condition, continueAsNew, defineQuery, setHandler, workflowInfo } from '@temporalio/workflow';
import { SUPERSEDED, type Outcome } from '../../api/activities.js';
import type { AddonSetStatus } from '../../api/addon-set.js';
import type { AddonRef } from '../../api/names.js';
import type { VersionedSetPlan } from '../../api/set-activities.js';
import { STATUS_QUERY } from '../../api/signals.js';
import { activities, outcomeOrOutage } from '../calls.js';
import { ignored } from '../commands.js';
import { announceContinueAsNew } from '../continue-as-new.js';
import { Inbox } from '../inbox.js';
import { acknowledgeRequest, takeRequest } from '../requests.js';
import { describeMoves, displaySet } from './display.js';
import { noteRefusals, receive, timerFor, warn, type SetState } from './state.js';

/** A set's runs are short, because its rollout keeps the workers busy, and a busy worker replays slowly. */
const EVENTS_PER_RUN = 100;

/** One AddonSet, from its first sight to its removal: survey the fleet, move the clusters that are due, wait. */
export async function addonSet(ref: AddonRef, carried?: SetState): Promise<void> {
  const state: SetState = carried ?? { commands: [], notices: [], request: {}, failures: 0 };
  const inbox = new Inbox(state.request);
  setHandler(defineQuery<AddonSetStatus | null>(STATUS_QUERY), () => state.status ?? null, {
    description: "The set's status, as on its resource. Null until the fleet has been surveyed.",
  });
  displaySet(ref, state.status, state.trouble);

  let woken = true;
  let lastMoves = '';
  for (;;) {
    const request = await takeRequest(ref, state.request);
    if (request) receive(state, request);
    for (const message of inbox.take()) receive(state, message);
    if (workflowInfo().historyLength >= EVENTS_PER_RUN) {
      await announceContinueAsNew();
      for (const message of inbox.take()) receive(state, message);
      await continueAsNew<typeof addonSet>(ref, state);
    }

    const survey = await surveyAndObey(ref, state);
    if (survey === null) {
      if (inbox.hasMail()) continue;
      return;
    }
    if (survey && state.commands.length > 0) continue;
    if (survey) await acknowledgeRequest(ref, state.request);

    // The same moves twice mean that something undoes them, or that the view is behind. Neither is helped by haste.
    const moves = survey?.moves.length ? JSON.stringify(survey.moves) : '';
    lastMoves = moves === lastMoves ? '' : moves;
    if (survey && lastMoves && (await move(ref, state, survey))) continue;
    const timer = timerFor(state, survey, woken || moves !== '');
    woken = await condition(() => inbox.hasMail(), Math.max(timer.until - Date.now(), 1), { summary: timer.summary });
  }
}

/**
 * A command is obeyed only after a survey, so that it meets the rollout of the spec that its sender saw.
 * `null` if the set is gone, and `undefined` after a fault.
 */
async function surveyAndObey(ref: AddonRef, state: SetState): Promise<VersionedSetPlan | null | undefined> {
  if (state.refused && state.refused.until <= Date.now()) state.refused = undefined;
  for (;;) {
    const call = activities('Survey the fleet').surveySet(ref, state.notices, state.refused?.clusters ?? []);
    const survey = valueOf(ref, state, await outcomeOrOutage('survey', call));
    if (!survey) return survey;
    state.notices = [];
    state.status = survey.status;
    if (survey.moves.length === 0) Object.assign(state, { failures: 0, trouble: undefined });
    displaySet(ref, state.status, state.trouble);

    const [command] = state.commands;
    if (!command) return survey;
    const outcome = await outcomeOrOutage(command.type, activities(`Obey: ${command.type}`).commandSet(ref, command));
    if ('fault' in outcome && outcome.fault.faultClass === 'outage')
      return valueOf<VersionedSetPlan>(ref, state, outcome);
    state.commands.shift();
    if ('fault' in outcome) warn(state, ignored(command, outcome.fault.message.replace(/\.$/, '')));
    if (state.commands.length > 0) return survey;
  }
}

/** Whether the activity ran to its end. */
async function move(ref: AddonRef, state: SetState, { basis, moves }: VersionedSetPlan): Promise<boolean> {
  const call = activities(describeMoves(moves)).moveClusters(ref, basis, moves);
  const refused = valueOf(ref, state, await outcomeOrOutage('move', call));
  if (refused) noteRefusals(state, refused);
  return refused !== undefined;
}

/** The activity's value, or `undefined` once its fault has been noted. */
function valueOf<T>(ref: AddonRef, state: SetState, outcome: Outcome<T>): T | undefined {
  if ('value' in outcome) return outcome.value;
  const { faultClass, ...problem } = outcome.fault;
  state.failures++;
  if (problem.reason === SUPERSEDED) return undefined;
  if (faultClass !== 'outage' && problem.message !== state.trouble?.message)
    warn(state, problem.message, problem.reason);
  state.trouble = problem;
  displaySet(ref, state.status, problem);
  return undefined;
}
