import type { Move, SetPlan } from '../api/set-activities.js';
import { undo, wayOn } from './backward.js';
import { count, type Decision, type NextAction } from './decision.js';
import { advanceWaves, catchUp } from './forward.js';
import { childrenOf, isRefused, membersOf, type Member, type PlanInput } from './members.js';
import type { Child, Rollout, SetRecord } from './model.js';
import { withRollout } from './rollout.js';
import { statusOf, type Heading } from './status.js';

/** Keeps each step's payload, and the time that it takes, small. */
const MAX_MOVES = 50;

/** A set's next step: a record to store before deciding again, or a plan. Pure. */
export function decide(input: PlanInput, heading: Heading): { record: SetRecord } | SetPlan {
  const { record, spec } = input;
  const { rollout } = record;
  const members = rollout ? membersOf(input, rollout) : [];
  const planOf = (action: NextAction): SetPlan => ({
    status: statusOf(input, heading, withRefusal(input, action), members),
    moves: action.moves.filter(({ cluster }) => !isRefused(input, cluster)).slice(0, MAX_MOVES),
    timer: action.timer,
  });
  if (heading.deleting) return planOf(dismantle(input));

  const suspended = { reason: 'Suspended', message: 'No Addon is written while spec.suspend is true.', moves: [] };
  if (!rollout)
    return planOf(
      input.invalid ? { phase: 'Halted', ...input.invalid, moves: [] } : { phase: 'Progressing', ...suspended },
    );
  if (spec.suspend) {
    if (rollout.soak) return { record: withRollout(record, { ...rollout, soak: undefined }) };
    return planOf({ phase: rollout.state, ...suspended });
  }

  const decision = byState(input, rollout, members);
  if (!('phase' in decision)) return { record: withRollout(record, decision.rollout) };
  const moves = [...decision.moves, ...joins(input, rollout, members, decision), ...housekeeping(input, members)];
  return planOf({ ...decision, moves });
}

function withRefusal({ refused: [first] }: PlanInput, action: NextAction): NextAction {
  if (!first || action.phase === 'Halted') return action;
  return {
    ...action,
    reason: 'WriteRefused',
    message: `The set keeps trying to write an Addon, and is refused. ${first.message}`,
  };
}

function byState(input: PlanInput, rollout: Rollout, members: Member[]): Decision {
  switch (rollout.state) {
    case 'Progressing':
      return advanceWaves(input, rollout, members);
    case 'Complete':
      return catchUp(input, rollout, members);
    case 'Halted': {
      const { reason = 'Halted', message = '', wave } = rollout.stop ?? {};
      const advice = `${wayOn(input)} With "rollback" in place of "retry", that returns every cluster to what it had.`;
      return {
        phase: 'Halted',
        reason,
        message: [message, input.invalid?.message, advice].filter(Boolean).join(' '),
        wave,
        moves: [],
      };
    }
    case 'RollingBack':
    case 'RolledBack':
      return undo(input, rollout, members);
  }
}

/** Until its wave opens, a new cluster gets the last completed revision. */
function joins(
  input: PlanInput,
  { base, revision, state }: Rollout,
  members: Member[],
  { open = [] }: NextAction,
): Move[] {
  const completed = state === 'Complete' ? revision : base;
  if (completed === undefined) return [];
  return members
    .filter(({ addon, wave }) => !input.fleet.addons.has(addon) && (input.invalid ?? !open.includes(wave.name)))
    .filter(({ cluster }) => 'digest' in input.wanted(completed, cluster))
    .map(({ cluster, addon, wave }) => ({
      type: 'join',
      cluster: cluster.name,
      addon,
      wave: wave.name,
      revision: completed,
    }));
}

/** Lets go of clusters that no longer match, and keeps the wave labels true. */
function housekeeping(input: PlanInput, members: Member[]): Move[] {
  const matching = new Map(members.map((member) => [member.addon, member]));
  const registered = new Set(input.fleet.clusters.map(({ name }) => name));
  return childrenOf(input).flatMap((child): Move[] => {
    const wave = matching.get(child.name)?.wave.name;
    // Without its TargetCluster there is no way to uninstall.
    if (wave === undefined)
      return removal(child, input.spec.onUnmatch === 'Orphan' || !registered.has(child.cluster ?? ''));
    return wave === child.wave ? [] : [{ type: 'relabel', addon: child.name, cluster: child.cluster ?? '', wave }];
  });
}

function dismantle(input: PlanInput): NextAction {
  const children = childrenOf(input);
  const moves = children.flatMap((child) => removal(child, input.spec.deletionPolicy === 'Orphan'));
  const blocked = children.find(({ problem }) => problem.reason === 'UninstallBlocked');
  const message = `${count(children.length, 'Addon')} still to go.${blocked ? ` ${blocked.name}: ${blocked.problem.message}` : ''}`;
  return { phase: 'Terminating', reason: blocked ? 'UninstallBlocked' : 'Uninstalling', message, moves };
}

function removal({ name, cluster = '', deleting, orphans }: Child, orphan: boolean): Move[] {
  return deleting && (orphans || !orphan) ? [] : [{ type: 'remove', addon: name, cluster, orphan }];
}
