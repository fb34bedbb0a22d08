import {
  HOOK_RUNNING,
  SUPERSEDED,
  type ApplyResult,
  type CheckResult,
  type LedgerSummary,
  type ObservedState,
  type Outcome,
  type PeriodicCheckResult,
} from '../api/activities.js';
import { backoff } from '../api/duration.js';
import type { FaultClass, Problem } from '../api/fault.js';
import type { Conclusion } from '../api/progress.js';
import type { Message } from '../api/signals.js';
import { ignored } from './commands.js';
import { afterApply, afterCheck, pauseDeadline, resetDeadline } from './health-loop.js';
import {
  initialState,
  isLoaded,
  type Backoff,
  type BackoffKey,
  type LoadedState,
  type State,
  type Step,
} from './state.js';

const MAX_COMMANDS = 500;
const MAX_NOTICES = 20;
/** Outages are retried from one second up to the spec's cap. The management cluster's have a cap of their own. */
const OUTAGE = { first: 1000, homeCap: 30_000 };
/** A hook is looked at again after a quarter of the time that it has taken, within these bounds. */
const HOOK_POLL = { least: 1000, most: 15_000 };

const LANES: Record<Step['type'], BackoffKey | undefined> = {
  read: 'home',
  forget: 'home',
  edit: 'home',
  record: 'home',
  report: 'report',
  apply: 'change',
  restore: 'change',
  prune: 'change',
  withdraw: 'change',
  uninstall: 'change',
  check: 'check',
  checkup: undefined,
  dismiss: undefined,
  wait: undefined,
};

/** Takes in one signal. Pure. */
export function receive(state: State, message: Message, now: number): State {
  switch (message.type) {
    case 'wake':
      return { ...state, woken: true };
    case 'reconcile':
      return { ...state, woken: true, thorough: true };
    case 'malformed':
      return warn(state, message.why, now);
    default:
      return state.commands.length < MAX_COMMANDS
        ? { ...state, commands: [...state.commands, message], mustRead: true }
        : warn(state, ignored(message, `${MAX_COMMANDS} commands are already waiting`), now);
  }
}

/** Takes in the outcome of one step. Pure. */
export function advance(before: State, step: Step, outcome: Outcome<unknown>, now: number): State {
  if ('fault' in outcome) return afterFault(before, step, outcome.fault, now);
  const { value } = outcome;
  // A read that works must not reset the backoff of a write that keeps failing.
  const state =
    step.type === 'read' && before.stalls.home?.step !== 'read' ? before : unstall(before, LANES[step.type]);
  if (step.type === 'read') return afterRead(state, value as ObservedState | null);
  if (step.type === 'wait') return { ...state, mustRead: true };
  if (step.type === 'uninstall' || step.type === 'forget') return { ...state, mustRead: true };
  if (!isLoaded(state)) return state;
  switch (step.type) {
    case 'report':
      return { ...state, reported: step.status, reportedVersion: (value as string | null) ?? undefined, notices: [] };
    case 'edit':
      return { ...state, commands: state.commands.slice(1), mustRead: true };
    case 'dismiss':
      return warn({ ...state, commands: state.commands.slice(1) }, step.why, now);
    case 'record':
      return afterRecord(withLedger(state, value as LedgerSummary), step.conclusion);
    case 'apply':
    case 'restore': {
      const { ledger, health } = value as ApplyResult;
      return unstall(afterApply({ ...withLedger(state, ledger), retries: undefined }, health, now), 'check');
    }
    case 'check':
      return afterCheck(state, value as CheckResult, now);
    case 'checkup':
      return afterCheckup(state, value as PeriodicCheckResult, now);
    case 'prune':
    case 'withdraw':
      return withLedger(state, value as LedgerSummary);
  }
}

function afterRead(before: State, facts: ObservedState | null): State {
  const last = before.facts;
  // Commands that were meant for a resource must not reach its namesake.
  if (!facts || (last && last.uid !== facts.uid))
    return { ...initialState(), mustRead: false, facts: facts ?? undefined };

  let state: State = { ...before, facts, mustRead: false, woken: false, checkDue: true };
  if (before.woken) state = hurry(state);
  return last ? afterChange(state, last, facts) : state;
}

function afterCheckup(before: LoadedState, checkup: PeriodicCheckResult, now: number): State {
  const state = afterCheck({ ...afterRead(before, checkup.facts), facts: checkup.facts }, checkup, now);
  // Nobody can have overwritten the status of a resource that has not changed.
  const untouched = before.reportedVersion !== undefined && before.reportedVersion === checkup.resourceVersion;
  return untouched ? { ...state, reported: before.reported } : state;
}

/** Drops what the differences between two reads have made out of date. */
function afterChange(before: State, last: ObservedState, facts: ObservedState): State {
  let state = before;
  if (facts.suspend) state = pauseDeadline(state);
  if (last.generation !== facts.generation) {
    state = { ...hurry(state), rejected: undefined, retries: state.retries && { ...state.retries, until: 0 } };
  }
  if (facts.credentials !== last.credentials) state = { ...hurry(state), rejected: undefined };
  const moved = (facts.digest ?? last.digest) !== last.digest || facts.permissions !== last.permissions;
  if (moved || facts.deleting !== last.deleting) {
    state = { ...unstall(state, 'change'), rejected: undefined, retries: undefined };
  }
  // A verdict belongs to the writes that it was taken after.
  const [was, is] = [last.ledger.current, facts.ledger.current];
  const rewritten = was?.revision !== is?.revision || was?.applied !== is?.applied;
  return rewritten ? { ...state, health: undefined } : state;
}

function afterRecord(state: LoadedState, { type }: Conclusion): State {
  switch (type) {
    case 'retry':
    case 'hold':
      return {
        ...unstall(state, 'change'),
        commands: state.commands.slice(1),
        retries: undefined,
        rejected: undefined,
        fights: [],
      };
    case 'gaveUp':
    case 'gaveUpRestoring':
    case 'inputsChanged':
      return { ...state, retries: undefined };
    case 'beganProbation':
    case 'passed':
      return resetDeadline(state);
    case 'timedOut':
      return state;
  }
}

function afterFault(before: State, step: Step, fault: Problem & { faultClass: FaultClass }, now: number): State {
  // A read and a check of their own tell which cluster is at fault.
  if (step.type === 'checkup') return { ...before, checkDue: true };
  const { faultClass, ...problem } = fault;
  const lane = LANES[step.type] ?? 'home';
  // The step may have changed the ledger before it failed.
  const state = lane === 'report' ? before : { ...before, mustRead: true };
  if (faultClass !== 'outage' && isLoaded(state)) {
    if (step.type === 'edit') {
      const why = ignored(step.edit, problem.message.replace(/\.$/, ''));
      return warn({ ...unstall(state, lane), commands: state.commands.slice(1) }, why, now);
    }
    if (step.type === 'apply' && faultClass === 'invalid') {
      return { ...unstall(state, lane), rejected: problem, retries: undefined };
    }
    if (step.type === 'apply' || step.type === 'restore') {
      const { retryInterval, maxRetryInterval } = state.facts.settings;
      const restoring = step.type === 'restore';
      const refusals = (state.retries?.restoring === restoring ? state.retries.refusals : 0) + 1;
      const until = now + backoff(refusals, retryInterval, maxRetryInterval);
      return { ...unstall(state, lane), retries: { refusals, restoring, problem, at: now, until } };
    }
  }
  const cause = { step: step.type, problem };
  const stalled = stall(state, lane, cause, now);
  if (lane === 'report' || (lane === 'change' && problem.reason !== 'ClusterUnreachable')) return stalled;
  // Nothing can be seen of the target, so no time counts against it, and a check would only wait in vain.
  return pauseDeadline(lane === 'change' ? stall(stalled, 'check', cause, now) : stalled);
}

function stall(state: State, lane: BackoffKey, cause: Pick<Backoff, 'step' | 'problem'>, now: number): State {
  const last = state.stalls[lane];
  const since = last?.since ?? now;
  // Waiting for a hook is no failure, so it adds nothing to the backoff of those that are.
  const polling = cause.problem.reason === HOOK_RUNNING;
  const count = (last?.count ?? 0) + (polling ? 0 : 1);
  const specCap = state.facts?.settings.maxRetryInterval ?? Infinity;
  const cap = lane === 'home' || lane === 'report' ? Math.min(OUTAGE.homeCap, specCap) : specCap;
  // The first time a step is out of date, a fresh read is all that it takes.
  const pause = cause.problem.reason === SUPERSEDED && count === 1 ? 0 : backoff(count, OUTAGE.first, cap);
  const wait = polling
    ? Math.min(Math.max(Math.round((now - since) / 4), HOOK_POLL.least), HOOK_POLL.most, cap)
    : pause;
  return {
    ...state,
    stalls: { ...state.stalls, [lane]: { ...cause, count, since, at: now, until: now + wait } },
  };
}

function unstall<S extends State>(state: S, lane: BackoffKey | undefined): S {
  return lane ? { ...state, stalls: { ...state.stalls, [lane]: undefined } } : state;
}

/** Whatever changed may be the end of an outage. */
function hurry(state: State): State {
  const { change, check } = state.stalls;
  const stalls = { ...state.stalls, change: change && { ...change, until: 0 }, check: check && { ...check, until: 0 } };
  return { ...state, stalls };
}

function withLedger(state: LoadedState, ledger: LedgerSummary): LoadedState {
  return { ...state, facts: { ...state.facts, ledger } };
}

function warn(state: State, message: string | undefined, at: number): State {
  if (message === undefined) return state;
  const notice = { type: 'Warning' as const, reason: 'SignalRejected', message, at };
  return { ...state, notices: [...state.notices, notice].slice(-MAX_NOTICES) };
}
