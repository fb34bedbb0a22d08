import { HOOK_RUNNING, REMOVING, SUPERSEDED, type ObservedState } from '../api/activities.js';
import { formatDuration } from '../api/duration.js';
import { RETRY_ADVICE, type Problem } from '../api/fault.js';
import { revisionOf, runningRevision, type Failure } from '../api/progress.js';
import type { Phase } from '../api/status.js';
import { heldRevision, invalidity, isWatchable, rollbackTarget, standingFailure, wasInstalled } from './phase.js';
import { probationOf } from './stability.js';
import type { Backoff, LoadedState } from './state.js';
import { probationEnd } from './verdict.js';

const LET_GO = 'To let go and leave the objects, set spec.deletionPolicy to Orphan.';
/** Finalizers usually take moments, so they count as blocking only after this long. */
const PATIENCE_MS = 30_000;

/** The status's reason and message: what the addon waits for, why, and what to do about it. */
export function explain(state: LoadedState, phase: Phase): Problem {
  if (phase === 'Terminating') return explainRemoval(state);
  const own = explainPhase(state, phase);
  const trouble = troubleOf(state, phase)?.problem;
  if (phase === 'Failed' || phase === 'InvalidConfig') {
    return trouble && trouble.message !== own.message ? say(own.reason, own.message, 'Also:', trouble.message) : own;
  }
  if (state.facts.suspend) {
    return say(
      'Suspended',
      'Nothing is written while spec.suspend is true.',
      trouble?.message ?? state.health?.message,
    );
  }
  if (trouble?.reason === HOOK_RUNNING) return trouble;
  return trouble ? say(trouble.reason, trouble.message, 'Fitout keeps trying, and this spends no retry.') : own;
}

/** The stall that users should hear of, if any. */
export function troubleOf({ stalls, facts }: LoadedState, phase: Phase): Backoff | undefined {
  const changing = ['Initializing', 'Reinitializing', 'Upgrading', 'RollingBack', 'Terminating'].includes(phase);
  const removing = facts.ledger.leftovers || (facts.ledger.current && !wasInstalled(facts));
  return [changing || removing ? stalls.change : undefined, isWatchable(facts) ? stalls.check : undefined].find(
    (stall) => stall && stall.problem.reason !== SUPERSEDED,
  );
}

function explainPhase(state: LoadedState, phase: Exclude<Phase, 'Terminating'>): Problem {
  const { facts, health } = state;
  const { current } = facts.ledger;
  const verdict = health ?? say('Progressing', 'Waiting for the first health check.');
  switch (phase) {
    case 'Pending':
      return facts.waitingFor ?? verdict;
    case 'InvalidConfig':
      return invalidity(state) ?? verdict;
    case 'Initializing':
    case 'Reinitializing':
      return refused(state) ?? say('Installing', `Installing version ${facts.version}.`);
    case 'Upgrading':
      return refused(state) ?? say('Upgrading', `Applying version ${facts.version}.`);
    case 'Checking':
      return say(verdict.reason, verdict.message);
    case 'RollingBack': {
      const target = rollbackTarget(state);
      const cause = standingFailure(facts)?.cause ?? invalidity(state);
      const waiting = current?.revision === target ? health?.message : undefined;
      const why = cause && `Version ${facts.version} failed: ${cause.message}`;
      return refused(state) ?? say('RollingBack', `Restoring ${named(state, target)}.`, waiting, why);
    }
    case 'Running': {
      const held = heldRevision(facts);
      return held === undefined
        ? say('Healthy', health?.message, probationNote(state))
        : say('RolledBack', `Holding ${named(state, held)} in place of version ${facts.version}.`, RETRY_ADVICE);
    }
    case 'Failed':
      return explainFailure(state);
  }
}

function probationNote(state: LoadedState): string | undefined {
  const end = probationEnd(state);
  if (end === undefined) return undefined;
  const restart = state.health?.lastRestart;
  return `On probation until ${end.replace(/\.\d+Z$/, 'Z')}${restart ? `. ${restart}` : ''}`;
}

function explainFailure(state: LoadedState): Problem {
  const { facts } = state;
  const { current, rollbackFailure } = facts.ledger;
  const running = runningRevision(facts.ledger);
  const failure = standingFailure(facts);
  const cause = failure && tell(facts, failure);
  const stored = revisionOf(facts.ledger, current?.revision);

  if (rollbackFailure)
    return say('RollbackFailed', cause, `The rollback failed: ${rollbackFailure.message}`, RETRY_ADVICE);
  if (!wasInstalled(facts)) return say('RetriesExhausted', cause, RETRY_ADVICE);
  if (failure && stored?.digest !== failure.digest && current?.revision === running && facts.settings.rollback) {
    const outcome = current?.restored
      ? `Rolled back to ${named(state, running)}; any CRDs stay at their newer version.`
      : `Nothing was changed, and the cluster keeps ${named(state, running)}.`;
    return say('UpgradeRolledBack', cause, outcome, RETRY_ADVICE);
  }
  const replaced = facts.ledger.revisions.some((other) => other.appliedAt && other !== stored);
  if (failure && (failure.refusals || (replaced && !stored?.healthyAt)))
    return say('UpgradeFailed', cause, RETRY_ADVICE);
  return explainUnhealthy(state, cause);
}

function explainUnhealthy({ facts, health }: LoadedState, cause: string | undefined): Problem {
  const recovery = 'The objects are left in place, and the addon recovers by itself if they';
  if (!facts.ledger.current?.probationSince) return say('Unhealthy', health?.message, `${recovery} turn healthy.`);
  const probation = formatDuration(probationOf(facts.settings));
  return say('Unhealthy', cause ?? health?.message, `${recovery} stay healthy for ${probation} with no restart.`);
}

function tell({ version, settings }: ObservedState, { refusals, cause, onProbation }: Failure): string {
  if (onProbation) return `Version ${version} turned healthy but failed on probation: ${cause.message}`;
  const times = refusals?.count ? `${refusals.count + 1} times` : 'once';
  const fate = refusals ? `was refused ${times}` : `was not healthy within ${formatDuration(settings.healthTimeout)}`;
  return `Version ${version} ${fate}: ${cause.message}`;
}

function explainRemoval(state: LoadedState): Problem {
  const { waitingFor } = state.facts;
  if (waitingFor) return say('UninstallBlocked', waitingFor.message, LET_GO);
  const trouble = troubleOf(state, 'Terminating');
  if (!trouble) return say('Uninstalling', "Removing the addon's objects.");
  if (trouble.problem.reason === HOOK_RUNNING) return trouble.problem;
  const patience = Math.min(PATIENCE_MS, state.facts.settings.healthTimeout);
  return trouble.problem.reason === REMOVING && trouble.at - trouble.since < patience
    ? say('Uninstalling', trouble.problem.message)
    : say('UninstallBlocked', trouble.problem.message, LET_GO);
}

function refused({ retries, facts }: LoadedState): Problem | undefined {
  if (!retries) return undefined;
  const { reason, message } = retries.problem;
  return say(reason, message, `Retry ${retries.refusals} of ${facts.settings.maxRetries} follows.`);
}

function named({ facts }: LoadedState, revision: number | undefined): string {
  return `revision ${revision ?? 0} (version ${revisionOf(facts.ledger, revision)?.version ?? 'unknown'})`;
}

function say(reason: string, ...sentences: (string | undefined)[]): Problem {
  const ended = sentences.flatMap((text) => (text ? [/[.:!?]$/.test(text) ? text : `${text}.`] : []));
  return { reason, message: ended.join(' ') };
}
