import { groupKindOf, type KubeObject, type ObjectRef } from '../../api/object.js';
import { countAt, holds, recordsAt, textAt } from '../fields.js';
import { hasMinimumAvailability } from '../pods/replicas.js';
import { isReady, judgePod } from '../pods/status.js';
import { failing, healthy, type Evidence, type Rule, type Verdict } from '../verdict.js';
import { judgeApiService, judgeByConvention, judgeDefinition, noteAutoscaler } from './conditions.js';
import { isDaemonSetAvailable, judgeDaemonSet } from './daemon-sets.js';
import { isDeploymentAvailable, judgeDeployment, judgeReplicaSet } from './deployments.js';
import { judgeCronJob, judgeJob } from './jobs.js';
import { judgeStatefulSet } from './stateful-sets.js';
import { judgeClaim, judgeVolume } from './storage.js';

export interface KindRules {
  judge: Rule;
  /** For the kinds that an addon's availability rests on. */
  isAvailable?: (live: KubeObject) => boolean;
  /** Its pods are likelier than anything else to be the root of a problem. */
  runsPods?: true;
  /** The addon works without it. */
  optional?: true;
}

const beingDeleted = (): Verdict => failing('Terminating', 'it is being deleted');

/** Addresses come from outside the addon, and many clusters never assign one. */
const noteAddress: Rule = (live) =>
  healthy(recordsAt(live, 'status.loadBalancer.ingress').length > 0 ? '' : 'it has no external address yet');

const judgeService: Rule = (live, evidence, now) =>
  textAt(live, 'spec.type') === 'LoadBalancer' ? noteAddress(live, evidence, now) : healthy();

const judgeNamespace: Rule = (live) => (textAt(live, 'status.phase') === 'Terminating' ? beingDeleted() : healthy());

const noteBudget: Rule = (live) =>
  healthy(countAt(live, 'status.currentHealthy') < countAt(live, 'status.desiredHealthy') ? 'it is not met' : '');

const isPodAvailable = (pod: KubeObject) =>
  isReady(pod) || ['Never', 'OnFailure'].includes(textAt(pod, 'spec.restartPolicy'));

const BUILT_IN = new Map<string, KindRules>([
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
  ['Ingress.networking.k8s.io', { judge: noteAddress }],
  ['Namespace', { judge: judgeNamespace }],
  ['CustomResourceDefinition.apiextensions.k8s.io', { judge: judgeDefinition }],
  ['APIService.apiregistration.k8s.io', { judge: judgeApiService, isAvailable: (live) => holds(live, 'Available') }],
  ['HorizontalPodAutoscaler.autoscaling', { judge: noteAutoscaler, optional: true }],
  ['PodDisruptionBudget.policy', { judge: noteBudget, optional: true }],
]);

export function builtInRules(object: Pick<ObjectRef, 'apiVersion' | 'kind'>): KindRules | undefined {
  return BUILT_IN.get(groupKindOf(object));
}

/** `rule` replaces the kind's own, but nothing makes an object that is being deleted healthy. */
export function judgeObject(live: KubeObject, evidence: Evidence, now: number, rule?: Rule): Verdict {
  if (live.metadata.deletionTimestamp) return beingDeleted();
  return (rule ?? builtInRules(live)?.judge ?? judgeByConvention)(live, evidence, now);
}

/** What the object alone shows. The time can only change the explanation, so none is given. */
export function judgeAlone(live: KubeObject): Verdict {
  return judgeObject(live, {}, 0);
}
