import type { Problem } from '../../api/fault.js';
import type { KubeObject } from '../../api/object.js';
import { conditionOf, specWrittenAt, textAt, timeAt } from '../fields.js';
import { blocked, failingWith, waiting, type Evidence, type Verdict } from '../verdict.js';
import { compareText, quote } from '../wording.js';
import { brokenNode, nodeNameOf, nodesAre, nodeStateOf } from './nodes.js';
import { isFinished, isReady, podProblem } from './status.js';

/** What Kubernetes appends to a `generateName`. */
const RANDOM_SUFFIX = /^(-[a-z0-9]+)?-[bcdfghjklmnpqrstvwxz2456789]{5}$/;

export interface Suspects {
  /** The workload's own pods, by name. */
  pods: KubeObject[];
  /** False for a pod that the rollout is going to replace. */
  counts?: (pod: KubeObject) => boolean;
  /** What the controller reports, for when no pod explains the wait. */
  reported?: Problem | undefined;
  /** The controller makes no new pod until the old one is gone, which on a dead node is never. */
  waitsForOldPods?: boolean;
}

/** The verdict on a workload that is not healthy: its progress, and the best explanation that the suspects give. */
export function explain(progress: string, { pods, counts = () => true, reported }: Suspects, now: number): Verdict {
  const unready = pods.filter((pod) => !pod.metadata.deletionTimestamp && !isReady(pod));
  const current = unready.filter(counts);
  const active = current.filter((pod) => !isFinished(pod));

  // An evicted pod lingers long after it was replaced, so it is the cause only while nothing has taken its place.
  const cause =
    firstPodProblem(active, now) ?? reported ?? (active.length === 0 ? firstPodProblem(current, now) : undefined);
  if (cause) return failingWith(progress, cause);
  if (active[0]) return waiting(`${progress}; pod ${active[0].metadata.name} is not ready yet`);

  // A pod on its way out may hold the rollout up, but its failure says nothing about this revision.
  const outgoing = firstPodProblem(
    unready.filter((pod) => !isFinished(pod)),
    now,
  );
  return waiting(outgoing ? `${progress}; old ${outgoing.message}` : progress);
}

/** As `explain`, but a workload that waits only for pods on nodes that are down is blocked, and is not failing. */
export function explainWithNodes(progress: string, suspects: Suspects, evidence: Evidence, now: number): Verdict {
  const { pods, counts = () => true, reported, waitsForOldPods } = suspects;
  const absent = pods.filter((pod) =>
    pod.metadata.deletionTimestamp ? waitsForOldPods : !isReady(pod) && !isFinished(pod),
  );
  const broken = brokenNode(absent.filter(counts), evidence, now);
  if (broken) return failingWith(progress, broken);

  const stranded = new Set(absent.filter((pod) => nodeStateOf(pod, counts(pod), evidence, now) === 'down'));
  // A rollout that waits for a node passes its own progress deadline too.
  const refused = reported && reported.reason !== 'ProgressDeadlineExceeded';
  if (stranded.size > 0 && !refused && absent.every((pod) => stranded.has(pod) || !counts(pod))) {
    return blocked(
      `${progress}; ${nodesAre([...stranded].map(nodeNameOf), 'NotReady')}, and it waits for its pods there`,
    );
  }
  return explain(progress, { ...suspects, pods: pods.filter((pod) => !stranded.has(pod)) }, now);
}

export function firstPodProblem(pods: KubeObject[], now: number): Problem | undefined {
  for (const pod of pods) {
    const problem = podProblem(pod, now);
    if (problem) return { reason: problem.reason, message: `pod ${pod.metadata.name} ${problem.message}` };
  }
  return undefined;
}

/** For Deployments, ReplicaSets and ReplicationControllers, which report a refused pod in a condition. */
export function replicaFailure(live: KubeObject): Problem | undefined {
  const condition = conditionOf(live, 'ReplicaFailure');
  if (condition?.status !== 'True') return undefined;
  if (condition.reason === 'FailedDelete') return { reason: 'FailedDelete', message: 'pods cannot be deleted' };
  return creationFailure(live, condition.message);
}

/** For the other kinds, which report it only in events. Events outlive their cause, so ask only if pods are lacking. */
export function failedCreateEvent(live: KubeObject, evidence: Evidence): Problem | undefined {
  const message = latestWarning(live, evidence, 'FailedCreate');
  return message === undefined ? undefined : creationFailure(live, message);
}

/** The message of the newest event with this reason, leaving out those about an earlier spec or a namesake. */
export function latestWarning(live: KubeObject, { events = [] }: Evidence, reason: string): string | undefined {
  const since = specWrittenAt(live);
  const seenAt = (event: KubeObject) =>
    timeAt(event, 'series.lastObservedTime') ?? timeAt(event, 'lastTimestamp') ?? timeAt(event, 'eventTime') ?? since;
  return events
    .filter((event) => event.reason === reason && ['', live.metadata.uid].includes(textAt(event, 'involvedObject.uid')))
    .map((event) => ({ time: seenAt(event), message: textAt(event, 'message') }))
    .filter(({ time }) => time >= since)
    .sort((a, b) => b.time - a.time || compareText(a.message, b.message))[0]
    ?.message.replace('(combined from similar events): ', '');
}

/** Each attempt has a new pod name and a quota's usage moves, so both are left out. */
function creationFailure({ metadata: { name } }: KubeObject, message: string): Problem {
  const why = message
    .replace(/^(Error creating|create Pod \S+ in StatefulSet \S+ failed error): /i, '')
    .replace(/^pods? "[^"]*" is /i, '')
    .replace(/, used: \S+(?=, limited: )/, '')
    .replace(/[a-z0-9][a-z0-9.-]*[a-z0-9]/g, (word) =>
      word.startsWith(name) && RANDOM_SUFFIX.test(word.slice(name.length)) ? `${name}-*` : word,
    );
  return {
    reason: /(exceeded|failed) quota/.test(why) ? 'QuotaExceeded' : 'FailedCreate',
    message: `pods cannot be created${why && `: ${quote(why)}`}`,
  };
}
