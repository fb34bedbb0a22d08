import pLimit, { type LimitFunction } from 'p-limit';
import { backoff } from '../../api/duration.js';

export interface QueueOptions {
  /** Runs for one key at a time. If it throws, the key is tried again after a backoff. */
  work(key: string): Promise<void>;
  onError(key: string, error: unknown, failures: number): void;
  concurrency: number;
  /** Lets a burst of changes become one run. */
  debounceMs: number;
}

interface Slot {
  timer?: NodeJS.Timeout;
  /** From when it is handed to the limiter until it has finished. */
  busy: boolean;
  dirty: boolean;
  failures: number;
  /** The time at which its token bucket will be full again. */
  fullAt: number;
}

/** A key that keeps changing gets this many runs at once, and then one for each interval. */
const BUCKET = { size: 20, intervalMs: 1000 };
const RETRY = { first: 200, cap: 3000 };

/** Runs work for each key that is added, at least once after the latest add. */
export class WorkQueue {
  readonly #slots = new Map<string, Slot>();
  readonly #limit: LimitFunction;
  #stopped = false;

  constructor(private readonly options: QueueOptions) {
    this.#limit = pLimit(options.concurrency);
  }

  add(key: string): void {
    const slot = this.#slots.get(key) ?? { busy: false, dirty: false, failures: 0, fullAt: 0 };
    this.#slots.set(key, slot);
    if (slot.dirty) return;
    slot.dirty = true;
    if (!slot.busy) this.#schedule(key, slot);
  }

  stop(): void {
    this.#stopped = true;
    this.#limit.clearQueue();
    for (const { timer } of this.#slots.values()) clearTimeout(timer);
  }

  #schedule(key: string, slot: Slot): void {
    clearTimeout(slot.timer);
    if (this.#stopped) return;
    const refilling = slot.fullAt - Date.now();
    if (!slot.dirty) {
      slot.timer = setTimeout(() => this.#slots.delete(key), Math.max(refilling, 0)).unref();
      return;
    }
    const throttle = refilling - BUCKET.size * BUCKET.intervalMs;
    const delay =
      slot.failures > 0 ? backoff(slot.failures, RETRY.first, RETRY.cap) : Math.max(throttle, this.options.debounceMs);
    slot.timer = setTimeout(() => {
      slot.busy = true;
      void this.#limit(() => this.#run(key, slot));
    }, delay);
  }

  async #run(key: string, slot: Slot): Promise<void> {
    slot.dirty = false;
    try {
      await this.options.work(key);
      slot.failures = 0;
      slot.fullAt = Math.max(slot.fullAt, Date.now()) + BUCKET.intervalMs;
    } catch (error) {
      slot.dirty = true;
      if (!this.#stopped) this.options.onError(key, error, ++slot.failures);
    }
    slot.busy = false;
    this.#schedule(key, slot);
  }
}
