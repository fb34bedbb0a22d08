// Questions about the resource and its ledger, as the workflow last read them.
//
// An addon's inputs are all that decides its manifests: the version, the source, the values and the patches. `digest`
// identifies them. It is absent while they cannot be read, as when a Secret is deleted and created again. These
// functions then assume that the inputs have not changed, so that such a gap ends no failure and no hold.
import type { ObservedState } from '../api/activities.js';
import type { Problem } from '../api/fault.js';
import { hasUnexpectedDrift, revisionOf, type Failure } from '../api/progress.js';
import { unfinishedReturn } from '../api/rollback-choice.js';
import type { LoadedState } from './state.js';

/** Why the inputs cannot be read, rendered or applied, if they cannot. */
export function invalidInputs({ facts, rejected }: LoadedState): Problem | undefined {
  return facts.invalid ?? rejected;
}

/** The ledger's failure, if it is about the present inputs. A refused apply is also retried if `permissions` change. */
export function standingFailure({ ledger: { failure }, digest, permissions }: ObservedState): Failure | undefined {
  if (!failure || digest === undefined) return failure;
  const samePermissions = (failure.refusals?.permissions ?? permissions) === permissions;
  return failure.digest === digest && samePermissions ? failure : undefined;
}

/** The revision that a user has rolled back to. It is held in place of the spec's version until the inputs change. */
export function heldRevision({ ledger: { hold }, digest }: ObservedState): number | undefined {
  return hold && (digest ?? hold.digest) === hold.digest ? hold.revision : undefined;
}

/** Whether the current revision was rendered from the present inputs. */
export function isCurrentDesired({ ledger, digest }: ObservedState): boolean {
  return digest !== undefined && revisionOf(ledger, ledger.current?.revision)?.digest === digest;
}

/** The inputs to mark as failed if the current revision fails. There are none if the spec asks for other inputs. */
export function digestToFail(facts: ObservedState): string | undefined {
  const { current, failure } = facts.ledger;
  if (facts.digest !== undefined) return isCurrentDesired(facts) ? facts.digest : undefined;
  return failure || current?.restored ? undefined : revisionOf(facts.ledger, current?.revision)?.digest;
}

/**
 * A dependency that is not Ready delays only the start of a change. A change that has begun is finished, and a spec
 * that returns to an earlier revision does not wait either.
 */
export function waitsForDependency({ facts, oldRules }: LoadedState): boolean {
  const goesBack = !oldRules && unfinishedReturn(facts.ledger, facts.digest) !== undefined;
  return facts.waitingFor !== undefined && !isCurrentDesired(facts) && !goesBack;
}

/** Whether the target has drifted from a ledger that came from a backup, which may therefore be out of date. */
export function differsFromBackup({ facts: { ledger }, drift, oldRules }: LoadedState): boolean {
  return !oldRules && ledger.fromBackup === true && hasUnexpectedDrift(ledger, drift);
}

/**
 * Whether the health loop has anything to check. It has nothing before an install, or once an uninstall has begun. An
 * addon that has been on another cluster is checked even before an install, to notice if that cluster comes back.
 */
export function hasObjectsToCheck({ ledger, deleting, waitingFor }: ObservedState): boolean {
  const uninstalling = deleting && waitingFor === undefined;
  return (
    !uninstalling &&
    (ledger.current?.applied === true || ledger.lastHealthy !== undefined || ledger.hasOldClusters === true)
  );
}
