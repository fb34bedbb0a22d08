// The phases of an addon, and the step that the workflow takes in each.
//
//                            refused                   retry limit
//     start ──► Initializing ───────► Reinitializing ─────────────────────────► Failed
//                    │ applied              │ applied                           ▲    ▲
//                    ▼                      │                                   │    │
//      ┌───────► Checking ◄─────────────────┘                                   │    │
//      │         │  ▲   ├── health deadline, with no revision to go back to ────┘    │
//      │ healthy │  │   └── health deadline ────────────► RollingBack ───────────────┘
//      │         ▼  │ unhealthy                              ▲   ▲     restored, or failed too
//      │         Running ── fails on probation ──────────────┘   │
//      │            │ (the health loop repeats here)             │
//      │ applied    ▼ the inputs change                          │
//      └──────── Upgrading ── retry limit, if half applied ──────┘
//
// - After an automatic rollback the old revision runs and the phase is Failed, because the version in the spec failed.
//   After a user's rollback the phase is Running.
// - A revision that has passed its probation is never rolled back automatically. If it misses a deadline, it is Failed.
// - If a revision fails while the upgrade to a later one is held up, the addon rolls back first, and upgrades later.
// - An upgrade that reaches the retry limit before its first write goes straight to Failed.
// - Failed lasts until the inputs change, a user sends `retry` or `rollback`, or the failed revision is still in place
//   and recovers. After refusals, it also ends when a field such as `adoption` changes.
// - Pending comes before Initializing or Upgrading if an addon in `spec.dependsOn` is not Ready.
// - Wrong inputs lead to InvalidConfig, and deleting the resource leads to Terminating, from any phase.
//
// To add a phase:
// 1. Add it with its group to api/phases.ts. The conditions, the metrics, sets and the CLI treat it as they treat
//    its group. They single out only Running, Checking, Failed, Terminating and the phases that begin a change.
// 2. Give it a rule in `phaseOf`. If running workflows could meet that rule, have addon.ts set a flag in the state from
//    `patched()`, as it does for probation, and test that flag.
// 3. The compiler then asks for its step in `STEP_OF_PHASE`, its message in status/message.ts, and its name in
//    integrations/tke/status.ts.
// 4. Unless its reason is a warning, add that to `NORMAL_REASONS` in activities/report.ts and integrations/tke/status.ts.
// 5. If it needs a new step, add that to steps.ts. The compiler then asks for it in perform.ts, advance.ts and backoff.ts.
import { FETCHING } from '../api/activities.js';
import type { Phase } from '../api/phases.js';
import { isFirstInstall, isOnProbation } from '../api/progress.js';
import { backoffTimer } from './backoff.js';
import { healthLoop } from './health-loop/loop.js';
import { verdictOnReplacing } from './health-loop/verdict.js';
import {
  hasObjectsToCheck,
  heldRevision,
  invalidInputs,
  isCurrentDesired,
  standingFailure,
  waitsForDependency,
} from './observed.js';
import { retryTimer } from './retries.js';
import { rollbackTarget } from './rollback.js';
import type { LoadedState } from './state.js';
import type { Step, Timer } from './steps.js';

/**
 * Works out the phase from the resource, its ledger and the last health check. The phase is reported in the status but
 * never read back, so a workflow that starts with no history, as after the loss of Temporal's database, finds its way
 * to the same phase. It loses only its retry count, its deadlines and any queued commands.
 */
export function phaseOf(state: LoadedState): Phase {
  const { facts } = state;
  const { current, rollbackFailure } = facts.ledger;
  const held = heldRevision(facts) !== undefined;
  if (facts.deleting) return 'Terminating';
  if (rollbackTarget(state) !== undefined) return 'RollingBack';
  if (invalidInputs(state)) return 'InvalidConfig';
  if (standingFailure(facts) || (held && rollbackFailure)) return 'Failed';
  if (!held && !(isCurrentDesired(facts) && current?.applied)) {
    if (waitsForDependency(state)) return 'Pending';
    if (!isFirstInstall(facts.ledger)) return 'Upgrading';
    return state.retries ? 'Reinitializing' : 'Initializing';
  }
  if (current?.verdict === 'Failed') return 'Failed';
  return current?.verdict === 'Healthy' && state.health?.healthy !== false ? 'Running' : 'Checking';
}

const STEP_OF_PHASE: Record<Phase, (state: LoadedState, now: number) => Step> = {
  /** Waits for a dependency to be Ready. The starter wakes the workflow when it is. */
  Pending: pruneOrWatch,

  /** Renders and applies the first revision. */
  Initializing: applyInputs,

  /** Applies the first revision again after a refusal, until the retry limit in retries.ts is reached. */
  Reinitializing: applyInputs,

  /** Checks health until the revision is healthy, or misses its deadline. health-loop/verdict.ts decides which. */
  Checking: pruneOrWatch,

  /** Prunes what only older revisions had, and then repeats the health loop: a durable timer, and a check. */
  Running: pruneOrWatch,

  /** Renders and applies a new revision, with the same retry limit as an install. */
  Upgrading: applyInputs,

  /** Writes an earlier revision again, and then checks health until it has a verdict. rollback.ts picks the revision. */
  RollingBack(state, now) {
    const { current } = state.facts.ledger;
    const revision = rollbackTarget(state) ?? 0;
    const restored = current?.revision === revision && current.applied;
    return restored ? healthLoop(state, now) : writeWhenAllowed(state, now, { type: 'restore', revision });
  },

  /** Removes what an unfinished first install created. Anything else stays, and is still checked and repaired. */
  Failed(state, now) {
    const halfInstalled = state.facts.ledger.current && isFirstInstall(state.facts.ledger);
    return halfInstalled ? writeWhenAllowed(state, now, { type: 'cleanUpFailedInstall' }) : pruneOrWatch(state, now);
  },

  /** Waits for the inputs to be corrected. What was installed before is still checked and repaired. */
  InvalidConfig: pruneOrWatch,

  /** Uninstalls, once the addons that depend on this one are gone. */
  Terminating(state, now) {
    return state.facts.waitingFor ? healthLoop(state, now) : writeWhenAllowed(state, now, { type: 'uninstall' });
  },
};

export function stepOfPhase(state: LoadedState, now: number): Step {
  return STEP_OF_PHASE[phaseOf(state)](state, now);
}

function applyInputs(state: LoadedState, now: number): Step {
  const { digest = '', version } = state.facts;
  return writeWhenAllowed(state, now, { type: 'apply', digest, version });
}

/**
 * Prunes older revisions' objects as soon as the current revision has turned healthy, and otherwise checks health. It
 * does not wait for the end of probation: a rollback creates those objects again.
 */
function pruneOrWatch(state: LoadedState, now: number): Step {
  const { current, leftovers } = state.facts.ledger;
  const healthy = current?.verdict === 'Healthy' && state.health?.healthy && !state.stalls.check;
  return leftovers && healthy ? writeWhenAllowed(state, now, { type: 'prune' }) : healthLoop(state, now);
}

/**
 * Returns a step that writes to the target cluster, unless the addon is suspended or a backoff or retry timer is still
 * running. In those cases the health loop goes on until the step is allowed.
 */
function writeWhenAllowed(state: LoadedState, now: number, step: Step): Step {
  const { facts, stalls } = state;
  if (facts.suspend && !facts.deleting) return healthLoop(state, now);
  const timer = timersBefore(state, step).find(({ until }) => until > now);
  if (timer) return healthLoop(state, now, timer);
  if (state.oldRules || (step.type !== 'apply' && step.type !== 'restore')) return step;

  // Each look at a slow source takes seconds, so a check that is due goes first.
  const checkIsDue = state.checkDue && !stalls.check && hasObjectsToCheck(facts);
  if (stalls.change?.problem.reason === FETCHING && checkIsDue) return healthLoop(state, now);
  return isOnProbation(facts.ledger) ? replaceOnProbation(state, now, step) : step;
}

/** The backoff and the retry timer that a step must wait for. A rollback does not wait for those of an upgrade. */
function timersBefore(state: LoadedState, { type }: Step): Timer[] {
  const { change } = state.stalls;
  const overtakes = type === 'restore' && !state.oldRules;
  const backoff = change && !(overtakes && change.step === 'apply') ? backoffTimer(change) : undefined;
  const retried = type === 'apply' || (type === 'restore' && (!overtakes || state.retries?.restoring === true));
  return [backoff, retried ? retryTimer(state) : undefined].filter((timer) => timer !== undefined);
}

function replaceOnProbation(state: LoadedState, now: number, step: Step & { type: 'apply' | 'restore' }): Step {
  const { stalls } = state;
  // The revision that is about to be replaced is on probation, and its verdict needs a fresh health check. But a check
  // that keeps failing on a cluster which can be reached must not hold the change up.
  const mustCheckFirst = stalls.check ? stalls.check.problem.reason === 'ClusterUnreachable' : state.checkDue;
  if (mustCheckFirst) return healthLoop(state, now);
  return stalls.check ? step : { ...step, onReplace: verdictOnReplacing(state) };
}
