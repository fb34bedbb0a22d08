// A rollout's states, and what moves it between them:
//
//   Progressing → Complete      every wave has passed (waves.ts)
//   Progressing → Halted        a wave has too many failures, and `onFailure` is Halt (waves.ts)
//   Progressing → RollingBack   the same, and `onFailure` is RollbackWave or RollbackAll (waves.ts)
//   RollingBack → RolledBack    every cluster that can go back has done so (rollback.ts)
//   Halted      → Progressing   the command `retry`
//   any         → RollingBack   the command `rollback`, if there is an earlier revision and some wave has not gone back
//
// A new revision begins a new rollout in any state, and so does `retry` during or after a rollback.
import { refusal } from '../api/fault.js';
import type { Command } from '../api/signals.js';
import type { Rollout, SetRecord } from './model.js';

/** Returns a new rollout of the revision, which starts at the first wave however far the last one had come. */
export function beginRollout({ rollout: last }: SetRecord, revision: string): Rollout {
  const number = (last?.number ?? 0) + 1;
  const base = last?.state === 'Complete' ? last.revision : last?.base;
  return {
    number,
    since: last?.revision === revision ? last.since : number,
    revision,
    base,
    state: 'Progressing',
    attempt: last?.attempt ?? 0,
    cleared: [],
  };
}

/**
 * Returns the record with this rollout in it. Completing a rollout marks its revision as proven. Rolling it back clears
 * the mark, unless the revision had completed before this rollout began.
 */
export function withRollout(record: SetRecord, rollout: Rollout): SetRecord {
  const stored = record.revisions[rollout.revision];
  if (!stored || (rollout.state !== 'Complete' && rollout.state !== 'RollingBack')) return { ...record, rollout };
  const proven = rollout.state === 'Complete' || rollout.revision === rollout.base;
  return { rollout, revisions: { ...record.revisions, [rollout.revision]: { ...stored, proven } } };
}

/** Returns the record after a user's `retry` or `rollback`. Throws a refusal if the command cannot be carried out. */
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
  // A rollback that already covers every wave is left alone. One of some waves is widened to all, below.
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
