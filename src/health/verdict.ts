import type { Problem } from '../api/fault.js';
import type { KubeObject } from '../api/object.js';

/** Objects that explain a verdict. A list is absent when it was not asked for or could not be read. */
export interface Evidence {
  pods?: KubeObject[];
  replicaSets?: KubeObject[];
  /** The core/v1 Warning events about the object. */
  events?: KubeObject[];
  storageClasses?: KubeObject[];
}

/** The health of one object. */
export interface Verdict {
  state: 'healthy' | 'waiting' | 'failing';
  reason: string;
  /** Follows the object's name in a message. For a healthy object it is a note, or empty. */
  detail: string;
}

export type Rule = (live: KubeObject, evidence: Evidence, now: number) => Verdict;

export const healthy = (note = ''): Verdict => ({ state: 'healthy', reason: 'Healthy', detail: note });
export const waiting = (detail: string): Verdict => ({ state: 'waiting', reason: 'Progressing', detail });
export const failing = (reason: string, detail: string): Verdict => ({ state: 'failing', reason, detail });

export const unobserved = (): Verdict => waiting('its controller has not seen the latest change yet');

export function failingWith(progress: string, cause: Problem): Verdict {
  return failing(cause.reason, `${progress}; ${cause.message}`);
}

const SEVERITY = { healthy: 0, waiting: 1, failing: 2 };

export function worstFirst(a: Verdict, b: Verdict): number {
  return SEVERITY[b.state] - SEVERITY[a.state];
}
