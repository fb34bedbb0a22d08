import type { TkeOptions } from '../integrations/tke/index.js';
import type { ManagementOptions } from '../kube/auth/contexts.js';

export interface OperatorOptions extends ManagementOptions, TkeOptions {
  /** The operator's namespace. */
  namespace: string;
  taskQueue: string;
  logLevel: string;
  /** Whether signals may change anything. */
  signalWrites?: boolean;
  /** The file that defines credential commands. */
  execPlugins?: string;
  workflowCache?: number;
  /** In milliseconds. */
  resync?: number;
  watchTimeout?: number;
  /** The name of the ClusterOperator to report on. */
  clusterOperator?: string;
  /** Where to serve the probes and the metrics. Without it, nothing listens. */
  httpAddress?: HttpAddress;
}

export interface HttpAddress {
  /** Absent for every interface. */
  host?: string;
  port: number;
}

export type Component = 'starter' | 'worker';
