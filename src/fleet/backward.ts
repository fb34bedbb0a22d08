import type { Move } from '../api/set-activities.js';
import { count, namesOf, type Decision } from './decision.js';
import { isRefused, type Member, type PlanInput } from './members.js';
import type { Rollout } from './model.js';
import { wavesOf } from './selection.js';

export function wayOn({ name, namespace }: PlanInput): string {
  return `Change the template, or run "fitout retry addonset/${name} -n ${namespace}".`;
}

/**
 * Returns each cluster that the rollout wrote to the revision that it had. Windows and approvals do not apply, and the
 * waves go back together, each within its own `maxConcurrent`. Nothing is ever uninstalled.
 */
export function undo(input: PlanInput, rollout: Rollout, members: Member[]): Decision {
  const waves = wavesOf(input.spec);
  const from = Math.max(
    waves.findIndex(({ name }) => name === rollout.stop?.from),
    0,
  );
  const scope = waves.slice(from).reverse();
  const inScope = members.filter(
    ({ wave, child }) =>
      child?.stamp &&
      child.stamp.rollout >= rollout.since &&
      !child.deleting &&
      scope.some(({ name }) => name === wave.name),
  );
  const previousOf = ({ child, cluster }: Member) => {
    const previous = child?.stamp?.previous;
    return previous && previous !== rollout.revision && 'digest' in input.wanted(previous, cluster)
      ? previous
      : undefined;
  };
  const returned = inScope.filter(({ child }) => child?.stamp?.revision !== rollout.revision);
  const ahead = inScope.filter(({ child }) => child?.stamp?.revision === rollout.revision);
  const due = ahead.filter(previousOf);
  const moving = returned.filter(({ child, cluster }) => child?.standing === 'pending' && !cluster.outage);

  const moves = scope.flatMap((wave) => {
    const slots = wave.maxConcurrent - moving.filter((member) => member.wave.name === wave.name).length;
    return due
      .filter((member) => member.wave.name === wave.name && !isRefused(input, member.cluster.name))
      .slice(0, Math.max(slots, 0))
      .map((member): Move => ({
        type: 'return',
        cluster: member.cluster.name,
        addon: member.addon,
        wave: wave.name,
        revision: previousOf(member) ?? '',
      }));
  });
  const { reason = 'RolledBack', message: cause = '', wave } = rollout.stop ?? {};
  if (rollout.state === 'RollingBack') {
    if (due.length + moving.length === 0) return { rollout: { ...rollout, state: 'RolledBack' } };
    const message = `${count(due.length + moving.length, 'cluster')} still to return. ${cause}`;
    return { phase: 'RollingBack', reason, message, wave, moves };
  }

  const stranded = ahead.filter((member) => !previousOf(member));
  const unwell = returned.filter(({ child }) => child?.standing !== 'ready');
  const sentences = [
    `Returned ${count(returned.length, 'cluster')} to the earlier spec.`,
    unwell.length > 0 ? `Not Ready there: ${namesOf(unwell)}.` : '',
    stranded.length > 0 ? `Left as they are, since they had no earlier spec: ${namesOf(stranded)}.` : '',
    cause,
    wayOn(input),
  ];
  return { phase: 'RolledBack', reason, message: sentences.filter(Boolean).join(' '), wave, moves };
}
