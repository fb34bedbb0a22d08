// What passes between a set's workflow and its activities. Its size does not depend on that of the fleet.
import type { EventRecord, Outcome } from './activities.js';
import type { AddonSetStatus, ClusterFailure } from './addon-set.js';
import type { AddonRef } from './names.js';
import type { Command } from './signals.js';

/** One write to one cluster's Addon. */
export type Move = { addon: string; cluster: string } & (
  | { type: 'update' | 'join' | 'return'; wave: string; revision: string }
  | { type: 'relabel'; wave: string }
  | { type: 'remove'; orphan: boolean }
);

export interface SetPlan {
  status: AddonSetStatus;
  moves: Move[];
  /** When a soak ends, a window opens or a deadline passes. */
  timer?: { until: number; summary: string };
}

export interface VersionedSetPlan extends SetPlan {
  /** Identifies what the moves were decided from. They are not made if that has changed. */
  basis: string;
}

export interface SetActivities {
  /** Looks at the fleet, records how far the rollout has come, and reports. `null` once the set is gone. */
  surveySet(
    set: AddonRef,
    notices: EventRecord[],
    refused: ClusterFailure[],
  ): Promise<Outcome<VersionedSetPlan | null>>;
  /** Returns those that were refused, which do not stop the others. */
  moveClusters(set: AddonRef, basis: string, moves: Move[]): Promise<Outcome<ClusterFailure[]>>;
  /** A command that cannot be obeyed is a refusal. */
  commandSet(set: AddonRef, command: Command): Promise<Outcome<null>>;
}

/** Commands that come through the Kubernetes API, in the annotation `fitout.dev/request`. */
export interface RequestActivities {
  /** `token` identifies the annotation's value. `null` if there is none. */
  readRequest(ref: AddonRef): Promise<Outcome<{ token: string; name: string; input?: unknown } | null>>;
  /** Removes the annotation, unless it has changed since. */
  clearRequest(ref: AddonRef, token: string): Promise<Outcome<null>>;
}
