// The timers of the set workflow. It waits on one at a time, and any signal ends the wait. A plan can also ask for a
// soak, a maintenance window or a progress deadline: those are `ROLLOUT_TIMERS` in api/set-activities.ts.
import { backoff } from '../../api/duration.js';
import type { SetTimer, VersionedSetPlan } from '../../api/set-activities.js';
import type { SetState } from './state.js';

const TIMERS = {
  /** Nothing is due. The starter signals every change, so this only bounds the harm of a missed one. */
  idle: () => after(5 * 60_000, 'Wait for a change'),
  /** Follows each wake-up, because the worker's informers may be a moment behind the starter's watch. */
  recheck: () => after(2000, 'Wait before checking the clusters again'),
  /** Follows a failed activity. */
  backoff: (failures: number) => after(backoff(failures, 500, 30_000), 'Wait before retrying a failed step'),
  /** The management cluster has refused a write to a member. */
  refusedWrites: (until: number) => ({ until, summary: 'Wait before retrying refused Addon writes' }),
};

/** Picks the timer to wait on. `plan` is absent after a fault, and `recheck` asks for another plan soon. */
export function nextTimer(
  state: SetState,
  plan: VersionedSetPlan | undefined,
  { recheck }: { recheck: boolean },
): SetTimer {
  if (state.refused && plan) return TIMERS.refusedWrites(state.refused.until);
  if (!plan || state.failures > 0) return TIMERS.backoff(state.failures);
  const own = recheck ? TIMERS.recheck() : TIMERS.idle();
  return plan.timer && plan.timer.until < own.until ? plan.timer : own;
}

function after(milliseconds: number, summary: string): SetTimer {
  return { until: Date.now() + milliseconds, summary };
}
