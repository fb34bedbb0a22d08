// Which revision a user's `rollback` goes back to. The workflow and `fitout rollback --direct` both decide by this.
import { revisionOf, rollbackTargets, type Conclusion, type Progress, type Revision } from './progress.js';

export type Hold = Extract<Conclusion, { type: 'hold' }>;

export interface RollbackRequest {
  /** The revision that the user named, if any. */
  revision?: number;
  /** The digest of the present inputs. It is absent while they cannot be read. */
  digest?: string;
  /** Chooses as 0.1.0 did, which could pick a revision that had failed or was being left. */
  oldRules?: boolean;
}

const NEVER_HEALTHY = 'no earlier revision was ever healthy';

/** Returns the hold to record, or why there can be none. The hold may be the one that is in place already. */
export function chooseHold(progress: Progress, request: RollbackRequest): Hold | { refused: string } {
  const { hold, failure, current } = progress;
  // A hold lasts until the inputs' digest changes. If they cannot be read now, it takes the digest that was last tried.
  const digest = request.digest ?? hold?.digest ?? failure?.digest ?? revisionOf(progress, current?.revision)?.digest;
  if (digest === undefined) return { refused: NEVER_HEALTHY };
  const candidates = rollbackTargets(progress).filter((stored) => stored.digest !== digest);
  const held = hold?.digest === digest ? revisionOf(progress, hold.revision)?.revision : undefined;

  const returningTo = request.oldRules ? undefined : unfinishedReturn(progress, digest);
  const byDefault = request.oldRules ? candidates[0] : candidates.find(isSafeDefault(returningTo));
  const revision = request.revision ?? held ?? byDefault?.revision;
  if (revision === undefined) return { refused: whyNoDefault(candidates, returningTo) };
  if (revision !== held && !candidates.some((stored) => stored.revision === revision)) {
    return { refused: `revision ${revision} is not an earlier healthy revision; ${choiceOf(candidates)}` };
  }
  return { type: 'hold', digest, revision };
}

function whyNoDefault(candidates: Revision[], returningTo: Revision | undefined): string {
  if (returningTo) return `the spec already asks to go back to revision ${returningTo.revision}`;
  if (candidates.length === 0) return NEVER_HEALTHY;
  return `every earlier revision has failed since it passed; to go back even so, ${choiceOf(candidates)}`;
}

function choiceOf(candidates: Revision[]): string {
  return candidates.length > 0
    ? `choose from ${candidates.map(({ revision }) => revision).join(', ')}`
    : 'there is none';
}

/** The revision that passed before, if the spec has returned to its inputs and it is not healthy again yet. */
export function unfinishedReturn(progress: Progress, digest: string | undefined): Revision | undefined {
  const { current } = progress;
  const wanted = rollbackTargets(progress).find((stored) => stored.digest === digest && stored.appliedAt);
  if (!wanted || !current) return undefined;
  const arriving = wanted.revision === current.revision && current.restored && current.verdict === 'Pending';
  return arriving || wanted.revision < current.revision ? wanted : undefined;
}

/**
 * Unless a user names it, a rollback takes no revision that has failed since it passed, and none that is being left.
 */
function isSafeDefault(returningTo: Revision | undefined): (stored: Revision) => boolean {
  return ({ revision, healthyAt = '', failedAt = '' }) =>
    failedAt <= healthyAt && revision < (returningTo?.revision ?? Infinity);
}
