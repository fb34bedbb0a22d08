/** This many go at once, and then one for each interval. */
const PACE = { burst: 30, intervalMs: 100 };

/**
 * Paces the wake-ups that only make sure, as after a restart or a broken watch. Sent together, a thousand of them would
 * put a minute of work ahead of a user's signal or a real change.
 */
export class ResyncLimiter {
  readonly #due = new Set<string>();
  readonly #timer = setInterval(() => this.#serve(1), PACE.intervalMs);
  #tokens = PACE.burst;

  constructor(private readonly wake: (id: string) => void) {}

  add(id: string): void {
    this.#due.add(id);
    this.#serve(0);
  }

  /** For one that is being woken anyway. */
  drop(id: string): void {
    this.#due.delete(id);
  }

  stop(): void {
    clearInterval(this.#timer);
  }

  #serve(earned: number): void {
    this.#tokens = Math.min(this.#tokens + earned, PACE.burst);
    for (const id of this.#due) {
      if (this.#tokens === 0) return;
      this.#tokens--;
      this.#due.delete(id);
      this.wake(id);
    }
  }
}
