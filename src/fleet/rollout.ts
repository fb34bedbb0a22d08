import type { Rollout, SetRecord } from './model.js';

/** Completing a rollout proves its revision, and undoing it takes that back. */
export function withRollout(record: SetRecord, rollout: Rollout): SetRecord {
  const stored = record.revisions[rollout.revision];
  const proven = { Complete: true, RollingBack: rollout.revision === rollout.base }[rollout.state as string];
  if (!stored || proven === undefined) return { ...record, rollout };
  return { rollout, revisions: { ...record.revisions, [rollout.revision]: { ...stored, proven } } };
}

/** From the first wave, whatever the last rollout had come to. */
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
