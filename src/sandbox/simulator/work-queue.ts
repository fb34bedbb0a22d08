import pLimit from 'p-limit';
import { hasCode } from '../../kube/errors.js';

const CONCURRENT_SYNCS = 16;
const RETRY_MS = 500;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

/** Syncs each key that is added, one sync at a time for a key. A sync returns when it should next run, or Infinity. */
export class WorkQueue {
  readonly #limit = pLimit(CONCURRENT_SYNCS);
  /** Keys that have been added since their last sync began. */
  readonly #dirty = new Set<string>();
  readonly #running = new Set<string>();
  readonly #timers = new Map<string, NodeJS.Timeout>();
  #stopped = false;

  constructor(private readonly sync: (key: string) => Promise<number>) {}

  add(key: string): void {
    if (this.#stopped || this.#dirty.has(key)) return;
    clearTimeout(this.#timers.get(key));
    this.#timers.delete(key);
    this.#dirty.add(key);
    if (!this.#running.has(key)) void this.#limit(() => this.#run(key));
  }

  stop(): void {
    this.#stopped = true;
    this.#limit.clearQueue();
    for (const timer of this.#timers.values()) clearTimeout(timer);
  }

  async #run(key: string): Promise<void> {
    this.#dirty.delete(key);
    this.#running.add(key);
    // After a 404 or a 409 the object has gone or changed, and its watch is about to add the key again.
    const nextAt = await this.sync(key).catch((error: unknown) =>
      hasCode(error, 404, 409) ? Infinity : Date.now() + RETRY_MS,
    );
    this.#running.delete(key);
    if (this.#stopped) return;
    if (this.#dirty.has(key)) {
      void this.#limit(() => this.#run(key));
    } else if (nextAt !== Infinity) {
      const timer = setTimeout(() => this.add(key), Math.min(Math.max(nextAt - Date.now(), 0), LONGEST_TIMER_MS));
      this.#timers.set(key, timer);
    }
  }
}
