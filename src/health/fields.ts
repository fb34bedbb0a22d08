// Reads fields of live objects. Any controller may have written them, so a value of the wrong type reads as absent.

import { isRecord, type KubeObject } from '../api/object.js';

/** Returns the value at a dotted path. A path cannot name a label or an annotation, whose keys contain dots. */
export function valueAt(root: unknown, path: string): unknown {
  return path.split('.').reduce((value, key) => (isRecord(value) ? value[key] : undefined), root);
}

export function textAt(root: unknown, path: string): string {
  const value = valueAt(root, path);
  return typeof value === 'string' ? value : '';
}

export function numberAt(root: unknown, path: string): number | undefined {
  const value = valueAt(root, path);
  return typeof value === 'number' && Number.isFinite(value) ? value : undefined;
}

/** Reads a counter. An absent one is 0, because Kubernetes omits counters that are zero. */
export function countAt(root: unknown, path: string): number {
  return Math.max(numberAt(root, path) ?? 0, 0);
}

/** Reads a timestamp, as milliseconds since the epoch. */
export function timeAt(root: unknown, path: string): number | undefined {
  const time = Date.parse(textAt(root, path));
  return Number.isNaN(time) ? undefined : time;
}

export function recordsAt(root: unknown, path: string): Record<string, unknown>[] {
  const value = valueAt(root, path);
  return Array.isArray(value) ? value.filter(isRecord) : [];
}

export interface Condition {
  type: string;
  status: 'True' | 'False' | 'Unknown';
  reason: string;
  message: string;
  /** The condition describes an earlier generation of the object. */
  stale: boolean;
  updatedAt: number | undefined;
  changedAt: number | undefined;
}

export function conditionsOf(live: KubeObject): Condition[] {
  return recordsAt(live, 'status.conditions').map((condition) => ({
    type: textAt(condition, 'type'),
    status: parseConditionStatus(condition.status),
    reason: textAt(condition, 'reason'),
    message: textAt(condition, 'message'),
    // An observedGeneration of 0 counts as absent: Go controllers that do not track generations write 0.
    stale: condition.observedGeneration !== 0 && isBehind(condition.observedGeneration, live),
    updatedAt: timeAt(condition, 'lastUpdateTime'),
    changedAt: timeAt(condition, 'lastTransitionTime'),
  }));
}

export function conditionOf(live: KubeObject, type: string): Condition | undefined {
  return conditionsOf(live).find((condition) => condition.type === type);
}

export function isConditionTrue(live: KubeObject, type: string): boolean {
  return conditionOf(live, type)?.status === 'True';
}

/** Whether the status describes an earlier generation. A status without `observedGeneration` counts as current. */
export function hasStaleStatus(live: KubeObject): boolean {
  return isBehind(valueAt(live, 'status.observedGeneration'), live);
}

/** Whether the controller has seen the current generation. Use it for kinds that always report `observedGeneration`. */
export function isObserved(live: KubeObject): boolean {
  return numberAt(live, 'status.observedGeneration') !== undefined && !hasStaleStatus(live);
}

/** When the spec was last written, by the API server's clock, or 0 if the object does not say. */
export function specWrittenAt(live: KubeObject): number {
  const writers = recordsAt(live, 'metadata.managedFields').filter((entry) => valueAt(entry, 'fieldsV1.f:spec'));
  return Math.max(0, ...writers.map((entry) => timeAt(entry, 'time') ?? 0));
}

function parseConditionStatus(status: unknown): Condition['status'] {
  const word = typeof status === 'string' || typeof status === 'boolean' ? String(status).toLowerCase() : '';
  if (word === 'true') return 'True';
  return word === 'false' ? 'False' : 'Unknown';
}

/** Whether `observed` is below the object's generation. It may be a string, which is how some controllers report it. */
function isBehind(observed: unknown, live: KubeObject): boolean {
  const generation = typeof observed === 'string' && /^\d+$/.test(observed) ? Number(observed) : observed;
  return typeof generation === 'number' && generation < (live.metadata.generation ?? 0);
}
