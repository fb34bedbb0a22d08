import type { KubeObject } from '../../api/object.js';
import { countAt, isObserved, numberAt } from '../fields.js';
import { explain, failedCreateEvent } from '../pods/causes.js';
import { brokenNode, isTolerated, nodeNameOf, nodesAre, nodeStateOf, type NodeState } from '../pods/nodes.js';
import { currentTemplateTest, podsOf, updatesOnDelete } from '../pods/ownership.js';
import {
  describeRollout,
  hasMinimumAvailability,
  noteOldPods,
  replicasOf,
  rollingUpdateLimit,
} from '../pods/replicas.js';
import { podState } from '../pods/status.js';
import { blocked, failingWith, healthy, unobserved, type Evidence, type Rule, type Verdict } from '../verdict.js';

/** The names of the nodes on which the rollout is `done`, that have an available `old` pod, or that have none available. */
type NodeTally = Record<'done' | 'old' | 'unavailable' | NodeState, string[]>;

/** The counters describe the oldest pod on each node, so a surge pod counts only once it has replaced the old one. */
export const judgeDaemonSet: Rule = (live, evidence, now) => {
  if (!isObserved(live)) return unobserved();
  const replicas = replicasOf(live);
  const { desired, existing, updated, available } = replicas;
  const pods = podsOf(live, evidence);
  const isCurrent = currentTemplateTest(live, evidence) ?? (() => true);
  // The counters can look well here: a node that is NotReady may drop out of them, and its pod may stay Ready.
  const broken = brokenNode(pods.filter(isCurrent), evidence, now);
  if (broken) return failingWith(describeRollout(replicas), broken);

  if (desired === 0) return healthy('it matches 0 nodes');
  const onDelete = updatesOnDelete(live);
  if (available >= desired && (onDelete || updated >= desired)) {
    return healthy(noteOldPods(replicas, 'its update strategy is OnDelete'));
  }

  const nodes = tallyNodes(live, evidence, now);
  const excused = new Set([...nodes.down, ...nodes.joining, ...nodes.leaving]);
  const suspects = {
    pods: pods.filter((pod) => !excused.has(nodeNameOf(pod))),
    counts: isCurrent,
    // A refused surge pod leaves no gap in `existing`.
    reported: (onDelete ? existing : updated) < desired ? failedCreateEvent(live, evidence) : undefined,
  };
  return judgeByNodes(live, nodes, evidence) ?? explain(describeRollout(replicas), suspects, now);
};

/** Until its controller first reports, a DaemonSet only seems to want no pods. */
export function isDaemonSetAvailable(live: KubeObject): boolean {
  return numberAt(live, 'status.observedGeneration') !== undefined && hasMinimumAvailability(live);
}

/** The verdict when nodes account for all that the counters lack. Undefined if a pod on a working node is to blame. */
function judgeByNodes(live: KubeObject, nodes: NodeTally, { change }: Evidence): Verdict | undefined {
  const { done, old, unavailable, down, joining, leaving } = nodes;
  const replicas = replicasOf(live);
  if (!change || unavailable.length > 0 || Object.values(nodes).flat().length < replicas.desired) return undefined;
  const stuck = `${describeRollout(replicas)}; ${nodesAre(down, 'NotReady')}`;
  if (old.length > 0) {
    const limit = rollingUpdateLimit(live, 'maxSurge') > 0 ? 'maxSurge' : 'maxUnavailable';
    if (down.length < Math.max(rollingUpdateLimit(live, limit), 1)) return undefined;
    return blocked(`${stuck}, which uses up ${limit}. The rollout waits until that is mended, or ${limit} is raised`);
  }
  if (down.length > done.length) return blocked(`${stuck}, so most of its pods do not run`);
  // A revision must show one working pod before it may pass.
  if (done.length === 0 && !change.passed) return undefined;
  // The nodes that come and go are not named, or each one would rewrite the status.
  const note = down.length > 0 ? `${nodesAre(down, 'NotReady')}, so it is judged on the others` : '';
  return { ...healthy(note), provisional: joining.length + leaving.length > 0 };
}

function tallyNodes(live: KubeObject, evidence: Evidence, now: number): NodeTally {
  const isCurrent = currentTemplateTest(live, evidence) ?? (() => false);
  const isAvailable = (pod: KubeObject) => podState(pod, countAt(live, 'spec.minReadySeconds'), now) === 'available';
  // A node has two pods during a surge, and the new one speaks for it.
  const byNode = new Map<string, KubeObject>();
  for (const pod of podsOf(live, evidence)) {
    const replaces = isCurrent(pod) && !pod.metadata.deletionTimestamp;
    if (replaces || !byNode.has(nodeNameOf(pod))) byNode.set(nodeNameOf(pod), pod);
  }
  const tally: NodeTally = { done: [], old: [], unavailable: [], joining: [], leaving: [], down: [], broken: [] };
  for (const [name, pod] of byNode) {
    if (!isTolerated(pod, evidence)) continue;
    if (isAvailable(pod)) tally[isCurrent(pod) ? 'done' : 'old'].push(name);
    else tally[nodeStateOf(pod, isCurrent(pod), evidence, now) ?? 'unavailable'].push(name);
  }
  return tally;
}
