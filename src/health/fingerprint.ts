import { groupKindOf, isRecord, type KubeObject } from '../api/object.js';
import { replicasOf } from './pods/replicas.js';
import { builtInRules, judgeAlone } from './rules/index.js';
import { compareText, TIMESTAMPS } from './wording.js';

/**
 * A short fingerprint that changes when the object is worth judging again, or '' if it has nothing to judge.
 * A CEL check may read any part of a custom resource's status, so there every change counts except that of a time.
 */
export function healthFingerprint(live: KubeObject): string {
  if (!hasHealth(live)) return '';
  const { state } = judgeAlone(live);
  const rules = builtInRules(live);
  if (!rules) return `${state}:${hash(canonical(live.status))}`;
  return (rules.isAvailable?.(live) === false ? `${state}:unavailable` : state) + lackingPods(live);
}

/**
 * A DaemonSet with a dead node never looks healthy on its own, so each change in the pods that it lacks is news.
 * That is left out while available pods have still to be replaced, or a rollout would wake the workflow for every node.
 */
function lackingPods(live: KubeObject): string {
  if (groupKindOf(live) !== 'DaemonSet.apps') return '';
  const { desired, updated, available } = replicasOf(live);
  return available < desired && updated >= available ? `:${desired - available}` : '';
}

/** The object has some health to judge, and is healthy without the help of evidence or checks. */
export function isHealthyAlone(live: KubeObject): boolean {
  return hasHealth(live) && judgeAlone(live).state === 'healthy';
}

function hasHealth(live: KubeObject): boolean {
  const hasStatus = isRecord(live.status) ? Object.keys(live.status).length > 0 : (live.status ?? null) !== null;
  return hasStatus || builtInRules(live) !== undefined || Boolean(live.metadata.deletionTimestamp);
}

function canonical(value: unknown): string {
  if (typeof value === 'string') return JSON.stringify(value.replace(TIMESTAMPS, 'time'));
  if (Array.isArray(value)) return `[${value.map(canonical).join()}]`;
  if (!isRecord(value)) return String(value);
  const entries = Object.entries(value).sort(([a], [b]) => compareText(a, b));
  return `{${entries.map(canonical).join()}}`;
}

/** FNV-1a. A collision only leaves a change to the next periodic check. */
function hash(text: string): string {
  let sum = 0x811c9dc5;
  for (let index = 0; index < text.length; index++) sum = Math.imul(sum ^ text.charCodeAt(index), 0x01000193);
  return (sum >>> 0).toString(36);
}
