import { createHash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import { digestOf } from '../kube/json.js';
import { MIB } from './limits.js';

/** The addon that a fetch is for. */
export interface Asker {
  uid: string;
  /** Of its inputs. */
  digest: string;
  /** When its user last asked for a retry, in epoch milliseconds. */
  retriedAt?: number;
}

interface Entry {
  value: Promise<unknown>;
  startedAt: number;
  /** The inputs' digest for which each addon has had it. */
  served: Map<string, string>;
}

/** Long enough for a wave of a rollout to share a fetch, and short enough for a branch or a tag to move. */
const FETCH_TTL_MS = 60_000;
/** Results can hold secrets, so they do not stay for ever. */
const RESULT_TTL_MS = 30 * 60_000;

/**
 * Lets addons share work, including work that is under way. A key must hold everything that the result depends on,
 * credentials included. Results are shared, so callers must not modify them. Failures are not kept.
 */
export class RenderCache {
  readonly #done: LRUCache<string, Entry>;
  readonly #running = new Map<string, Entry>();

  constructor(maxBytes = 128 * MIB) {
    this.#done = new LRUCache({ maxSize: maxBytes });
  }

  /** For a result that the key alone decides. */
  computed<T>(key: unknown[], compute: () => Promise<T>): Promise<T> {
    const id = digestOf(key);
    return (this.#find(id) ?? this.#start(id, compute, RESULT_TTL_MS)).value as Promise<T>;
  }

  /** For what a server may change. An addon gets a new answer after a retry, and whenever its inputs have changed. */
  fetched<T>(key: unknown[], { uid, digest, retriedAt = 0 }: Asker, fetch: () => Promise<T>): Promise<T> {
    const id = digestOf(key);
    const known = this.#find(id);
    const fresh = known && known.startedAt > retriedAt && (known.served.get(uid) ?? digest) === digest;
    const entry = fresh ? known : this.#start(id, fetch, FETCH_TTL_MS);
    entry.served.set(uid, digest);
    return entry.value as Promise<T>;
  }

  #find(id: string): Entry | undefined {
    return this.#running.get(id) ?? this.#done.get(id);
  }

  #start(id: string, work: () => Promise<unknown>, ttl: number): Entry {
    const entry: Entry = { startedAt: Date.now(), served: new Map(), value: work() };
    const settle = (keep: () => void) => {
      if (this.#running.get(id) !== entry) return;
      this.#running.delete(id);
      keep();
    };
    this.#running.set(id, entry);
    entry.value.then(
      (value) => settle(() => this.#done.set(id, entry, { ttl, size: 1024 + weigh(value) })),
      () => settle(() => this.#done.delete(id)),
    );
    return entry;
  }
}

/** Stands for a large text or file in a key. */
export function sha256(content: string | Uint8Array): string {
  return createHash('sha256').update(content).digest('hex');
}

/** Roughly the bytes that a value keeps alive. */
function weigh(value: unknown): number {
  if (typeof value === 'string' || value instanceof Uint8Array) return 16 + value.length;
  if (typeof value !== 'object' || value === null) return 8;
  return Object.values(value).reduce<number>((sum, child) => sum + 8 + weigh(child), 32);
}
