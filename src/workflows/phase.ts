// The phase is never stored. It follows from the facts, so a workflow that starts from nothing finds its place again.
import type { ObservedState } from '../api/activities.js';
import type { Problem } from '../api/fault.js';
import { revisionOf, type Failure } from '../api/progress.js';
import type { Phase } from '../api/status.js';
import type { LoadedState } from './state.js';

export function phaseOf(state: LoadedState): Phase {
  const { facts } = state;
  const { current, rollbackFailure } = facts.ledger;
  const held = heldRevision(facts) !== undefined;
  if (facts.deleting) return 'Terminating';
  if (rollbackTarget(state) !== undefined) return 'RollingBack';
  if (invalidity(state)) return 'InvalidConfig';
  if (standingFailure(facts) || (held && rollbackFailure)) return 'Failed';
  if (!held && !(isWanted(facts) && current?.applied)) {
    if (isGated(facts)) return 'Pending';
    if (wasInstalled(facts)) return 'Upgrading';
    return state.retries ? 'Reinitializing' : 'Initializing';
  }
  if (current?.verdict === 'Failed') return 'Failed';
  return current?.verdict === 'Healthy' && state.health?.healthy !== false ? 'Running' : 'Checking';
}

export function invalidity({ facts, rejected }: LoadedState): Problem | undefined {
  return facts.invalid ?? rejected;
}

/** Inputs that cannot be read are not known to have changed, so a failure outlasts them. */
export function standingFailure({ ledger: { failure }, digest, permissions }: ObservedState): Failure | undefined {
  if (!failure || digest === undefined) return failure;
  return failure.digest === digest && (failure.refusals?.permissions ?? permissions) === permissions
    ? failure
    : undefined;
}

export function heldRevision({ ledger: { hold }, digest }: ObservedState): number | undefined {
  return hold && (digest ?? hold.digest) === hold.digest ? hold.revision : undefined;
}

/** Whether the current revision is the one that the inputs ask for. */
function isWanted({ ledger, digest }: ObservedState): boolean {
  return digest !== undefined && revisionOf(ledger, ledger.current?.revision)?.digest === digest;
}

/** The inputs that fail if the current revision does. Those that cannot be read are taken not to have changed. */
export function blamedInputs(facts: ObservedState): string | undefined {
  const { current, failure } = facts.ledger;
  if (facts.digest !== undefined) return isWanted(facts) ? facts.digest : undefined;
  return failure || current?.restored ? undefined : revisionOf(facts.ledger, current?.revision)?.digest;
}

/** Whether any revision was ever applied in full. */
export function wasInstalled({ ledger }: ObservedState): boolean {
  return ledger.revisions.some((revision) => revision.appliedAt);
}

/** A dependency gates the start of a change. One that has begun is finished. */
function isGated(facts: ObservedState): boolean {
  return facts.waitingFor !== undefined && !isWanted(facts);
}

/** The revision to go back to, until it is healthy again or has failed too. */
export function rollbackTarget(state: LoadedState): number | undefined {
  const { facts } = state;
  const { current, lastHealthy, rollbackFailure } = facts.ledger;
  if (rollbackFailure) return undefined;

  const held = heldRevision(facts);
  if (held !== undefined) return current?.revision === held && current.verdict !== 'Pending' ? undefined : held;

  // While the inputs offer a way forward, that is taken instead.
  const stuck = invalidity(state) ?? standingFailure(facts) ?? isGated(facts);
  if (!stuck || !facts.settings.rollback || !current) return undefined;
  if (current.restored && !current.probationSince) return current.verdict === 'Pending' ? current.revision : undefined;
  // If a revision has passed once, the fault is unlikely to be its own, and going back could make things worse.
  if (revisionOf(facts.ledger, current.revision)?.healthyAt) return undefined;
  // Inputs that cannot be read may be back in a moment, as when a Secret is deleted and made again.
  const abandoned = !current.applied && (!facts.invalid || standingFailure(facts) !== undefined);
  return current.verdict === 'Failed' || abandoned ? lastHealthy : undefined;
}

/** Whether anything is installed that health checks should look after. What is being uninstalled is not. */
export function isWatchable({ ledger, deleting, waitingFor }: ObservedState): boolean {
  return (
    (!deleting || waitingFor !== undefined) && (ledger.current?.applied === true || ledger.lastHealthy !== undefined)
  );
}
