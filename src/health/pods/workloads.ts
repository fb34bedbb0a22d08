import { POD_STATES, type Workload } from '../../api/health.js';
import { groupKindOf, type KubeObject } from '../../api/object.js';
import type { Evidence, ObservedObject } from '../evidence.js';
import { countAt } from '../fields.js';
import { compareText } from '../wording.js';
import { podsOf } from './ownership.js';
import { replicasOf } from './replicas.js';
import { podState } from './status.js';

const LISTED_KINDS = ['DaemonSet.apps', 'Deployment.apps', 'StatefulSet.apps'];
const MAX_WORKLOADS = 50;
const MAX_POD_NAMES = 20;

/** Builds `status.workloads`: each workload's pods by state, whichever revision they are of. */
export function listWorkloads(objects: ObservedObject[], now: number): Workload[] {
  return objects
    .flatMap(({ live, evidence = {} }) =>
      live && LISTED_KINDS.includes(groupKindOf(live)) ? [summarize(live, evidence, now)] : [],
    )
    .sort((a, b) => compareText(a.kind, b.kind) || compareText(a.namespace, b.namespace) || compareText(a.name, b.name))
    .slice(0, MAX_WORKLOADS);
}

function summarize(live: KubeObject, evidence: Evidence, now: number): Workload {
  const pods: Workload['pods'] = { available: [], ready: [], starting: [], stopped: [] };
  const minReadySeconds = countAt(live, 'spec.minReadySeconds');
  for (const pod of podsOf(live, evidence)) pods[podState(pod, minReadySeconds, now)].push(pod.metadata.name);

  const counts = countsFromStatus(live);
  for (const state of POD_STATES) {
    if (evidence.pods) counts[state] = pods[state].length;
    pods[state] = pods[state].slice(0, MAX_POD_NAMES);
  }
  const { namespace = '', name } = live.metadata;
  return { kind: live.kind, namespace, name, desired: replicasOf(live).desired, counts, pods };
}

/**
 * The counts to use when pods cannot be listed. A workload's status cannot tell a pod that is starting from one that
 * cannot start, so both count as `starting`.
 */
function countsFromStatus(live: KubeObject): Workload['counts'] {
  const { existing, ready, available } = replicasOf(live);
  return {
    available,
    ready: Math.max(ready - available, 0),
    starting: Math.max(existing - Math.max(ready, available), 0),
    stopped: countAt(live, 'status.terminatingReplicas'),
  };
}
