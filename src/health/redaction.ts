// Removes secrets from the messages of other controllers, which may quote the values that they were given. This happens
// before any rule reads them, because rules shorten and respace messages, after which a secret cannot be recognised.
import { isRecord, type KubeObject } from '../api/object.js';
import type { Evidence } from './evidence.js';
import { camelCaseOr } from './wording.js';

export type Redact = (text: string) => string;

export function redactEvidence(evidence: Evidence, redact: Redact): Evidence {
  const { pods, events } = evidence;
  return {
    ...evidence,
    pods: pods?.map((pod) => redactStatus(pod, redact)),
    events: events?.map((event) => redactMessages(event, redact) as KubeObject),
  };
}

export function redactStatus(live: KubeObject, redact: Redact): KubeObject {
  return { ...live, status: redactMessages(live.status, redact) };
}

/**
 * Redacts each `message`, and each `reason` that is free text. CamelCase reasons stay, because rules compare them and
 * never shorten them.
 */
function redactMessages(value: unknown, redact: Redact, key = ''): unknown {
  if (typeof value === 'string') {
    return key === 'message' || (key === 'reason' && !camelCaseOr(value, '')) ? redact(value) : value;
  }
  if (Array.isArray(value)) return value.map((item) => redactMessages(item, redact));
  if (!isRecord(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, redactMessages(item, redact, name)]));
}
