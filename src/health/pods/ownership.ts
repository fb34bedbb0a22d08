// Finds a workload's pods, and tells those of its current template from older ones.
import { groupKindOf, type KubeObject } from '../../api/object.js';
import type { Evidence } from '../evidence.js';
import { countAt, textAt, valueAt } from '../fields.js';
import { compareText } from '../wording.js';
import { replicasOf } from './replicas.js';

const TEMPLATE_GENERATION = 'deprecated.daemonset.template.generation';

/** The workload's pods, sorted by name. They are matched by owner reference, because selectors may overlap. */
export function podsOf(owner: KubeObject, { pods = [], replicaSets = [] }: Evidence): KubeObject[] {
  const belongs =
    groupKindOf(owner) === 'Deployment.apps'
      ? (pod: KubeObject) => belongsToDeployment(pod, owner, replicaSets)
      : (pod: KubeObject) => isOwnedBy(pod, owner);
  return pods.filter(belongs).sort((a, b) => compareText(a.metadata.name, b.metadata.name));
}

function isOwnedBy(child: KubeObject, { kind, metadata }: KubeObject): boolean {
  return (child.metadata.ownerReferences ?? []).some(
    (owner) => owner.kind === kind && owner.name === metadata.name && owner.uid === metadata.uid,
  );
}

/**
 * Returns a predicate that is true of the pods that the workload will keep, and false of those that its rollout will
 * replace. Returns undefined if the evidence does not show which are which.
 */
export function currentPodFilter(live: KubeObject, evidence: Evidence): ((pod: KubeObject) => boolean) | undefined {
  const { desired, existing, updated } = replicasOf(live);
  if (updatesOnDelete(live) || valueAt(live, 'spec.paused') === true) return () => true;
  switch (groupKindOf(live)) {
    case 'Deployment.apps': {
      if (updated === 0) return () => false;
      const current = currentReplicaSet(live, evidence);
      if (current) return (pod) => isOwnedBy(pod, current);
      return updated >= existing ? () => true : undefined;
    }
    case 'DaemonSet.apps': {
      const revision = currentDaemonRevision(live, evidence);
      if (revision !== undefined) return (pod) => revisionOf(pod) === revision;
      if (updated >= desired) return () => true;
      return live.metadata.annotations?.[TEMPLATE_GENERATION] === undefined ? undefined : () => false;
    }
    case 'StatefulSet.apps':
      return (pod) => revisionOf(pod) === textAt(live, 'status.updateRevision') || !isWithinRollout(pod, live);
    default:
      return () => true;
  }
}

/**
 * The hash of a DaemonSet's current revision, which its status does not give. It is read from the highest
 * ControllerRevision, or else from a pod of the template's current generation.
 */
function currentDaemonRevision(live: KubeObject, evidence: Evidence): string | undefined {
  const [latest] = (evidence.controllerRevisions ?? [])
    .filter((revision) => isOwnedBy(revision, live))
    .sort((a, b) => countAt(b, 'revision') - countAt(a, 'revision'));
  const generation = live.metadata.annotations?.[TEMPLATE_GENERATION] ?? '';
  const sample =
    latest ?? podsOf(live, evidence).find((pod) => pod.metadata.labels?.['pod-template-generation'] === generation);
  return sample && revisionOf(sample);
}

/** The ReplicaSet with the Deployment's current template. It has the highest revision number, even after a rollback. */
export function currentReplicaSet(deployment: KubeObject, { replicaSets = [] }: Evidence): KubeObject | undefined {
  const revision = ({ metadata }: KubeObject) =>
    Number(metadata.annotations?.['deployment.kubernetes.io/revision']) || 0;
  return replicaSets
    .filter((replicaSet) => isOwnedBy(replicaSet, deployment))
    .sort((a, b) => revision(b) - revision(a) || compareText(a.metadata.name, b.metadata.name))[0];
}

/** The revision of a StatefulSet's or DaemonSet's pod. */
export function revisionOf(pod: KubeObject): string | undefined {
  return pod.metadata.labels?.['controller-revision-hash'];
}

/** Whether a StatefulSet's rolling update reaches this pod. The partition counts from the first ordinal. */
export function isWithinRollout(pod: KubeObject, set: KubeObject): boolean {
  const ordinal = Number(/-(\d+)$/.exec(pod.metadata.name)?.[1]);
  const first = countAt(set, 'spec.ordinals.start') + countAt(set, 'spec.updateStrategy.rollingUpdate.partition');
  return !updatesOnDelete(set) && ordinal >= first;
}

export function updatesOnDelete(workload: KubeObject): boolean {
  return textAt(workload, 'spec.updateStrategy.type') === 'OnDelete';
}

function belongsToDeployment(pod: KubeObject, deployment: KubeObject, replicaSets: KubeObject[]): boolean {
  const parent = replicaSets.find((replicaSet) => isOwnedBy(pod, replicaSet));
  if (parent) return isOwnedBy(parent, deployment);
  // The ReplicaSets of a healthy Deployment are not listed, so match by name: the controller names a ReplicaSet after
  // the Deployment and the template's hash.
  const expected = `${deployment.metadata.name}-${pod.metadata.labels?.['pod-template-hash'] ?? ''}`;
  return (pod.metadata.ownerReferences ?? []).some(({ kind, name }) => kind === 'ReplicaSet' && name === expected);
}
