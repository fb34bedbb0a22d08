import { groupOf } from '../api/object.js';

/** Where an API server keeps the objects of one kind. */
export interface Resource {
  apiVersion: string;
  kind: string;
  plural: string;
  namespaced: boolean;
}

const builtIn = (apiVersion: string, kind: string, namespaced = true): Resource => ({
  apiVersion,
  kind,
  plural: kind.toLowerCase() + (kind.endsWith('s') ? 'es' : 's'),
  namespaced,
});

export const CONFIG_MAPS = builtIn('v1', 'ConfigMap');
export const CONTROLLER_REVISIONS = builtIn('apps/v1', 'ControllerRevision');
export const EVENTS = builtIn('v1', 'Event');
export const NAMESPACES = builtIn('v1', 'Namespace', false);
export const NODES = builtIn('v1', 'Node', false);
export const PODS = builtIn('v1', 'Pod');
export const REPLICA_SETS = builtIn('apps/v1', 'ReplicaSet');
export const SECRETS = builtIn('v1', 'Secret');
export const STORAGE_CLASSES = builtIn('storage.k8s.io/v1', 'StorageClass', false);

export function apiPath(apiVersion: string): string {
  return `/${groupOf(apiVersion) ? 'apis' : 'api'}/${apiVersion.split('/').map(segment).join('/')}`;
}

/** The path of one object, or without a name of a collection. Without a namespace it spans them all. */
export function pathOf(resource: Resource, { namespace, name }: { namespace?: string; name?: string } = {}): string {
  const scope = resource.namespaced && namespace ? `/namespaces/${segment(namespace)}` : '';
  const item = name === undefined ? '' : `/${segment(name)}`;
  return `${apiPath(resource.apiVersion)}${scope}/${segment(resource.plural)}${item}`;
}

/** A URL parser would resolve dot segments, escaped or not, and so turn a name into the way to another object. */
function segment(text: string): string {
  if (/^\.{0,2}$/.test(text)) throw new RangeError(`"${text}" cannot be part of an API path`);
  return encodeURIComponent(text);
}
