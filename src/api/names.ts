export const GROUP = 'fitout.dev';
export const API_VERSION = `${GROUP}/v1alpha1`;
export const FIELD_MANAGER = 'fitout';

/** On every managed object, and on an addon's ledger and revisions under `RECORD_OF_LABEL`. */
export const OWNER_LABEL = `${GROUP}/owner`;
export const RECORD_OF_LABEL = `${GROUP}/record-of`;
/** `ledger` or `revision`. */
export const RECORD_LABEL = `${GROUP}/record`;

/** `always` or `never`, on a managed object. */
export const PRUNE_ANNOTATION = `${GROUP}/prune`;
/** On a resource whose spec something else writes, so that signals may not. */
export const SPEC_OWNER_ANNOTATION = `${GROUP}/spec-owner`;

/** A command for a resource's workflow, from someone who may edit the resource. It is removed once it is taken up. */
export const REQUEST_ANNOTATION = `${GROUP}/request`;

/** On the Addons of a set. */
export const SET_LABEL = `${GROUP}/set`;
export const CLUSTER_LABEL = `${GROUP}/cluster`;
export const WAVE_LABEL = `${GROUP}/wave`;
/** On a set, followed by a wave's name. Its value is the approved revision. */
export const APPROVAL_PREFIX = `approval.${GROUP}/`;
/** The first part of a set's workflow id. */
export const SET_KIND = 'addonset';

export const UNINSTALL_FINALIZER = `${GROUP}/uninstall`;
export const RECORD_FINALIZER = `${GROUP}/record`;

export const DEFAULT_NAMESPACE = 'fitout-system';
/** In the operator's namespace. Its keys `temporalUi` and `temporalNamespace` let `fitout status` link to a workflow. */
export const INFO_CONFIG_MAP = 'fitout-info';
export const DEFAULT_TASK_QUEUE = 'fitout';

/** The resource that one workflow serves. */
export interface AddonRef {
  /** The name of its adapter, such as `addon`. */
  kind: string;
  /** `namespace/name`, or a bare name for a cluster-scoped kind. */
  key: string;
}

/** What Temporal's PostgreSQL and MySQL schemas hold. */
const MAX_WORKFLOW_ID = 255;

export function fullNameOf({ kind, key }: AddonRef): string {
  return `${kind}/${key}`;
}

/** The full name, or as much of it as fits before a hash. No resource's name has a `~`, and the namespace is never cut. */
export function workflowIdOf(ref: AddonRef): string {
  const name = fullNameOf(ref);
  if (name.length <= MAX_WORKFLOW_ID) return name;
  // FNV-1a, since workflows have no `node:crypto`.
  let hash = 0xcbf29ce484222325n;
  for (const letter of name) hash = BigInt.asUintN(64, (hash ^ BigInt(letter.charCodeAt(0))) * 0x100000001b3n);
  return `${name.slice(0, MAX_WORKFLOW_ID - 17)}~${hash.toString(16).padStart(16, '0')}`;
}

export function keyOf({ namespace, name }: { namespace?: string; name: string }): string {
  return namespace ? `${namespace}/${name}` : name;
}

export function splitKey(key: string): { namespace?: string; name: string } {
  const slash = key.indexOf('/');
  return slash < 0 ? { name: key } : { namespace: key.slice(0, slash), name: key.slice(slash + 1) };
}
