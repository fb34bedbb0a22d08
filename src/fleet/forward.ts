import { ON_PROBATION, type Wave } from '../api/addon-set.js';
import { formatDuration, parseDuration } from '../api/duration.js';
import type { Move } from '../api/set-activities.js';
import { count, namesOf, type Decision, type NextAction } from './decision.js';
import { failuresOf, isRefused, type Member, type PlanInput } from './members.js';
import type { Rollout } from './model.js';
import { budgetOf, wavesOf } from './selection.js';

interface Group {
  wave: Wave;
  /** Bystanders included. */
  size: number;
  members: Member[];
}

const KEEPS_SOAK = ['Soaking', ON_PROBATION];

/** Takes the rollout through the waves: approval, window, updates, health, soak and probation, and on to the next. */
export function advanceWaves(input: PlanInput, rollout: Rollout, members: Member[]): Decision {
  const groups = groupsOf(input, members);
  // Health is watched in every wave that has been written to, wherever the rollout has got to since.
  for (const group of groups) {
    const stopped = stopIfOverBudget(
      input,
      rollout,
      group,
      group.members.filter((member) => member.written && member.state === 'failed'),
    );
    if (stopped) return stopped;
  }
  if (input.invalid) return withoutSoak(rollout, { phase: 'Halted', ...input.invalid, moves: [] });

  const open: string[] = [];
  for (const [index, group] of groups.entries()) {
    const decision = rollout.cleared.includes(group.wave.name)
      ? (settle(input, rollout, group) ?? awaitProbation(group))
      : (awaitApproval(input, rollout, group, groups[index - 1]) ?? runWave(input, rollout, group));
    if (decision && !('phase' in decision)) return decision;
    if (decision?.phase !== 'WaitingForApproval' && decision?.reason !== 'WaitingForWindow') open.push(group.wave.name);
    if (decision)
      return KEEPS_SOAK.includes(decision.reason) ? { ...decision, open } : withoutSoak(rollout, { ...decision, open });
  }
  return { rollout: { ...rollout, state: 'Complete', soak: undefined } };
}

/** After completion nothing stops or is undone. Clusters that are new, back or changed are brought into line. */
export function catchUp(input: PlanInput, rollout: Rollout, members: Member[]): NextAction {
  const groups = groupsOf(input, members);
  const moves = input.invalid ? [] : groups.flatMap((group) => updates(input, rollout, group));
  const behind = members.filter(({ state }) => state !== 'passed');
  const waitsForWindow = input.opensAt > input.now && behind.some(({ state }) => state === 'due');
  const timer = waitsForWindow ? { until: input.opensAt, summary: 'Wait for a maintenance window' } : undefined;
  const action = { phase: 'Complete' as const, moves, timer, open: groups.map(({ wave }) => wave.name) };
  if (input.invalid) return { ...action, phase: 'Halted', ...input.invalid };
  if (members.length === 0)
    return { ...action, reason: 'NoClusters', message: 'No TargetCluster matches spec.clusterSelector.' };
  if (behind.length === 0)
    return { ...action, reason: 'Complete', message: `The addon is Ready on ${count(members.length, 'cluster')}.` };
  const message = `The rollout is complete, but the addon is not Ready at this revision on ${namesOf(behind)}.`;
  return { ...action, reason: 'ClustersBehind', message };
}

function groupsOf({ spec }: PlanInput, members: Member[]): Group[] {
  return wavesOf(spec)
    .map((wave) => {
      const all = members.filter((member) => member.wave.name === wave.name);
      return { wave, size: all.length, members: all.filter(({ bystander }) => !bystander) };
    })
    .filter((group) => group.members.length > 0);
}

function awaitApproval(
  input: PlanInput,
  { revision }: Rollout,
  { wave }: Group,
  before?: Group,
): NextAction | undefined {
  // A wave in which no pod ran, because none was wanted or no cluster passed, says nothing about the revision.
  const unproven = before && !before.members.some(({ state, child }) => state === 'passed' && !child?.podless);
  if (!(wave.approval || unproven) || input.approvals[wave.name] === revision) return undefined;
  const why = wave.approval
    ? ''
    : `No pod of this revision is known to run in wave ${before?.wave.name ?? ''}, so it proves nothing. `;
  return {
    phase: 'WaitingForApproval',
    reason: wave.approval ? 'WaitingForApproval' : 'NoProof',
    message: `${why}Wave ${wave.name} needs approval: fitout approve ${input.name} --wave ${wave.name} --revision ${revision} -n ${input.namespace}`,
    wave: wave.name,
    moves: [],
  };
}

function runWave(input: PlanInput, rollout: Rollout, group: Group): Decision {
  const { spec, now } = input;
  const { wave, members } = group;
  const deadline = parseDuration(spec.rollout.progressDeadline);
  const unreachable = members.filter(({ state }) => state === 'unreachable');
  const overdue = unreachable.filter(({ lostAt = now }) => now >= lostAt + deadline);
  const failed = [
    ...members.filter(({ state }) => state === 'failed'),
    ...(spec.rollout.onUnreachable === 'Fail' ? overdue : []),
  ];
  const awaited =
    spec.rollout.onUnreachable === 'Wait' ? unreachable : unreachable.filter((member) => !overdue.includes(member));
  const until = Math.min(...awaited.map(({ lostAt = now }) => lostAt + deadline).filter((time) => time > now));
  const timer = Number.isFinite(until) ? { until, summary: 'Deadline for unreachable clusters' } : undefined;

  const stopped = stopIfOverBudget(input, rollout, group, failed);
  if (stopped) return stopped;
  const busy = settle(input, rollout, group);
  if (busy) return { timer, ...busy };
  const action = { phase: 'Progressing' as const, wave: wave.name, moves: [] };
  if (awaited.length > 0) {
    const rule = `onUnreachable is ${spec.rollout.onUnreachable}, after ${formatDuration(deadline)}`;
    return {
      ...action,
      reason: 'ClustersUnreachable',
      message: `Wave ${wave.name} cannot reach ${namesOf(awaited)}; ${rule}.`,
      timer,
    };
  }

  return awaitRecovery(group) ?? soakWave(rollout, group, now);
}

/** Probation runs alongside the soak, and the wave passes when both have ended. */
function soakWave(rollout: Rollout, group: Group, now: number): Decision {
  const { wave } = group;
  const soak = parseDuration(wave.soak);
  if (soak > 0 && rollout.soak?.wave !== wave.name)
    return { rollout: { ...rollout, soak: { wave: wave.name, since: now } } };
  const end = (rollout.soak?.since ?? now) + soak;
  if (soak === 0 || now >= end)
    return (
      awaitProbation(group) ?? { rollout: { ...rollout, soak: undefined, cleared: [...rollout.cleared, wave.name] } }
    );
  const message = `Wave ${wave.name} is healthy, and must stay so until ${new Date(end).toISOString()}.`;
  const timer = { until: end, summary: `Soak wave ${wave.name}` };
  return { phase: 'Progressing', reason: 'Soaking', message, wave: wave.name, moves: [], timer };
}

function awaitProbation({ wave, members }: Group): NextAction | undefined {
  const waiting = members.filter(({ state, child }) => state === 'passed' && child?.probation);
  if (waiting.length === 0) return undefined;
  const message = `Wave ${wave.name} is Ready, and waits for probation to end on ${namesOf(waiting)}.`;
  return { phase: 'Progressing', reason: ON_PROBATION, message, wave: wave.name, moves: [] };
}

/** A cluster that flaps must not carry its wave through in one of its Ready moments. */
function awaitRecovery({ wave, members }: Group): NextAction | undefined {
  const waiting = members.filter(({ state, child }) => state === 'passed' && child?.degraded !== undefined);
  const [first] = waiting;
  if (!first) return undefined;
  const message = `Wave ${wave.name} is Degraded on ${namesOf(waiting)}. ${first.cluster.name}: ${first.child?.degraded ?? ''}`;
  return { phase: 'Progressing', reason: 'ClustersDegraded', message, wave: wave.name, moves: [] };
}

/** The course while any of the wave's clusters has still to be updated, or to become Ready. */
function settle(input: PlanInput, rollout: Rollout, group: Group): NextAction | undefined {
  const { wave, members, size } = group;
  const unsettled = members.filter(({ state }) => state === 'due' || state === 'moving');
  if (unsettled.length === 0) return undefined;
  const moves = updates(input, rollout, group);
  const moving = members.filter(({ state }) => state === 'moving');
  const action = { phase: 'Progressing' as const, wave: wave.name, moves };
  if (moves.length === 0 && moving.length === 0) {
    const message = `Wave ${wave.name} waits for the maintenance window at ${new Date(input.opensAt).toISOString()}.`;
    return {
      ...action,
      reason: 'WaitingForWindow',
      message,
      timer: { until: input.opensAt, summary: 'Wait for a maintenance window' },
    };
  }
  const [first] = moving;
  const detail = first?.problem
    ? ` Waiting for ${namesOf(moving)}. ${first.cluster.name}: ${first.problem.message}`
    : '';
  return {
    ...action,
    reason: 'Updating',
    message: `Wave ${wave.name} has ${unsettled.length} of ${count(size, 'cluster')} to go.${detail}`,
  };
}

function updates(input: PlanInput, { revision, state }: Rollout, { wave, members }: Group): Move[] {
  const { opensAt, now } = input;
  const slots = wave.maxConcurrent - members.filter((member) => member.state === 'moving').length;
  // A new cluster needs no window to get a revision that the rest already run.
  const allowed = ({ child }: Member) => opensAt <= now || (state === 'Complete' && !child);
  return members
    .filter((member) => member.state === 'due' && allowed(member) && !isRefused(input, member.cluster.name))
    .slice(0, Math.max(slots, 0))
    .map(({ cluster, addon }) => ({ type: 'update', cluster: cluster.name, addon, wave: wave.name, revision }));
}

function stopIfOverBudget(
  { spec }: PlanInput,
  rollout: Rollout,
  { wave, size }: Group,
  failed: Member[],
): Decision | undefined {
  const budget = budgetOf(spec, size);
  if (failed.length <= budget) return undefined;
  const { onFailure } = spec.rollout;
  const failures = failuresOf(failed);
  const cause = `${failures[0]?.cluster ?? ''}: ${failures[0]?.message ?? ''}`;
  const stop = {
    reason: 'TooManyFailures',
    message: `Wave ${wave.name} failed on ${namesOf(failed)}, and maxFailures allows ${budget}. ${cause}`,
    wave: wave.name,
    from: onFailure === 'RollbackWave' ? wave.name : undefined,
    failures,
  };
  return { rollout: { ...rollout, state: onFailure === 'Halt' ? 'Halted' : 'RollingBack', soak: undefined, stop } };
}

/** A soak must be unbroken, so anything else that the rollout waits for starts it again. */
function withoutSoak(rollout: Rollout, action: NextAction): Decision {
  return rollout.soak ? { rollout: { ...rollout, soak: undefined } } : action;
}
