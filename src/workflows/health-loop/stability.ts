// Follows an addon's health across checks: its progress, its restarts, and the time that it spends unhealthy.
import type { Settings } from '../../api/activities.js';
import { parseDuration } from '../../api/duration.js';
import { DEFAULT_PROBATION, type Health, type PodCounts } from '../../api/health.js';
import type { Progress } from '../../api/progress.js';
import type { HealthRecord, LoadedState, Stability } from '../state.js';

const RECOVERY_MS = 30_000;

export function probationOf({ probation }: Settings): number {
  return probation ?? parseDuration(DEFAULT_PROBATION);
}

/**
 * How long an addon must stay healthy to count as recovered. If its containers have restarted, it needs as long as a
 * new revision's probation, because a crash loop has healthy moments.
 */
export function recoveryTime(settings: Settings, stability: Stability | undefined): number {
  if (stability?.restarts) return Math.max(probationOf(settings), RECOVERY_MS);
  return Math.min(settings.degradedAfter, RECOVERY_MS);
}

/** The time that counts against `health.timeout`. On probation it adds up across healthy moments. */
export function timeTowardsFailure({ stability, unhealthyFor }: HealthRecord, { current }: Progress): number {
  return current?.probationSince && stability ? stability.unhealthyFor : unhealthyFor;
}

export function withoutElapsedTime(stability: Stability): Stability {
  return { ...stability, unhealthyFor: 0, restarting: undefined };
}

/** Adds one check. `progressed` means that some workload has more of the revision's pods available than ever before. */
export function trackStability(
  state: LoadedState,
  health: Health,
  now: number,
): { stability?: Stability; progressed: boolean } {
  const last = state.health;
  const before = stabilityToExtend(state, health, now);
  if (!before) return { progressed: false };

  const { seen, progressed, restarts } = compareCounts(before.seen, health.podCounts ?? {});
  const elapsed = last && !last.paused ? now - last.at : 0;
  const stability = {
    unhealthyFor: progressed ? 0 : before.unhealthyFor + (last?.counting ? elapsed : 0),
    stableSince: health.healthy ? ((restarts === 0 ? before.stableSince : undefined) ?? now) : undefined,
    restarting: restartingAfter(progressed ? undefined : before.restarting, elapsed, restarts > 0),
    restarts: before.restarts + restarts,
    seen,
  };
  return { stability, progressed };
}

function restartingAfter(
  before: Stability['restarting'],
  elapsed: number,
  restarted: boolean,
): Stability['restarting'] {
  if (!before) return restarted ? { age: 0, span: 0 } : undefined;
  const age = before.age + elapsed;
  return { age, span: restarted ? age : before.span };
}

/**
 * The record that a check adds to. A revision that has passed has one only from turning unhealthy until it recovers.
 */
function stabilityToExtend({ health: last, facts }: LoadedState, health: Health, now: number): Stability | undefined {
  const { current } = facts.ledger;
  const earlier = last?.stability;
  const fresh = { unhealthyFor: last?.unhealthyFor ?? 0, restarts: 0, seen: {} };
  if (current?.verdict === 'Pending' || current?.probationSince) return earlier ?? fresh;

  const recovered = now >= (earlier?.stableSince ?? Infinity) + recoveryTime(facts.settings, earlier);
  if (earlier && !recovered) return earlier;
  if (health.healthy) return undefined;
  // The revision may have run for months. Its earlier restarts must not count as new ones, and the pods that are still
  // available must not count as progress.
  const baseline = Object.entries(health.podCounts ?? {}).map(([workload, counts]): [string, PodCounts] => [
    workload,
    { ...(last ? last.podCounts?.[workload] : counts), available: counts.available },
  ]);
  return { ...fresh, seen: Object.fromEntries(baseline) };
}

function compareCounts(
  before: Record<string, PodCounts>,
  now: Record<string, PodCounts>,
): { seen: Record<string, PodCounts>; progressed: boolean; restarts: number } {
  const result = { seen: { ...before }, progressed: false, restarts: 0 };
  for (const [workload, counts] of Object.entries(now)) {
    const was = before[workload];
    result.progressed ||= was !== undefined && counts.available > was.available;
    result.restarts += newRestarts(was, counts);
    result.seen[workload] = {
      available: Math.max(counts.available, was?.available ?? 0),
      restarts: counts.restarts ?? was?.restarts,
      lastExitAt: Math.max(counts.lastExitAt ?? 0, was?.lastExitAt ?? 0),
    };
  }
  return result;
}

/** A deleted pod's restarts drop out of the sum. So a later exit counts as a restart even if the sum has not risen. */
function newRestarts(before: PodCounts | undefined, { restarts = 0, lastExitAt = 0 }: PodCounts): number {
  return Math.max(restarts - (before?.restarts ?? 0), lastExitAt > (before?.lastExitAt ?? 0) ? 1 : 0);
}
