// When the addon rolls back, and to which revision.
import { SUPERSEDED } from '../api/activities.js';
import { isFirstInstall, revisionOf } from '../api/progress.js';
import { heldRevision, invalidInputs, isCurrentDesired, standingFailure, waitsForDependency } from './observed.js';
import type { LoadedState } from './state.js';

/**
 * The revision to roll back to, or `undefined` if no rollback is needed. The phase is RollingBack for as long as there
 * is one, which is until that revision is healthy again or has failed too.
 */
export function rollbackTarget(state: LoadedState): number | undefined {
  const { facts } = state;
  const { current, rollbackFailure } = facts.ledger;
  if (rollbackFailure) return undefined;
  const held = heldRevision(facts);
  if (held === undefined) return automaticRollbackTarget(state);
  return current?.revision === held && current.verdict !== 'Pending' ? undefined : held;
}

function automaticRollbackTarget(state: LoadedState): number | undefined {
  const { facts } = state;
  const { current, lastHealthy: lastPassed } = facts.ledger;
  const onOldCluster = state.oldRules ? undefined : facts.ledger.ranOnOldCluster;
  // A rebuilt cluster gets the revision that ran before, and not the inputs that have failed. That is an install there,
  // so it does wait for dependencies.
  if (!current)
    return standingFailure(facts) && isFirstInstall(facts.ledger) && !facts.waitingFor ? onOldCluster : undefined;

  // If the spec asks for new inputs that can be applied, the addon upgrades to those rather than rolling back.
  if (!cannotGoForward(state) || !facts.settings.rollback) return undefined;

  // A rollback has written the current revision. The phase stays RollingBack until that revision has a verdict. If it
  // then goes on probation, it can fail and be rolled back like any other.
  const restoredByRollback = current.restored && !current.probationSince;
  if (restoredByRollback) return current.verdict === 'Pending' ? current.revision : undefined;

  // A revision that has passed once is unlikely to be the cause of a later failure, and going back could do harm.
  const passedBefore = revisionOf(facts.ledger, current.revision)?.healthyAt !== undefined;
  if (passedBefore) return undefined;

  // Inputs that cannot be read may be back in a moment, so they are no reason to give up an apply that has begun.
  const mayResume = facts.invalid !== undefined && !standingFailure(facts);
  const leftHalfApplied = !current.applied && !mayResume;
  if (current.verdict !== 'Failed' && !leftHalfApplied) return undefined;
  return lastPassed ?? (onOldCluster === current.revision ? undefined : onOldCluster);
}

function cannotGoForward(state: LoadedState): boolean {
  const reason = invalidInputs(state) ?? standingFailure(state.facts);
  return reason !== undefined || waitsForDependency(state) || isHeldUp(state);
}

/**
 * Whether the upgrade to new inputs has not got as far as its first write, because their source is slow or down, or the
 * cluster refuses them. A rollback that has begun for that reason is written in full, and then the upgrade is tried
 * again.
 */
function isHeldUp({ facts, stalls: { change }, retries, oldRules }: LoadedState): boolean {
  const { current } = facts.ledger;
  const wentBack = current?.restored && current.applied && current.verdict === 'Pending';
  if (oldRules || wentBack || isCurrentDesired(facts)) return false;
  if (retries || change?.step === 'restore') return true;
  // A cluster that cannot be reached would hold a rollback up too.
  return change?.step === 'apply' && ![SUPERSEDED, 'ClusterUnreachable'].includes(change.problem.reason);
}
