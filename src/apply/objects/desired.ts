import { invalid } from '../../api/fault.js';
import { OWNER_LABEL } from '../../api/names.js';
import {
  describe,
  groupKindOf,
  groupOf,
  idOf,
  isRecord,
  refOf,
  type KubeObject,
  type ObjectRef,
} from '../../api/object.js';
import { secretsIn } from '../../api/source.js';
import { rethrowAsFault } from '../../kube/faults.js';
import type { Resource } from '../../kube/paths.js';
import type { Manifests } from '../../records/revisions.js';
import { mapConcurrently, type ApplyTarget } from '../target.js';
import { CLUSTER_ROLE, CRD, WEBHOOKS } from './order.js';

/** One object of a revision, made ready for one cluster. */
export interface DesiredObject {
  ref: ObjectRef;
  object: KubeObject;
  /** Absent while neither the cluster nor the revision defines the kind. Until then the namespace is a guess. */
  resource?: Resource;
  /** The name of its CRD, if that is in the same revision. */
  definedBy?: string;
  /** Where the render read it from. */
  origin?: string;
}

export interface DesiredState {
  items: DesiredObject[];
  targetNamespace: string;
  /** What the revision's Secrets and secret values hold, so that it can be cut out of messages. */
  secrets: string[];
}

export interface Crd extends KubeObject {
  spec?: {
    group?: string;
    scope?: string;
    names?: { kind?: string; plural?: string };
    versions?: { name?: string; served?: boolean }[];
  };
}

export async function resolveDesiredState(
  target: ApplyTarget,
  manifests: Manifests & { origins?: string[] },
): Promise<DesiredState> {
  const { objects, origins, targetNamespace } = manifests;
  const definitions = objects.filter((object): object is Crd => groupKindOf(object) === CRD);
  const types = new Map(objects.map((object) => [typeOf(object), object]));
  const resources = new Map(
    await mapConcurrently(
      [...types],
      async ([type, object]) => [type, await resourceOf(target, object, definitions)] as const,
    ),
  );

  const seen = new Map<string, DesiredObject>();
  const items = objects.map((object, index) => {
    const item = itemOf(
      target,
      { object, origin: origins?.[index], ...resources.get(typeOf(object)) },
      targetNamespace,
    );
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
export async function rediscover(
  target: ApplyTarget,
  item: DesiredObject,
  targetNamespace: string,
): Promise<DesiredObject> {
  return item.resource
    ? item
    : itemOf(target, { ...item, ...(await resourceOf(target, item.object, [])) }, targetNamespace);
}

function itemOf(target: ApplyTarget, given: Omit<DesiredObject, 'ref'>, targetNamespace: string): DesiredObject {
  const namespace =
    given.resource?.namespaced === false ? undefined : given.object.metadata.namespace || targetNamespace;
  const object = normalise(given.object, { namespace, owner: target.owner });
  return { ...given, object, ref: refOf(object) };
}

async function resourceOf(
  { discovery }: ApplyTarget,
  object: KubeObject,
  definitions: Crd[],
): Promise<Pick<DesiredObject, 'resource' | 'definedBy'>> {
  const { apiVersion, kind } = object;
  const own = definitions.find(({ spec }) => spec?.group === groupOf(apiVersion) && spec.names?.kind === kind);
  const plural = own?.spec?.names?.plural;
  if (own && typeof plural === 'string' && plural) {
    const resource = { apiVersion, kind, plural, namespaced: own.spec?.scope !== 'Cluster' };
    return { resource, definedBy: own.metadata.name };
  }
  return { resource: await discovery.find(object).catch(rethrowAsFault(refOf(object))) };
}

function typeOf({ apiVersion, kind }: KubeObject): string {
  return `${apiVersion}/${kind}`;
}

/** The manifest as it is sent: placed, labelled, and without what belongs to the server or to other controllers. */
export function normalise(object: KubeObject, { namespace, owner }: { namespace?: string; owner: string }): KubeObject {
  // Manifests that were exported from a cluster carry these.
  const { uid, resourceVersion, generation, creationTimestamp, deletionTimestamp, managedFields, ...given } =
    object.metadata;
  const metadata = { ...given, namespace, labels: { ...given.labels, [OWNER_LABEL]: owner } };
  return { ...withoutRuntimeFields(object), metadata };
}

function withoutRuntimeFields(object: KubeObject): KubeObject {
  const kind = groupKindOf(object);
  if (kind === 'Secret') return withoutStringData(object);
  if (kind === CLUSTER_ROLE && object.aggregationRule) return { ...object, rules: undefined };
  if (kind === 'APIService.apiregistration.k8s.io') return withoutPlaceholderBundle(object, ['spec']);
  if (kind === CRD) return withoutPlaceholderBundle(object, ['spec', 'conversion', 'webhook', 'clientConfig']);
  if (WEBHOOKS.includes(kind) && Array.isArray(object.webhooks)) {
    return {
      ...object,
      webhooks: object.webhooks.map((hook: unknown) => withoutPlaceholderBundle(hook, ['clientConfig'])),
    };
  }
  return object;
}

/** The server turns `stringData` into `data` without tracking it, so a key that left the manifest would stay for ever. */
export function withoutStringData({ stringData, ...secret }: KubeObject): KubeObject {
  if (!isRecord(stringData)) return secret;
  const encoded = Object.entries(stringData).map(
    ([key, text]) => [key, Buffer.from(String(text)).toString('base64')] as const,
  );
  return { ...secret, data: { ...(secret.data as object | undefined), ...Object.fromEntries(encoded) } };
}

/** A `caBundle` that holds no certificate is there for an injector to fill. Applying it would undo the injection. */
function withoutPlaceholderBundle<T>(value: T, [step, ...rest]: string[]): T {
  if (!isRecord(value)) return value;
  if (step !== undefined)
    return step in value ? { ...value, [step]: withoutPlaceholderBundle(value[step], rest) } : value;
  const { caBundle, ...others } = value;
  const real = typeof caBundle === 'string' && Buffer.from(caBundle, 'base64').includes('-----BEGIN');
  return real ? value : (others as T);
}
