// Readers for fields that any controller may have written. A value of the wrong type reads as absent.

import { isRecord, type KubeObject } from '../api/object.js';

/** `path` is dotted, so it cannot name a label or an annotation. */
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

/** Kubernetes omits a counter that is zero. */
export function countAt(root: unknown, path: string): number {
  return Math.max(numberAt(root, path) ?? 0, 0);
}

/** Milliseconds since the epoch. */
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
  /** It describes an earlier generation. */
  stale: boolean;
  updatedAt: number | undefined;
  changedAt: number | undefined;
}

export function conditionsOf(live: KubeObject): Condition[] {
  return recordsAt(live, 'status.conditions').map((condition) => ({
    type: textAt(condition, 'type'),
    status: truthOf(condition.status),
    reason: textAt(condition, 'reason'),
    message: textAt(condition, 'message'),
    // Zero is how a Go controller that does not track generations serializes the field.
    stale: condition.observedGeneration !== 0 && isBehind(condition.observedGeneration, live),
    updatedAt: timeAt(condition, 'lastUpdateTime'),
    changedAt: timeAt(condition, 'lastTransitionTime'),
  }));
}

export function conditionOf(live: KubeObject, type: string): Condition | undefined {
  return conditionsOf(live).find((condition) => condition.type === type);
}

export function holds(live: KubeObject, type: string): boolean {
  return conditionOf(live, type)?.status === 'True';
}

/** The status says that it describes an earlier generation. One that does not say is taken as current. */
export function hasStaleStatus(live: KubeObject): boolean {
  return isBehind(valueAt(live, 'status.observedGeneration'), live);
}

/** For kinds whose controller always reports `observedGeneration`. */
export function isObserved(live: KubeObject): boolean {
  return numberAt(live, 'status.observedGeneration') !== undefined && !hasStaleStatus(live);
}

/** When the spec was last written, by the API server's clock, or 0 if the object does not say. */
export function specWrittenAt(live: KubeObject): number {
  const writers = recordsAt(live, 'metadata.managedFields').filter((entry) => valueAt(entry, 'fieldsV1.f:spec'));
  return Math.max(0, ...writers.map((entry) => timeAt(entry, 'time') ?? 0));
}

function truthOf(status: unknown): Condition['status'] {
  const word = typeof status === 'string' || typeof status === 'boolean' ? String(status).toLowerCase() : '';
  if (word === 'true') return 'True';
  return word === 'false' ? 'False' : 'Unknown';
}

/** Some controllers report the generation as a string. */
function isBehind(observed: unknown, live: KubeObject): boolean {
  const generation = typeof observed === 'string' && /^\d+$/.test(observed) ? Number(observed) : observed;
  return typeof generation === 'number' && generation < (live.metadata.generation ?? 0);
}
