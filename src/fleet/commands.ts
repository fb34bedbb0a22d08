import { refusal } from '../api/fault.js';
import type { Command } from '../api/signals.js';
import type { SetRecord } from './model.js';
import { beginRollout, withRollout } from './rollout.js';

/** The record after a user's `retry` or `rollback`. Throws a refusal if it cannot be obeyed. */
export function applyCommand(record: SetRecord, command: Command & { type: 'retry' | 'rollback' }): SetRecord {
  const { rollout } = record;
  if (!rollout) throw refusal('NoRollout', 'nothing has been rolled out yet');
  const undone = rollout.state === 'RollingBack' || rollout.state === 'RolledBack';
  if (command.type === 'retry') {
    const resumed =
      rollout.state === 'Halted' ? { ...rollout, state: 'Progressing' as const, stop: undefined } : rollout;
    return {
      ...record,
      rollout: { ...(undone ? beginRollout(record, rollout.revision) : resumed), attempt: rollout.attempt + 1 },
    };
  }
  if (command.revision !== undefined)
    throw refusal('NoRevision', 'a set returns each cluster to what it had, so it takes no revision');
  if (undone && rollout.stop?.from === undefined) return record;
  if (Object.keys(record.revisions).length === 1) throw refusal('NoRevision', 'there is no earlier revision');
  const stop = {
    reason: 'RolledBack',
    message: 'A user asked for the rollback.',
    failures: [],
    ...rollout.stop,
    from: undefined,
  };
  return withRollout(record, { ...rollout, state: 'RollingBack', soak: undefined, stop });
}
