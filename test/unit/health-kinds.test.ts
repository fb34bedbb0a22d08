import { describe, expect, test } from 'vitest';
import type { KubeObject } from '../../src/api/object.js';
import { jobOutcome } from '../../src/health/rules/jobs.js';
import {
  ago,
  condition,
  custom,
  daemonSet,
  deployment,
  job,
  judgeOne,
  object,
  READY,
  replicaSet,
  replicationController,
  specWritten,
  STARTING,
  statefulSet,
  warning,
  withMeta,
} from '../support/health-objects.js';

const ON_DELETE = { updateStrategy: { type: 'OnDelete' } };
const rolling = (rollingUpdate: object) => ({ updateStrategy: { type: 'RollingUpdate', rollingUpdate } });
const withConditions = (...conditions: unknown[]) => ({ conditions });
const core = (kind: string, status: object, spec = {}) => object('v1', kind, { spec, status });
const crd = (status: object) => object('apiextensions.k8s.io/v1', 'CustomResourceDefinition', { status });
const apiService = (status: object) => object('apiregistration.k8s.io/v1', 'APIService', { status });
const NONE = { replicas: 0, updatedReplicas: 0, readyReplicas: 0, availableReplicas: 0 };
const TIMED_OUT = withConditions(
  condition('Progressing', 'False', { reason: 'ProgressDeadlineExceeded', lastUpdateTime: ago(60) }),
);

// prettier-ignore
const VERDICTS: [name: string, live: KubeObject, reason: string, words?: string][] = [
  ['a Deployment that has rolled out', deployment(), 'Healthy'],
  ['a Deployment whose change is not observed', deployment({ observedGeneration: 1 }), 'Progressing'],
  ['a Deployment with only old pods', deployment({ updatedReplicas: 0 }), 'Progressing', '0 of 3 pods updated'],
  ['a Deployment with one old pod left', deployment({ replicas: 4 }), 'Progressing', '1 to be removed'],
  ['a Deployment whose old pods are terminating', deployment({ terminatingReplicas: 3 }), 'Healthy'],
  ['a Deployment in the gap of a Recreate', deployment(NONE, { strategy: { type: 'Recreate' } }), 'Progressing'],
  ['a Deployment scaled to 0', deployment(NONE, { replicas: 0 }), 'Healthy', 'scaled to 0'],
  ['a paused Deployment', deployment({ updatedReplicas: 1 }, { paused: true }), 'Healthy', '2 pods still run the old'],
  ['a Deployment paused from the start', deployment(NONE, { paused: true }), 'Progressing', 'paused'],
  ['a Deployment past its deadline', deployment({ replicas: 4, ...TIMED_OUT }), 'ProgressDeadlineExceeded'],
  ['a deadline of an unobserved generation', deployment({ observedGeneration: 1, ...TIMED_OUT }), 'Progressing'],
  ['a deadline older than the spec', specWritten(deployment({ replicas: 4, ...TIMED_OUT }), ago(5)), 'Progressing'],
  ['a DaemonSet on every node', daemonSet(), 'Healthy'],
  ['a DaemonSet on one node of three', daemonSet({ numberAvailable: 1 }), 'Progressing'],
  ['a surging DaemonSet', daemonSet({ updatedNumberScheduled: undefined }, rolling({ maxSurge: 1 })), 'Progressing'],
  ['a DaemonSet that matches no node', { ...daemonSet(), status: { observedGeneration: 2 } }, 'Healthy', '0 nodes'],
  ['a new DaemonSet', { ...daemonSet(), status: { desiredNumberScheduled: 0 } }, 'Progressing'],
  ['an OnDelete DaemonSet', daemonSet({ updatedNumberScheduled: 2 }, ON_DELETE), 'Healthy', '1 pod still runs'],
  ['an OnDelete DaemonSet short of a pod', daemonSet({ numberAvailable: 2 }, ON_DELETE), 'Progressing'],
  ['a StatefulSet that has rolled out', statefulSet(), 'Healthy'],
  ['a StatefulSet half way', statefulSet({ updatedReplicas: 2 }), 'Progressing'],
  ['a StatefulSet within minReadySeconds', statefulSet({ availableReplicas: 2 }), 'Progressing'],
  ['a StatefulSet scaling down', statefulSet({}, { replicas: 2 }), 'Progressing'],
  ['a partition reached', statefulSet({ updatedReplicas: 1 }, rolling({ partition: 2 })), 'Healthy', '2 pods still'],
  ['a partition not reached', statefulSet({ updatedReplicas: 1 }, rolling({ partition: 1 })), 'Progressing'],
  ['a partition above the replicas', statefulSet({ updatedReplicas: 0 }, rolling({ partition: 9 })), 'Healthy'],
  ['a partition being rolled back', statefulSet({ updatedReplicas: 2, updateRevision: 'v1' }, rolling({ partition: 2 })), 'Progressing'],
  ['an OnDelete StatefulSet', statefulSet({ updatedReplicas: 0 }, ON_DELETE), 'Healthy', '3 pods still'],
  ['an OnDelete StatefulSet with no pods', statefulSet(NONE, ON_DELETE), 'Progressing'],
  ['a full ReplicaSet', replicaSet(), 'Healthy'],
  ['a ReplicationController short of a pod', replicationController({ availableReplicas: 2 }), 'Progressing', '2 of 3'],
  ['a ready Pod', core('Pod', READY), 'Healthy'],
  ['a starting Pod', core('Pod', STARTING), 'Progressing'],
  ['a Pod that succeeded', core('Pod', { phase: 'Succeeded' }), 'Healthy'],
  ['a Pod that failed', core('Pod', { phase: 'Failed' }), 'PodFailed'],
  ['a running Job', job({ active: 1, startTime: ago(5) }), 'Progressing', '0 of 1 completion'],
  ['a complete Job', job(withConditions(condition('Complete', 'True'))), 'Healthy'],
  ['a failed Job', job(withConditions(condition('Failed', 'True', { reason: 'DeadlineExceeded' }))), 'DeadlineExceeded'],
  ['a suspended Job', job({}, { suspend: true }), 'Healthy', 'suspended'],
  ['a Job suspended after it failed', job(withConditions(condition('Failed', 'True')), { suspend: true }), 'JobFailed'],
  ['a CronJob', object('batch/v1', 'CronJob'), 'Healthy'],
  ['a bound claim', core('PersistentVolumeClaim', { phase: 'Bound' }), 'Healthy'],
  ['a lost claim', core('PersistentVolumeClaim', { phase: 'Lost' }), 'ClaimLost'],
  ['an available volume', core('PersistentVolume', { phase: 'Available' }), 'Healthy'],
  ['a pending volume', core('PersistentVolume', { phase: 'Pending' }), 'Progressing'],
  ['a failed volume', core('PersistentVolume', { phase: 'Failed' }), 'VolumeFailed'],
  ['a LoadBalancer with no address', core('Service', {}, { type: 'LoadBalancer' }), 'Healthy', 'no external address'],
  ['an Ingress with no address', object('networking.k8s.io/v1', 'Ingress'), 'Healthy', 'no external address'],
  ['an established CRD', crd(withConditions(condition('Established', 'True'))), 'Healthy'],
  ['a new CRD', crd(withConditions(condition('Established', 'False', { reason: 'Installing' }))), 'Progressing'],
  ['a CRD whose names are taken', crd(withConditions(condition('NamesAccepted', 'False'))), 'NamesNotAccepted'],
  ['an available APIService', apiService(withConditions(condition('Available', 'True'))), 'Healthy'],
  ['a new APIService', apiService({}), 'Progressing'],
  ['a terminating Namespace', core('Namespace', { phase: 'Terminating' }), 'Terminating'],
  ['an autoscaler with no metrics', object('autoscaling/v2', 'HorizontalPodAutoscaler', { status: withConditions(condition('ScalingActive', 'False')) }), 'Healthy', 'ScalingActive'],
  ['an unmet budget', object('policy/v1', 'PodDisruptionBudget', { status: { desiredHealthy: 1 } }), 'Healthy', 'not met'],
  ['a ConfigMap being deleted', withMeta(object('v1', 'ConfigMap'), { deletionTimestamp: ago(1) }), 'Terminating'],
  ['a custom resource with no status', custom(), 'Healthy'],
  ['a custom kind that is also called Deployment', object('example.com/v1', 'Deployment'), 'Healthy'],
  ['a stale status', custom({ observedGeneration: 1, ...withConditions(condition('Ready', 'True')) }), 'Progressing'],
  ['a stale generation given as a string', custom({ observedGeneration: '1' }), 'Progressing'],
  ['a stale Ready', custom(withConditions(condition('Ready', 'True', { observedGeneration: 1 }), condition('Synced', 'True'))), 'Progressing'],
  ['a stale Stalled', custom(withConditions(condition('Stalled', 'True', { observedGeneration: 1 }))), 'Progressing'],
  ['Stalled after Reconciling', custom(withConditions(condition('Reconciling', 'True'), condition('Stalled', 'True'))), 'Stalled'],
  ['Reconciling though Ready', custom(withConditions(condition('Ready', 'True'), condition('Reconciling', 'True'))), 'Progressing'],
  ['Ready though not Available', custom(withConditions(condition('Available', 'False'), condition('Ready', 'True'))), 'Healthy'],
  ['not Available', custom(withConditions(condition('Available', 'False', { reason: 'NoQuorum' }))), 'Progressing', 'NoQuorum'],
  ['malformed conditions', custom(withConditions(null, 'Ready', 7, condition('Ready', true))), 'Healthy'],
];

test.each(VERDICTS)('%s', (_name, live, reason, words = '') => {
  expect(judgeOne(live)).toMatchObject({
    reason,
    healthy: reason === 'Healthy',
    failing: !['Healthy', 'Progressing'].includes(reason),
    message: expect.stringContaining(words),
  });
});

describe('availability', () => {
  const available = (status: string) => withConditions(condition('Available', status));
  test.each([
    ['old pods serve a bad upgrade', deployment({ replicas: 4, updatedReplicas: 1, ...available('True') }), true],
    ['old pods serve an unobserved change', deployment({ observedGeneration: 1 }), true],
    ['a Deployment is below its minimum', deployment({ availableReplicas: 1, ...available('False') }), false],
    ['a Deployment calls itself available with no pods', deployment({ ...NONE, ...available('True') }), false],
    ['a DaemonSet lacks one pod', daemonSet({ numberAvailable: 2 }), true],
    ['a DaemonSet lacks two', daemonSet({ numberAvailable: 1 }), false],
    ['a DaemonSet may lack half', daemonSet({ numberAvailable: 1 }, rolling({ maxUnavailable: '50%' })), true],
    ['a DaemonSet has no status', { ...daemonSet(), status: {} }, false],
    ['a StatefulSet lacks its only pod', statefulSet(NONE, { replicas: 1 }), false],
    ['an APIService is down', apiService(available('False')), false],
    ['a Job has failed', job(withConditions(condition('Failed', 'True'))), true],
  ])('%s', (_name, live, expected) => expect(judgeOne(live).available).toBe(expected));
});

describe('a pending claim', () => {
  const claim = (spec = {}) => core('PersistentVolumeClaim', { phase: 'Pending' }, spec);
  const storageClass = (name: string, volumeBindingMode: string, annotations = {}) =>
    withMeta(object('storage.k8s.io/v1', 'StorageClass', { volumeBindingMode }), { name, annotations });
  const storageClasses = [
    storageClass('eager', 'Immediate'),
    storageClass('lazy', 'WaitForFirstConsumer', { 'storageclass.kubernetes.io/is-default-class': 'true' }),
  ];
  const used = withMeta(claim(), { annotations: { 'volume.kubernetes.io/selected-node': 'a' } });

  test.each([
    ['waits for its first consumer', claim({ storageClassName: 'lazy' }), true],
    ['does so through the default class', claim(), true],
    ['has a consumer', used, false],
    ['names its volume', claim({ volumeName: 'disk' }), false],
    ['should bind at once', claim({ storageClassName: 'eager' }), false],
    ['asks for no class', claim({ storageClassName: '' }), false],
  ])('%s', (_name, live, healthy) => expect(judgeOne(live, { storageClasses }).healthy).toBe(healthy));

  test('says why it is not bound', () => {
    expect(judgeOne(claim()).message).toContain('could not be read');
    expect(judgeOne(claim({ storageClassName: 'x' }), { storageClasses }).message).toContain('no StorageClass x');
    const events = [warning('ProvisioningFailed', 'no space')];
    expect(judgeOne(used, { storageClasses, events }).reason).toBe('ProvisioningFailed');
  });
});

test.each([
  ['Complete', 'True', 'Complete'],
  ['Failed', 'True', 'Failed'],
  ['Failed', 'False', undefined],
  ['FailureTarget', 'True', undefined],
])('a Job with %s=%s has the outcome %s', (type, status, outcome) => {
  expect(jobOutcome(job(withConditions(condition(type, status))))).toBe(outcome);
});
