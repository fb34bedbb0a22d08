/**
 * The starter's health, which it keeps current for the readiness probe, the metrics and the ClusterOperator. Times are
 * milliseconds since the epoch.
 */
export interface StarterHealth {
  /** Present until Temporal first answers, and during every later outage. */
  temporalDown?: { since: number; cause: string };
  /** For each workflow id whose wake-ups are failing, the time of the first failure. */
  failingWakes: Map<string, number>;
}

export function initialStarterHealth(): StarterHealth {
  return { temporalDown: { since: Date.now(), cause: 'not connected yet' }, failingWakes: new Map() };
}
