/** A token bucket: `burst` wake-ups may go at once, and then one for each interval. */
const RATE = { burst: 30, intervalMs: 100 };

/**
 * Limits the rate of resyncs, the wake-ups for which no change is known, as after a restart or a broken watch. A
 * thousand of them sent together would put a minute of work ahead of a user's signal or a real change.
 */
export class ResyncLimiter {
  readonly #queued = new Set<string>();
  readonly #timer = setInterval(() => this.#drain(1), RATE.intervalMs);
  #tokens = RATE.burst;

  constructor(private readonly wake: (id: string) => void) {}

  add(id: string): void {
    this.#queued.add(id);
    this.#drain(0);
  }

  /** Cancels the resync of a workflow that is being woken anyway. */
  drop(id: string): void {
    this.#queued.delete(id);
  }

  stop(): void {
    clearInterval(this.#timer);
  }

  #drain(newTokens: number): void {
    this.#tokens = Math.min(this.#tokens + newTokens, RATE.burst);
    for (const id of this.#queued) {
      if (this.#tokens === 0) return;
      this.#tokens--;
      this.#queued.delete(id);
      this.wake(id);
    }
  }
}
