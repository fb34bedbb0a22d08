/** How the starter is doing. Times are epoch milliseconds. */
export interface StarterHealth {
  /** Present until Temporal has answered, and whenever it stops. */
  temporalDown?: { since: number; cause: string };
  /** By workflow id: since when its wake-ups have been failing. */
  failingWakes: Map<string, number>;
}

export function initialStarterHealth(): StarterHealth {
  return { temporalDown: { since: Date.now(), cause: 'not connected yet' }, failingWakes: new Map() };
}
