import { ADDONS } from '../../api/addon.js';
import { GROUP, keyOf, UNINSTALL_FINALIZER } from '../../api/names.js';
import { isRecord } from '../../api/object.js';
import type { Condition } from '../../api/status.js';
import { isReady, type StoredAddon } from '../../kinds/dependencies.js';
import type { IntegrationContext } from '../../kinds/integration.js';
import { pathOf } from '../../kube/paths.js';
import { loggedWatch, type Watch } from '../../kube/watch/watch.js';

/** `ignore` on an Addon keeps it out of the conditions. */
const ROLL_UP_ANNOTATION = `${GROUP}/cluster-operator`;

/** What the roll-up needs of an Addon. */
export interface Operand {
  name: string;
  /**
   * - `local`: the administrator's, on this cluster. It bears on everything.
   * - `remote`: the administrator's, on another cluster. It bears on Progressing and Degraded.
   * - `bystander`: a tenant's, or ignored. It is only counted, since a condition can stop the cluster's upgrade.
   */
  role: 'local' | 'remote' | 'bystander';
  ready: boolean;
  deleting: boolean;
  /** The last version that was healthy. */
  version?: string;
  conditions: Condition[];
  /** Of its workloads. */
  namespaces: string[];
  /** While its status is behind its spec: the generation that the status is stuck at, and since when. */
  lag?: { at: number; since: number };
}

export function operandOf(addon: StoredAddon, namespace: string, now: number, before?: Operand): Operand {
  const { metadata, spec, status: { observedGeneration: at = -1, ...status } = {} } = addon;
  const counts = metadata.namespace === namespace && metadata.annotations?.[ROLL_UP_ANNOTATION] !== 'ignore';
  const deleting = metadata.deletionTimestamp !== undefined;
  // Another controller's finalizer can keep an Addon whose workflow is done with it.
  const released = deleting && !metadata.finalizers?.includes(UNINSTALL_FINALIZER);
  const lagging = at !== metadata.generation;
  return {
    name: metadata.name,
    role: !counts || released ? 'bystander' : isRecord(spec) && 'cluster' in spec ? 'remote' : 'local',
    ready: isReady(addon),
    deleting,
    version: status.version,
    conditions: status.conditions ?? [],
    namespaces: (status.workloads ?? []).map((workload) => workload.namespace),
    lag: lagging ? { at, since: before?.lag?.at === at ? before.lag.since : now } : undefined,
  };
}

/** Every Addon, kept by a watch. */
export class Operands {
  /** Present while the Addons cannot be read. */
  unreadable?: { since: number; cause: string };
  #known?: Map<string, Operand>;
  readonly #watch: Watch;

  constructor(private readonly context: IntegrationContext) {
    this.#watch = loggedWatch<StoredAddon>(context.management, context, {
      path: pathOf(ADDONS),
      onList: (items) => {
        this.#known = new Map(items.map((addon) => [keyOf(addon.metadata), this.#read(addon)]));
        this.unreadable = undefined;
      },
      onEvent: (type, addon) => {
        if (type === 'DELETED') this.#known?.delete(keyOf(addon.metadata));
        else this.#known?.set(keyOf(addon.metadata), this.#read(addon));
      },
      onError: (error) => {
        const cause = error instanceof Error ? error.message : String(error);
        this.unreadable = { since: this.unreadable?.since ?? Date.now(), cause };
      },
    });
  }

  /** `undefined` before the first list, and while the watch is broken. */
  cached(): Operand[] | undefined {
    return this.#known && !this.unreadable ? [...this.#known.values()] : undefined;
  }

  /** As the API server has them now, which the watch may not have shown yet. */
  async fresh(): Promise<Operand[]> {
    const { items } = await this.context.management.list<StoredAddon>({ path: pathOf(ADDONS) });
    return items.map((addon) => this.#read(addon));
  }

  stop(): void {
    this.#watch.stop();
  }

  #read(addon: StoredAddon): Operand {
    return operandOf(addon, this.context.namespace, Date.now(), this.#known?.get(keyOf(addon.metadata)));
  }
}
