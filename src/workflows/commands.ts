import type { ObservedState } from '../api/activities.js';
import { revisionOf, rollbackTargets } from '../api/progress.js';
import type { Command } from '../api/signals.js';
import { heldRevision } from './observed.js';
import type { Step } from './steps.js';

/**
 * The step that carries out a user's command, or drops it. `upgrade`, `suspend` and `resume` only write the spec, and
 * take effect at the next read, as any edit would. `retry` and `rollback` are recorded in the ledger.
 */
export function stepForCommand(command: Command, facts: ObservedState): Step {
  if (!facts.signalWrites && !command.requested) return drop(command, 'the operator runs with --no-signal-writes');
  if (facts.deleting) return drop(command, 'the addon is being deleted');
  switch (command.type) {
    case 'retry':
      return { type: 'record', conclusion: { type: 'retry' } };
    case 'rollback':
      return stepForRollback(command, facts);
    default:
      return { type: 'editSpec', edit: command };
  }
}

export function ignoredSignalMessage(command: Command, why: string): string {
  return `The signal "${command.type}" was ignored: ${why}.`;
}

function drop(command: Command, why: string): Step {
  return { type: 'dropCommand', warning: ignoredSignalMessage(command, why) };
}

/** Records a hold on an earlier revision. rollback.ts then makes that revision the target of a rollback. */
function stepForRollback(command: Command & { type: 'rollback' }, facts: ObservedState): Step {
  const { ledger } = facts;
  const held = heldRevision(facts);
  const asked = command.revision ?? held;
  if (held !== undefined && asked === held && !ledger.rollbackFailure) return { type: 'dropCommand' };

  // A hold lasts until the inputs' digest changes. If they cannot be read now, it takes the digest that was last tried.
  const digest =
    facts.digest ??
    ledger.hold?.digest ??
    ledger.failure?.digest ??
    revisionOf(ledger, ledger.current?.revision)?.digest;
  const candidates = rollbackTargets(ledger)
    .filter((stored) => stored.digest !== digest)
    .map((stored) => stored.revision);
  const revision = asked ?? candidates[0];
  if (revision === undefined || digest === undefined) return drop(command, 'no earlier revision was ever healthy');
  if (!candidates.includes(revision)) {
    const choice = candidates.length > 0 ? `choose from ${candidates.join(', ')}` : 'there is none';
    return drop(command, `revision ${revision} is not an earlier healthy revision; ${choice}`);
  }
  return { type: 'record', conclusion: { type: 'hold', digest, revision } };
}
