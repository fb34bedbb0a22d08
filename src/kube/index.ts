// Talks to Kubernetes API servers. Objects travel as raw JSON, because the typed API of @kubernetes/client-node drops
// the fields that it does not know.
//
// - client.ts sends requests, retries them, and tells a refusal (`ApiError`, in errors.ts) from an outage.
// - connections.ts caches a client and its discovery (discovery.ts) for each cluster and identity.
// - faults.ts turns an `ApiError` into a message that holds no secrets.
// - paths.ts, naming.ts and json.ts build API paths, object names, and JSON that keeps int64 values exact.
// - reader.ts reads an addon's inputs, and events.ts publishes Kubernetes events.
// - auth/ loads credentials: the operator's own kubeconfig, target clusters' kubeconfigs, and exec plugins.
// - http/ is the transport, on undici: connection pools, proxies, the circuit breaker, and the check of addresses.
// - watch/ has list-and-watch, informers, and a rate-limited work queue.
export { hasKubeconfig, type ManagementOptions } from './auth/contexts.js';
export { ExecPlugins } from './auth/exec-plugins.js';
export { parseKubeconfig } from './auth/kubeconfig.js';
export { connectToManagement } from './auth/management.js';
export { KubeClient, METADATA_ONLY } from './client.js';
export { Connections, type Connection } from './connections.js';
export { Discovery, probe } from './discovery.js';
export { ApiError, hasCode, ignoring, retryingConflicts } from './errors.js';
export { publishEvent } from './events.js';
export { causesOf, faultFromApiError, isMalformed, redact, redactFault, rethrowAsFault } from './faults.js';
export { assertRemoteLiteral, hostOf, isLocalAddress, remoteAddresses, remoteLookup } from './http/addresses.js';
export { createDispatcher, errorCodeOf, errorWithCode, sendRequest } from './http/dispatcher.js';
export { ConnectionPool, send, type Credentials, type Request } from './http/transport.js';
export { digestOf, parseJson, stringifyJson } from './json.js';
export { memberName, ownerOf, shorten } from './naming.js';
export {
  apiPath,
  CONFIG_MAPS,
  CONTROLLER_REVISIONS,
  EVENTS,
  NAMESPACES,
  NODES,
  pathOf,
  PODS,
  REPLICA_SETS,
  SECRETS,
  STORAGE_CLASSES,
  type Resource,
} from './paths.js';
export { entriesOf, readerOf, type DataObject, type Reader } from './reader.js';
export { Informers } from './watch/informer.js';
export { byKey, loggedWatch, watchCollection, type Watch, type WatchSettings } from './watch/watch.js';
export { WorkQueue } from './watch/work-queue.js';
