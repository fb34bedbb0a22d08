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
  const { current, lastHealthy } = facts.ledger;
  // If the spec asks for new inputs that can be applied, the addon upgrades to those rather than rolling back.
  const cannotGoForward = invalidInputs(state) ?? standingFailure(facts) ?? waitsForDependency(facts);
  if (!cannotGoForward || !facts.settings.rollback || !current) return undefined;

  // The current revision is itself a rollback, which lasts until that revision has a verdict.
  if (current.restored && !current.probationSince) return current.verdict === 'Pending' ? current.revision : undefined;
  // A revision that has passed once is unlikely to be the cause of a later failure, and going back could do harm.
  if (revisionOf(facts.ledger, current.revision)?.healthyAt) return undefined;
  // A half-applied revision is rolled back too, unless its inputs are merely unreadable: they may be back in a moment.
  const halfApplied = !current.applied && (!facts.invalid || standingFailure(facts) !== undefined);
  return current.verdict === 'Failed' || halfApplied ? lastHealthy : undefined;
}
