import { revisionOf, type Conclusion, type Revision } from '../api/progress.js';
import type { HookRun } from '../records/hook-runs.js';
import type { Ledger } from '../records/ledger.js';
import type { Manifests, PackedRevision } from '../records/revisions.js';
import { actionOf, isInstall } from './hooks/selection.js';

/** A revision that is about to be written. */
export interface Candidate {
  revision: Revision;
  manifests: Manifests;
  /** Present if it has still to be stored. */
  packed?: PackedRevision;
  restored: boolean;
  /** What the workflow concludes about the current revision, if this one really replaces it. */
  onReplace?: Conclusion;
}

/** A revision that has passed, or that is under way, is never rendered again: a render need not be repeatable. */
export function reusableRevision({ progress: { revisions, current } }: Ledger, digest: string): Revision | undefined {
  return revisions.findLast(
    (stored) =>
      stored.digest === digest && (stored.healthyAt ?? (stored.revision === current?.revision && !stored.failedAt)),
  );
}

/**
 * Whether applying a stored revision is a rollback, which leaves CRDs alone and runs rollback hooks. Going back by the
 * spec, as a set or a Git revert does, is one, unless it leads to a higher version or nothing is installed.
 */
export function isGoingBack({ progress, entries }: Ledger, { revision, version }: Revision): boolean {
  const { current } = progress;
  if (revision === current?.revision) return current.restored === true;
  const from = revisionOf(progress, current?.revision);
  if (!from || revision > from.revision || !entries.some((entry) => entry.revision === from.revision)) return false;
  return version.localeCompare(from.version, 'en', { numeric: true }) <= 0;
}

/** What a render needs to know of the addon's past. */
export function pastOf({ progress, lastRelease = 1 }: Ledger): { lastRelease: number; retriedAt?: number } {
  const { retriedAt } = progress;
  return {
    lastRelease: isInstall(progress) ? 0 : lastRelease,
    retriedAt: retriedAt ? Date.parse(retriedAt) : undefined,
  };
}

/** The hooks' run that writing the candidate goes on with, if an earlier attempt began one. */
export function continuedRun(
  { hooks, progress: { current } }: Ledger,
  { revision, restored }: Candidate,
): HookRun | undefined {
  const same = hooks?.revision === revision.revision && current?.revision === revision.revision;
  return same && !hooks.finished && (hooks.action === 'rollback') === restored ? hooks : undefined;
}

/** The hooks' run for writing the candidate. `undefined` if it runs none. */
export function runFor(ledger: Ledger, candidate: Candidate): HookRun | undefined {
  const { revision } = candidate.revision;
  const { release } = candidate.manifests;
  const { current } = ledger.progress;
  // Temporal repeats an activity whose answer was lost.
  if (current?.revision === revision && current.applied) return undefined;
  const action = release && candidate.restored ? 'rollback' : actionOf(ledger.progress, release);
  return continuedRun(ledger, candidate) ?? (action && { revision, action });
}
