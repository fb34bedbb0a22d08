import type { AddonSetSpec, ClusterFailure, Wave } from '../api/addon-set.js';
import type { Problem } from '../api/fault.js';
import { memberName } from '../kube/naming.js';
import type { Child, Cluster, Fleet, Rollout, SetRecord } from './model.js';
import { matches, wavesOf } from './selection.js';

/** Everything that a set's next step is decided from. */
export interface PlanInput {
  name: string;
  namespace: string;
  spec: AddonSetSpec;
  record: SetRecord;
  fleet: Fleet;
  /** By wave: the revision that someone has approved. */
  approvals: Record<string, string | undefined>;
  /** Why the spec cannot become a revision. The rollout under way may still stop or be undone, but not go on. */
  invalid?: Problem;
  /** The clusters whose Addons could not be written lately. They hold up their wave, but take no slot in it. */
  refused: ClusterFailure[];
  now: number;
  /** `now` if a maintenance window is open. */
  opensAt: number;
  /** The digest of the spec that a revision gives a cluster, or why it gives none. */
  wanted(revision: string, cluster: Cluster): { digest: string; pinned: boolean } | Problem;
}

/** A matching cluster, and where it stands with the rollout's revision. */
export interface Member {
  cluster: Cluster;
  addon: string;
  wave: Wave;
  /** Absent if there is none, or the name is another's. */
  child?: Child;
  pinned: boolean;
  state: 'due' | 'moving' | 'passed' | 'failed' | 'unreachable';
  problem?: Problem;
  /** When an unreachable cluster was last heard of. */
  lostAt?: number;
  /** This rollout wrote the revision to it. */
  written: boolean;
  /** The revision gives it the spec that a completed one did, so it neither needs nor proves anything. */
  bystander: boolean;
}

export function isRefused({ refused }: PlanInput, cluster: string): boolean {
  return refused.some((failure) => failure.cluster === cluster);
}

export function childrenOf({ fleet, name }: Pick<PlanInput, 'fleet' | 'name'>): Child[] {
  return [...fleet.addons.values()].filter(({ set }) => set === name);
}

export function failuresOf(members: Member[]): ClusterFailure[] {
  return members.slice(0, 20).map(({ cluster, problem }) => ({
    cluster: cluster.name,
    reason: problem?.reason ?? 'Failed',
    message: (problem?.message ?? '').slice(0, 600),
  }));
}

export function membersOf(input: PlanInput, rollout: Rollout): Member[] {
  const { spec, fleet } = input;
  const waves = wavesOf(spec);
  return fleet.clusters
    .filter(({ labels }) => matches(spec.clusterSelector, labels))
    .sort((a, b) => (a.name < b.name ? -1 : 1))
    .flatMap((cluster) => {
      const wave = waves.find(({ selector }) => matches(selector, cluster.labels));
      return wave ? [classify(input, rollout, cluster, wave)] : [];
    });
}

function classify(input: PlanInput, rollout: Rollout, cluster: Cluster, wave: Wave): Member {
  const addon = memberName(input.name, cluster.name);
  const child = input.fleet.addons.get(addon);
  const member = { cluster, addon, wave, pinned: false, written: false, bystander: false };
  if (child && (child.set !== input.name || child.cluster !== cluster.name)) {
    const message = `Addon ${addon} exists and is not this set's for this cluster. Delete it, or rename the set.`;
    return { ...member, state: 'failed', problem: { reason: 'NameConflict', message } };
  }
  const wanted = input.wanted(rollout.revision, cluster);
  if ('reason' in wanted) return { ...member, child, state: 'failed', problem: wanted };
  if (!child) return { ...member, pinned: wanted.pinned, state: 'due' };

  const { stamp } = child;
  const current = child.specDigest === wanted.digest;
  const written = stamp?.rollout === rollout.number && stamp.revision === rollout.revision;
  const bystander = current && !written && input.record.revisions[stamp?.revision ?? '']?.proven === true;
  const retried = child.standing === 'failed' && (stamp?.attempt ?? 0) < rollout.attempt;
  const due = !current || !(written || bystander) || retried;
  return {
    ...member,
    child,
    pinned: wanted.pinned,
    written,
    bystander: bystander && !due,
    ...stateOf(cluster, child, due),
  };
}

function stateOf(cluster: Cluster, child: Child, due: boolean): Pick<Member, 'state' | 'problem' | 'lostAt'> {
  if (!due && !child.deleting && child.standing === 'ready') return { state: 'passed' };
  if (!due && !child.deleting && child.standing === 'failed') return { state: 'failed', problem: child.problem };
  // A cluster that is out of reach is not written to: it would change whenever it came back, outside any window.
  if (cluster.outage) {
    const { since, ...problem } = cluster.outage;
    return { state: 'unreachable', problem, lostAt: since };
  }
  if (child.standing === 'unreachable') return { state: 'unreachable', problem: child.problem, lostAt: child.lostAt };
  return { state: due && !child.deleting ? 'due' : 'moving', problem: child.problem };
}
