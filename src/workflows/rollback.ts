// When the addon rolls back, and to which revision.
import { revisionOf } from '../api/progress.js';
import { heldRevision, invalidInputs, standingFailure, waitsForDependency } from './observed.js';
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
  // If the spec asks for new inputs that can be applied, the addon upgrades to those rather than rolling back.
  const cannotGoForward = invalidInputs(state) ?? standingFailure(facts) ?? waitsForDependency(facts);
  if (!cannotGoForward || !facts.settings.rollback || !current) return undefined;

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
  return current.verdict === 'Failed' || leftHalfApplied ? lastPassed : undefined;
}
