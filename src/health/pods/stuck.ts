import { groupKindOf, type KubeObject } from '../../api/object.js';
import type { ObservedObject } from '../evidence.js';
import { countAt, isObserved, textAt } from '../fields.js';
import { isWithinRollout, podsOf, revisionOf } from './ownership.js';
import { isReady } from './status.js';

/**
 * Returns the pods that block a StatefulSet's rolling update until they are deleted. The controller waits for a pod of
 * an abandoned revision to be ready before it replaces it, so a rollback from a broken revision never ends.
 * https://github.com/kubernetes/kubernetes/issues/67250
 * https://kubernetes.io/docs/concepts/workloads/controllers/statefulset/#forced-rollback
 *
 * A pod of the last complete revision may only be restarting, so it is returned only if no pod is ready. That is the
 * case of a first revision that never worked.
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
