import type { Problem } from './fault.js';

/** One stored render. Times are RFC 3339. */
export interface Revision {
  revision: number;
  version: string;
  /** Of the inputs that it was rendered from. */
  digest: string;
  createdAt: string;
  appliedAt?: string;
  healthyAt?: string;
  failedAt?: string;
}

/** The revision that was last written to the target. */
export interface Current {
  revision: number;
  /** False from before its first write until after its last. */
  applied: boolean;
  verdict: 'Pending' | 'Healthy' | 'Failed';
  /** A rollback put it there, so the CRDs on the target may be newer than its own. */
  restored?: boolean;
}

/** Inputs that are not tried again. */
export interface Failure {
  digest: string;
  cause: Problem;
  /** Present when refusals used up the retries, absent when the health deadline passed. */
  refusals?: { count: number; lastAt: string; permissions: string };
}

/** How far an addon has come: the part of its ledger that decisions are made from. */
export interface Progress {
  revisions: Revision[];
  current?: Current;
  lastHealthy?: number;
  failure?: Failure;
  /** A user's rollback, which stands for as long as the inputs have this digest. */
  hold?: { digest: string; revision: number };
  rollbackFailure?: Problem;
  /** The last `retry`. A source that was fetched before it is fetched again. */
  retriedAt?: string;
}

/** What the workflow concludes. Recording one twice does no harm. */
export type Conclusion =
  | { type: 'passed'; revision: number }
  /** `digest` is given when the revision is the one that the inputs ask for. */
  | { type: 'timedOut'; revision: number; cause: Problem; digest?: string }
  | { type: 'gaveUp'; failure: Failure }
  | { type: 'gaveUpRestoring'; cause: Problem }
  | { type: 'hold'; digest: string; revision: number }
  | { type: 'inputsChanged' }
  | { type: 'retry' };

const MAX_REVISIONS = 10;

export function revisionOf({ revisions }: Progress, revision: number | undefined): Revision | undefined {
  return revisions.find((stored) => stored.revision === revision);
}

export function conclude(progress: Progress, conclusion: Conclusion, now: string): Progress {
  const { current } = progress;
  const released = { ...progress, failure: undefined, hold: undefined, rollbackFailure: undefined };
  switch (conclusion.type) {
    case 'passed':
      return current?.revision === conclusion.revision && current.applied ? pass(progress, current, now) : progress;
    case 'timedOut':
      return current?.revision === conclusion.revision ? timeOut(progress, current, conclusion, now) : progress;
    case 'gaveUp': {
      const { failure } = conclusion;
      const begun = current && revisionOf(progress, current.revision)?.digest === failure.digest;
      return { ...(begun ? stamp(progress, current.revision, { failedAt: now }) : progress), failure };
    }
    case 'gaveUpRestoring':
      return { ...progress, rollbackFailure: conclusion.cause };
    case 'hold':
      return { ...released, hold: { digest: conclusion.digest, revision: conclusion.revision } };
    case 'inputsChanged':
      return released;
    case 'retry':
      return current?.verdict === 'Failed'
        ? { ...released, retriedAt: now, current: { ...current, applied: false, verdict: 'Pending' } }
        : { ...released, retriedAt: now };
  }
}

function pass(progress: Progress, current: Current, now: string): Progress {
  const mended = progress.failure?.digest === revisionOf(progress, current.revision)?.digest;
  const { hold, rollbackFailure } = progress;
  return {
    ...stamp(progress, current.revision, { healthyAt: now }),
    current: { ...current, verdict: 'Healthy' },
    lastHealthy: current.revision,
    failure: mended ? undefined : progress.failure,
    // A hold whose revision could not be written stays failed, however well another revision does.
    rollbackFailure: hold && hold.revision !== current.revision ? rollbackFailure : undefined,
  };
}

function timeOut(
  progress: Progress,
  current: Current,
  why: { cause: Problem; digest?: string },
  now: string,
): Progress {
  const { cause, digest } = why;
  const failed: Progress = {
    ...stamp(progress, current.revision, { failedAt: now }),
    current: { ...current, verdict: 'Failed' },
  };
  if (digest !== undefined) return { ...failed, failure: { digest, cause } };
  return current.restored && current.verdict === 'Pending' ? { ...failed, rollbackFailure: cause } : failed;
}

/** Precedes the first write of a revision, and drops the oldest revisions that nothing needs. */
export function beginApply(progress: Progress, revision: Revision, restored: boolean): Progress {
  // A revision that is tried again is under way once more, and so is not rendered again at each step.
  const all = revisionOf(progress, revision.revision)
    ? stamp(progress, revision.revision, { failedAt: undefined }).revisions
    : [...progress.revisions, revision];
  const needed = [revision.revision, progress.lastHealthy, progress.hold?.revision];
  const surplus = all
    .filter((stored) => !needed.includes(stored.revision))
    .slice(0, Math.max(all.length - MAX_REVISIONS, 0));
  return {
    ...progress,
    revisions: all.filter((stored) => !surplus.includes(stored)),
    current: { revision: revision.revision, applied: false, verdict: 'Pending', ...(restored && { restored }) },
    rollbackFailure: undefined,
  };
}

export function finishApply(progress: Progress, now: string): Progress {
  const { current } = progress;
  if (!current) return progress;
  return { ...stamp(progress, current.revision, { appliedAt: now }), current: { ...current, applied: true } };
}

/** The target is a different cluster now, so nothing that was learnt on the old one holds, except a user's rollback. */
export function startOver(progress: Progress): Progress {
  const held = revisionOf(progress, progress.hold?.revision);
  return held ? { revisions: [held], hold: progress.hold } : { revisions: [] };
}

/** For a revision whose stored manifests are lost. The inputs are then applied again. */
export function dropRevision(progress: Progress, lost: number): Progress {
  const { revisions, current, lastHealthy, hold } = progress;
  return {
    ...progress,
    revisions: revisions.filter(({ revision }) => revision !== lost),
    current: current?.revision === lost ? undefined : current,
    lastHealthy: lastHealthy === lost ? undefined : lastHealthy,
    hold: hold?.revision === lost ? undefined : hold,
  };
}

function stamp(progress: Progress, revision: number, times: Partial<Revision>): Progress {
  const revisions = progress.revisions.map((stored) =>
    stored.revision === revision ? { ...stored, ...times } : stored,
  );
  return { ...progress, revisions };
}
