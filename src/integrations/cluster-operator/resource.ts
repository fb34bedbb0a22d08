import type { Problem } from '../../api/fault.js';
import type { KubeObject } from '../../api/object.js';
import type { Condition } from '../../api/status.js';

export const CLUSTER_OPERATORS = {
  apiVersion: 'config.openshift.io/v1',
  kind: 'ClusterOperator',
  plural: 'clusteroperators',
  namespaced: false,
};

export interface RelatedObject {
  group: string;
  resource: string;
  namespace?: string;
  name: string;
}

/**
 * A problem that only one starter can see. The others keep publishing it until that starter clears it or it expires.
 */
export interface StarterProblem extends Problem {
  /** The id of the starter that has the problem. */
  starter: string;
  /** When it expires, unless that starter renews it. */
  until: string;
}

export interface OperatorStatus {
  conditions?: Condition[];
  versions?: { name: string; version: string }[];
  relatedObjects?: RelatedObject[];
  /** Shared between starters. `release` is the last announced release, and `complaint` is a problem of one starter. */
  extension?: { release?: string; complaint?: StarterProblem } | null;
}

export interface ClusterOperator extends KubeObject {
  status?: OperatorStatus;
}

export function operatorVersion({ versions }: OperatorStatus): string | undefined {
  return versions?.find(({ name }) => name === 'operator')?.version;
}

/** Whether the stored status is Degraded for this reason, among others. */
export function isDegradedFor({ conditions = [] }: OperatorStatus, reason: string): boolean {
  // The CRD does not require a reason, so a condition that another program wrote may have none.
  return conditions.some(
    (stored: Partial<Condition>) =>
      stored.type === 'Degraded' && stored.status === 'True' && stored.reason?.split('::').includes(reason),
  );
}
