import { setTimeout as sleep } from 'node:timers/promises';
import { LRUCache } from 'lru-cache';
import { digestOf } from '../kube/json.js';
import type { Rendered } from '../render/index.js';

/** How long an activity waits for a render. The workflow checks and repairs nothing while an activity runs. */
const WAIT_MS = 3000;
/**
 * A result that nobody has come back for is dropped after this long. It is several times the workflow's longest wait.
 */
const UNCLAIMED_MS = 60_000;

/**
 * Lets a render outlast the activity that began it. The next call with the same key joins that render, or gets its
 * result or its failure. A call that reaches another worker begins one there.
 */
export class SlowRenders {
  readonly #renders = new LRUCache<string, Promise<Rendered>>({
    ttl: UNCLAIMED_MS,
    ttlAutopurge: true,
    updateAgeOnGet: true,
  });

  /** Returns `undefined` if the render has not finished yet. */
  async poll(key: unknown[], render: () => Promise<Rendered>): Promise<Rendered | undefined> {
    const id = digestOf(key);
    const running = this.#renders.get(id) ?? render();
    this.#renders.set(id, running);
    const waited = new AbortController();
    const claimed = running.finally(() => {
      if (!waited.signal.aborted) this.#renders.delete(id);
    });
    try {
      return await Promise.race([claimed, sleep(WAIT_MS, undefined, { signal: waited.signal })]);
    } finally {
      waited.abort();
    }
  }
}
