import type { Drift, EventRecord, ObservedState } from '../api/activities.js';
import type { Problem } from '../api/fault.js';
import type { Health, PodCounts } from '../api/health.js';
import type { Conclusion } from '../api/progress.js';
import type { Command, SpecEdit } from '../api/signals.js';
import type { AddonStatus } from '../api/status.js';

/** Kinds of work that back off apart, so that a source which is down does not stop health checks. */
export type BackoffKey = 'home' | 'report' | 'change' | 'check';

/** Work that failed for a reason which spends no retry. */
export interface Backoff {
  step: Step['type'];
  problem: Problem;
  count: number;
  /** The first failure and the latest. */
  since: number;
  at: number;
  until: number;
}

export interface Retries {
  /** Every refusal so far, so the next attempt is the retry with this number. */
  refusals: number;
  /** Whether it is a rollback that was refused. */
  restoring: boolean;
  problem: Problem;
  at: number;
  until: number;
}

/** What the verdicts have shown since a revision was applied, or since an addon that had passed turned unhealthy. */
export interface Stability {
  /** The time seen unhealthy since the last progress. Healthy moments do not reset it. */
  unhealthyFor: number;
  /** Since when the addon has been healthy with no container restarting. Absent while it is unhealthy. */
  stableSince?: number;
  /** The time from the first restart after the last progress: until the last verdict, and until the latest restart. */
  restarting?: { age: number; span: number };
  /** How many restarts have been seen in all. */
  restarts: number;
  /** By workload: the most pods that have been available, and the restarts when they were last listed. */
  seen: Record<string, PodCounts>;
}

/** The last verdict, and how long it has stood. */
export interface HealthRecord extends Health {
  at: number;
  /** When the pod names in `workloads` were taken. The health timer runs from here. */
  podsAt: number;
  /** Time seen to be unhealthy, with no break and no progress. Outages, suspension and blocked time do not add to it. */
  unhealthyFor: number;
  /** Whether the time since `at` is to be added. */
  counting: boolean;
  /** An outage or suspension followed this verdict, so the time since `at` counts for nothing. */
  paused?: boolean;
  /** When `healthy`, `blocked` or `provisional` last changed. */
  since?: number;
  stability?: Stability;
  degraded?: Problem & { healthySince?: number };
}

/** An object that keeps drifting. */
export interface RepairCount {
  object: string;
  repairs: number;
  /** It is not repaired again before this time. */
  until: number;
}

/**
 * All that a workflow remembers. It crosses continue-as-new as JSON. Anything that must outlast the loss of
 * Temporal's database is in the ledger instead, and comes back in `facts`. Times are epoch milliseconds.
 */
export interface State {
  /** Absent before the first read, and once the resource is gone. */
  facts?: ObservedState;
  /** Nothing else may be done before the facts are read again. */
  mustRead: boolean;
  /** Something may have changed since the last read began. */
  woken: boolean;
  /** A `reconcile` that is not yet served. */
  thorough: boolean;
  checkDue: boolean;
  commands: Command[];
  notices: EventRecord[];
  /** Why the current inputs cannot be rendered or applied. */
  rejected?: Problem;
  retries?: Retries;
  stalls: Partial<Record<BackoffKey, Backoff>>;
  health?: HealthRecord;
  drift: Drift[];
  fights: RepairCount[];
  reported?: AddonStatus;
  /** The resource's version just after that report. */
  reportedVersion?: string;
  /** True while a history of 0.1.0 is replayed, whose rules had no probation and no progress. The loop sets it. */
  beforeProbation?: boolean;
}

/** A state whose resource has been read. */
export type LoadedState = State & { facts: ObservedState };

export type Step =
  | { type: 'read' }
  | { type: 'forget' }
  | { type: 'report'; status: AddonStatus }
  | { type: 'edit'; edit: SpecEdit }
  /** Drops the first command, which cannot be obeyed or would change nothing. */
  | { type: 'dismiss'; why?: string }
  | { type: 'record'; conclusion: Conclusion }
  | { type: 'apply'; digest: string; version: string; onReplace?: Conclusion }
  | { type: 'restore'; revision: number; onReplace?: Conclusion }
  | { type: 'check'; leave: string[] }
  /** A `read` and a `check` in one. */
  | { type: 'checkup'; leave: string[] }
  | { type: 'prune' }
  | { type: 'withdraw' }
  | { type: 'uninstall' }
  | { type: 'wait'; until: number; summary: string };

export function initialState(): State {
  return {
    mustRead: true,
    woken: false,
    thorough: false,
    checkDue: false,
    commands: [],
    notices: [],
    stalls: {},
    drift: [],
    fights: [],
  };
}

export function isLoaded(state: State): state is LoadedState {
  return state.facts !== undefined;
}
