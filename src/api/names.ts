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

export function workflowIdOf({ kind, key }: AddonRef): string {
  return `${kind}/${key}`;
}

export function keyOf({ namespace, name }: { namespace?: string; name: string }): string {
  return namespace ? `${namespace}/${name}` : name;
}

export function splitKey(key: string): { namespace?: string; name: string } {
  const slash = key.indexOf('/');
  return slash < 0 ? { name: key } : { namespace: key.slice(0, slash), name: key.slice(slash + 1) };
}
