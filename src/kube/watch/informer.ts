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
  /** Only this is kept of each object. */
  summarise(object: KubeObject): T;
}

const IDLE_MS = 15 * 60_000;

/** One namespace's objects of one kind, kept current by a watch. */
class Informer<T> {
  items = new Map<string, T>();
  /** Of objects that were put in ahead of the watch: the version that it has still to reach. */
  readonly #ahead = new Map<string, bigint>();
  #reached = 0n;
  #watch?: Watch;
  #waiting: { resolve(): void; reject(error: unknown): void }[] = [];
  #listed?: Promise<void>;

  constructor(
    private readonly options: InformerOptions<T>,
    private readonly namespace: string,
  ) {}

  ready(): Promise<void> {
    return this.#listed ?? this.restart();
  }

  /** Resolves once a list that began after the call is in. */
  restart(): Promise<void> {
    const { client, resource, metadataOnly } = this.options;
    this.#watch?.stop();
    this.#listed = new Promise((resolve, reject) => this.#waiting.push({ resolve, reject }));
    this.#watch = watchCollection(client, {
      path: pathOf(resource, { namespace: this.namespace }),
      metadataOnly,
      onList: (objects, resourceVersion) => {
        const before = this.items;
        this.#reached = versionOf({ metadata: { resourceVersion } });
        this.items = new Map(objects.map((object) => [object.metadata.name, this.options.summarise(object)]));
        for (const [name, version] of this.#ahead) {
          if (version > this.#reached) this.items.set(name, before.get(name) as T);
          else this.#ahead.delete(name);
        }
        for (const waiter of this.#waiting.splice(0)) waiter.resolve();
      },
      onEvent: (type, object) => {
        const { name } = object.metadata;
        this.#reached = versionOf(object);
        if (this.#reached < (this.#ahead.get(name) ?? 0n)) return;
        this.#ahead.delete(name);
        if (type === 'DELETED') this.items.delete(name);
        else this.items.set(name, this.options.summarise(object));
      },
      // What is held can no longer be trusted, so the next reader lists again.
      onError: (error) => {
        this.stop();
        const fault =
          error instanceof ApiError
            ? faultFromApiError(error, { kind: resource.kind, name: '*', namespace: this.namespace })
            : error;
        for (const waiter of this.#waiting.splice(0)) waiter.reject(fault);
      },
    });
    return this.#listed;
  }

  put(object: KubeObject): void {
    if (versionOf(object) <= this.#reached) return;
    this.#ahead.set(object.metadata.name, versionOf(object));
    this.items.set(object.metadata.name, this.options.summarise(object));
  }

  stop(): void {
    this.#watch?.stop();
    this.#listed = undefined;
  }
}

function versionOf({ metadata: { resourceVersion = '' } }: { metadata: { resourceVersion?: string } }): bigint {
  return /^\d+$/.test(resourceVersion) ? BigInt(resourceVersion) : 0n;
}

/** Mirrors of one kind, started for each namespace that is read and stopped when it no longer is. They may lag. */
export class Informers<T> {
  readonly #mirrors = new Map<string, { mirror: Informer<T>; idle: NodeJS.Timeout }>();

  constructor(private readonly options: InformerOptions<T>) {}

  async read(namespace: string): Promise<ReadonlyMap<string, T>> {
    const mirror = this.#use(namespace);
    await mirror.ready();
    return mirror.items;
  }

  /** Makes up any lag, at the cost of a list. */
  refresh(namespace: string): Promise<void> {
    return this.#use(namespace).restart();
  }

  /** Takes in the result of a write, so that the next read is not older than that. */
  put(object: KubeObject): void {
    this.#mirrors.get(object.metadata.namespace ?? '')?.mirror.put(object);
  }

  #use(namespace: string): Informer<T> {
    const known = this.#mirrors.get(namespace);
    known?.idle.refresh();
    if (known) return known.mirror;
    const mirror = new Informer(this.options, namespace);
    const idle = setTimeout(() => {
      mirror.stop();
      this.#mirrors.delete(namespace);
    }, IDLE_MS).unref();
    this.#mirrors.set(namespace, { mirror, idle });
    return mirror;
  }
}
