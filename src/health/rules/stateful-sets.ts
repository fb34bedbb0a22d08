import type { KubeObject } from '../../api/object.js';
import { countAt, isObserved, textAt } from '../fields.js';
import { explainWithNodes, failedCreateEvent } from '../pods/causes.js';
import { currentTemplateTest, podsOf, updatesOnDelete } from '../pods/ownership.js';
import { describeRollout, noteOldPods, replicasOf } from '../pods/replicas.js';
import { healthy, unobserved, type Rule } from '../verdict.js';

export const judgeStatefulSet: Rule = (live, evidence, now) => {
  if (!isObserved(live)) return unobserved();
  const replicas = replicasOf(live);
  const { desired, existing, updated, available } = replicas;
  if (existing === desired && available >= desired && updated >= desired - oldPodsAllowed(live)) {
    const because = updatesOnDelete(live) ? 'its update strategy is OnDelete' : 'its partition asks';
    return healthy(desired === 0 ? 'it is scaled to 0' : noteOldPods(replicas, because));
  }

  const suspects = {
    pods: podsOf(live, evidence),
    counts: currentTemplateTest(live, evidence),
    waitsForOldPods: true,
    reported: existing < desired ? failedCreateEvent(live, evidence) : undefined,
  };
  return explainWithNodes(describeRollout(replicas), suspects, evidence, now);
};

function oldPodsAllowed(live: KubeObject): number {
  if (updatesOnDelete(live)) return Infinity;
  // After a rollback the pods below the partition count as updated, and must not stand in for those above it.
  if (textAt(live, 'status.currentRevision') === textAt(live, 'status.updateRevision')) return 0;
  return countAt(live, 'spec.updateStrategy.rollingUpdate.partition');
}
