import type { Log } from '../api/log.js';
import type { StarterHealth } from '../api/starter-health.js';
import type { KubeClient } from '../kube/client.js';
import type { Builtin, Transform } from '../render/extensions.js';
import type { Kind } from './kind.js';
import type { TargetClusters } from './target-cluster.js';

export interface IntegrationContext {
  /** The management cluster, as the operator. */
  management: KubeClient;
  clusters: TargetClusters;
  /** The operator's namespace. */
  namespace: string;
  log: Log;
}

/** What support for another system adds to the core, which never names it. */
export interface Integration {
  kinds?: Kind[];
  builtins?: Builtin[];
  transforms?: Transform[];
  /** Changes how Addons are read or reported. */
  decorateAddons?(kind: Kind): Kind;
  /** Runs beside each starter until the signal aborts, so several copies may run at once. */
  run?(starter: { kinds: Kind[]; starterHealth: StarterHealth }, signal: AbortSignal): Promise<void>;
}
