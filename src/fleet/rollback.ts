// Undoes a rollout, after too many failures or the command `rollback`.
import type { Wave } from '../api/addon-set.js';
import type { Move } from '../api/set-activities.js';
import type { Decision, PlanInput, Rollout, RolloutTarget } from './model.js';
import { wavesOf } from './selection.js';
import { clusterNames, plural, retryAdvice } from './status.js';
import { isRefused } from './targets.js';

/**
 * Plans a rollout that is RollingBack or RolledBack: returns each cluster that it wrote to the revision in its member's
 * stamp. Windows and approvals do not apply, and the waves go back together, each within its own `maxConcurrent`.
 * A cluster with no earlier revision stays as it is, because a rollback never uninstalls.
 */
export function planRollback(input: PlanInput, rollout: Rollout, targets: RolloutTarget[]): Decision {
  const waves = wavesToRollBack(input, rollout);
  const written = targets.filter(
    ({ wave, member }) =>
      member?.stamp &&
      member.stamp.rollout >= rollout.since &&
      !member.deleting &&
      waves.some(({ name }) => name === wave.name),
  );
  const previousOf = (target: RolloutTarget) => previousRevisionOf(input, rollout, target);
  const returned = written.filter(({ member }) => member?.stamp?.revision !== rollout.revision);
  const notReturned = written.filter(({ member }) => member?.stamp?.revision === rollout.revision);
  const toReturn = notReturned.filter(previousOf);
  const updating = returned.filter(({ member, cluster }) => member?.standing === 'pending' && !cluster.outage);

  const moves = waves.flatMap((wave) => {
    const slots = wave.maxConcurrent - updating.filter((target) => target.wave.name === wave.name).length;
    return toReturn
      .filter((target) => target.wave.name === wave.name && !isRefused(input, target.cluster.name))
      .slice(0, Math.max(slots, 0))
      .map((target): Move => ({
        type: 'return',
        cluster: target.cluster.name,
        addon: target.addon,
        wave: wave.name,
        revision: previousOf(target) ?? '',
      }));
  });
  const { reason = 'RolledBack', message: cause = '', wave } = rollout.stop ?? {};
  if (rollout.state === 'RollingBack') {
    const remaining = toReturn.length + updating.length;
    if (remaining === 0) return { rollout: { ...rollout, state: 'RolledBack' } };
    const message = `${plural(remaining, 'cluster')} still to return. ${cause}`;
    return { phase: 'RollingBack', reason, message, wave, moves };
  }

  const noPrevious = notReturned.filter((target) => !previousOf(target));
  const notReady = returned.filter(({ member }) => member?.standing !== 'ready');
  const sentences = [
    `Returned ${plural(returned.length, 'cluster')} to the earlier spec.`,
    notReady.length > 0 ? `Not Ready there: ${clusterNames(notReady)}.` : '',
    noPrevious.length > 0 ? `Left as they are, since they had no earlier spec: ${clusterNames(noPrevious)}.` : '',
    cause,
    retryAdvice(input),
  ];
  return { phase: 'RolledBack', reason, message: sentences.filter(Boolean).join(' '), wave, moves };
}

/** The waves to roll back, last first: the failed one and those after it for RollbackWave, and otherwise all. */
function wavesToRollBack({ spec }: PlanInput, { stop }: Rollout): Wave[] {
  const waves = wavesOf(spec);
  const first = waves.findIndex(({ name }) => name === stop?.from);
  return waves.slice(Math.max(first, 0)).reverse();
}

/** The revision to return a cluster to. Undefined if it had none, or if its spec for that one cannot be built. */
function previousRevisionOf(input: PlanInput, rollout: Rollout, target: RolloutTarget): string | undefined {
  const previous = target.member?.stamp?.previous;
  if (!previous || previous === rollout.revision) return undefined;
  return 'digest' in input.desiredSpec(previous, target.cluster) ? previous : undefined;
}
