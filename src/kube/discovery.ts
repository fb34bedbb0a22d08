import { LRUCache } from 'lru-cache';
import { groupOf, type ObjectRef } from '../api/object.js';
import type { KubeClient } from './client.js';
import { rethrowAsFault } from './faults.js';
import { apiPath, type Resource } from './paths.js';

interface ResourceList {
  resources?: { name: string; kind: string; namespaced: boolean }[];
}

type TypeMeta = Pick<ObjectRef, 'apiVersion' | 'kind'>;

/**
 * Finds the API resource that serves a kind, and caches the result. It queries one API version at a time, so that an
 * aggregated API that is down affects only the addons that use it.
 */
export class Discovery {
  readonly #cache = new LRUCache<string, Resource[]>({ max: 500, ttl: 10 * 60_000 });
  readonly #inFlight = new Map<string, Promise<Resource[]>>();

  constructor(private readonly client: KubeClient) {}

  /**
   * Returns `undefined` if the kind is not served in this version. That result always comes from the server, never the
   * cache.
   */
  async find({ apiVersion, kind }: TypeMeta): Promise<Resource | undefined> {
    const pick = (resources?: Resource[]) => resources?.find((resource) => resource.kind === kind);
    return pick(this.#cache.get(apiVersion)) ?? pick(await this.#fetchOnce(apiVersion));
  }

  /**
   * Like `find`, but falls back on the group's other versions, for an object whose version the server has stopped
   * serving.
   */
  async findAnyVersion(type: TypeMeta): Promise<Resource | undefined> {
    const exact = await this.find(type);
    const group = groupOf(type.apiVersion);
    if (exact || !group) return exact;
    const served = await this.client.get<{ versions?: { groupVersion: string }[] }>(
      `/apis/${encodeURIComponent(group)}`,
    );
    for (const { groupVersion } of served?.versions ?? []) {
      const other = await this.find({ apiVersion: groupVersion, kind: type.kind });
      if (other) return other;
    }
    return undefined;
  }

  /** Drops an API version from the cache. */
  forget(apiVersion: string): void {
    this.#cache.delete(apiVersion);
  }

  /** Fetches an API version's resources. Concurrent callers share one request. */
  #fetchOnce(apiVersion: string): Promise<Resource[]> {
    const pending =
      this.#inFlight.get(apiVersion) ?? this.#fetch(apiVersion).finally(() => this.#inFlight.delete(apiVersion));
    this.#inFlight.set(apiVersion, pending);
    return pending;
  }

  async #fetch(apiVersion: string): Promise<Resource[]> {
    const list = await this.client.get<ResourceList>(apiPath(apiVersion));
    const resources = (list?.resources ?? [])
      .filter(({ name }) => !name.includes('/'))
      .map(({ name, kind, namespaced }) => ({ apiVersion, kind, plural: name, namespaced }));
    this.#cache.set(apiVersion, resources);
    return resources;
  }
}

/**
 * Checks that a server responds and accepts the credentials, or throws a `Fault`. Returns its version, if it reports
 * one.
 */
export async function probeCluster(client: KubeClient, timeoutMs?: number): Promise<string | undefined> {
  const get = <T>(path: string) =>
    client.request<T>({ path, timeoutMs }).catch(rethrowAsFault({ kind: 'Path', name: path }));
  // `/version` is open to anonymous users, so `/api` is read too, to show that the credentials are accepted.
  const [{ gitVersion }] = await Promise.all([get<{ gitVersion?: unknown }>('/version'), get('/api')]);
  return typeof gitVersion === 'string' ? gitVersion.slice(0, 64) : undefined;
}
