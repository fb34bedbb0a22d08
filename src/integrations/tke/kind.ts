import { isTrue } from '../../api/conditions.js';
import type { KubeObject } from '../../api/object.js';
import type { SpecEdit } from '../../api/signals.js';
import type { AddonStatus } from '../../api/status.js';
import type { AddonResource, Kind, Reported, Target } from '../../kinds/kind.js';
import type { KubeClient } from '../../kube/client.js';
import { retryingConflicts } from '../../kube/errors.js';
import { digestOf } from '../../kube/json.js';
import { pathOf, type Resource } from '../../kube/paths.js';
import { readerOf, type Reader } from '../../kube/reader.js';
import type { Clusters } from './clusters.js';
import type { Product } from './products.js';
import { DELETION_POLICY, specOf, SUSPEND } from './spec.js';
import { statusPatch, type StatusPatch, type TkeStatus } from './status.js';

interface Means {
  /** The operator's namespace. */
  namespace: string;
  management: KubeClient;
  /** The API server that holds the kind. */
  client: KubeClient;
  clusters: Clusters;
  /** Reads `storageVendorVersion` from a target, for the kind that has it. */
  vendorVersion?: (target: KubeClient) => Promise<string | undefined>;
}

/** The reasons under which the target holds the revision that `status.version` speaks of. */
const SETTLED = ['Healthy', 'RolledBack', 'UpgradeRolledBack'];

/** CSIOperator or LogAgent. On TKEStack they are not CRDs, so it writes only merge patches and reads no generation. */
export class TkeKind implements Kind {
  readonly name: string;
  readonly resource: Resource;
  readonly client: KubeClient;

  constructor(
    private readonly product: Product,
    private readonly means: Means,
  ) {
    this.name = product.resource.kind.toLowerCase();
    this.resource = product.resource;
    this.client = means.client;
  }

  interpret(object: KubeObject): AddonResource {
    const { spec, invalid } = specOf(this.product, object);
    const generation = 1 + parseInt(digestOf([spec, invalid?.message]).slice(0, 12), 16);
    const ref = { kind: this.name, key: object.metadata.name };
    return { ref, object, namespace: this.means.namespace, trusted: true, generation, spec, invalid };
  }

  async locate({ spec, invalid }: AddonResource, reader: Reader): Promise<Target> {
    if (invalid) throw invalid;
    return this.means.clusters.find(spec.cluster ?? '', reader);
  }

  unmetDependency(): Promise<undefined> {
    return Promise.resolve(undefined);
  }

  remainingDependant(): Promise<undefined> {
    return Promise.resolve(undefined);
  }

  patchFor({ spec, invalid }: AddonResource, edit: SpecEdit): object | undefined {
    if (edit.type === 'upgrade') {
      return !invalid && spec.version === edit.version ? undefined : { spec: { version: edit.version } };
    }
    const suspend = edit.type === 'suspend';
    return spec.suspend === suspend ? undefined : { metadata: { annotations: { [SUSPEND]: suspend ? 'true' : null } } };
  }

  async report(addon: AddonResource, status: AddonStatus): Promise<Reported> {
    if (status.reason === 'UninstallBlocked' && (await this.#letGoIfClusterIsGone(addon))) return { news: [] };
    const vendorVersion = await this.#vendorVersion(addon, status);
    const written = await this.#write(addon.object, (stored) => statusPatch(stored, status, vendorVersion));
    // While pods start, the reason changes with each of them.
    const moved = 'phase' in written || 'retryCount' in written || ('reason' in written && status.phase !== 'Checking');
    return { news: moved ? [status] : [] };
  }

  /** The target is asked, because after a rollback its settings are not those of `storage-config`. */
  async #vendorVersion(addon: AddonResource, { reason, conditions }: AddonStatus): Promise<string | undefined> {
    const { vendorVersion, management } = this.means;
    if (!vendorVersion || !SETTLED.includes(reason) || !isTrue(conditions, 'Available')) return undefined;
    return vendorVersion((await this.locate(addon, readerOf(management))).client);
  }

  /** A deleted cluster leaves nothing to uninstall from, so it must not hold up the deletion of its addons. */
  async #letGoIfClusterIsGone({ object: { metadata }, spec }: AddonResource): Promise<boolean> {
    const { clusters, management } = this.means;
    if (spec.cluster === undefined || (await clusters.exists(spec.cluster, readerOf(management)))) return false;
    await this.client.patch(pathOf(this.resource, metadata), {
      metadata: { resourceVersion: metadata.resourceVersion, annotations: { [DELETION_POLICY]: 'Orphan' } },
    });
    return true;
  }

  /** By compare-and-swap, so that it never reaches a namesake. Returns what it wrote. */
  #write(first: KubeObject, patchOf: (stored: TkeStatus) => StatusPatch): Promise<StatusPatch> {
    const path = pathOf(this.resource, first.metadata);
    let tries = 0;
    return retryingConflicts(async () => {
      const object = tries++ === 0 ? first : await this.client.get(path);
      if (!object || object.metadata.uid !== first.metadata.uid) return {};
      const status = patchOf(object.status ?? {});
      const metadata = { resourceVersion: object.metadata.resourceVersion };
      if (Object.keys(status).length > 0) await this.client.patch(`${path}/status`, { metadata, status });
      return status;
    });
  }
}
