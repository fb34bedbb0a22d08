// Several starters report to one ClusterOperator, with no leader. They coordinate through its `status.extension`, which
// holds a problem that only one of them can see, and the release that was announced last.
import type { Problem } from '../../api/fault.js';
import type { StarterHealth } from '../../api/starter-health.js';
import { isDegradedFor, type StarterProblem, type OperatorStatus } from './resource.js';

/** How long a published problem stays valid unless its starter renews it, which it does at half this time. */
const LEASE_MS = 60_000;

/** The state of this starter, as opposed to that of the addons. */
export interface StarterState {
  id: string;
  starterHealth: StarterHealth;
  addonsUnreadable?: { since: number; cause: string };
}

export interface Clock {
  now: number;
  /** How long a problem must last before it is reported, in milliseconds. */
  degradedAfter: number;
}

/** Returns the starter problem to publish: another starter's until it expires, or else this starter's own. Pure. */
export function starterProblemOf(
  starter: StarterState,
  stored: OperatorStatus,
  { now, degradedAfter }: Clock,
): StarterProblem | undefined {
  const published = stored.extension?.complaint;
  const left = published ? Date.parse(published.until) - now : 0;
  if (published && published.starter !== starter.id && left > 0 && left <= 2 * LEASE_MS) return published;

  // A restart resets `since`, so a problem that is already published is kept without waiting for `degradedAfter` again.
  const problem = currentProblems(starter).find(
    ({ since, reason }) => now - since >= degradedAfter || isDegradedFor(stored, reason),
  );
  if (!problem) return undefined;
  const until =
    published?.starter === starter.id && left > LEASE_MS / 2 ? published.until : new Date(now + LEASE_MS).toISOString();
  return { starter: starter.id, reason: problem.reason, message: problem.message, until };
}

/** Lists this starter's current problems, however recent, with the likeliest root cause first. */
export function currentProblems({ starterHealth, addonsUnreadable }: StarterState): (Problem & { since: number })[] {
  const { temporalDown, failingWakes } = starterHealth;
  const problems = [];
  if (temporalDown) {
    const message = `A starter cannot reach Temporal, so addons are neither changed nor repaired: ${temporalDown.cause.slice(0, 300)}`;
    problems.push({ reason: 'TemporalUnreachable', message, since: temporalDown.since });
  }
  if (addonsUnreadable) {
    const message = `A starter cannot read the Addons: ${addonsUnreadable.cause}`;
    problems.push({ reason: 'AddonsUnreadable', message, since: addonsUnreadable.since });
  }
  const [oldest] = [...failingWakes].sort(([, a], [, b]) => a - b);
  if (oldest) {
    const message = `A starter keeps failing to wake workflows, ${oldest[0]} the longest. Its log gives the cause.`;
    problems.push({ reason: 'SyncsFailing', message, since: oldest[1] });
  }
  return problems;
}

export interface TargetRelease {
  /** The release that the operator is moving to. */
  version: string;
  /** Whether this starter may publish it as the `operator` version, once the addons are Ready. */
  mayPublish: boolean;
}

/**
 * How long a starter must be connected to Temporal before it publishes its release. Until the workflows have read their
 * inputs again, the Addons' statuses still describe the previous release.
 */
const PUBLISH_DELAY_MS = 30_000;
/**
 * How long a starter defers to a newer release. It is longer than a rolling update, so a starter that still runs after
 * it assumes that the newer one is gone.
 */
const YIELD_MS = 5 * 60_000;

/** Decides which release to report, since starters of two releases run side by side during a rolling update. */
export class ReleaseTracker {
  #announced = false;
  #yieldingSince?: number;
  #connectedSince?: number;

  constructor(private readonly own: string | undefined) {}

  /** A starter announces its own release first. If a different one is announced later, a newer starter wrote it. */
  next(stored: OperatorStatus, connected: boolean, { now, degradedAfter }: Clock): TargetRelease | undefined {
    if (this.own === undefined) return undefined;
    const announced = stored.extension?.release;
    this.#connectedSince = connected ? (this.#connectedSince ?? now) : undefined;
    this.#announced ||= announced === this.own;
    if (this.#announced && announced !== undefined && announced !== this.own) {
      this.#yieldingSince ??= now;
      if (now - this.#yieldingSince < YIELD_MS) return { version: announced, mayPublish: false };
    } else {
      this.#yieldingSince = undefined;
    }
    const mayPublish =
      this.#connectedSince !== undefined && now - this.#connectedSince >= Math.min(PUBLISH_DELAY_MS, degradedAfter);
    return { version: this.own, mayPublish };
  }
}
