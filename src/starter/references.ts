import { keyOf, RECORD_LABEL } from '../api/names.js';
import type { KubeObject } from '../api/object.js';
import type { KubeClient } from '../kube/client.js';
import { pathOf, type Resource } from '../kube/paths.js';
import { readerOf, type Reader } from '../kube/reader.js';
import { loggedWatch, type Watch, type WatchSettings } from '../kube/watch/watch.js';

/** For each key: who read it, and what they saw. */
type Readers<Seen> = Map<string, Map<string, Seen | undefined>>;

interface Collection {
  watch: Watch;
  /** By an object's key, with its resource version. */
  getters: Readers<string>;
  /** By namespace, with the stamps of its objects. */
  listers: Readers<Set<string>>;
}

/** Watches, by metadata alone, whatever has been read on someone's behalf, and says whose reading is out of date. */
export class References {
  readonly #collections = new Map<string, Collection>();
  readonly #reads = new Map<string, { readers: Readers<unknown>; key: string }[]>();

  constructor(
    private readonly management: KubeClient,
    private readonly settings: WatchSettings,
    private readonly onChange: (id: string) => void,
  ) {}

  /** Replaces what `id` is known to refer to with whatever is read through this reader, found or not. */
  readerFor(id: string): Reader {
    this.forget(id);
    const reads: { readers: Readers<unknown>; key: string }[] = [];
    this.#reads.set(id, reads);
    // Called before the read, so that a change during it is not missed.
    const note = <Seen>(readers: Readers<Seen>, key: string) => {
      const seen = readers.get(key) ?? new Map<string, Seen | undefined>();
      readers.set(key, seen.set(id, undefined));
      reads.push({ readers, key });
      return seen;
    };
    return {
      get: async <T>(resource: Resource, wanted: { namespace?: string; name: string }) => {
        const seen = note(this.#collectionOf(resource).getters, keyOf(wanted));
        const object = await readerOf(this.management).get(resource, wanted);
        if (seen.has(id)) seen.set(id, object?.metadata.resourceVersion);
        return object as T | undefined;
      },
      list: async <T extends KubeObject>(resource: Resource, namespace: string) => {
        const seen = note(this.#collectionOf(resource).listers, namespace);
        const items = await readerOf(this.management).list<T>(resource, namespace);
        if (seen.has(id)) seen.set(id, items && new Set(items.map(stampOf)));
        return items;
      },
    };
  }

  forget(id: string): void {
    for (const { readers, key } of this.#reads.get(id) ?? []) {
      readers.get(key)?.delete(id);
      if (readers.get(key)?.size === 0) readers.delete(key);
    }
    this.#reads.delete(id);
  }

  stop(): void {
    for (const { watch } of this.#collections.values()) watch.stop();
  }

  #collectionOf(resource: Resource): Collection {
    const path = pathOf(resource);
    const known = this.#collections.get(path);
    if (known) return known;

    const getters: Collection['getters'] = new Map();
    const listers: Collection['listers'] = new Map();
    const compare = (key: string, version: string | undefined) => {
      for (const [id, seen] of getters.get(key) ?? []) if (seen !== version) this.onChange(id);
    };
    const compareLists = (namespace: string, holds: (seen: Set<string>) => boolean) => {
      for (const [id, seen] of listers.get(namespace) ?? []) if (!seen || !holds(seen)) this.onChange(id);
    };
    const watch = loggedWatch(this.management, this.settings, {
      path,
      metadataOnly: true,
      labelSelector: `!${RECORD_LABEL}`,
      onList(items: KubeObject[]) {
        const versions = new Map(items.map(({ metadata }) => [keyOf(metadata), metadata.resourceVersion]));
        for (const key of getters.keys()) compare(key, versions.get(key));
        for (const namespace of listers.keys()) {
          const stamps = items.filter(({ metadata }) => metadata.namespace === namespace).map(stampOf);
          compareLists(namespace, (seen) => seen.size === stamps.length && stamps.every((stamp) => seen.has(stamp)));
        }
      },
      onEvent(type, object) {
        const { metadata } = object;
        compare(keyOf(metadata), metadata.resourceVersion);
        compareLists(metadata.namespace ?? '', (seen) => type !== 'DELETED' && seen.has(stampOf(object)));
      },
    });
    const collection = { watch, getters, listers };
    this.#collections.set(path, collection);
    return collection;
  }
}

function stampOf({ metadata: { uid, generation, resourceVersion } }: KubeObject): string {
  return [uid, generation ?? resourceVersion].join('/');
}
