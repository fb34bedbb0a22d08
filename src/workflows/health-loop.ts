import type { Checked, Drift, Settings } from '../api/activities.js';
import { backoff } from '../api/duration.js';
import type { Health } from '../api/health.js';
import type { Fight, Known, Watched } from './state.js';

/** A pod's troubles do not show on its workload, so an unhealthy addon is also polled, ever more slowly. */
const POLL = { least: 1000, most: 30_000 };
/** How long an addon must stay healthy to stop being Degraded, unless `degradedAfter` is shorter. */
const RECOVERY_MS = 30_000;
/** This many repairs of one object, each within `memory` of the last, are a fight. */
const FIGHT = { repairs: 5, memory: 60_000, tracked: 50 };

export function nextCheckAt({ facts, health, fights }: Known): number {
  if (!health) return 0;
  const { settings, ledger } = facts;
  const waits = [health.podsAt + settings.healthInterval - health.at];
  if (health.degraded?.healthySince !== undefined) {
    waits.push(health.degraded.healthySince + recoveryTime(settings) - health.at);
  }
  if (!health.healthy && !facts.suspend) {
    waits.push(settings.degradedAfter - health.unhealthyFor);
    if (ledger.current?.applied && ledger.current.verdict !== 'Failed') {
      waits.push(settings.healthTimeout - health.unhealthyFor);
      waits.push(Math.min(Math.max(health.unhealthyFor / 2, POLL.least), POLL.most));
    }
  }
  waits.push(...fights.map((fight) => fight.until - health.at));
  return health.at + Math.ceil(Math.min(settings.healthInterval, ...waits.filter((wait) => wait > 0)));
}

export function objectsToLeave({ fights, thorough }: Known, now: number): string[] {
  return thorough ? [] : fights.filter((fight) => fight.until > now).map((fight) => fight.object);
}

export function isFight(fight: Fight): boolean {
  return fight.repairs >= FIGHT.repairs;
}

export function afterCheck(state: Known, { health, drift }: Checked, now: number): Known {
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
export function afterApply(state: Known, health: Health, now: number): Known {
  const watched = observe({ ...state, health: undefined }, health, now);
  const degraded = watched.degraded ?? (health.healthy ? undefined : state.health?.degraded);
  return { ...state, checkDue: false, health: { ...watched, degraded }, drift: [], fights: [] };
}

/** Stops the health deadline until the next verdict. */
export function pauseDeadline<S extends { health?: Watched }>(state: S): S {
  return state.health ? { ...state, health: { ...state.health, counting: false } } : state;
}

function observe(state: Known, health: Health, now: number): Watched {
  const { health: last, facts } = state;
  const unhealthyFor = health.healthy || !last ? 0 : last.unhealthyFor + (last.counting ? now - last.at : 0);
  const sameVerdict = last?.healthy === health.healthy && last.reason === health.reason;
  const keepsPods = sameVerdict && !state.thorough && now < last.podsAt + facts.settings.healthInterval;
  return {
    ...health,
    workloads: keepsPods ? withPodNamesOf(last, health) : health.workloads,
    at: now,
    podsAt: keepsPods ? last.podsAt : now,
    unhealthyFor,
    counting: !health.healthy && !facts.suspend,
    degraded: degradation(state, { ...health, unhealthyFor }, now),
  };
}

function withPodNamesOf(last: Health, { workloads }: Health): Health['workloads'] {
  return workloads.map((workload) => {
    const { kind, namespace, name } = workload;
    const known = last.workloads.find((old) => old.kind === kind && old.namespace === namespace && old.name === name);
    return { ...workload, pods: known?.pods ?? workload.pods };
  });
}

function degradation(state: Known, health: Health & { unhealthyFor: number }, now: number): Watched['degraded'] {
  const { settings, ledger } = state.facts;
  const was = state.health?.degraded;
  const rollingOut = ledger.current?.verdict === 'Pending';
  if (health.healthy) {
    const healthySince = was?.healthySince ?? now;
    return was && !rollingOut && now < healthySince + recoveryTime(settings) ? { ...was, healthySince } : undefined;
  }
  const lasting = health.unhealthyFor >= settings.degradedAfter && (health.failing || !rollingOut);
  return was || lasting ? { reason: health.reason, message: health.message } : undefined;
}

function recoveryTime({ degradedAfter }: Settings): number {
  return Math.min(degradedAfter, RECOVERY_MS);
}

function countRepairs({ fights, facts: { settings } }: Known, drift: Drift[], now: number): Fight[] {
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
