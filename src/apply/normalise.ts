import { OWNER_LABEL } from '../api/names.js';
import { groupKindOf, isRecord, type KubeObject } from '../api/object.js';
import { CLUSTER_ROLE, CRD, WEBHOOKS } from './order.js';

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
