import type { KubeObject } from '../api/object.js';
import { explain, failedCreateEvent } from './causes.js';
import { isObserved, numberAt } from './fields.js';
import { podsOf, revisionOf, updatesOnDelete } from './ownership.js';
import { describeRollout, hasMinimumAvailability, noteOldPods, replicasOf } from './replicas.js';
import { healthy, unobserved, type Rule } from './verdict.js';

/** The counters describe the oldest pod on each node, so a surge pod counts only once it has replaced the old one. */
export const judgeDaemonSet: Rule = (live, evidence, now) => {
  if (!isObserved(live)) return unobserved();
  const replicas = replicasOf(live);
  const { desired, existing, updated, available } = replicas;
  if (desired === 0) return healthy('it matches 0 nodes');
  const onDelete = updatesOnDelete(live);
  if (available >= desired && (onDelete || updated >= desired)) {
    return healthy(noteOldPods(replicas, 'its update strategy is OnDelete'));
  }

  const pods = podsOf(live, evidence);
  const suspects = {
    pods,
    counts: onDelete || updated >= desired ? () => true : hasCurrentTemplate(live, pods),
    // A refused surge pod leaves no gap in `existing`.
    reported: (onDelete ? existing : updated) < desired ? failedCreateEvent(live, evidence) : undefined,
  };
  return explain(describeRollout(replicas), suspects, now);
};

/** Until its controller first reports, a DaemonSet only seems to want no pods. */
export function isDaemonSetAvailable(live: KubeObject): boolean {
  return numberAt(live, 'status.observedGeneration') !== undefined && hasMinimumAvailability(live);
}

/**
 * The status does not name the current revision, but a pod made from the current template generation does. After a
 * rollback, pods of an earlier generation have that revision too.
 */
function hasCurrentTemplate(live: KubeObject, pods: KubeObject[]): (pod: KubeObject) => boolean {
  const generation = live.metadata.annotations?.['deprecated.daemonset.template.generation'];
  if (generation === undefined) return () => true;
  const sample = pods.find((pod) => pod.metadata.labels?.['pod-template-generation'] === generation);
  return (pod) => sample !== undefined && revisionOf(pod) === revisionOf(sample);
}
