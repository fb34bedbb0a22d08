import type { Problem } from '../../api/fault.js';
import type { KubeObject } from '../../api/object.js';
import { conditionOf, isObserved, specWrittenAt, textAt, valueAt } from '../fields.js';
import { explainWithNodes, replicaFailure } from '../pods/causes.js';
import { currentReplicaSet, currentTemplateTest, podsOf } from '../pods/ownership.js';
import { describeRollout, noteOldPods, replicasOf } from '../pods/replicas.js';
import { healthy, unobserved, type Rule } from '../verdict.js';
import { plural, quote } from '../wording.js';

/**
 * `availableReplicas` spans all revisions, so it proves something only once no old pod is left. The counters leave
 * terminating pods out, and the same test serves both strategies.
 */
export const judgeDeployment: Rule = (live, evidence, now) => {
  if (!isObserved(live)) return unobserved();
  const replicas = replicasOf(live);
  const { desired, existing, updated, available } = replicas;
  const paused = valueAt(live, 'spec.paused') === true;
  if (available >= desired) {
    if (paused) return healthy(noteOldPods(replicas, 'it is paused'));
    if (updated === desired && existing === desired) return healthy(desired === 0 ? 'it is scaled to 0' : '');
  }

  const suspects = {
    pods: podsOf(live, evidence),
    counts: currentTemplateTest(live, evidence),
    reported: replicaFailure(live) ?? stalledRollout(live, currentReplicaSet(live, evidence)),
    waitsForOldPods: textAt(live, 'spec.strategy.type') === 'Recreate' && updated === 0,
  };
  return explainWithNodes(`${describeRollout(replicas)}${paused ? ', and it is paused' : ''}`, suspects, evidence, now);
};

/** With one replica and `maxUnavailable: 1`, the Available condition is true of a Deployment with no pods. */
export function isDeploymentAvailable(live: KubeObject): boolean {
  const { desired, available } = replicasOf(live);
  return desired === 0 || (available > 0 && conditionOf(live, 'Available')?.status !== 'False');
}

/** ReplicaSets and ReplicationControllers never replace a pod, so they have no revisions to tell apart. */
export const judgeReplicaSet: Rule = (live, evidence, now) => {
  if (!isObserved(live)) return unobserved();
  const { desired, existing, available } = replicasOf(live);
  if (available >= desired && existing <= desired) return healthy();
  const suspects = { pods: podsOf(live, evidence), reported: replicaFailure(live) };
  return explainWithNodes(`${available} of ${plural(desired, 'pod')} available`, suspects, evidence, now);
};

function stalledRollout(live: KubeObject, current: KubeObject | undefined): Problem | undefined {
  const progressing = conditionOf(live, 'Progressing');
  if (progressing?.status !== 'False') return undefined;
  if (progressing.reason === 'ReplicaSetCreateError') {
    const reason = progressing.message.includes('exceeded quota') ? 'QuotaExceeded' : 'FailedCreate';
    return { reason, message: quote(progressing.message) };
  }
  if (progressing.reason !== 'ProgressDeadlineExceeded') return undefined;

  // On a return to an existing ReplicaSet, the controller observes the generation but keeps the condition until a
  // pod makes progress. The condition is then older than the spec, and names the abandoned ReplicaSet.
  const blamed = /^ReplicaSet "([^"]+)"/.exec(progressing.message)?.[1];
  if (blamed && current && blamed !== current.metadata.name) return undefined;
  if ((progressing.updatedAt ?? Infinity) < specWrittenAt(live)) return undefined;
  return { reason: progressing.reason, message: 'the rollout has passed its progress deadline' };
}
