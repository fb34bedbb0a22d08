import type { Move, Plan } from '../api/set-activities.js';
import { undo, wayOn } from './backward.js';
import { count, type Course, type Decision } from './decision.js';
import { advanceWaves, catchUp } from './forward.js';
import { childrenOf, isRefused, membersOf, type Member, type Situation } from './members.js';
import type { Child, Rollout, SetRecord } from './model.js';
import { withRollout } from './rollout.js';
import { statusOf, type Heading } from './status.js';

/** Keeps each step's payload, and the time that it takes, small. */
const MAX_MOVES = 50;

/** A set's next step: a record to store before deciding again, or a plan. Pure. */
export function decide(situation: Situation, heading: Heading): { record: SetRecord } | Plan {
  const { record, spec } = situation;
  const { rollout } = record;
  const members = rollout ? membersOf(situation, rollout) : [];
  const planOf = (course: Course): Plan => ({
    status: statusOf(situation, heading, withRefusal(situation, course), members),
    moves: course.moves.filter(({ cluster }) => !isRefused(situation, cluster)).slice(0, MAX_MOVES),
    timer: course.timer,
  });
  if (heading.deleting) return planOf(dismantle(situation));

  const suspended = { reason: 'Suspended', message: 'No Addon is written while spec.suspend is true.', moves: [] };
  if (!rollout)
    return planOf(
      situation.invalid ? { phase: 'Halted', ...situation.invalid, moves: [] } : { phase: 'Progressing', ...suspended },
    );
  if (spec.suspend) {
    if (rollout.soak) return { record: withRollout(record, { ...rollout, soak: undefined }) };
    return planOf({ phase: rollout.state, ...suspended });
  }

  const decision = byState(situation, rollout, members);
  if (!('phase' in decision)) return { record: withRollout(record, decision.rollout) };
  const moves = [
    ...decision.moves,
    ...joins(situation, rollout, members, decision),
    ...housekeeping(situation, members),
  ];
  return planOf({ ...decision, moves });
}

function withRefusal({ refused: [first] }: Situation, course: Course): Course {
  if (!first || course.phase === 'Halted') return course;
  return {
    ...course,
    reason: 'WriteRefused',
    message: `The set keeps trying to write an Addon, and is refused. ${first.message}`,
  };
}

function byState(situation: Situation, rollout: Rollout, members: Member[]): Decision {
  switch (rollout.state) {
    case 'Progressing':
      return advanceWaves(situation, rollout, members);
    case 'Complete':
      return catchUp(situation, rollout, members);
    case 'Halted': {
      const { reason = 'Halted', message = '', wave } = rollout.stop ?? {};
      const advice = `${wayOn(situation)} With "rollback" in place of "retry", that returns every cluster to what it had.`;
      return {
        phase: 'Halted',
        reason,
        message: [message, situation.invalid?.message, advice].filter(Boolean).join(' '),
        wave,
        moves: [],
      };
    }
    case 'RollingBack':
    case 'RolledBack':
      return undo(situation, rollout, members);
  }
}

/** Until its wave opens, a new cluster gets the last completed revision. */
function joins(
  situation: Situation,
  { base, revision, state }: Rollout,
  members: Member[],
  { open = [] }: Course,
): Move[] {
  const completed = state === 'Complete' ? revision : base;
  if (completed === undefined) return [];
  return members
    .filter(({ addon, wave }) => !situation.fleet.addons.has(addon) && (situation.invalid ?? !open.includes(wave.name)))
    .filter(({ cluster }) => 'digest' in situation.wanted(completed, cluster))
    .map(({ cluster, addon, wave }) => ({
      type: 'join',
      cluster: cluster.name,
      addon,
      wave: wave.name,
      revision: completed,
    }));
}

/** Lets go of clusters that no longer match, and keeps the wave labels true. */
function housekeeping(situation: Situation, members: Member[]): Move[] {
  const matching = new Map(members.map((member) => [member.addon, member]));
  const registered = new Set(situation.fleet.clusters.map(({ name }) => name));
  return childrenOf(situation).flatMap((child): Move[] => {
    const wave = matching.get(child.name)?.wave.name;
    // Without its TargetCluster there is no way to uninstall.
    if (wave === undefined)
      return removal(child, situation.spec.onUnmatch === 'Orphan' || !registered.has(child.cluster ?? ''));
    return wave === child.wave ? [] : [{ type: 'relabel', addon: child.name, cluster: child.cluster ?? '', wave }];
  });
}

function dismantle(situation: Situation): Course {
  const children = childrenOf(situation);
  const moves = children.flatMap((child) => removal(child, situation.spec.deletionPolicy === 'Orphan'));
  const blocked = children.find(({ problem }) => problem.reason === 'UninstallBlocked');
  const message = `${count(children.length, 'Addon')} still to go.${blocked ? ` ${blocked.name}: ${blocked.problem.message}` : ''}`;
  return { phase: 'Terminating', reason: blocked ? 'UninstallBlocked' : 'Uninstalling', message, moves };
}

function removal({ name, cluster = '', deleting, orphans }: Child, orphan: boolean): Move[] {
  return deleting && (orphans || !orphan) ? [] : [{ type: 'remove', addon: name, cluster, orphan }];
}
