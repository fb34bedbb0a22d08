/**
 * The fields of an object that one field manager owns. `fieldsV1` is a tree whose keys are `f:name`, `k:{…}`, `v:…` or
 * `.`.
 */
export interface ManagedFields {
  manager: string;
  operation: 'Apply' | 'Update';
  apiVersion: string;
  subresource?: string;
  time?: string;
  fieldsType?: string;
  fieldsV1?: FieldSet;
}

export interface FieldSet {
  [key: string]: FieldSet;
}

export interface ObjectMeta {
  name: string;
  namespace?: string;
  uid?: string;
  resourceVersion?: string;
  generation?: number;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  finalizers?: string[];
  ownerReferences?: { apiVersion: string; kind: string; name: string; uid: string; controller?: boolean }[];
  managedFields?: ManagedFields[];
}

/** A Kubernetes object as raw JSON. Times are strings, and an integer too large for a number is a bigint. */
export interface KubeObject {
  apiVersion: string;
  kind: string;
  metadata: ObjectMeta;
  [field: string]: unknown;
}

export interface ObjectRef {
  apiVersion: string;
  kind: string;
  namespace?: string;
  name: string;
}

/** Matches the objects that agree with every field it has. The core group is the empty string. */
export interface ObjectSelector {
  group?: string;
  kind?: string;
  namespace?: string;
  name?: string;
}

type Typed = Pick<ObjectRef, 'apiVersion' | 'kind'>;

export function refOf({ apiVersion, kind, metadata: { namespace, name } }: KubeObject): ObjectRef {
  return { apiVersion, kind, ...(namespace ? { namespace } : {}), name };
}

export function groupOf(apiVersion: string): string {
  return apiVersion.slice(0, Math.max(apiVersion.indexOf('/'), 0));
}

/** `Deployment.apps`, or `ConfigMap` in the core group. A kind's name alone is ambiguous. */
export function groupKindOf({ apiVersion, kind }: Typed): string {
  const group = groupOf(apiVersion);
  return group ? `${kind}.${group}` : kind;
}

/** Identifies an object whatever API version it is read in. */
export function idOf(ref: ObjectRef): string {
  return `${groupKindOf(ref)}/${ref.namespace ?? ''}/${ref.name}`;
}

/** How messages name an object: `Deployment kube-system/coredns`. */
export function describe({ kind, namespace, name }: Omit<ObjectRef, 'apiVersion'>): string {
  return `${kind} ${namespace ? `${namespace}/` : ''}${name}`;
}

export function selects(selector: ObjectSelector, ref: ObjectRef): boolean {
  const actual = { ...ref, group: groupOf(ref.apiVersion), namespace: ref.namespace ?? '' };
  return (['group', 'kind', 'namespace', 'name'] as const).every(
    (field) => selector[field] === undefined || selector[field] === actual[field],
  );
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}
