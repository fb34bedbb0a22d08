// Finds out whether a resource was deleted with `--cascade=orphan`.
//
// The API server says so only with the finalizer `orphan`, which the garbage collector removes within moments, even
// while Fitout is down. But the collector first takes the owner reference off each of the resource's dependents. So
// every resource gets one dependent, an empty ConfigMap called its marker, and a marker without an owner is the proof.
import { LRUCache } from 'lru-cache';
import { FIELD_MANAGER, GROUP } from '../api/names.js';
import type { KubeObject, ObjectMeta } from '../api/object.js';
import { METADATA_ONLY, type KubeClient } from '../kube/client.js';
import { createIfAbsent, ignoring } from '../kube/errors.js';
import { rethrowAsFault } from '../kube/faults.js';
import { shorten } from '../kube/naming.js';
import { CONFIG_MAPS, pathOf } from '../kube/paths.js';

const MARKER_LABEL = `${GROUP}/marker-of`;
const ORPHAN_FINALIZER = 'orphan';

/** The uids of the resources whose markers this process has seen. They expire, so that a deleted marker comes back. */
const marked = new LRUCache<string, true>({ max: 50_000, ttl: 30 * 60_000 });

/** The marker of one resource, in `namespace` on the management cluster. */
export class OrphanMarker {
  /** The name holds the resource's uid, because a marker from a backup has lost its owner too, and proves nothing. */
  readonly #metadata: { namespace: string; name: string };
  readonly #label: string;

  constructor(
    private readonly client: KubeClient,
    private readonly resource: KubeObject,
    namespace = resource.metadata.namespace ?? '',
  ) {
    const { name, uid = '' } = resource.metadata;
    const prefix = `${resource.kind.toLowerCase()}.${name}`;
    this.#metadata = { namespace, name: `fitout.${shorten(prefix, 200)}.marker-${uid}` };
    this.#label = shorten(prefix, 63);
  }

  /** Creates the marker if it is missing. For a resource that `isNew`, it does not look first. */
  async ensure({ isNew }: { isNew: boolean }): Promise<void> {
    const { apiVersion, kind } = this.resource;
    const { name, uid = '', deletionTimestamp } = this.resource.metadata;
    if (deletionTimestamp || marked.has(uid)) return;
    if (isNew || !(await this.#read())) {
      const ownerReferences = [{ apiVersion, kind, name, uid }];
      const metadata = { ...this.#metadata, labels: { [MARKER_LABEL]: this.#label }, ownerReferences };
      await createIfAbsent(() =>
        this.client.request({
          method: 'POST',
          path: pathOf(CONFIG_MAPS, { namespace: metadata.namespace }),
          query: { fieldManager: FIELD_MANAGER },
          body: { apiVersion: 'v1', kind: 'ConfigMap', metadata, immutable: true },
        }),
      ).catch(this.#asFault());
    }
    marked.set(uid, true);
  }

  /** Whether the resource is being deleted with `--cascade=orphan`. */
  async isOrphaning(): Promise<boolean> {
    const { deletionTimestamp, finalizers = [], uid } = this.resource.metadata;
    if (!deletionTimestamp) return false;
    if (finalizers.includes(ORPHAN_FINALIZER)) return true;
    const marker = await this.#read();
    return marker !== undefined && !marker.ownerReferences?.some((owner) => owner.uid === uid);
  }

  /** Deletes the marker, and those that backups have brought for earlier uids. No garbage collector would. */
  async delete(): Promise<void> {
    const { namespace, name: own } = this.#metadata;
    const { items } = await this.client
      .list({
        path: pathOf(CONFIG_MAPS, { namespace }),
        query: { labelSelector: `${MARKER_LABEL}=${this.#label}` },
        headers: METADATA_ONLY,
      })
      .catch(this.#asFault());
    for (const { metadata } of items.filter(({ metadata }) => metadata.name === own || !metadata.ownerReferences)) {
      await this.client
        .request({ method: 'DELETE', path: pathOf(CONFIG_MAPS, metadata) })
        .catch(ignoring(404))
        .catch(this.#asFault());
    }
  }

  async #read(): Promise<ObjectMeta | undefined> {
    return (await this.client.get(pathOf(CONFIG_MAPS, this.#metadata)).catch(this.#asFault()))?.metadata;
  }

  #asFault(): (error: unknown) => never {
    return rethrowAsFault({ kind: 'ConfigMap', ...this.#metadata });
  }
}
