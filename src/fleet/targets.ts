// Works out which clusters a rollout covers, which wave each is in, and how far the rollout has come on each.
import type { Wave } from '../api/addon-set.js';
import { memberName } from '../kube/naming.js';
import type { AddonSummary, Cluster, PlanInput, Rollout, RolloutTarget } from './model.js';
import { matchesSelector, wavesOf } from './selection.js';

/** The clusters that the set selects, sorted by name. Each is in the first wave whose selector matches it. */
export function targetsOf(input: PlanInput, rollout: Rollout): RolloutTarget[] {
  const { spec, fleet } = input;
  const waves = wavesOf(spec);
  return fleet.clusters
    .filter(({ labels }) => matchesSelector(spec.clusterSelector, labels))
    .sort((a, b) => (a.name < b.name ? -1 : 1))
    .flatMap((cluster) => {
      const wave = waves.find(({ selector }) => matchesSelector(selector, cluster.labels));
      return wave ? [targetOf(input, rollout, cluster, wave)] : [];
    });
}

/** The Addons that the set owns, including those of clusters that have stopped matching. */
export function membersOf({ fleet, name }: Pick<PlanInput, 'fleet' | 'name'>): AddonSummary[] {
  return [...fleet.addons.values()].filter(({ set }) => set === name);
}

/** Whether the last write to this cluster's member was refused, and is not due to be tried again yet. */
export function isRefused({ refused }: PlanInput, cluster: string): boolean {
  return refused.some((failure) => failure.cluster === cluster);
}

function targetOf(input: PlanInput, rollout: Rollout, cluster: Cluster, wave: Wave): RolloutTarget {
  const addon = memberName(input.name, cluster.name);
  const member = input.fleet.addons.get(addon);
  const target = { cluster, addon, wave, pinned: false, written: false, unchanged: false };
  if (member && (member.set !== input.name || member.cluster !== cluster.name)) {
    const message = `Addon ${addon} exists and is not this set's for this cluster. Delete it, or rename the set.`;
    return { ...target, state: 'failed', problem: { reason: 'NameConflict', message } };
  }
  const desired = input.desiredSpec(rollout.revision, cluster);
  if ('reason' in desired) return { ...target, member, state: 'failed', problem: desired };
  if (!member) return { ...target, pinned: desired.pinned, state: 'outdated' };

  const { stamp } = member;
  const hasDesiredSpec = member.specDigest === desired.digest;
  const written = stamp?.rollout === rollout.number && stamp.revision === rollout.revision;
  const unchanged = hasDesiredSpec && !written && input.record.revisions[stamp?.revision ?? '']?.proven === true;
  const needsRetry = member.standing === 'failed' && (stamp?.attempt ?? 0) < rollout.attempt;
  const needsWrite = !hasDesiredSpec || !(written || unchanged) || needsRetry;
  return {
    ...target,
    member,
    pinned: desired.pinned,
    written,
    unchanged: unchanged && !needsWrite,
    ...stateOf(cluster, member, needsWrite),
  };
}

function stateOf(
  cluster: Cluster,
  member: AddonSummary,
  needsWrite: boolean,
): Pick<RolloutTarget, 'state' | 'problem' | 'unreachableSince'> {
  const { standing, deleting, problem, unreachableSince } = member;
  if (!needsWrite && !deleting && standing === 'ready') return { state: 'updated' };
  if (!needsWrite && !deleting && standing === 'failed') return { state: 'failed', problem };
  // Unreachable wins over outdated, so that the member is not written. Its cluster would otherwise change whenever it
  // came back, even outside a maintenance window.
  if (cluster.outage) {
    const { since, ...outage } = cluster.outage;
    return { state: 'unreachable', problem: outage, unreachableSince: since };
  }
  if (standing === 'unreachable') return { state: 'unreachable', problem, unreachableSince };
  return { state: needsWrite && !deleting ? 'outdated' : 'updating', problem };
}
