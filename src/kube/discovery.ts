import { LRUCache } from 'lru-cache';
import { groupOf, type ObjectRef } from '../api/object.js';
import type { KubeClient } from './client.js';
import { rethrowAsFault } from './faults.js';
import { apiPath, type Resource } from './paths.js';

interface ResourceList {
  resources?: { name: string; kind: string; namespaced: boolean }[];
}

type Typed = Pick<ObjectRef, 'apiVersion' | 'kind'>;

/** Asks about one API version at a time, so that a dead aggregated API hinders only the addons that use it. */
export class Discovery {
  readonly #known = new LRUCache<string, Resource[]>({ max: 500, ttl: 10 * 60_000 });
  readonly #asking = new Map<string, Promise<Resource[]>>();

  constructor(private readonly client: KubeClient) {}

  /** `undefined` only if the server has just said that it does not serve the kind in this version. */
  async find({ apiVersion, kind }: Typed): Promise<Resource | undefined> {
    const pick = (resources?: Resource[]) => resources?.find((resource) => resource.kind === kind);
    return pick(this.#known.get(apiVersion)) ?? pick(await this.#ask(apiVersion));
  }

  /** Falls back on the kind's other versions, for an object that was written in one which is no longer served. */
  async findAnyVersion(type: Typed): Promise<Resource | undefined> {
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

  forget(apiVersion: string): void {
    this.#known.delete(apiVersion);
  }

  #ask(apiVersion: string): Promise<Resource[]> {
    const asking =
      this.#asking.get(apiVersion) ?? this.#fetch(apiVersion).finally(() => this.#asking.delete(apiVersion));
    this.#asking.set(apiVersion, asking);
    return asking;
  }

  async #fetch(apiVersion: string): Promise<Resource[]> {
    const list = await this.client.get<ResourceList>(apiPath(apiVersion));
    const resources = (list?.resources ?? [])
      .filter(({ name }) => !name.includes('/'))
      .map(({ name, kind, namespaced }) => ({ apiVersion, kind, plural: name, namespaced }));
    this.#known.set(apiVersion, resources);
    return resources;
  }
}

/** The server's version, if it names one. Throws a `Fault` unless it answers and accepts the credentials. */
export async function probe(client: KubeClient, timeoutMs?: number): Promise<string | undefined> {
  const ask = <T>(path: string) =>
    client.request<T>({ path, timeoutMs }).catch(rethrowAsFault({ kind: 'Path', name: path }));
  // Anyone may ask for the version, so discovery is what shows that the credentials are accepted.
  const [{ gitVersion }] = await Promise.all([ask<{ gitVersion?: unknown }>('/version'), ask('/api')]);
  return typeof gitVersion === 'string' ? gitVersion.slice(0, 64) : undefined;
}
