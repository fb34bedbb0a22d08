// The heartbeat shows that workflows run. Each process signals a small workflow and then queries it, which succeeds
// only if Temporal and a worker have carried out a workflow task. Starters then renew a Lease, which the CLI reads.
import { GROUP } from './names.js';
import type { KubeObject } from './object.js';

export const HEARTBEAT_WORKFLOW = 'heartbeat';
/** The name of both the signal and the query. */
export const BEAT = 'beat';

export const HEARTBEAT_INTERVAL_MS = 10_000;
/** After this long without a heartbeat, workflows count as stopped. */
export const HEARTBEAT_TIMEOUT_MS = 30_000;

export const LEASES = { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease', plural: 'leases', namespaced: true };
/** The name of the Lease in the operator's namespace. */
export const HEARTBEAT_LEASE = 'fitout';
/** On the Lease, the reason why a starter's last heartbeat failed. */
export const HEARTBEAT_PROBLEM_ANNOTATION = `${GROUP}/problem`;

export type HeartbeatProblem = 'TemporalUnreachable' | 'WorkflowsNotRunning';

export interface HeartbeatLease extends KubeObject {
  /** `renewTime` is absent until a heartbeat has succeeded. */
  spec?: { renewTime?: string; leaseDurationSeconds?: number };
}
