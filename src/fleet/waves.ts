// Takes a rollout forward through its waves. Each `await…` function is one gate of a wave: it returns what the wave is
// waiting for, or undefined once the wave may go on.
import { ON_PROBATION, type AddonSetSpec, type Wave } from '../api/addon-set.js';
import { formatDuration, parseDuration } from '../api/duration.js';
import { ROLLOUT_TIMERS, type Move } from '../api/set-activities.js';
import type { Decision, NextAction, PlanInput, Rollout, RolloutTarget } from './model.js';
import { wavesOf } from './selection.js';
import { clusterNames, failuresOf, plural } from './status.js';
import { isRefused } from './targets.js';

/** A wave and its clusters. */
interface WaveTargets {
  wave: Wave;
  /** The clusters that the revision changes. */
  targets: RolloutTarget[];
  /** The number of all its clusters, unchanged ones included. */
  size: number;
}

/** The reasons for waiting that do not interrupt a soak. */
const KEEPS_SOAK = ['Soaking', ON_PROBATION];

/** Plans a Progressing rollout: stops it if a wave has failed, and otherwise works on the first unfinished wave. */
export function planWaves(input: PlanInput, rollout: Rollout, targets: RolloutTarget[]): Decision {
  const groups = groupByWave(input, targets);
  // Failures count in every wave that this rollout has written to, including waves that have passed.
  for (const group of groups) {
    const failed = group.targets.filter(({ written, state }) => written && state === 'failed');
    const stopped = stopIfTooManyFailures(input, rollout, group, failed);
    if (stopped) return stopped;
  }
  if (input.invalid) return resetSoakBefore(rollout, { phase: 'Halted', ...input.invalid, moves: [] });

  const openWaves: string[] = [];
  for (const [index, group] of groups.entries()) {
    // A wave that has passed holds the rollout up again if one of its clusters is new, changed or not Ready.
    const decision = rollout.cleared.includes(group.wave.name)
      ? (awaitUpdates(input, rollout, group) ?? awaitProbation(group))
      : (awaitApproval(input, rollout, group, groups[index - 1]) ?? runWave(input, rollout, group));
    if (decision && !('phase' in decision)) return decision;
    const isOpen = decision?.phase !== 'WaitingForApproval' && decision?.reason !== 'WaitingForWindow';
    if (isOpen) openWaves.push(group.wave.name);
    if (!decision) continue;
    const action = { ...decision, openWaves };
    return KEEPS_SOAK.includes(action.reason) ? action : resetSoakBefore(rollout, action);
  }
  return { rollout: { ...rollout, state: 'Complete', soak: undefined } };
}

/**
 * Plans a Complete rollout: gives its revision to clusters that are new, reachable again or edited by hand. A failure
 * is only reported, and neither halts nor undoes anything.
 */
export function planCatchUp(input: PlanInput, rollout: Rollout, targets: RolloutTarget[]): NextAction {
  const groups = groupByWave(input, targets);
  const moves = input.invalid ? [] : groups.flatMap((group) => nextUpdates(input, rollout, group));
  const behind = targets.filter(({ state }) => state !== 'updated');
  const waitsForWindow = input.opensAt > input.now && behind.some(({ state }) => state === 'outdated');
  const timer = waitsForWindow ? ROLLOUT_TIMERS.maintenanceWindow(input.opensAt) : undefined;
  const action = { phase: 'Complete' as const, moves, timer, openWaves: groups.map(({ wave }) => wave.name) };
  if (input.invalid) return { ...action, phase: 'Halted', ...input.invalid };
  if (targets.length === 0)
    return { ...action, reason: 'NoClusters', message: 'No TargetCluster matches spec.clusterSelector.' };
  if (behind.length === 0)
    return { ...action, reason: 'Complete', message: `The addon is Ready on ${plural(targets.length, 'cluster')}.` };
  const message = `The rollout is complete, but the addon is not Ready at this revision on ${clusterNames(behind)}.`;
  return { ...action, reason: 'ClustersBehind', message };
}

/** The waves in order, without those in which the revision changes no cluster. */
function groupByWave({ spec }: PlanInput, targets: RolloutTarget[]): WaveTargets[] {
  return wavesOf(spec)
    .map((wave) => {
      const all = targets.filter((target) => target.wave.name === wave.name);
      return { wave, size: all.length, targets: all.filter(({ unchanged }) => !unchanged) };
    })
    .filter((group) => group.targets.length > 0);
}

/**
 * Waits for someone to approve this revision for the wave. A wave needs approval if its spec says so, or if the wave
 * before it did not test the revision: none of its clusters is Ready with pods.
 */
function awaitApproval(
  input: PlanInput,
  { revision }: Rollout,
  { wave }: WaveTargets,
  before?: WaveTargets,
): NextAction | undefined {
  const untested = before && !before.targets.some(({ state, member }) => state === 'updated' && !member?.wantsNoPods);
  if (!(wave.approval || untested) || input.approvals[wave.name] === revision) return undefined;
  const why = wave.approval
    ? ''
    : `No pod of this revision is known to run in wave ${before?.wave.name ?? ''}, so it proves nothing. `;
  const command = `fitout approve ${input.name} --wave ${wave.name} --revision ${revision} -n ${input.namespace}`;
  return {
    phase: 'WaitingForApproval',
    reason: wave.approval ? 'WaitingForApproval' : 'NoProof',
    message: `${why}Wave ${wave.name} needs approval: ${command}`,
    wave: wave.name,
    moves: [],
  };
}

/** Takes an approved wave through its remaining gates, in order. */
function runWave(input: PlanInput, rollout: Rollout, group: WaveTargets): Decision {
  const unreachable = classifyUnreachable(input, group);
  const failed = [...group.targets.filter(({ state }) => state === 'failed'), ...unreachable.failed];
  const stopped = stopIfTooManyFailures(input, rollout, group, failed);
  if (stopped) return stopped;
  const waiting = awaitUpdates(input, rollout, group) ?? awaitReachable(input, group, unreachable.awaited);
  if (waiting) return { timer: unreachable.timer, ...waiting };
  return awaitRecovery(group) ?? soakAndPass(rollout, group, input.now);
}

/**
 * Applies `onUnreachable` to the wave's unreachable clusters. Each is awaited until `progressDeadline`, and is then
 * awaited further, counted as failed, or skipped. The timer is for the next of those deadlines.
 */
function classifyUnreachable(
  { spec, now }: PlanInput,
  { targets }: WaveTargets,
): { awaited: RolloutTarget[]; failed: RolloutTarget[]; timer: NextAction['timer'] } {
  const { onUnreachable, progressDeadline } = spec.rollout;
  const deadlineOf = ({ unreachableSince = now }: RolloutTarget) => unreachableSince + parseDuration(progressDeadline);
  const unreachable = targets.filter(({ state }) => state === 'unreachable');
  const overdue = unreachable.filter((target) => now >= deadlineOf(target));
  const awaited = onUnreachable === 'Wait' ? unreachable : unreachable.filter((target) => !overdue.includes(target));
  const nextDeadline = Math.min(...awaited.map(deadlineOf).filter((time) => time > now));
  return {
    awaited,
    failed: onUnreachable === 'Fail' ? overdue : [],
    timer: Number.isFinite(nextDeadline) ? ROLLOUT_TIMERS.progressDeadline(nextDeadline) : undefined,
  };
}

/** Updates the wave's outdated clusters, inside a maintenance window, and waits for them to be Ready. */
function awaitUpdates(input: PlanInput, rollout: Rollout, group: WaveTargets): NextAction | undefined {
  const { wave, targets, size } = group;
  const remaining = targets.filter(({ state }) => state === 'outdated' || state === 'updating');
  if (remaining.length === 0) return undefined;
  const moves = nextUpdates(input, rollout, group);
  const updating = targets.filter(({ state }) => state === 'updating');
  if (moves.length === 0 && updating.length === 0) {
    const message = `Wave ${wave.name} waits for the maintenance window at ${new Date(input.opensAt).toISOString()}.`;
    return {
      ...progressing(wave, 'WaitingForWindow', message),
      timer: ROLLOUT_TIMERS.maintenanceWindow(input.opensAt),
    };
  }
  const [first] = updating;
  const detail = first?.problem
    ? ` Waiting for ${clusterNames(updating)}. ${first.cluster.name}: ${first.problem.message}`
    : '';
  const message = `Wave ${wave.name} has ${remaining.length} of ${plural(size, 'cluster')} to go.${detail}`;
  return { ...progressing(wave, 'Updating', message), moves };
}

/** The writes to outdated members that the maintenance windows and the wave's `maxConcurrent` allow at this moment. */
function nextUpdates(input: PlanInput, { revision, state }: Rollout, { wave, targets }: WaveTargets): Move[] {
  const { opensAt, now } = input;
  const slots = wave.maxConcurrent - targets.filter((target) => target.state === 'updating').length;
  // A new cluster needs no window to get a revision that the rest already run.
  const allowed = ({ member }: RolloutTarget) => opensAt <= now || (state === 'Complete' && !member);
  return targets
    .filter((target) => target.state === 'outdated' && allowed(target) && !isRefused(input, target.cluster.name))
    .slice(0, Math.max(slots, 0))
    .map(({ cluster, addon }) => ({ type: 'update', cluster: cluster.name, addon, wave: wave.name, revision }));
}

function awaitReachable({ spec }: PlanInput, { wave }: WaveTargets, awaited: RolloutTarget[]): NextAction | undefined {
  if (awaited.length === 0) return undefined;
  const { onUnreachable, progressDeadline } = spec.rollout;
  const rule = `onUnreachable is ${onUnreachable}, after ${formatDuration(parseDuration(progressDeadline))}`;
  return progressing(wave, 'ClustersUnreachable', `Wave ${wave.name} cannot reach ${clusterNames(awaited)}; ${rule}.`);
}

/** Waits while a member is Degraded, so that one that flaps cannot pass the wave during a moment of being Ready. */
function awaitRecovery({ wave, targets }: WaveTargets): NextAction | undefined {
  const degraded = targets.filter(({ state, member }) => state === 'updated' && member?.degraded !== undefined);
  const [first] = degraded;
  if (!first) return undefined;
  const cause = `${first.cluster.name}: ${first.member?.degraded ?? ''}`;
  return progressing(wave, 'ClustersDegraded', `Wave ${wave.name} is Degraded on ${clusterNames(degraded)}. ${cause}`);
}

/** Starts the wave's soak, and records the wave as passed once both the soak and its members' probation have ended. */
function soakAndPass(rollout: Rollout, group: WaveTargets, now: number): Decision {
  const { wave } = group;
  const soak = parseDuration(wave.soak);
  if (soak > 0 && rollout.soak?.wave !== wave.name)
    return { rollout: { ...rollout, soak: { wave: wave.name, since: now } } };
  const end = (rollout.soak?.since ?? now) + soak;
  if (soak > 0 && now < end) {
    const message = `Wave ${wave.name} is healthy, and must stay so until ${new Date(end).toISOString()}.`;
    return { ...progressing(wave, 'Soaking', message), timer: ROLLOUT_TIMERS.soak(end, wave.name) };
  }
  const passed = { ...rollout, soak: undefined, cleared: [...rollout.cleared, wave.name] };
  return awaitProbation(group) ?? { rollout: passed };
}

function awaitProbation({ wave, targets }: WaveTargets): NextAction | undefined {
  const waiting = targets.filter(({ state, member }) => state === 'updated' && member?.probation);
  if (waiting.length === 0) return undefined;
  const message = `Wave ${wave.name} is Ready, and waits for probation to end on ${clusterNames(waiting)}.`;
  return progressing(wave, ON_PROBATION, message);
}

/** Halts the rollout or begins to undo it, as `onFailure` says, if more clusters have failed than `maxFailures`. */
function stopIfTooManyFailures(
  { spec }: PlanInput,
  rollout: Rollout,
  { wave, size }: WaveTargets,
  failed: RolloutTarget[],
): Decision | undefined {
  const allowed = allowedFailures(spec, size);
  if (failed.length <= allowed) return undefined;
  const { onFailure } = spec.rollout;
  const failures = failuresOf(failed);
  const cause = `${failures[0]?.cluster ?? ''}: ${failures[0]?.message ?? ''}`;
  const stop = {
    reason: 'TooManyFailures',
    message: `Wave ${wave.name} failed on ${clusterNames(failed)}, and maxFailures allows ${allowed}. ${cause}`,
    wave: wave.name,
    from: onFailure === 'RollbackWave' ? wave.name : undefined,
    failures,
  };
  return { rollout: { ...rollout, state: onFailure === 'Halt' ? 'Halted' : 'RollingBack', soak: undefined, stop } };
}

/** `maxFailures` as a number of clusters, for a wave of this size. */
function allowedFailures({ rollout: { maxFailures } }: AddonSetSpec, size: number): number {
  return typeof maxFailures === 'number' ? maxFailures : Math.floor((parseInt(maxFailures) * size) / 100);
}

/** Clears a running soak before the action is taken. A soak must be unbroken, so it starts again afterwards. */
function resetSoakBefore(rollout: Rollout, action: NextAction): Decision {
  return rollout.soak ? { rollout: { ...rollout, soak: undefined } } : action;
}

function progressing(wave: Wave, reason: string, message: string): NextAction {
  return { phase: 'Progressing', reason, message, wave: wave.name, moves: [] };
}
