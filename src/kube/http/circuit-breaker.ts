import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';

const REQUESTS_AT_ONCE = 64;
/** How long a caller waits for the probe. A cluster that is back answers within this, so nobody is turned away from it. */
const PATIENCE_MS = 750;

/** Bounds what one cluster can take of a process, and stops calling one that has let a request time out. */
export class CircuitBreaker {
  readonly #limit = pLimit(REQUESTS_AT_ONCE);
  #open = false;
  #probing?: { done: Promise<unknown>; patience: Promise<unknown> };

  /** `probe` is a harmless request. Any answer to it, or a quick failure, shows that calls no longer hang. */
  async run<T>(call: () => Promise<T>, probe: () => Promise<unknown>): Promise<T> {
    return this.#limit(async () => {
      if (this.#open) await this.#awaitProbe(probe);
      if (this.#open) throw Object.assign(new Error('still no answer'), { code: 'ETIMEDOUT' });
      return call().catch((error: unknown) => {
        this.#open ||= isTimeout(error);
        throw error;
      });
    });
  }

  async #awaitProbe(probe: () => Promise<unknown>): Promise<void> {
    this.#probing ??= {
      patience: sleep(PATIENCE_MS),
      done: probe()
        .then(() => false, isTimeout)
        .then((open) => {
          this.#open = open;
          this.#probing = undefined;
        }),
    };
    await Promise.race([this.#probing.done, this.#probing.patience]);
  }
}

function isTimeout(error: unknown): boolean {
  return (error as { code?: unknown } | undefined)?.code === 'ETIMEDOUT';
}
