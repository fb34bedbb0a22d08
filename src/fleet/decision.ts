import type { SetPhase } from '../api/addon-set.js';
import type { Problem } from '../api/fault.js';
import type { Move, SetPlan } from '../api/set-activities.js';
import type { Member } from './members.js';
import type { Rollout } from './model.js';

/** What to do while the rollout stays as it is recorded. */
export interface NextAction extends Problem {
  phase: SetPhase;
  wave?: string;
  moves: Move[];
  timer?: SetPlan['timer'];
  /** The waves whose clusters get the rollout's revision now. */
  open?: string[];
}

/** Either the rollout has moved on, which must be recorded before anything else, or there is a course to follow. */
export type Decision = { rollout: Rollout } | NextAction;

export function namesOf(members: Member[]): string {
  const names = members.slice(0, 5).map(({ cluster }) => cluster.name);
  return names.join(', ') + (members.length > names.length ? ` and ${members.length - names.length} more` : '');
}

export function count(number: number, noun: string): string {
  return `${number} ${noun}${number === 1 ? '' : 's'}`;
}
