import { groupKindOf, type KubeObject } from '../../api/object.js';
import type { ObservedObject } from '../evidence.js';
import { countAt, isObserved, textAt } from '../fields.js';
import { isWithinRollout, podsOf, revisionOf } from './ownership.js';
import { isReady } from './status.js';

/**
 * The pods that block a StatefulSet's rolling update until someone deletes them: the controller waits for a pod of
 * an abandoned revision to be ready before it replaces it.
 * https://kubernetes.io/docs/concepts/workloads/controllers/statefulset/#forced-rollback
 *
 * A pod of the last complete revision may just be restarting, so it is returned only if the set serves nothing. That
 * is the case of a first revision that never worked.
 */
export function stuckPods({ live, evidence = {} }: ObservedObject): KubeObject[] {
  if (!live || groupKindOf(live) !== 'StatefulSet.apps') return [];
  const wanted = textAt(live, 'status.updateRevision');
  const lastComplete = textAt(live, 'status.currentRevision');
  if (live.metadata.deletionTimestamp || !isObserved(live) || !wanted || !lastComplete) return [];

  const pods = podsOf(live, evidence);
  const serving = countAt(live, 'status.readyReplicas') > 0 || pods.some(isReady);
  return pods.filter((pod) => {
    const revision = revisionOf(pod);
    const abandoned = Boolean(revision) && revision !== wanted && (revision !== lastComplete || !serving);
    return abandoned && !isReady(pod) && !pod.metadata.deletionTimestamp && isWithinRollout(pod, live);
  });
}
