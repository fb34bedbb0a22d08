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

/** A trouble that only one starter can see. The others repeat it until it is withdrawn or no longer renewed. */
export interface Complaint extends Problem {
  starter: string;
  until: string;
}

export interface OperatorStatus {
  conditions?: Condition[];
  versions?: { name: string; version: string }[];
  relatedObjects?: RelatedObject[];
  /** Where the starters, which have no leader, leave word for each other. */
  extension?: { release?: string; complaint?: Complaint } | null;
}

export interface ClusterOperator extends KubeObject {
  status?: OperatorStatus;
}

export function operatorVersion({ versions }: OperatorStatus): string | undefined {
  return versions?.find(({ name }) => name === 'operator')?.version;
}

/** Whether the stored status is Degraded for this reason, among others. */
export function isDegradedFor({ conditions = [] }: OperatorStatus, reason: string): boolean {
  // The CRD does not require a reason, so one from an earlier reporter may have none.
  return conditions.some(
    (stored: Partial<Condition>) =>
      stored.type === 'Degraded' && stored.status === 'True' && stored.reason?.split('::').includes(reason),
  );
}
