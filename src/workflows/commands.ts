import type { ObservedState } from '../api/activities.js';
import { revisionOf, rollbackTargets } from '../api/progress.js';
import type { Command } from '../api/signals.js';
import { heldRevision } from './phase.js';
import type { Step } from './state.js';

/** The step that carries out a user's command, or dismisses it. */
export function stepForCommand(command: Command, facts: ObservedState): Step {
  if (!facts.signalWrites && !command.requested) return dismiss(command, 'the operator runs with --no-signal-writes');
  if (facts.deleting) return dismiss(command, 'the addon is being deleted');
  switch (command.type) {
    case 'retry':
      return { type: 'record', conclusion: { type: 'retry' } };
    case 'rollback':
      return rollBack(command, facts);
    default:
      return { type: 'edit', edit: command };
  }
}

export function ignored(command: Command, why: string): string {
  return `The signal "${command.type}" was ignored: ${why}.`;
}

function dismiss(command: Command, why: string): Step {
  return { type: 'dismiss', why: ignored(command, why) };
}

function rollBack(command: Command & { type: 'rollback' }, facts: ObservedState): Step {
  const { ledger } = facts;
  const held = heldRevision(facts);
  const asked = command.revision ?? held;
  if (held !== undefined && asked === held && !ledger.rollbackFailure) return { type: 'dismiss' };

  // When the inputs cannot be read, the hold is against those that were last tried.
  const digest =
    facts.digest ??
    ledger.hold?.digest ??
    ledger.failure?.digest ??
    revisionOf(ledger, ledger.current?.revision)?.digest;
  const candidates = rollbackTargets(ledger)
    .filter((stored) => stored.digest !== digest)
    .map((stored) => stored.revision);
  const revision = asked ?? candidates[0];
  if (revision === undefined || digest === undefined) return dismiss(command, 'no earlier revision was ever healthy');
  if (!candidates.includes(revision)) {
    const choice = candidates.length > 0 ? `choose from ${candidates.join(', ')}` : 'there is none';
    return dismiss(command, `revision ${revision} is not an earlier healthy revision; ${choice}`);
  }
  return { type: 'record', conclusion: { type: 'hold', digest, revision } };
}
