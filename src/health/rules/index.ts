// The table of built-in health rules by kind, and the rules that are too small for a file of their own.
import { groupKindOf, type KubeObject, type ObjectRef } from '../../api/object.js';
import type { Evidence } from '../evidence.js';
import { countAt, isConditionTrue, recordsAt, textAt } from '../fields.js';
import { hasMinimumAvailability } from '../pods/replicas.js';
import { isReady, judgePod } from '../pods/status.js';
import { failing, healthy, type Rule, type ObjectHealth } from '../object-health.js';
import { judgeApiService, judgeByConvention, judgeCrd, judgeAutoscaler } from './conditions.js';
import { isDaemonSetAvailable, judgeDaemonSet } from './daemon-sets.js';
import { isDeploymentAvailable, judgeDeployment, judgeReplicaSet } from './deployments.js';
import { judgeCronJob, judgeJob } from './jobs.js';
import { judgeStatefulSet } from './stateful-sets.js';
import { judgeClaim, judgeVolume } from './storage.js';

/** How the objects of one kind are judged. */
export interface KindRules {
  judge: Rule;
  /** Whether an unhealthy object still serves. Only kinds that set this can make the addon unavailable. */
  isAvailable?: (live: KubeObject) => boolean;
  /**
   * The kind runs pods. Its findings are reported before others, because pods are the likeliest cause of a problem, and
   * their restarts count during probation, unless it is a Job.
   */
  runsPods?: true;
  /** The addon works without the object, so it is healthy even if the object is missing. */
  optional?: true;
}

const beingDeleted = (): ObjectHealth => failing('Terminating', 'it is being deleted');

/** A missing external address is only noted: something outside the addon assigns it, and many clusters never do. */
const judgeLoadBalancer: Rule = (live) =>
  healthy(recordsAt(live, 'status.loadBalancer.ingress').length > 0 ? '' : 'it has no external address yet');

const judgeService: Rule = (live, evidence, now) =>
  textAt(live, 'spec.type') === 'LoadBalancer' ? judgeLoadBalancer(live, evidence, now) : healthy();

const judgeNamespace: Rule = (live) => (textAt(live, 'status.phase') === 'Terminating' ? beingDeleted() : healthy());

const judgeDisruptionBudget: Rule = (live) =>
  healthy(countAt(live, 'status.currentHealthy') < countAt(live, 'status.desiredHealthy') ? 'it is not met' : '');

/** A pod that runs to completion serves nothing, so it never makes the addon unavailable. */
const isPodAvailable = (pod: KubeObject) =>
  isReady(pod) || ['Never', 'OnFailure'].includes(textAt(pod, 'spec.restartPolicy'));

/** The rules by `Kind.group`. Add a row here for a new kind. Kinds without a row are judged by `judgeByConvention`. */
const BUILT_IN_RULES = new Map<string, KindRules>([
  ['Deployment.apps', { judge: judgeDeployment, isAvailable: isDeploymentAvailable, runsPods: true }],
  ['DaemonSet.apps', { judge: judgeDaemonSet, isAvailable: isDaemonSetAvailable, runsPods: true }],
  ['StatefulSet.apps', { judge: judgeStatefulSet, isAvailable: hasMinimumAvailability, runsPods: true }],
  ['ReplicaSet.apps', { judge: judgeReplicaSet, isAvailable: hasMinimumAvailability, runsPods: true }],
  ['ReplicationController', { judge: judgeReplicaSet, isAvailable: hasMinimumAvailability, runsPods: true }],
  ['Pod', { judge: judgePod, isAvailable: isPodAvailable, runsPods: true }],
  ['Job.batch', { judge: judgeJob, runsPods: true }],
  ['CronJob.batch', { judge: judgeCronJob }],
  ['PersistentVolumeClaim', { judge: judgeClaim }],
  ['PersistentVolume', { judge: judgeVolume }],
  ['Service', { judge: judgeService }],
  ['Ingress.networking.k8s.io', { judge: judgeLoadBalancer }],
  ['Namespace', { judge: judgeNamespace }],
  ['CustomResourceDefinition.apiextensions.k8s.io', { judge: judgeCrd }],
  [
    'APIService.apiregistration.k8s.io',
    { judge: judgeApiService, isAvailable: (live) => isConditionTrue(live, 'Available') },
  ],
  ['HorizontalPodAutoscaler.autoscaling', { judge: judgeAutoscaler, optional: true }],
  ['PodDisruptionBudget.policy', { judge: judgeDisruptionBudget, optional: true }],
]);

export function builtInRules(object: Pick<ObjectRef, 'apiVersion' | 'kind'>): KindRules | undefined {
  return BUILT_IN_RULES.get(groupKindOf(object));
}

/** Judges one object, by `rule` if given and otherwise by its kind's. An object that is being deleted always fails. */
export function judgeObject(live: KubeObject, evidence: Evidence, now: number, rule?: Rule): ObjectHealth {
  if (live.metadata.deletionTimestamp) return beingDeleted();
  return (rule ?? builtInRules(live)?.judge ?? judgeByConvention)(live, evidence, now);
}

/** Judges an object by its own status. The time would change only the explanation, not the state, so none is passed. */
export function judgeWithoutEvidence(live: KubeObject): ObjectHealth {
  return judgeObject(live, {}, 0);
}
