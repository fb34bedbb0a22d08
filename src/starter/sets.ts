import { ADDONS } from '../api/addon.js';
import { ADDON_SETS, addonSetSpec } from '../api/addon-set.js';
import { keyOf, RECORD_LABEL, REQUEST_ANNOTATION, SET_KIND, SET_LABEL, fullNameOf } from '../api/names.js';
import type { KubeObject } from '../api/object.js';
import { TARGET_CLUSTERS } from '../api/target-cluster.js';
import { namePatternsOf } from '../fleet/child-spec.js';
import { setOf } from '../fleet/children.js';
import type { KubeClient } from '../kube/client.js';
import { digestOf } from '../kube/json.js';
import { CONFIG_MAPS, pathOf, SECRETS, type Resource } from '../kube/paths.js';
import type { Watch } from '../kube/watch.js';
import { byKey } from '../kube/by-key.js';
import { loggedWatch, type WatchSettings } from '../kube/watching.js';

export interface SetWatcherOptions extends WatchSettings {
  home: KubeClient;
  wake(id: string): void;
}

interface Tracked {
  namespace?: string;
  print: string;
  hasRequest: boolean;
  /** Match `Kind/name` of what the template refers to. */
  patterns: RegExp[];
}

/** Wakes a set when it changes, or one of its Addons, a TargetCluster beside it, or data that it refers to. */
export class SetWatcher {
  readonly #sets = new Map<string, Tracked>();
  readonly #watch: Watch;
  /** Started with the first set. */
  #related?: Watch[];

  constructor(private readonly options: SetWatcherOptions) {
    this.#watch = loggedWatch(options.home, options, {
      path: pathOf(ADDON_SETS),
      ...byKey(({ metadata }) => idOf(metadata), {
        set: (id, set) => this.#set(id, set),
        delete: (id) => {
          this.#sets.delete(id);
          options.wake(id);
        },
      }),
    });
  }

  ids(): string[] {
    return [...this.#sets.keys()];
  }

  hasRequest(id: string): boolean {
    return this.#sets.get(id)?.hasRequest ?? false;
  }

  stop(): void {
    for (const watch of [this.#watch, ...(this.#related ?? [])]) watch.stop();
  }

  #set(id: string, { metadata, spec }: KubeObject): void {
    const { namespace, uid, generation, deletionTimestamp, annotations = {} } = metadata;
    const print = digestOf([uid, generation, deletionTimestamp, annotations]);
    if (this.#sets.get(id)?.print === print) return;
    const parsed = addonSetSpec.safeParse(spec).data;
    this.#sets.set(id, {
      namespace,
      print,
      hasRequest: REQUEST_ANNOTATION in annotations,
      patterns: parsed ? namePatternsOf(parsed) : [],
    });
    this.#related ??= this.#watchRelated();
    this.options.wake(id);
  }

  #watchRelated(): Watch[] {
    const beside = ({ metadata }: KubeObject, cares: (set: Tracked) => boolean) =>
      [...this.#sets].filter(([, set]) => set.namespace === metadata.namespace && cares(set)).map(([id]) => id);
    const data = [CONFIG_MAPS, SECRETS].map((resource) =>
      this.#follow(resource, `!${RECORD_LABEL}`, (object) =>
        beside(object, ({ patterns }) =>
          patterns.some((pattern) => pattern.test(`${resource.kind}/${object.metadata.name}`)),
        ),
      ),
    );
    const children = this.#follow(ADDONS, SET_LABEL, (addon) => {
      const id = idOf({ namespace: addon.metadata.namespace, name: setOf(addon) ?? '' });
      return this.#sets.has(id) ? [id] : [];
    });
    return [...data, children, this.#follow(TARGET_CLUSTERS, undefined, (cluster) => beside(cluster, () => true))];
  }

  #follow(resource: Resource, labelSelector: string | undefined, concerned: (object: KubeObject) => string[]): Watch {
    const wake = (ids: string[]) => ids.forEach((id) => this.options.wake(id));
    return loggedWatch(this.options.home, this.options, {
      path: pathOf(resource),
      labelSelector,
      metadataOnly: true,
      onList: () => wake(this.ids()),
      onEvent: (_type, object) => wake(concerned(object)),
    });
  }
}

function idOf(key: { namespace?: string; name: string }): string {
  return fullNameOf({ kind: SET_KIND, key: keyOf(key) });
}
