import type { Drift, Facts, Notice } from '../api/activities.js';
import type { Problem } from '../api/fault.js';
import type { Health } from '../api/health.js';
import type { Conclusion } from '../api/progress.js';
import type { Command, SpecEdit } from '../api/signals.js';
import type { AddonStatus } from '../api/status.js';

/** Kinds of work that back off apart, so that a source which is down does not stop health checks. */
export type Lane = 'home' | 'report' | 'change' | 'check';

/** Work that failed for a reason which spends no retry. */
export interface Stall {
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

/** The last verdict, and how long it has stood. */
export interface Watched extends Health {
  at: number;
  /** When the pod names in `workloads` were taken. The health timer runs from here. */
  podsAt: number;
  /** Time seen to be unhealthy. Outages and suspension do not add to it. */
  unhealthyFor: number;
  /** Whether the time since `at` is to be added. */
  counting: boolean;
  degraded?: Problem & { healthySince?: number };
}

/** An object that keeps drifting. */
export interface Fight {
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
  facts?: Facts;
  /** Nothing else may be done before the facts are read again. */
  mustRead: boolean;
  /** Something may have changed since the last read began. */
  woken: boolean;
  /** A `reconcile` that is not yet served. */
  thorough: boolean;
  checkDue: boolean;
  commands: Command[];
  notices: Notice[];
  /** Why the current inputs cannot be rendered or applied. */
  rejected?: Problem;
  retries?: Retries;
  stalls: Partial<Record<Lane, Stall>>;
  health?: Watched;
  drift: Drift[];
  fights: Fight[];
  reported?: AddonStatus;
  /** The resource's version just after that report. */
  reportedVersion?: string;
}

/** A state whose resource has been read. */
export type Known = State & { facts: Facts };

export type Step =
  | { type: 'read' }
  | { type: 'forget' }
  | { type: 'report'; status: AddonStatus }
  | { type: 'edit'; edit: SpecEdit }
  /** Drops the first command, which cannot be obeyed or would change nothing. */
  | { type: 'dismiss'; why?: string }
  | { type: 'record'; conclusion: Conclusion }
  | { type: 'apply'; digest: string; version: string }
  | { type: 'restore'; revision: number }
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

export function isKnown(state: State): state is Known {
  return state.facts !== undefined;
}
