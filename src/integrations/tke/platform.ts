import { Fault, outage } from '../../api/fault.js';
import type { KubeObject } from '../../api/object.js';
import type { KubeClient } from '../../kube/client.js';
import { Discovery } from '../../kube/discovery.js';
import { rethrowAsFault } from '../../kube/faults.js';
import { pathOf, type Resource } from '../../kube/paths.js';
import type { Reader } from '../../kube/reader.js';
import { PLATFORM_API } from './definitions.js';

const platformKind = (kind: string): Resource => ({
  apiVersion: PLATFORM_API,
  kind,
  plural: `${kind.toLowerCase()}s`,
  namespaced: false,
});

export const CLUSTERS = platformKind('Cluster');
export const CLUSTER_CREDENTIALS = platformKind('ClusterCredential');
export const PLATFORM_CONFIG_MAPS = platformKind('ConfigMap');

/** Reads TKEStack's platform API, which the management cluster may not serve. A failed read never counts as absence. */
export class Platform {
  readonly #discovery: Discovery;
  readonly #served = new Set<Resource>();

  constructor(private readonly management: KubeClient) {
    this.#discovery = new Discovery(management);
  }

  /**
   * Whether the kind is served. Call it before `get`, because the starter watches every kind that a reader reads. Once
   * true it stays true, so that an outage of the API does not switch callers to their fallback.
   */
  async serves(resource: Resource): Promise<boolean> {
    if (!this.#served.has(resource) && (await this.#discovers(resource))) this.#served.add(resource);
    return this.#served.has(resource);
  }

  /** Gets an object. Returns `undefined` only if the kind is still served, and throws an outage if it is not. */
  async get(resource: Resource, name: string, reader: Reader): Promise<KubeObject | undefined> {
    const object = await reader.get(resource, { name }).catch(asOutage);
    if (object) return object;
    this.#discovery.forget(PLATFORM_API);
    if (await this.#discovers(resource)) return undefined;
    const advice = 'If it is gone for good, restart Fitout';
    throw outage('KindNotServed', `${resource.kind} ${name}: ${PLATFORM_API} no longer serves its kind. ${advice}.`);
  }

  /** Finds a cluster's credential by `clusterName`, for clusters that predate `spec.clusterCredentialRef`. */
  async credentialOf(cluster: string): Promise<string | undefined> {
    const { items } = await this.management
      .list({ path: pathOf(CLUSTER_CREDENTIALS), query: { fieldSelector: `clusterName=${cluster}` } })
      .catch(rethrowAsFault({ kind: 'Cluster', name: cluster }))
      .catch(asOutage);
    return items[0]?.metadata.name;
  }

  async #discovers(resource: Resource): Promise<boolean> {
    const found = await this.#discovery
      .find(resource)
      .catch(rethrowAsFault({ kind: 'API', name: PLATFORM_API }))
      .catch(asOutage);
    return found !== undefined;
  }
}

/**
 * Turns a server error into an outage. When an aggregated API is down, a ready API server answers 503 for it, which
 * would otherwise be classed as a refusal.
 */
function asOutage(error: unknown): never {
  throw error instanceof Fault && error.reason === 'ServerError' ? outage('PlatformUnavailable', error.message) : error;
}
