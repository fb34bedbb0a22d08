// Counts a revision's available pods and their restarts. The workflow compares the counts from one check to the next.
import type { Health, PodCounts } from '../../api/health.js';
import { describe, groupKindOf, type KubeObject } from '../../api/object.js';
import type { ObservedObject } from '../evidence.js';
import { countAt, isObserved } from '../fields.js';
import { builtInRules } from '../rules/index.js';
import type { Evidence } from '../verdict.js';
import { compareText } from '../wording.js';
import { isFromChange } from './nodes.js';
import { currentTemplateTest, podsOf } from './ownership.js';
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
      // An exit is followed by its restart only after the back-off, and must not count twice.
      if (running && exitedAt) counts.lastExitAt = Math.max(counts.lastExitAt ?? 0, exitedAt);
    }
  }
  const [latest] = workloads
    .flatMap(({ name, restarts = [] }) => restarts.map((restart) => ({ ...restart, name })))
    .sort((a, b) => (b.exitedAt ?? 0) - (a.exitedAt ?? 0));
  return { podCounts, lastRestart: latest && `${latest.name}: ${latest.message}` };
}

/** A Job is left out, since restarting is how it retries. */
function keepsPodsRunning(live: KubeObject): boolean {
  return builtInRules(live)?.runsPods === true && groupKindOf(live) !== 'Job.batch';
}

function countsOf(live: KubeObject, evidence: Evidence, now: number): { available: number; restarts?: Restart[] } {
  if (live.kind !== 'Pod' && !isObserved(live)) return { available: 0 };
  const isCurrent = evidence.pods && currentTemplateTest(live, evidence);
  const pods = live.kind === 'Pod' ? [live] : isCurrent && podsOf(live, evidence).filter(isCurrent);
  if (!pods) {
    // The counters give a lower bound: at worst, every pod that is not available is a new one.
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

/** A pod that is older than the change shows only its last restart, which counts if it came after the change. */
function restartsSinceChange(pod: KubeObject, { change }: Evidence): Restart[] {
  const restarts = restartsOf(pod);
  if (!change || isFromChange(pod, change)) return restarts;
  return restarts.flatMap((restart) => {
    if (restart.exitedAt === undefined) return [restart];
    return restart.exitedAt >= change.startedAt ? [{ ...restart, count: 1 }] : [];
  });
}
