export const DEFAULT_PROBATION = '1m';

export const POD_STATES = ['available', 'ready', 'starting', 'stopped'] as const;
export type PodState = (typeof POD_STATES)[number];

export interface Workload {
  kind: string;
  namespace: string;
  name: string;
  desired: number;
  counts: Record<PodState, number>;
  /** Up to 20 sorted names for each state. */
  pods: Record<PodState, string[]>;
}

/** What one workload's pods of this revision have done so far. */
export interface PodCounts {
  available: number;
  /** How often their containers have restarted since the change began. Absent if the pods could not be listed. */
  restarts?: number;
  /** When the latest of those containers exited, by its node's clock. */
  lastExitAt?: number;
}

/** The result of one health check, over all the objects of a revision. */
export interface Health {
  /** Every object has reached the state that this revision asks for. */
  healthy: boolean;
  /** The addon is serving, though perhaps with the pods of an older revision. */
  available: boolean;
  /** Something is wrong, such as a pod that cannot start, as opposed to a rollout that is merely unfinished. */
  failing: boolean;
  /** `Healthy`, `Progressing`, or the cause of the first failure, such as `ImagePullBackOff`. */
  reason: string;
  message: string;
  workloads: Workload[];
  /** Nothing is wrong but nodes that are down through no fault of the revision, so the deadline does not run. */
  blocked?: boolean;
  /** It is healthy only if pods on nodes that are joining or leaving are left out, so it must be checked again soon. */
  provisional?: boolean;
  /** The counts of each workload, from which the workflow detects progress and restarts. */
  podCounts?: Record<string, PodCounts>;
  /** Names the container that restarted last, and how it exited. */
  lastRestart?: string;
}

/** CEL expressions that judge the objects of one kind in place of the built-in rules. */
export interface HealthCheck {
  apiVersion: string;
  kind: string;
  ready: string;
  failed?: string;
}
