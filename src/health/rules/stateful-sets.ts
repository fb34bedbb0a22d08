import type { KubeObject } from '../../api/object.js';
import { countAt, isObserved, textAt } from '../fields.js';
import { diagnoseWithNodes, failedCreateEvent } from '../pods/causes.js';
import { currentPodFilter, podsOf, updatesOnDelete } from '../pods/ownership.js';
import { describeRollout, noteOldPods, replicasOf } from '../pods/replicas.js';
import { healthy, unobserved, type Rule } from '../object-health.js';

/** A StatefulSet is healthy when all its pods are available, and those that its update strategy reaches are updated. */
export const judgeStatefulSet: Rule = (live, evidence, now) => {
  if (!isObserved(live)) return unobserved();
  const replicas = replicasOf(live);
  const { desired, existing, updated, available } = replicas;
  if (existing === desired && available >= desired && updated >= desired - oldPodsAllowed(live)) {
    const because = updatesOnDelete(live) ? 'its update strategy is OnDelete' : 'its partition asks';
    return healthy(desired === 0 ? 'it is scaled to 0' : noteOldPods(replicas, because));
  }

  const diagnostics = {
    pods: podsOf(live, evidence),
    isCurrent: currentPodFilter(live, evidence),
    waitsForOldPods: true,
    reported: existing < desired ? failedCreateEvent(live, evidence) : undefined,
  };
  return diagnoseWithNodes(describeRollout(replicas), diagnostics, evidence, now);
};

/** How many pods the update strategy leaves on an older template. */
function oldPodsAllowed(live: KubeObject): number {
  if (updatesOnDelete(live)) return Infinity;
  // After a rollback, the pods below the partition count as updated. Allowing for the partition too would hide old pods
  // above it.
  if (textAt(live, 'status.currentRevision') === textAt(live, 'status.updateRevision')) return 0;
  return countAt(live, 'spec.updateStrategy.rollingUpdate.partition');
}
