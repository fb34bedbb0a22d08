import {
  condition,
  continueAsNew,
  defineQuery,
  isCancellation,
  proxyActivities,
  setHandler,
  TemporalFailure,
  workflowInfo,
} from '@temporalio/workflow';
import { SUPERSEDED, type Notice, type Outcome } from '../../api/activities.js';
import type { AddonSetStatus, ClusterFailure } from '../../api/addon-set.js';
import { backoff } from '../../api/duration.js';
import type { Problem } from '../../api/fault.js';
import type { AddonRef } from '../../api/names.js';
import type { SetActivities, Survey } from '../../api/set-activities.js';
import { STATUS_QUERY, type Command, type Message } from '../../api/signals.js';
import { ignored } from '../commands.js';
import { Inbox } from '../inbox.js';
import { acknowledgeRequest, takeRequest, type RequestState } from '../requests.js';
import { describeMoves, displaySet } from './display.js';

/** It crosses continue-as-new. How far the rollout has come is in Kubernetes, and none of this is needed to go on. */
interface SetState {
  commands: Command[];
  notices: Notice[];
  request: RequestState;
  status?: AddonSetStatus;
  /** Failed steps in a row. */
  failures: number;
  trouble?: Problem;
  /** Clusters whose Addons could not be written, and when to try them again. */
  refused?: { clusters: ClusterFailure[]; until: number };
}

const EVENTS_PER_RUN = 300;
const MAX_QUEUED = { commands: 100, notices: 20, refusals: 100 };
const WAIT = {
  idle: 5 * 60_000,
  /** A worker's view of the fleet may be a moment behind the starter's, so each wake-up is followed by a second look. */
  secondLook: 2000,
  afterRefusal: 15_000,
  firstBackoff: 500,
  longestBackoff: 30_000,
};

const activity = (summary: string) =>
  proxyActivities<SetActivities>({
    summary,
    startToCloseTimeout: '10m',
    heartbeatTimeout: '6s',
    cancellationType: 'WAIT_CANCELLATION_COMPLETED',
    retry: { maximumAttempts: 3, initialInterval: '200ms' },
  });

/** One AddonSet, from its first sight to its removal: survey the fleet, move the clusters that are due, wait. */
export async function addonSet(ref: AddonRef, carried?: SetState): Promise<void> {
  const state: SetState = carried ?? { commands: [], notices: [], request: {}, failures: 0 };
  const inbox = new Inbox(state.request);
  setHandler(defineQuery<AddonSetStatus | null>(STATUS_QUERY), () => state.status ?? null, {
    description: "The set's status, as on its resource. Null until the fleet has been surveyed.",
  });
  displaySet(ref, state.status, state.trouble);

  for (let woken = true, lastMoves = ''; ;) {
    const request = await takeRequest(ref, state.request);
    if (request) receive(state, request);
    for (const message of inbox.take()) receive(state, message);
    if (workflowInfo().historyLength >= EVENTS_PER_RUN) await continueAsNew<typeof addonSet>(ref, state);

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

/** A command is obeyed only after a survey, so that it meets the rollout of the spec that its sender saw. */
async function surveyAndObey(ref: AddonRef, state: SetState): Promise<Survey | null | undefined> {
  if (state.refused && state.refused.until <= Date.now()) state.refused = undefined;
  for (;;) {
    const survey = await attempt(
      ref,
      state,
      activity('Survey the fleet').surveySet(ref, state.notices, state.refused?.clusters ?? []),
    );
    if (!survey) return survey;
    state.notices = [];
    state.status = survey.status;
    if (survey.moves.length === 0) Object.assign(state, { failures: 0, trouble: undefined });
    displaySet(ref, state.status, state.trouble);

    const [command] = state.commands;
    if (!command) return survey;
    const outcome = await settled(activity(`Obey: ${command.type}`).commandSet(ref, command));
    if ('fault' in outcome && outcome.fault.faultClass === 'outage')
      return attempt(ref, state, Promise.resolve(outcome));
    state.commands.shift();
    if ('fault' in outcome) warn(state, ignored(command, outcome.fault.message.replace(/\.$/, '')));
    if (state.commands.length > 0) return survey;
  }
}

/** Whether the activity ran to its end. */
async function move(ref: AddonRef, state: SetState, { basis, moves }: Survey): Promise<boolean> {
  const refused = await attempt(ref, state, activity(describeMoves(moves)).moveClusters(ref, basis, moves));
  if (refused && refused.length > 0) {
    const { clusters = [], until = Date.now() + WAIT.afterRefusal } = state.refused ?? {};
    state.refused = { clusters: [...clusters, ...refused].slice(0, MAX_QUEUED.refusals), until };
  }
  return refused !== undefined;
}

function timerFor(state: SetState, survey: Survey | undefined, again: boolean): { until: number; summary: string } {
  const now = Date.now();
  if (state.refused && survey) return { until: state.refused.until, summary: 'Try the refused writes again' };
  if (!survey || state.failures > 0) {
    return { until: now + backoff(state.failures, WAIT.firstBackoff, WAIT.longestBackoff), summary: 'Try again' };
  }
  const usual = again
    ? { until: now + WAIT.secondLook, summary: 'Look again' }
    : { until: now + WAIT.idle, summary: 'Wait for a change' };
  return survey.timer && survey.timer.until < usual.until ? survey.timer : usual;
}

function receive(state: SetState, message: Message): void {
  if (message.type === 'wake' || message.type === 'reconcile') return;
  if (message.type === 'malformed') warn(state, message.why);
  else if (state.commands.length < MAX_QUEUED.commands) state.commands.push(message);
  else warn(state, ignored(message, `${MAX_QUEUED.commands} commands are already waiting`));
}

function warn(state: SetState, message: string, reason = 'SignalRejected'): void {
  state.notices = [...state.notices, { type: 'Warning' as const, reason, message, at: Date.now() }].slice(
    -MAX_QUEUED.notices,
  );
}

/** The activity's value, or `undefined` once its fault has been noted. */
async function attempt<T>(ref: AddonRef, state: SetState, call: Promise<Outcome<T>>): Promise<T | undefined> {
  const outcome = await settled(call);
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

async function settled<T>(call: Promise<Outcome<T>>): Promise<Outcome<T>> {
  try {
    return await call;
  } catch (error) {
    if (isCancellation(error) || !(error instanceof TemporalFailure)) throw error;
    return {
      fault: {
        faultClass: 'outage',
        reason: 'OperatorError',
        message: "No worker finished the step. See the workers' logs.",
      },
    };
  }
}
