import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { errorCodeOf, errorWithCode } from './dispatcher.js';

const MAX_CONCURRENT_REQUESTS = 64;
/** How long a request waits for the probe. A cluster that has recovered answers sooner, so the request goes through. */
const PROBE_WAIT_MS = 750;

/**
 * Keeps one slow cluster from tying up the process. It limits the requests in flight, and opens when one of them times
 * out. While it is open, requests fail quickly, until a probe shows that the cluster has stopped hanging.
 */
export class CircuitBreaker {
  readonly #limit = pLimit(MAX_CONCURRENT_REQUESTS);
  #open = false;
  #probing?: { done: Promise<unknown>; waitOver: Promise<unknown> };

  /**
   * Runs `call` unless the breaker is open. `probe` is a harmless request: any outcome but a timeout closes the
   * breaker.
   */
  async run<T>(call: () => Promise<T>, probe: () => Promise<unknown>): Promise<T> {
    return this.#limit(async () => {
      if (this.#open) await this.#awaitProbe(probe);
      if (this.#open) throw errorWithCode('ETIMEDOUT');
      return call().catch((error: unknown) => {
        this.#open ||= isTimeout(error);
        throw error;
      });
    });
  }

  async #awaitProbe(probe: () => Promise<unknown>): Promise<void> {
    this.#probing ??= {
      waitOver: sleep(PROBE_WAIT_MS),
      done: probe()
        .then(() => false, isTimeout)
        .then((open) => {
          this.#open = open;
          this.#probing = undefined;
        }),
    };
    await Promise.race([this.#probing.done, this.#probing.waitOver]);
  }
}

function isTimeout(error: unknown): boolean {
  return errorCodeOf(error) === 'ETIMEDOUT';
}
