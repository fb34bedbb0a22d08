// The health of one object, and the constructors that rules build it with.
import type { Problem } from '../api/fault.js';
import type { KubeObject } from '../api/object.js';
import type { Evidence } from './evidence.js';

/** The health of one object. */
export interface ObjectHealth {
  /** `waiting` means that nothing is wrong yet, and `failing` that something is, such as a pod that cannot start. */
  state: 'healthy' | 'waiting' | 'failing';
  reason: string;
  /** The text that follows the object's name in a message. For a healthy object it is a note, or empty. */
  detail: string;
  /** Only nodes that are down hold the object up, so the health timeout does not run. */
  blocked?: boolean;
  /** The object is healthy only if pods on joining or leaving nodes are left out, so it is checked again soon. */
  provisional?: boolean;
}

/** Judges one object as the cluster has it. A rule is pure, and must cope with any status and with missing evidence. */
export type Rule = (live: KubeObject, evidence: Evidence, now: number) => ObjectHealth;

export const healthy = (note = ''): ObjectHealth => ({ state: 'healthy', reason: 'Healthy', detail: note });
export const waiting = (detail: string): ObjectHealth => ({ state: 'waiting', reason: 'Progressing', detail });
export const failing = (reason: string, detail: string): ObjectHealth => ({ state: 'failing', reason, detail });

/** The health of a workload that waits only for nodes that are down. */
export const blocked = (detail: string): ObjectHealth => ({
  ...waiting(detail),
  reason: 'NodeNotReady',
  blocked: true,
});

/** The health of an object whose status describes an earlier generation. */
export const unobserved = (): ObjectHealth => waiting('its controller has not seen the latest change yet');

/** A failing result that gives the workload's progress, such as "1 of 3 pods updated", and then the cause. */
export function failingWith(progress: string, cause: Problem): ObjectHealth {
  return failing(cause.reason, `${progress}; ${cause.message}`);
}

const SEVERITY = { healthy: 0, waiting: 1, failing: 2 };

/** A comparator that sorts failing results before waiting ones, and those before healthy ones. */
export function worstFirst(a: ObjectHealth, b: ObjectHealth): number {
  return SEVERITY[b.state] - SEVERITY[a.state];
}
