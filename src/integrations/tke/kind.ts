import { isTrue } from '../../api/conditions.js';
import type { KubeObject } from '../../api/object.js';
import type { SpecEdit } from '../../api/signals.js';
import type { AddonStatus } from '../../api/status.js';
import type { AddonResource, Kind, ReportResult, Target } from '../../kinds/index.js';
import type { KubeClient } from '../../kube/client.js';
import { retryingConflicts } from '../../kube/errors.js';
import { digestOf } from '../../kube/json.js';
import { pathOf, type Resource } from '../../kube/paths.js';
import { readerOf, type Reader } from '../../kube/reader.js';
import type { ClusterResolver } from './clusters.js';
import type { KindDefinition } from './definitions.js';
import { DELETION_POLICY, specOf, SUSPEND } from './spec.js';
import { statusPatch, type StatusPatch, type TkeStatus } from './status.js';

interface KindContext {
  /** The operator's namespace. */
  namespace: string;
  management: KubeClient;
  /** The API server that holds the kind. */
  client: KubeClient;
  clusters: ClusterResolver;
  /** Reads `storageVendorVersion` from a target, for the kind that has it. */
  vendorVersion?: (target: KubeClient) => Promise<string | undefined>;
}

/** With these reasons, the target runs the revision that `status.version` names. */
const STABLE_REASONS = ['Healthy', 'RolledBack', 'UpgradeRolledBack'];

/**
 * Adapts CSIOperator or LogAgent to the addon workflow. On TKEStack an aggregated API serves them, not a CRD, so this
 * writes only merge patches and does not rely on `metadata.generation`.
 */
export class TkeKind implements Kind {
  readonly name: string;
  readonly resource: Resource;
  readonly client: KubeClient;

  constructor(
    private readonly definition: KindDefinition,
    private readonly context: KindContext,
  ) {
    this.name = definition.resource.kind.toLowerCase();
    this.resource = definition.resource;
    this.client = context.client;
  }

  interpret(object: KubeObject): AddonResource {
    const { spec, invalid } = specOf(this.definition, object);
    // TKEStack's resources have no usable generation, so a digest of the spec stands in for one.
    const generation = 1 + parseInt(digestOf([spec, invalid?.message]).slice(0, 12), 16);
    const ref = { kind: this.name, key: object.metadata.name };
    return { ref, object, namespace: this.context.namespace, trusted: true, generation, spec, invalid };
  }

  async resolveTarget({ spec, invalid }: AddonResource, reader: Reader): Promise<Target> {
    if (invalid) throw invalid;
    return this.context.clusters.find(spec.cluster ?? '', reader);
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

  async report(addon: AddonResource, status: AddonStatus): Promise<ReportResult> {
    if (status.reason === 'UninstallBlocked' && (await this.#orphanIfClusterIsGone(addon))) return { events: [] };
    const vendorVersion = await this.#vendorVersion(addon, status);
    const written = await this.#writeStatus(addon.object, (stored) => statusPatch(stored, status, vendorVersion));
    // During Checking the reason changes with every pod that starts, which does not merit an event.
    const changed =
      'phase' in written || 'retryCount' in written || ('reason' in written && status.phase !== 'Checking');
    return { events: changed ? [status] : [] };
  }

  /** Reads the vendor version from the target, because after a rollback it differs from that of `storage-config`. */
  async #vendorVersion(addon: AddonResource, { reason, conditions }: AddonStatus): Promise<string | undefined> {
    const { vendorVersion, management } = this.context;
    if (!vendorVersion || !STABLE_REASONS.includes(reason) || !isTrue(conditions, 'Available')) return undefined;
    return vendorVersion((await this.resolveTarget(addon, readerOf(management))).client);
  }

  /** Sets the deletion policy to Orphan if the cluster is deleted, since there is nothing left to uninstall from. */
  async #orphanIfClusterIsGone({ object: { metadata }, spec }: AddonResource): Promise<boolean> {
    const { clusters, management } = this.context;
    if (spec.cluster === undefined || (await clusters.exists(spec.cluster, readerOf(management)))) return false;
    await this.client.patch(pathOf(this.resource, metadata), {
      metadata: { resourceVersion: metadata.resourceVersion, annotations: { [DELETION_POLICY]: 'Orphan' } },
    });
    return true;
  }

  /** Patches the status and returns the patch. Compare-and-swap keeps it off a recreated object of the same name. */
  #writeStatus(first: KubeObject, patchOf: (stored: TkeStatus) => StatusPatch): Promise<StatusPatch> {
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
