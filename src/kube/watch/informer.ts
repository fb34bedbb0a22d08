import type { KubeObject } from '../../api/object.js';
import type { KubeClient } from '../client.js';
import { ApiError } from '../errors.js';
import { faultFromApiError } from '../faults.js';
import { pathOf, type Resource } from '../paths.js';
import { watchCollection, type Watch } from './watch.js';

export interface InformerOptions<T> {
  client: KubeClient;
  resource: Resource;
  metadataOnly?: boolean;
  /** Reduces an object to what the cache keeps of it, like a transform function in client-go. */
  transform(object: KubeObject): T;
}

/** An informer that has not been read for this long is stopped. */
const IDLE_MS = 15 * 60_000;

/** A cache of one namespace's objects of one kind, kept up to date by a watch. */
class Informer<T> {
  items = new Map<string, T>();
  /**
   * The resourceVersion of each object that `put` has stored and the watch has not delivered yet. Older events are
   * ignored.
   */
  readonly #pendingWrites = new Map<string, bigint>();
  /** The resourceVersion of the latest list or event. */
  #syncedVersion = 0n;
  #watch?: Watch;
  #waiters: { resolve(): void; reject(error: unknown): void }[] = [];
  #synced?: Promise<void>;

  constructor(
    private readonly options: InformerOptions<T>,
    private readonly namespace: string,
  ) {}

  /** Resolves once the cache is filled, and starts the watch if it is not running. */
  ready(): Promise<void> {
    return this.#synced ?? this.restart();
  }

  /** Starts the watch again, and resolves once its new list is in the cache. */
  restart(): Promise<void> {
    const { client, resource, metadataOnly } = this.options;
    this.#watch?.stop();
    this.#synced = new Promise((resolve, reject) => this.#waiters.push({ resolve, reject }));
    this.#watch = watchCollection(client, {
      path: pathOf(resource, { namespace: this.namespace }),
      metadataOnly,
      onList: (objects, resourceVersion) => {
        const before = this.items;
        this.#syncedVersion = versionOf({ metadata: { resourceVersion } });
        this.items = new Map(objects.map((object) => [object.metadata.name, this.options.transform(object)]));
        for (const [name, version] of this.#pendingWrites) {
          if (version > this.#syncedVersion) this.items.set(name, before.get(name) as T);
          else this.#pendingWrites.delete(name);
        }
        for (const waiter of this.#waiters.splice(0)) waiter.resolve();
      },
      onEvent: (type, object) => {
        const { name } = object.metadata;
        this.#syncedVersion = versionOf(object);
        if (this.#syncedVersion < (this.#pendingWrites.get(name) ?? 0n)) return;
        this.#pendingWrites.delete(name);
        if (type === 'DELETED') this.items.delete(name);
        else this.items.set(name, this.options.transform(object));
      },
      // The cache may be stale after an error, so stop the watch. The next read starts it again, with a new list.
      onError: (error) => {
        this.stop();
        const fault =
          error instanceof ApiError
            ? faultFromApiError(error, { kind: resource.kind, name: '*', namespace: this.namespace })
            : error;
        for (const waiter of this.#waiters.splice(0)) waiter.reject(fault);
      },
    });
    return this.#synced;
  }

  put(object: KubeObject): void {
    if (versionOf(object) <= this.#syncedVersion) return;
    this.#pendingWrites.set(object.metadata.name, versionOf(object));
    this.items.set(object.metadata.name, this.options.transform(object));
  }

  stop(): void {
    this.#watch?.stop();
    this.#synced = undefined;
  }
}

function versionOf({ metadata: { resourceVersion = '' } }: { metadata: { resourceVersion?: string } }): bigint {
  return /^\d+$/.test(resourceVersion) ? BigInt(resourceVersion) : 0n;
}

/**
 * The informers for one kind: one for each namespace, started by the first read. A read may lag behind the API server.
 */
export class Informers<T> {
  readonly #byNamespace = new Map<string, { informer: Informer<T>; idleTimer: NodeJS.Timeout }>();

  constructor(private readonly options: InformerOptions<T>) {}

  async read(namespace: string): Promise<ReadonlyMap<string, T>> {
    const informer = this.#informerFor(namespace);
    await informer.ready();
    return informer.items;
  }

  /** Lists the namespace again, so that the next read is up to date. */
  refresh(namespace: string): Promise<void> {
    return this.#informerFor(namespace).restart();
  }

  /** Stores the object that a write returned, so that the next read sees the write even if the watch lags. */
  put(object: KubeObject): void {
    this.#byNamespace.get(object.metadata.namespace ?? '')?.informer.put(object);
  }

  #informerFor(namespace: string): Informer<T> {
    const existing = this.#byNamespace.get(namespace);
    existing?.idleTimer.refresh();
    if (existing) return existing.informer;
    const informer = new Informer(this.options, namespace);
    const idleTimer = setTimeout(() => {
      informer.stop();
      this.#byNamespace.delete(namespace);
    }, IDLE_MS).unref();
    this.#byNamespace.set(namespace, { informer, idleTimer });
    return informer;
  }
}
