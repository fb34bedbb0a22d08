import { HOOK_RUNNING } from '../api/activities.js';
import type { AddonRef } from '../api/names.js';
import { isOnProbation, type Conclusion } from '../api/progress.js';
import { stepForCommand } from './commands.js';
import { nextCheckAt, objectsToLeave } from './health-loop.js';
import { heldRevision, isWatchable, phaseOf, rollbackTarget, standingFailure, wasInstalled } from './phase.js';
import { isLoaded, type LoadedState, type State, type Step } from './state.js';
import { statusOf } from './status.js';
import { verdictOf, verdictOnReplacing } from './verdict.js';

/** Steps that may take long, so users are told first where things stand. */
const ANNOUNCED: Step['type'][] = ['apply', 'restore', 'uninstall', 'wait'];

/** What the workflow does next. Pure. */
export function nextStep(ref: AddonRef, state: State, now: number): Step {
  const { home, report } = state.stalls;
  if (home && home.until > now) return { type: 'wait', until: home.until, summary: 'Wait for the management cluster' };
  if (state.mustRead) return checkup(state, now) ?? { type: 'read' };
  if (!isLoaded(state)) return { type: 'forget' };

  const conclusion = conclusionOf(state);
  if (conclusion) return { type: 'record', conclusion };
  const [command] = state.commands;
  const step = command ? stepForCommand(command, state.facts) : phaseStep(state, now);
  if (!ANNOUNCED.includes(step.type)) return step;

  const status = statusOf(ref, state);
  if (state.notices.length > 0 || JSON.stringify(status) !== JSON.stringify(state.reported)) {
    if (!report || report.until <= now) return { type: 'report', status };
    if (step.type === 'wait' && report.until < step.until) return { ...step, until: report.until };
  }
  return step;
}

/** For a Running addon whose health timer has fired, and to which nothing else is known to have happened. */
function checkup(state: State, now: number): Step | undefined {
  const busy = state.woken || state.checkDue || state.commands.length > 0 || Object.values(state.stalls).some(Boolean);
  if (busy || !isLoaded(state) || phaseOf(state) !== 'Running') return undefined;
  const step = phaseStep(state, now);
  return step.type === 'check' ? { ...step, type: 'checkup' } : undefined;
}

/** The phase table: what each phase does once nothing is left to record. */
function phaseStep(state: LoadedState, now: number): Step {
  const { facts } = state;
  const { current } = facts.ledger;
  switch (phaseOf(state)) {
    case 'Initializing':
    case 'Reinitializing':
    case 'Upgrading':
      return change(state, now, { type: 'apply', digest: facts.digest ?? '', version: facts.version });
    case 'RollingBack': {
      const revision = rollbackTarget(state) ?? 0;
      const written = current?.revision === revision && current.applied;
      return written ? watch(state, now) : change(state, now, { type: 'restore', revision });
    }
    case 'Terminating':
      return facts.waitingFor ? watch(state, now) : change(state, now, { type: 'uninstall' });
    case 'Failed':
      return current && !wasInstalled(facts) ? change(state, now, { type: 'withdraw' }) : keep(state, now);
    case 'Pending':
    case 'Checking':
    case 'Running':
    case 'InvalidConfig':
      return keep(state, now);
  }
}

/** Takes a step that writes to the target, or watches until it is allowed. */
function change(state: LoadedState, now: number, step: Step): Step {
  const { facts, retries, stalls } = state;
  if (facts.suspend && !facts.deleting) return watch(state, now);
  if (stalls.change && stalls.change.until > now) {
    const { reason } = stalls.change.problem;
    const summary = reason === HOOK_RUNNING ? 'Wait for a hook' : `Try again after ${reason}`;
    return watch(state, now, { until: stalls.change.until, summary });
  }
  if (step.type !== 'apply' && step.type !== 'restore') return step;
  if (retries && retries.until > now) {
    const summary = `Retry ${retries.refusals} of ${facts.settings.maxRetries}`;
    return watch(state, now, { until: retries.until, summary });
  }
  if (state.beforeProbation || !isOnProbation(facts.ledger)) return step;
  // The verdict on the revision that is replaced needs a fresh check. A check that fails on a cluster which can be
  // reached must not hold the change up.
  const stale = stalls.check ? stalls.check.problem.reason === 'ClusterUnreachable' : state.checkDue;
  if (stale) return watch(state, now);
  return stalls.check ? step : { ...step, onReplace: verdictOnReplacing(state) };
}

/** Looks after what is installed. Older revisions' objects go only once this one is seen to be healthy. */
function keep(state: LoadedState, now: number): Step {
  const { current, leftovers } = state.facts.ledger;
  const proven = current?.verdict === 'Healthy' && state.health?.healthy && !state.stalls.check;
  return leftovers && proven ? change(state, now, { type: 'prune' }) : watch(state, now);
}

/** The health watch loop, which runs during every wait of every phase. */
function watch(state: LoadedState, now: number, other?: { until: number; summary: string }): Step {
  const { facts, stalls } = state;
  let timer = { until: now + facts.settings.healthInterval, summary: 'Wait for a change' };
  if (isWatchable(facts)) {
    const until = stalls.check?.until ?? (state.checkDue ? now : nextCheckAt(state));
    if (until <= now) return { type: 'check', leave: objectsToLeave(state, now) };
    timer = { until, summary: stalls.check ? `Check again after ${stalls.check.problem.reason}` : 'Next health check' };
  }
  return { type: 'wait', ...(other && other.until <= timer.until ? other : timer) };
}

/** What has become true and is not in the ledger yet. */
function conclusionOf(state: LoadedState): Conclusion | undefined {
  const { facts, retries } = state;
  const { failure, hold } = facts.ledger;
  const { digest, permissions, settings } = facts;
  if (facts.deleting) return undefined;
  if ((failure && !standingFailure(facts)) || (hold && heldRevision(facts) === undefined)) {
    return { type: 'inputsChanged' };
  }
  if (retries && retries.refusals > settings.maxRetries) {
    if (retries.restoring) return { type: 'gaveUpRestoring', cause: retries.problem };
    const refusals = { count: retries.refusals - 1, lastAt: new Date(retries.at).toISOString(), permissions };
    if (digest !== undefined) return { type: 'gaveUp', failure: { digest, cause: retries.problem, refusals } };
  }
  return verdictOf(state);
}
