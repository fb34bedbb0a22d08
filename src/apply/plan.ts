import { invalid } from '../api/fault.js';
import { describe, groupKindOf, groupOf, idOf, refOf, type KubeObject, type ObjectRef } from '../api/object.js';
import { secretsIn } from '../api/source.js';
import { explained } from '../kube/explain.js';
import type { Resource } from '../kube/paths.js';
import { normalise } from './normalise.js';
import { CRD } from './order.js';
import type { Manifests } from './revisions.js';
import { forEach, type Site } from './site.js';

/** One object of a revision, made ready for one cluster. */
export interface Item {
  ref: ObjectRef;
  object: KubeObject;
  /** Absent while neither the cluster nor the revision defines the kind. Until then the namespace is a guess. */
  resource?: Resource;
  /** The name of its CRD, if that is in the same revision. */
  definedBy?: string;
  /** Where the render read it from. */
  origin?: string;
}

export interface Plan {
  items: Item[];
  targetNamespace: string;
  /** What the revision's Secrets and secret values hold, so that it can be cut out of messages. */
  secrets: string[];
}

export interface Definition extends KubeObject {
  spec?: {
    group?: string;
    scope?: string;
    names?: { kind?: string; plural?: string };
    versions?: { name?: string; served?: boolean }[];
  };
}

export async function planFor(site: Site, manifests: Manifests & { origins?: string[] }): Promise<Plan> {
  const { objects, origins, targetNamespace } = manifests;
  const definitions = objects.filter((object): object is Definition => groupKindOf(object) === CRD);
  const types = new Map(objects.map((object) => [typeOf(object), object]));
  const resources = new Map(
    await forEach([...types], async ([type, object]) => [type, await resourceOf(site, object, definitions)] as const),
  );

  const seen = new Map<string, Item>();
  const items = objects.map((object, index) => {
    const item = itemOf(site, { object, origin: origins?.[index], ...resources.get(typeOf(object)) }, targetNamespace);
    const twin = seen.get(idOf(item.ref));
    if (twin) {
      const places = origins ? `: at ${twin.origin ?? ''}, and at ${item.origin ?? ''}` : '';
      throw invalid('InvalidManifest', `${describe(item.ref)} is defined twice${places}.`);
    }
    seen.set(idOf(item.ref), item);
    return item;
  });
  return { items, targetNamespace, secrets: secretsOf(manifests) };
}

export function secretsOf({ objects, release, secrets = [] }: Manifests): string[] {
  return [...secrets, ...[...objects, ...(release?.hooks ?? [])].flatMap(secretsIn)];
}

/** Looks again for the kind of an item that had none. */
export async function rediscover(site: Site, item: Item, targetNamespace: string): Promise<Item> {
  return item.resource
    ? item
    : itemOf(site, { ...item, ...(await resourceOf(site, item.object, [])) }, targetNamespace);
}

function itemOf(site: Site, given: Omit<Item, 'ref'>, targetNamespace: string): Item {
  const namespace =
    given.resource?.namespaced === false ? undefined : given.object.metadata.namespace || targetNamespace;
  const object = normalise(given.object, { namespace, owner: site.owner });
  return { ...given, object, ref: refOf(object) };
}

async function resourceOf(
  { discovery }: Site,
  object: KubeObject,
  definitions: Definition[],
): Promise<Pick<Item, 'resource' | 'definedBy'>> {
  const { apiVersion, kind } = object;
  const own = definitions.find(({ spec }) => spec?.group === groupOf(apiVersion) && spec.names?.kind === kind);
  const plural = own?.spec?.names?.plural;
  if (own && typeof plural === 'string' && plural) {
    const resource = { apiVersion, kind, plural, namespaced: own.spec?.scope !== 'Cluster' };
    return { resource, definedBy: own.metadata.name };
  }
  return { resource: await discovery.find(object).catch(explained(refOf(object))) };
}

function typeOf({ apiVersion, kind }: KubeObject): string {
  return `${apiVersion}/${kind}`;
}
