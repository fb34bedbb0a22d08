// The phases of an addon. workflows/phases.ts has their diagram, and what the workflow does in each.

/**
 * Each phase with its group, so that the conditions, the metrics, sets and the CLI need no lists of their own.
 *
 * - `waiting`: a change is wanted, but may not begin yet.
 * - `changing`: Fitout is writing to the target cluster.
 * - `watching`: the objects are written, and the health loop runs.
 * - `stalled`: the spec cannot be carried out, and a user usually has to act.
 */
const PHASE_GROUPS = {
  Pending: 'waiting',
  Initializing: 'changing',
  Reinitializing: 'changing',
  Checking: 'watching',
  Running: 'watching',
  Upgrading: 'changing',
  RollingBack: 'changing',
  Failed: 'stalled',
  InvalidConfig: 'stalled',
  Terminating: 'changing',
} as const;

export type Phase = keyof typeof PHASE_GROUPS;
export const PHASES = Object.keys(PHASE_GROUPS) as Phase[];

const phasesIn = (group: (typeof PHASE_GROUPS)[Phase]): readonly string[] =>
  PHASES.filter((phase) => PHASE_GROUPS[phase] === group);

export const WAITING_PHASES = phasesIn('waiting');
export const CHANGING_PHASES = phasesIn('changing');
export const STALLED_PHASES = phasesIn('stalled');
