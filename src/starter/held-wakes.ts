import type { Current } from '../api/progress.js';

/** In case the ledger never moves on, as when a worker has died. */
const LONGEST_HOLD_MS = 10_000;

/**
 * An apply ends by judging what it wrote, so news that a workload has become ready is held while one is under way. It is
 * dropped if the ledger then says that the whole revision is healthy, and delivered otherwise.
 */
export class HeldWakes {
  readonly #applying = new Set<string>();
  readonly #held = new Map<string, NodeJS.Timeout>();

  constructor(private readonly wake: (id: string) => void) {}

  /** Takes in the current revision from an addon's ledger. */
  see(id: string, current: Current | undefined): void {
    if (current && !current.applied) {
      this.#applying.add(id);
      return;
    }
    this.#applying.delete(id);
    if (this.#release(id) && current?.verdict !== 'Healthy') this.wake(id);
  }

  ready(id: string): void {
    if (!this.#applying.has(id)) this.wake(id);
    else if (!this.#held.has(id)) {
      const deliver = () => this.#release(id) && this.wake(id);
      this.#held.set(id, setTimeout(deliver, LONGEST_HOLD_MS));
    }
  }

  stop(): void {
    for (const id of this.#held.keys()) this.#release(id);
  }

  #release(id: string): boolean {
    clearTimeout(this.#held.get(id));
    return this.#held.delete(id);
  }
}
