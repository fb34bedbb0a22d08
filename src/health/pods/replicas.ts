import type { KubeObject } from '../../api/object.js';
import { countAt, numberAt, textAt } from '../fields.js';
import { plural } from '../wording.js';

/** A workload's own count of its pods. Only `updated` tells revisions apart. */
export interface Replicas {
  desired: number;
  existing: number;
  updated: number;
  ready: number;
  available: number;
}

export function replicasOf(live: KubeObject): Replicas {
  if (live.kind === 'DaemonSet') {
    return {
      desired: countAt(live, 'status.desiredNumberScheduled'),
      existing: countAt(live, 'status.currentNumberScheduled'),
      updated: countAt(live, 'status.updatedNumberScheduled'),
      ready: countAt(live, 'status.numberReady'),
      available: countAt(live, 'status.numberAvailable'),
    };
  }
  return {
    desired: numberAt(live, 'spec.replicas') ?? 1,
    existing: countAt(live, 'status.replicas'),
    updated: countAt(live, 'status.updatedReplicas'),
    ready: countAt(live, 'status.readyReplicas'),
    available: countAt(live, 'status.availableReplicas'),
  };
}

/**
 * Kubernetes defines minimum availability for Deployments alone. The other kinds may lack as many pods as their own
 * rolling update would take down, and one in any case, as long as one serves.
 */
export function hasMinimumAvailability(live: KubeObject): boolean {
  const { desired, available } = replicasOf(live);
  const tolerated = Math.max(rollingUpdateLimit(live, 'maxUnavailable'), 1);
  return desired === 0 || available >= Math.max(desired - tolerated, 1);
}

/** A DaemonSet's or StatefulSet's limit in pods. Kubernetes rounds a percentage up. */
export function rollingUpdateLimit(live: KubeObject, limit: 'maxUnavailable' | 'maxSurge'): number {
  const path = `spec.updateStrategy.rollingUpdate.${limit}`;
  const percent = Number.parseInt(textAt(live, path), 10) || 0;
  return numberAt(live, path) ?? Math.ceil((replicasOf(live).desired * percent) / 100);
}

export function describeRollout({ desired, existing, updated, available }: Replicas): string {
  const surplus = existing > desired ? `, ${existing - desired} to be removed` : '';
  return `${updated} of ${plural(desired, 'pod')} updated, ${available} available${surplus}`;
}

/** The note for a workload whose old pods nobody is going to replace. Empty if there are none. */
export function noteOldPods({ existing, updated }: Replicas, because: string): string {
  const old = existing - updated;
  return old > 0 ? `${plural(old, 'pod')} still ${old === 1 ? 'runs' : 'run'} the old template, as ${because}` : '';
}
