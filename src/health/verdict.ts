import type { Problem } from '../api/fault.js';
import type { KubeObject } from '../api/object.js';

/** The change that brought the revision. */
export interface RevisionContext {
  /** When it began, by the cluster's clock. */
  startedAt: number;
  /** The revision has passed, so a node that fails from now on is not held against it. */
  passed: boolean;
  /** `health.timeout`, which is also how long a pod may take to start on a new node. */
  timeout: number;
}

/** Objects that explain a verdict. A list is absent when it was not asked for or could not be read. */
export interface Evidence {
  pods?: KubeObject[];
  replicaSets?: KubeObject[];
  controllerRevisions?: KubeObject[];
  /** By name, the nodes that were asked for. `null` for one that no longer exists. */
  nodes?: Map<string, KubeObject | null>;
  change?: RevisionContext;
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
  /** As in `Health`. */
  blocked?: boolean;
  provisional?: boolean;
}

export type Rule = (live: KubeObject, evidence: Evidence, now: number) => Verdict;

export const healthy = (note = ''): Verdict => ({ state: 'healthy', reason: 'Healthy', detail: note });
export const waiting = (detail: string): Verdict => ({ state: 'waiting', reason: 'Progressing', detail });
export const failing = (reason: string, detail: string): Verdict => ({ state: 'failing', reason, detail });

export const blocked = (detail: string): Verdict => ({ ...waiting(detail), reason: 'NodeNotReady', blocked: true });

export const unobserved = (): Verdict => waiting('its controller has not seen the latest change yet');

export function failingWith(progress: string, cause: Problem): Verdict {
  return failing(cause.reason, `${progress}; ${cause.message}`);
}

const SEVERITY = { healthy: 0, waiting: 1, failing: 2 };

export function worstFirst(a: Verdict, b: Verdict): number {
  return SEVERITY[b.state] - SEVERITY[a.state];
}
