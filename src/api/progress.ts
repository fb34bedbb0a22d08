import type { Problem } from './fault.js';

/** One stored render. Times are RFC 3339. */
export interface Revision {
  revision: number;
  version: string;
  /** Of the inputs that it was rendered from. */
  digest: string;
  createdAt: string;
  appliedAt?: string;
  /** When it last passed. Only a revision that has this can be the target of a rollback. */
  healthyAt?: string;
  /** It passed only because it was replaced while healthy, so it is on probation again if it is restored. */
  probationCutShort?: boolean;
  failedAt?: string;
}

/** The revision that was last written to the target. */
export interface CurrentRevision {
  revision: number;
  /** False from before its first write until after its last. */
  applied: boolean;
  /** When its first write was about to begin. 0.1.0 did not record this. */
  startedAt?: string;
  /** `Healthy` from its first healthy verdict, which is when its probation begins. */
  verdict: 'Pending' | 'Healthy' | 'Failed';
  /** When its probation began. This is removed when it passes, and stays when it fails. */
  probationSince?: string;
  /** A rollback put it there, so the CRDs on the target may be newer than its own. */
  restored?: boolean;
}

/** Inputs that are not tried again. */
export interface Failure {
  digest: string;
  cause: Problem;
  /** Present when refusals used up the retries, absent when the health deadline passed. */
  refusals?: { count: number; lastAt: string; permissions: string };
  /** The revision turned healthy, and did not stay so. */
  onProbation?: boolean;
}

/** How far an addon has come: the part of its ledger that decisions are made from. */
export interface Progress {
  revisions: Revision[];
  current?: CurrentRevision;
  /** The revision that passed last, to which a failed upgrade returns. */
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
  | { type: 'beganProbation'; revision: number }
  /** `early` when the revision is replaced before the end of its probation. */
  | { type: 'passed'; revision: number; early?: boolean }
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

/** The revision that users see as running: the current one once it has turned healthy, or else the last that passed. */
export function runningRevision({ current, lastHealthy }: Progress): number | undefined {
  return current?.verdict === 'Healthy' ? current.revision : lastHealthy;
}

export function isOnProbation({ current }: Progress): boolean {
  return current?.verdict === 'Healthy' && current.probationSince !== undefined;
}

/** Whether the revision has ever passed in full. Such a revision is not put on probation again. */
export function hasPassed(stored: Revision | undefined): boolean {
  return stored?.healthyAt !== undefined && !stored.probationCutShort;
}

export function applyConclusion(progress: Progress, conclusion: Conclusion, now: string): Progress {
  const { current } = progress;
  const released = { ...progress, failure: undefined, hold: undefined, rollbackFailure: undefined };
  switch (conclusion.type) {
    case 'beganProbation':
    case 'passed':
      if (current?.revision !== conclusion.revision || !current.applied) return progress;
      return conclusion.type === 'passed'
        ? pass(progress, current, conclusion, now)
        : turnHealthy(progress, { ...current, probationSince: current.probationSince ?? now });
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
      return { ...released, retriedAt: now, current: current?.verdict === 'Failed' ? unapplied(current) : current };
  }
}

function unapplied({ startedAt, probationSince, ...current }: CurrentRevision): CurrentRevision {
  return { ...current, applied: false, verdict: 'Pending' };
}

function pass(progress: Progress, current: CurrentRevision, { early }: { early?: boolean }, now: string): Progress {
  if (early && !isOnProbation(progress)) return progress;
  const { probationSince, ...passed } = current;
  const stamped = stamp(progress, current.revision, { healthyAt: now, probationCutShort: early });
  return { ...turnHealthy(stamped, passed), lastHealthy: current.revision };
}

function turnHealthy(progress: Progress, current: CurrentRevision): Progress {
  const mended = progress.failure?.digest === revisionOf(progress, current.revision)?.digest;
  const { hold, rollbackFailure } = progress;
  return {
    ...progress,
    current: { ...current, verdict: 'Healthy' },
    failure: mended ? undefined : progress.failure,
    // A hold whose revision could not be written stays failed, however well another revision does.
    rollbackFailure: hold && hold.revision !== current.revision ? rollbackFailure : undefined,
  };
}

function timeOut(
  progress: Progress,
  current: CurrentRevision,
  why: { cause: Problem; digest?: string },
  now: string,
): Progress {
  const { cause, digest } = why;
  const onProbation = current.probationSince !== undefined;
  const failed: Progress = {
    ...stamp(onProbation ? revokeEarlyPass(progress, current.revision) : progress, current.revision, { failedAt: now }),
    current: { ...current, verdict: 'Failed' },
  };
  if (digest !== undefined) return { ...failed, failure: { digest, cause, ...(onProbation && { onProbation }) } };
  // A restored revision that fails on probation gives way to an earlier one, unless a user holds it or there is none.
  const lastResort = onProbation ? progress.hold || failed.lastHealthy === undefined : current.verdict === 'Pending';
  return current.restored && lastResort ? { ...failed, rollbackFailure: cause } : failed;
}

/** A revision that fails on probation is no rollback's target, even if it was once replaced while healthy. */
function revokeEarlyPass(progress: Progress, revision: number): Progress {
  const revoked = stamp(progress, revision, { healthyAt: undefined, probationCutShort: undefined });
  return progress.lastHealthy === revision
    ? { ...revoked, lastHealthy: rollbackTargets(revoked)[0]?.revision }
    : revoked;
}

/** The revisions that a rollback may return to, beginning with the one that passed last. */
export function rollbackTargets({ revisions }: Progress): Revision[] {
  return revisions
    .filter(({ healthyAt }) => healthyAt)
    .sort((a, b) => Date.parse(b.healthyAt ?? '') - Date.parse(a.healthyAt ?? '') || b.revision - a.revision);
}

/** Precedes the first write of a revision, and drops the oldest revisions that nothing needs. */
export function beginApply(progress: Progress, revision: Revision, restored: boolean, now: string): Progress {
  // A revision that is tried again is under way once more, and so is not rendered again at each step.
  const all = revisionOf(progress, revision.revision)
    ? stamp(progress, revision.revision, { failedAt: undefined }).revisions
    : [...progress.revisions, revision];
  const { current, lastHealthy, hold } = progress;
  const needed = [revision.revision, lastHealthy, rollbackTargets(progress).find(hasPassed)?.revision, hold?.revision];
  const startedAt = (current?.revision === revision.revision && current.startedAt) || now;
  const surplus = all
    .filter((stored) => !needed.includes(stored.revision))
    .slice(0, Math.max(all.length - MAX_REVISIONS, 0));
  return {
    ...progress,
    revisions: all.filter((stored) => !surplus.includes(stored)),
    current: {
      revision: revision.revision,
      applied: false,
      startedAt,
      verdict: 'Pending',
      ...(restored && { restored }),
    },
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
