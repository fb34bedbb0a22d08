import type { ObjectMeta } from '../../api/object.js';
import type { KubeClient } from '../../kube/client.js';
import { watchCollection, type Watch } from '../../kube/watch/watch.js';

export interface CacheOptions<T> {
  path: string;
  fieldSelector?: string;
  keyOf(object: T): string;
  /** `before` is unset for a new object, and `after` for a deleted one. */
  onChange(key: string, before: T | undefined, after: T | undefined): void;
}

/** The objects of one collection, kept up to date by a watch. */
export class Cache<T extends { metadata: ObjectMeta }> {
  readonly #objects = new Map<string, T>();
  #watch?: Watch;
  /** Whether the collection has been listed. Until then, an object that is missing here may still exist. */
  synced = false;

  constructor(
    private readonly client: KubeClient,
    private readonly options: CacheOptions<T>,
  ) {}

  /** Starts the watch, or starts it afresh. */
  watch(): void {
    const { options } = this;
    this.stop();
    this.#watch = watchCollection<T>(this.client, {
      path: options.path,
      fieldSelector: options.fieldSelector,
      onList: (objects) => {
        const listed = new Map(objects.map((object) => [options.keyOf(object), object]));
        for (const key of new Set([...this.#objects.keys(), ...listed.keys()])) this.#set(key, listed.get(key));
        this.synced = true;
      },
      onEvent: (type, object) => this.#set(options.keyOf(object), type === 'DELETED' ? undefined : object),
    });
  }

  stop(): void {
    this.#watch?.stop();
  }

  get(key: string): T | undefined {
    return this.#objects.get(key);
  }

  list(): T[] {
    return [...this.#objects.values()];
  }

  #set(key: string, object: T | undefined): void {
    const before = this.#objects.get(key);
    // Managed fields are half of a pod's size, and the simulator does not read them.
    delete object?.metadata.managedFields;
    if (object) this.#objects.set(key, object);
    else this.#objects.delete(key);
    this.options.onChange(key, before, object);
  }
}
