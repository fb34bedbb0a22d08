// Other controllers quote what they were given, secrets included. A secret that has been shortened or respaced can no
// longer be recognised, so their words are redacted before any rule reads them.
import { isRecord, type KubeObject } from '../api/object.js';
import type { Evidence } from './verdict.js';
import { camelCaseOr } from './wording.js';

export type Redact = (text: string) => string;

export function redactEvidence(evidence: Evidence, redact: Redact): Evidence {
  const { pods, events } = evidence;
  return {
    ...evidence,
    pods: pods?.map((pod) => redactStatus(pod, redact)),
    events: events?.map((event) => redactWords(event, redact) as KubeObject),
  };
}

export function redactStatus(live: KubeObject, redact: Redact): KubeObject {
  return { ...live, status: redactWords(live.status, redact) };
}

/** Redacts each `message`, and each `reason` that is free text. Rules compare the other reasons, and never shorten them. */
function redactWords(value: unknown, redact: Redact, key = ''): unknown {
  if (typeof value === 'string') {
    return key === 'message' || (key === 'reason' && !camelCaseOr(value, '')) ? redact(value) : value;
  }
  if (Array.isArray(value)) return value.map((item) => redactWords(item, redact));
  if (!isRecord(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([name, item]) => [name, redactWords(item, redact, name)]));
}
