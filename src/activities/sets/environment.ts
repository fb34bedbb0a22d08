import type { LRUCache } from 'lru-cache';
import { ADDONS } from '../../api/addon.js';
import { ADDON_SETS, addonSetSpec, type AddonSetSpec } from '../../api/addon-set.js';
import { parseSpec } from '../../api/fields.js';
import { splitKey, type AddonRef } from '../../api/names.js';
import { describe, refOf, type KubeObject } from '../../api/object.js';
import { TARGET_CLUSTERS } from '../../api/target-cluster.js';
import { childOf, clusterOf } from '../../fleet/children.js';
import type { Child, Cluster, Template } from '../../fleet/model.js';
import { Snapshots, type SetKey } from '../../fleet/snapshots.js';
import { SetStore, templateCache } from '../../fleet/store.js';
import { CONFIG_MAPS, SECRETS, type Resource } from '../../kube/paths.js';
import { Informers } from '../../kube/watch/informer.js';
import { findResource, type ActivityOptions } from '../environment.js';

/** A set is looked at after every change to any of its Addons, so the fleet is read from mirrors, not listed each time. */
export interface SetEnvironment extends ActivityOptions {
  addons: Informers<Child>;
  targetClusters: Informers<Cluster>;
  snapshots: Snapshots;
  templates: LRUCache<string, Template>;
  /** By revision: the digest of the spec that it gives the cluster. */
  digests: WeakMap<Cluster, Map<string, string>>;
}

export function setEnvironment(options: ActivityOptions): SetEnvironment {
  const client = options.management;
  const versions = (resource: Resource) =>
    new Informers({
      client,
      resource,
      metadataOnly: true,
      summarise: ({ metadata }) => ({ version: metadata.resourceVersion ?? '' }),
    });
  return {
    ...options,
    addons: new Informers({ client, resource: ADDONS, summarise: childOf }),
    targetClusters: new Informers({ client, resource: TARGET_CLUSTERS, summarise: clusterOf }),
    snapshots: new Snapshots(client, { ConfigMap: versions(CONFIG_MAPS), Secret: versions(SECRETS) }),
    templates: templateCache(),
    digests: new WeakMap(),
  };
}

export function keyOfSet({ key }: AddonRef): SetKey {
  return { namespace: '', ...splitKey(key) };
}

export function storeOf(env: SetEnvironment, ref: AddonRef): SetStore {
  return new SetStore(env.management, ref, keyOfSet(ref).namespace, env.templates);
}

export function findSet({ management }: SetEnvironment, ref: AddonRef): Promise<KubeObject | undefined> {
  return findResource(management, ADDON_SETS, ref);
}

export function specOf(set: KubeObject): AddonSetSpec {
  return parseSpec(addonSetSpec, set.spec, describe(refOf(set)));
}

export function basisOf({ metadata }: KubeObject, store: SetStore): string {
  return [metadata.uid, metadata.generation, store.version].join('/');
}
