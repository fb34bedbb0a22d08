import pLimit, { type LimitFunction } from 'p-limit';
import { backoff } from '../../api/duration.js';

export interface QueueOptions {
  /**
   * Processes a key. It never runs twice at once for the same key. If it throws, the key is retried after a backoff.
   */
  work(key: string): Promise<void>;
  onError(key: string, error: unknown, failures: number): void;
  concurrency: number;
  /** The delay before a key is processed, so that a burst of changes leads to one run. */
  debounceMs: number;
}

interface KeyState {
  timer?: NodeJS.Timeout;
  /** Whether the key is running, or waiting for the concurrency limit. */
  processing: boolean;
  /** Whether the key needs another run: it was added since its last run began, or that run failed. */
  dirty: boolean;
  failures: number;
  /** The time at which the key's token bucket will be full again. */
  fullAt: number;
}

/** Each key's rate limit, as a token bucket: a burst of `size` runs, and then one run in each interval. */
const BUCKET = { size: 20, intervalMs: 1000 };
const RETRY = { first: 200, cap: 3000 };

/**
 * A rate-limited queue of keys, like client-go's workqueue. Each key is processed at least once after its latest `add`.
 */
export class WorkQueue {
  readonly #states = new Map<string, KeyState>();
  readonly #limit: LimitFunction;
  #stopped = false;

  constructor(private readonly options: QueueOptions) {
    this.#limit = pLimit(options.concurrency);
  }

  add(key: string): void {
    const state = this.#states.get(key) ?? { processing: false, dirty: false, failures: 0, fullAt: 0 };
    this.#states.set(key, state);
    if (state.dirty) return;
    state.dirty = true;
    if (!state.processing) this.#schedule(key, state);
  }

  stop(): void {
    this.#stopped = true;
    this.#limit.clearQueue();
    for (const { timer } of this.#states.values()) clearTimeout(timer);
  }

  #schedule(key: string, state: KeyState): void {
    clearTimeout(state.timer);
    if (this.#stopped) return;
    const msUntilFull = state.fullAt - Date.now();
    if (!state.dirty) {
      // Keep an idle key's state until its bucket is full, or adding the key again would escape the rate limit.
      state.timer = setTimeout(() => this.#states.delete(key), Math.max(msUntilFull, 0)).unref();
      return;
    }
    const rateLimitMs = msUntilFull - BUCKET.size * BUCKET.intervalMs;
    const delay =
      state.failures > 0
        ? backoff(state.failures, RETRY.first, RETRY.cap)
        : Math.max(rateLimitMs, this.options.debounceMs);
    state.timer = setTimeout(() => {
      state.processing = true;
      void this.#limit(() => this.#run(key, state));
    }, delay);
  }

  async #run(key: string, state: KeyState): Promise<void> {
    state.dirty = false;
    try {
      await this.options.work(key);
      state.failures = 0;
      state.fullAt = Math.max(state.fullAt, Date.now()) + BUCKET.intervalMs;
    } catch (error) {
      state.dirty = true;
      if (!this.#stopped) this.options.onError(key, error, ++state.failures);
    }
    state.processing = false;
    this.#schedule(key, state);
  }
}
