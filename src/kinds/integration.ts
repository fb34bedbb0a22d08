import type { Log } from '../api/log.js';
import type { StarterHealth } from '../api/starter-health.js';
import type { KubeClient } from '../kube/client.js';
import type { Builtin, Transform } from '../render/index.js';
import type { Kind } from './kind.js';
import type { TargetClusters } from './target-cluster.js';

export interface IntegrationContext {
  /** A client for the management cluster, with the operator's own identity. */
  management: KubeClient;
  clusters: TargetClusters;
  /** The operator's namespace. */
  namespace: string;
  log: Log;
}

/** What an integration with another system, such as TKE, adds to the operator. The core never names an integration. */
export interface Integration {
  kinds?: Kind[];
  builtins?: Builtin[];
  transforms?: Transform[];
  /** Wraps the Addon kind, to change how Addons are read or reported. */
  decorateAddons?(kind: Kind): Kind;
  /** Runs beside each starter until the signal aborts, so several copies may run at once. */
  run?(starter: { kinds: Kind[]; starterHealth: StarterHealth }, signal: AbortSignal): Promise<void>;
}
