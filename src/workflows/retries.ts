// The retry limit. When an apply or a rollback is refused, the workflow tries again up to `retry.maxRetries` times, and
// doubles the wait each time.
import { backoff } from '../api/duration.js';
import type { FaultClass, Problem } from '../api/fault.js';
import { markdownText } from '../api/markdown.js';
import type { Conclusion } from '../api/progress.js';
import type { LoadedState, State } from './state.js';
import type { Step, Timer } from './steps.js';

/**
 * Whether a fault counts towards the limit. A refusal of an apply does, such as a denied request, a failed hook or an
 * object that another addon owns. So does any fault of a rollback but an outage.
 *
 * Outages do not count, and neither do the faults of other steps: those back off without limit (backoff.ts). Invalid
 * inputs are not retried at all, and lead to InvalidConfig. Ill health is no fault, and has a deadline instead.
 */
export function spendsRetry(step: Step['type'], faultClass: FaultClass): boolean {
  return (step === 'apply' && faultClass === 'refusal') || (step === 'restore' && faultClass !== 'outage');
}

/** Counts one refusal, and sets the time of the next retry. A rollback starts a count of its own. */
export function afterRefusal(state: LoadedState, step: Step['type'], problem: Problem, now: number): State {
  const { retryInterval, maxRetryInterval } = state.facts.settings;
  const restoring = step === 'restore';
  const refusals = (state.retries?.restoring === restoring ? state.retries.refusals : 0) + 1;
  const until = now + backoff(refusals, retryInterval, maxRetryInterval);
  return { ...state, retries: { refusals, restoring, problem, at: now, until } };
}

/** The conclusion to record if the last retry has been refused too. */
export function retryLimitReached({ facts, retries }: LoadedState): Conclusion | undefined {
  const { digest, permissions, settings } = facts;
  if (!retries || retries.refusals <= settings.maxRetries) return undefined;
  if (retries.restoring) return { type: 'rollbackRetriesExhausted', cause: retries.problem };
  if (digest === undefined) return undefined;
  const refusals = { count: retries.refusals - 1, lastAt: new Date(retries.at).toISOString(), permissions };
  return { type: 'retriesExhausted', failure: { digest, cause: retries.problem, refusals } };
}

export function retryTimer({ facts, retries }: LoadedState): Timer | undefined {
  if (!retries) return undefined;
  const next = `wait for retry ${retries.refusals} of ${facts.settings.maxRetries}`;
  return { until: retries.until, summary: `${refusalSummary(retries.problem, retries.restoring)}: ${next}` };
}

/** How Temporal UI's timeline names a refusal, such as "Apply refused (Forbidden)". */
export function refusalSummary({ reason }: Problem, restoring = false): string {
  return `${restoring ? 'Rollback' : 'Apply'} refused (${markdownText(reason)})`;
}
