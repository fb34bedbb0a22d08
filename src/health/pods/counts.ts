// Counts a revision's available pods and their restarts. The workflow compares the counts from one check to the next.
import type { Health, PodCounts } from '../../api/health.js';
import { describe, groupKindOf, type KubeObject } from '../../api/object.js';
import type { Evidence, ObservedObject } from '../evidence.js';
import { countAt, isObserved } from '../fields.js';
import { builtInRules } from '../rules/index.js';
import { compareText } from '../wording.js';
import { isCreatedSinceChange } from './nodes.js';
import { currentPodFilter, podsOf } from './ownership.js';
import { replicasOf } from './replicas.js';
import { podState, restartsOf, type Restart } from './status.js';

/** The counts go into workflow history, so the workloads beyond this number share one entry. */
const MAX_WORKLOADS = 50;

export function countPods(objects: ObservedObject[], now: number): Pick<Health, 'podCounts' | 'lastRestart'> {
  const workloads = objects
    .flatMap(({ ref, live, evidence = {} }) =>
      live && keepsPodsRunning(live) ? [{ name: describe(ref), ...countsOf(live, evidence, now) }] : [],
    )
    .sort((a, b) => compareText(a.name, b.name));
  const podCounts: Record<string, PodCounts> = {};
  for (const [index, { name, available, restarts }] of workloads.entries()) {
    const counts = (podCounts[index < MAX_WORKLOADS ? name : 'others'] ??= { available: 0 });
    counts.available += available;
    if (restarts) counts.restarts = restarts.reduce((sum, { count }) => sum + count, counts.restarts ?? 0);
    for (const { exitedAt, running } of restarts ?? []) {
      // An exit is recorded only once its container runs again. The restart count rises after the backoff, so the
      // workflow would otherwise see one crash twice.
      if (running && exitedAt) counts.lastExitAt = Math.max(counts.lastExitAt ?? 0, exitedAt);
    }
  }
  const [latest] = workloads
    .flatMap(({ name, restarts = [] }) => restarts.map((restart) => ({ ...restart, name })))
    .sort((a, b) => (b.exitedAt ?? 0) - (a.exitedAt ?? 0));
  return { podCounts, lastRestart: latest && `${latest.name}: ${latest.message}` };
}

/** Whether the object's pods should run without restarting. A Job is left out, because restarting is how it retries. */
function keepsPodsRunning(live: KubeObject): boolean {
  return builtInRules(live)?.runsPods === true && groupKindOf(live) !== 'Job.batch';
}

function countsOf(live: KubeObject, evidence: Evidence, now: number): { available: number; restarts?: Restart[] } {
  if (live.kind !== 'Pod' && !isObserved(live)) return { available: 0 };
  const isCurrent = evidence.pods && currentPodFilter(live, evidence);
  const pods = live.kind === 'Pod' ? [live] : isCurrent && podsOf(live, evidence).filter(isCurrent);
  if (!pods) {
    // Without the pods, take a lower bound from the status, by assuming that every unavailable pod is a new one.
    const { existing, updated, available } = replicasOf(live);
    return { available: Math.max(updated - (existing - available), 0) };
  }
  const minReadySeconds = countAt(live, 'spec.minReadySeconds');
  return {
    available: pods.filter((pod) => podState(pod, minReadySeconds, now) === 'available').length,
    restarts: pods
      .filter((pod) => !pod.metadata.deletionTimestamp)
      .flatMap((pod) => restartsSinceChange(pod, evidence)),
  };
}

/**
 * The pod's restarts since the change began. Kubernetes keeps the time of the last restart only, so a container that is
 * older than the change counts at most one.
 */
function restartsSinceChange(pod: KubeObject, { change }: Evidence): Restart[] {
  const restarts = restartsOf(pod);
  if (!change || isCreatedSinceChange(pod, change)) return restarts;
  return restarts.flatMap((restart) => {
    if (restart.exitedAt === undefined) return [restart];
    return restart.exitedAt >= change.startedAt ? [{ ...restart, count: 1 }] : [];
  });
}
