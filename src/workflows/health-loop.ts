import type { CheckResult, Drift } from '../api/activities.js';
import { backoff } from '../api/duration.js';
import type { Health } from '../api/health.js';
import { probationOf, recoveryTime, timeTowardsFailure, trackStability, withoutElapsedTime } from './stability.js';
import type { HealthRecord, LoadedState, RepairCount } from './state.js';

/** A pod's troubles do not show on its workload, so an unhealthy addon is also polled, ever more slowly. */
const POLL = { least: 1000, most: 30_000 };
const UNTRACKED = { stability: undefined, progressed: false };
/** This many repairs of one object, each within `memory` of the last, are a fight. */
const FIGHT = { repairs: 5, memory: 60_000, tracked: 50 };

export function nextCheckAt(state: LoadedState): number {
  const { facts, health, fights } = state;
  if (!health) return 0;
  const { settings } = facts;
  const waits = [health.podsAt + settings.healthInterval - health.at];
  if (health.healthy) waits.push(...waitsWhileHealthy(state, health));
  else if (!facts.suspend) waits.push(...waitsWhileUnhealthy(state, health));
  waits.push(...fights.map((fight) => fight.until - health.at));
  return health.at + Math.ceil(Math.min(settings.healthInterval, ...waits.filter((wait) => wait > 0)));
}

function waitsWhileHealthy(state: LoadedState, health: HealthRecord): number[] {
  const { settings, ledger } = state.facts;
  const { at, degraded, stability } = health;
  const waits = [];
  if (degraded?.healthySince !== undefined) waits.push(degraded.healthySince + recoveryTime(settings, stability) - at);
  if (health.provisional) waits.push(pollInterval(health));
  if (ledger.current?.probationSince && !state.beforeProbation) {
    // A quick restart changes nothing on the workload, so no watch reports it.
    waits.push(stability?.restarts ? pollInterval(health) : Math.max(settings.healthTimeout / 2, POLL.least));
    waits.push((stability?.stableSince ?? at) + probationOf(settings) - at);
  }
  return waits;
}

function waitsWhileUnhealthy({ facts: { settings, ledger } }: LoadedState, health: HealthRecord): number[] {
  const waits = [settings.degradedAfter - timeTowardsDegraded(health)];
  if (ledger.current?.applied && ledger.current.verdict !== 'Failed') {
    waits.push(pollInterval(health));
    if (!health.blocked) waits.push(settings.healthTimeout - timeTowardsFailure(health, ledger));
  }
  return waits;
}

function pollInterval({ at, since, unhealthyFor }: HealthRecord): number {
  const age = since === undefined ? unhealthyFor : at - since;
  return Math.min(Math.max(age / 2, POLL.least), POLL.most);
}

export function objectsToLeave({ fights, thorough }: LoadedState, now: number): string[] {
  return thorough ? [] : fights.filter((fight) => fight.until > now).map((fight) => fight.object);
}

export function isFight(fight: RepairCount): boolean {
  return fight.repairs >= FIGHT.repairs;
}

export function afterCheck(state: LoadedState, { health, drift }: CheckResult, now: number): LoadedState {
  const watched = observe(state, health, now);
  // The health timer also compares the stored status with ours, in case someone has overwritten it.
  const timerFired = state.health && now >= state.health.podsAt + state.facts.settings.healthInterval;
  return {
    ...state,
    checkDue: false,
    thorough: false,
    health: watched,
    drift: drift.filter(({ action }) => action !== 'Repaired'),
    fights: countRepairs(state, drift, now),
    reported: timerFired || state.thorough ? undefined : state.reported,
  };
}

/** A new revision gets a whole deadline of its own. An addon that was Degraded stays so until it is healthy. */
export function afterApply(state: LoadedState, health: Health, now: number): LoadedState {
  const watched = observe({ ...state, health: undefined }, health, now);
  const degraded = watched.degraded ?? (health.healthy ? undefined : state.health?.degraded);
  return { ...state, checkDue: false, health: { ...watched, degraded }, drift: [], fights: [] };
}

/** Stops the health deadline until the next verdict. */
export function pauseDeadline<S extends { health?: HealthRecord }>(state: S): S {
  return state.health ? { ...state, health: { ...state.health, counting: false, paused: true } } : state;
}

/** Gives a revision that has turned healthy, or has passed, a whole deadline again. */
export function resetDeadline(state: LoadedState): LoadedState {
  const { health } = state;
  return health?.stability
    ? { ...state, health: { ...health, stability: withoutElapsedTime(health.stability) } }
    : state;
}

function observe(state: LoadedState, given: Health, now: number): HealthRecord {
  const { health: last, facts } = state;
  const health = state.beforeProbation ? { ...given, blocked: undefined, provisional: undefined } : given;
  const { stability, progressed } = state.beforeProbation ? UNTRACKED : trackStability(state, health, now);
  const continues = last && !health.healthy && !progressed;
  const sameVerdict = last?.healthy === health.healthy && last.reason === health.reason;
  const keepsPods = sameVerdict && !state.thorough && now < last.podsAt + facts.settings.healthInterval;
  const watched = {
    ...health,
    workloads: keepsPods ? withPodNamesOf(last, health) : health.workloads,
    at: now,
    podsAt: keepsPods ? last.podsAt : now,
    unhealthyFor: continues ? last.unhealthyFor + (last.counting ? now - last.at : 0) : 0,
    counting: !health.healthy && !health.blocked && !facts.suspend,
    paused: facts.suspend,
    since: state.beforeProbation ? undefined : unchangedSince(last, health, now),
    stability,
  };
  return { ...watched, degraded: degradation(state, watched) };
}

function unchangedSince(last: HealthRecord | undefined, health: Health, now: number): number {
  const same = (['healthy', 'blocked', 'provisional'] as const).every((field) => last?.[field] === health[field]);
  return same ? (last?.since ?? now) : now;
}

function withPodNamesOf(last: Health, { workloads }: Health): Health['workloads'] {
  return workloads.map((workload) => {
    const { kind, namespace, name } = workload;
    const known = last.workloads.find((old) => old.kind === kind && old.namespace === namespace && old.name === name);
    return { ...workload, pods: known?.pods ?? workload.pods };
  });
}

function degradation(state: LoadedState, health: HealthRecord): HealthRecord['degraded'] {
  const { settings, ledger } = state.facts;
  const { at, stability } = health;
  const was = state.health?.degraded;
  const rollingOut = ledger.current?.verdict === 'Pending';
  if (health.healthy) {
    const healthySince = stability?.stableSince ?? was?.healthySince ?? at;
    const recovering = was && !rollingOut && at < healthySince + recoveryTime(settings, stability);
    return recovering ? { ...was, healthySince } : undefined;
  }
  const troubled = health.failing || health.blocked === true || !rollingOut;
  const lasting = troubled && timeTowardsDegraded(health) >= settings.degradedAfter;
  return was || lasting ? { reason: health.reason, message: health.message } : undefined;
}

/** Time adds up across healthy moments, so that flapping shows. Blocked time counts too: someone must mend the node. */
function timeTowardsDegraded({ at, since = at, blocked, stability, unhealthyFor }: HealthRecord): number {
  return (stability?.unhealthyFor ?? unhealthyFor) + (blocked ? at - since : 0);
}

function countRepairs({ fights, facts: { settings } }: LoadedState, drift: Drift[], now: number): RepairCount[] {
  const remembered = new Map(
    fights.filter(({ until }) => now < until + FIGHT.memory).map((fight) => [fight.object, fight]),
  );
  for (const { object, action } of drift) {
    if (action === 'Left') continue;
    const repairs = (remembered.get(object)?.repairs ?? 0) + 1;
    // A refused repair is not worth repeating at once either.
    const strikes = action === 'Refused' ? repairs : repairs - FIGHT.repairs + 1;
    const pause = strikes > 0 ? backoff(strikes, settings.retryInterval, settings.maxRetryInterval) : 0;
    remembered.set(object, { object, repairs, until: now + pause });
  }
  return [...remembered.values()].sort((a, b) => b.repairs - a.repairs).slice(0, FIGHT.tracked);
}
