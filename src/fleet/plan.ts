// The planner: from a set's spec, its record and the fleet to the next writes. It is pure.
import type { Move, SetPlan } from '../api/set-activities.js';
import type {
  AddonSummary,
  Decision,
  NextAction,
  PlanInput,
  Rollout,
  RolloutTarget,
  SetMetadata,
  SetRecord,
} from './model.js';
import { isUnknownMember } from './inventory.js';
import { planRollback } from './rollback.js';
import { withRollout } from './rollout.js';
import { firstOf, plural, retryAdvice, statusOf } from './status.js';
import { isRefused, membersOf, targetsOf } from './targets.js';
import { planCatchUp, planWaves } from './waves.js';

/** The most writes in one plan. It bounds an activity's payload and running time; the next plan has the rest. */
const MAX_MOVES = 50;

const SUSPENDED = { reason: 'Suspended', message: 'No Addon is written while spec.suspend is true.' };

/**
 * Decides a set's next step. If the rollout has advanced, as when a wave has passed, it returns the new record, and the
 * caller must call again with that. Otherwise it returns a plan: the status, the members to write, and a timer.
 */
export function planNextStep(input: PlanInput, metadata: SetMetadata): { record: SetRecord } | SetPlan {
  const { record, spec } = input;
  const { rollout } = record;
  const targets = rollout ? targetsOf(input, rollout) : [];
  const planOf = (action: NextAction): SetPlan => ({
    status: statusOf(input, metadata, withRefusedWrite(input, action), targets),
    moves: action.moves.filter(({ cluster }) => !isRefused(input, cluster)).slice(0, MAX_MOVES),
    timer: action.timer,
  });
  if (metadata.deleting) return planOf(planDeletion(input));

  // A set lacks a rollout only if its spec has been invalid or suspended from the start.
  if (!rollout) {
    if (input.invalid) return planOf({ phase: 'Halted', ...input.invalid, moves: [] });
    return planOf({ phase: 'Progressing', ...SUSPENDED, moves: [] });
  }
  if (spec.suspend) {
    if (rollout.soak) return { record: withRollout(record, { ...rollout, soak: undefined }) };
    return planOf({ phase: rollout.state, ...SUSPENDED, moves: [] });
  }

  const decision = planRollout(input, rollout, targets);
  if (!('phase' in decision)) return { record: withRollout(record, decision.rollout) };
  const moves = [
    ...decision.moves,
    ...movesForNewClusters(input, rollout, targets, decision),
    ...movesForRelabelledClusters(input, targets),
  ];
  return planOf({ ...decision, message: decision.message + noteOnUnknownMembers(input), moves });
}

function planRollout(input: PlanInput, rollout: Rollout, targets: RolloutTarget[]): Decision {
  switch (rollout.state) {
    case 'Progressing':
      return planWaves(input, rollout, targets);
    case 'Complete':
      return planCatchUp(input, rollout, targets);
    case 'Halted':
      return planHalt(input, rollout);
    case 'RollingBack':
    case 'RolledBack':
      return planRollback(input, rollout, targets);
  }
}

/** A halted rollout updates no cluster. It waits for a new revision, `retry` or `rollback`. */
function planHalt(input: PlanInput, { stop }: Rollout): NextAction {
  const { reason = 'Halted', message = '', wave } = stop ?? {};
  const rollback = `fitout rollback addonset/${input.name} -n ${input.namespace}`;
  const advice = `${retryAdvice(input)} To return every cluster to what it had, run "${rollback}".`;
  return {
    phase: 'Halted',
    reason,
    message: [message, input.invalid?.message, advice].filter(Boolean).join(' '),
    wave,
    moves: [],
  };
}

/** Deletes every member of a set that is being deleted. */
function planDeletion(input: PlanInput): NextAction {
  const members = membersOf(input);
  const moves = members.flatMap((member) => removeMember(member, input.spec.deletionPolicy === 'Orphan'));
  const blocked = members.find(({ problem }) => problem.reason === 'UninstallBlocked');
  const detail = blocked ? ` ${blocked.name}: ${blocked.problem.message}` : '';
  const message = `${plural(members.length, 'Addon')} still to go.${detail}`;
  return { phase: 'Terminating', reason: blocked ? 'UninstallBlocked' : 'Uninstalling', message, moves };
}

/** Gives the last completed revision to each cluster that has no member and whose wave is not open. */
function movesForNewClusters(
  input: PlanInput,
  { base, revision, state }: Rollout,
  targets: RolloutTarget[],
  { openWaves = [] }: NextAction,
): Move[] {
  const completed = state === 'Complete' ? revision : base;
  if (completed === undefined) return [];
  return targets
    .filter(({ addon, wave }) => !input.fleet.addons.has(addon) && (input.invalid ?? !openWaves.includes(wave.name)))
    .filter(({ cluster }) => 'digest' in input.desiredSpec(completed, cluster))
    .map(({ cluster, addon, wave }) => ({
      type: 'join',
      cluster: cluster.name,
      addon,
      wave: wave.name,
      revision: completed,
    }));
}

/** Removes the members of clusters that have stopped matching or are gone, and corrects the others' wave labels. */
function movesForRelabelledClusters(input: PlanInput, targets: RolloutTarget[]): Move[] {
  const targetByAddon = new Map(targets.map((target) => [target.addon, target]));
  const registered = new Set(input.fleet.clusters.map(({ name }) => name));
  return membersOf(input).flatMap((member): Move[] => {
    const { name: addon, cluster = '' } = member;
    const wave = targetByAddon.get(addon)?.wave.name;
    if (isUnknownMember(input, member)) return [];
    // A member whose TargetCluster is gone cannot reach its objects to uninstall them, so it always orphans them.
    if (wave === undefined) return removeMember(member, input.spec.onUnmatch === 'Orphan' || !registered.has(cluster));
    return wave === member.wave ? [] : [{ type: 'relabel', addon, cluster, wave }];
  });
}

function noteOnUnknownMembers(input: PlanInput): string {
  const unknown = membersOf(input).filter((member) => isUnknownMember(input, member));
  if (unknown.length === 0) return '';
  return ` Left alone, since the set's record does not know them: ${firstOf(unknown.map(({ name }) => name))}.`;
}

/** The move that deletes a member. One that is already being deleted needs it only to change its policy to Orphan. */
function removeMember({ name, cluster = '', deleting, orphansOnDelete }: AddonSummary, orphan: boolean): Move[] {
  return deleting && (orphansOnDelete || !orphan) ? [] : [{ type: 'remove', addon: name, cluster, orphan }];
}

/** Reports a refused write to a member in place of the action's own reason, unless the rollout has halted. */
function withRefusedWrite({ refused: [first] }: PlanInput, action: NextAction): NextAction {
  if (!first || action.phase === 'Halted') return action;
  return {
    ...action,
    reason: 'WriteRefused',
    message: `The set keeps trying to write an Addon, and is refused. ${first.message}`,
  };
}
