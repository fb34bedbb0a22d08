import { ADDONS } from '../api/addon.js';
import { ADDON_SETS, addonSetSpec } from '../api/addon-set.js';
import { fullNameOf, keyOf, RECORD_LABEL, REQUEST_ANNOTATION, SET_KIND, SET_LABEL } from '../api/names.js';
import type { KubeObject } from '../api/object.js';
import { TARGET_CLUSTERS } from '../api/target-cluster.js';
import { namePatternsOf } from '../fleet/child-spec.js';
import { setOf } from '../fleet/children.js';
import type { StoredAddon } from '../kinds/dependencies.js';
import type { KubeClient } from '../kube/client.js';
import { digestOf } from '../kube/json.js';
import { CONFIG_MAPS, pathOf, SECRETS, type Resource } from '../kube/paths.js';
import { byKey, loggedWatch, type Watch, type WatchSettings } from '../kube/watch/watch.js';
import { memberDigest, WakeThrottle } from './set-wakes.js';

export interface SetWatcherOptions extends WatchSettings {
  management: KubeClient;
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
  /** For changes to anything but the set itself, which come by the hundred during a rollout. */
  readonly #throttle: WakeThrottle;
  /** Started with the first set. */
  #related?: Watch[];

  constructor(private readonly options: SetWatcherOptions) {
    this.#throttle = new WakeThrottle((id) => {
      if (this.#sets.has(id)) options.wake(id);
    });
    this.#watch = loggedWatch(options.management, options, {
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
    this.#throttle.stop();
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
    const clusters = this.#follow(TARGET_CLUSTERS, undefined, (cluster) => beside(cluster, () => true));
    return [...data, clusters, this.#watchMembers()];
  }

  #watchMembers(): Watch {
    const members = new Map<string, { set: string; digest: string }>();
    const throttle = this.#throttle;
    return loggedWatch<StoredAddon>(this.options.management, this.options, {
      path: pathOf(ADDONS),
      labelSelector: SET_LABEL,
      ...byKey<StoredAddon>(({ metadata }) => keyOf(metadata), {
        set(key, addon) {
          const before = members.get(key);
          const digest = memberDigest(addon);
          if (digest === before?.digest) return;
          const set = idOf({ namespace: addon.metadata.namespace, name: setOf(addon) ?? '' });
          members.set(key, { set, digest });
          throttle.add(set);
          if (before && before.set !== set) throttle.add(before.set);
        },
        delete(key) {
          const before = members.get(key);
          if (before) throttle.add(before.set);
          members.delete(key);
        },
      }),
    });
  }

  #follow(resource: Resource, labelSelector: string | undefined, concerned: (object: KubeObject) => string[]): Watch {
    const wake = (ids: string[]) => ids.forEach((id) => this.#throttle.add(id));
    return loggedWatch(this.options.management, this.options, {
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
