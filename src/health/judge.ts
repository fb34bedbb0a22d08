import type { Health, HealthCheck } from '../api/health.js';
import { describe, idOf, selects, type ObjectRef, type ObjectSelector } from '../api/object.js';
import type { ObservedObject } from './evidence.js';
import { countPods } from './pods/counts.js';
import { listWorkloads } from './pods/workloads.js';
import { redactEvidence, redactStatus, type Redact } from './redaction.js';
import { ruleFromChecks } from './rules/cel.js';
import { builtInRules, judgeObject } from './rules/index.js';
import { failing, healthy, worstFirst, type Verdict } from './verdict.js';
import { clip, compareText } from './wording.js';

export { isHealthyAlone as isSettled, healthFingerprint as readinessOf } from './fingerprint.js';

const MESSAGE_LIMIT = 600;

export interface HealthRules {
  ignore: ObjectSelector[];
  checks: HealthCheck[];
}

interface Finding extends Verdict {
  ref: ObjectRef;
  available: boolean;
  /** The object's name and the detail, with no secret in them. */
  sentence: string;
}

/**
 * The verdict on one revision's objects at `now`, in milliseconds since the epoch. It does not depend on the order
 * of any input, and stays the same while the situation does, so it can be compared to decide on a status write.
 */
export function judge(
  objects: ObservedObject[],
  rules: HealthRules,
  now: number,
  redact: Redact = (text) => text,
): Health {
  const judged = objects.filter(({ ref }) => !rules.ignore.some((selector) => selects(selector, ref)));
  const findings = judged.map((observed) => examine(observed, rules.checks, now, redact)).sort(byImportance);
  const troubles = findings.filter(({ state }) => state !== 'healthy');
  const [worst, ...others] = troubles;
  const { podCounts, lastRestart } = countPods(judged, now);
  return {
    healthy: !worst,
    available: findings.every(({ available }) => available),
    failing: worst?.state === 'failing',
    reason: worst?.reason ?? 'Healthy',
    message: worst ? withRest(worst.sentence, others.length) : healthyMessage(findings),
    workloads: listWorkloads(objects, now),
    ...(worst && troubles.every(({ blocked }) => blocked) && { blocked: true }),
    ...(!worst && findings.some(({ provisional }) => provisional) && { provisional: true }),
    podCounts,
    ...(lastRestart && { lastRestart: redact(lastRestart) }),
  };
}

function examine(
  { ref, live, evidence = {} }: ObservedObject,
  checks: HealthCheck[],
  now: number,
  redact: Redact,
): Finding {
  const builtIn = builtInRules(ref);
  const check = ruleFromChecks(checks, ref);
  const found = (verdict: Verdict, available: boolean): Finding => {
    const sentence = redact(`${describe(ref)}: ${verdict.detail}`);
    return { ...verdict, ref, available, sentence };
  };
  if (!live) {
    const matters = check !== undefined || (builtIn !== undefined && !builtIn.optional);
    return found(matters ? failing('Missing', 'it does not exist') : healthy(), !builtIn?.isAvailable);
  }
  // A CEL check may compare the object's own words, and never quotes them.
  const verdict = judgeObject(check ? live : redactStatus(live, redact), redactEvidence(evidence, redact), now, check);
  return found(verdict, verdict.state === 'healthy' || (builtIn?.isAvailable?.(live) ?? true));
}

function byImportance(a: Finding, b: Finding): number {
  const rank = ({ ref }: Finding) => (builtInRules(ref)?.runsPods ? 0 : 1);
  return (
    worstFirst(a, b) ||
    Number(a.blocked ?? 0) - Number(b.blocked ?? 0) ||
    rank(a) - rank(b) ||
    compareText(idOf(a.ref), idOf(b.ref))
  );
}

function withRest(text: string, more: number): string {
  const tail = more > 0 ? `; and ${more} more` : '';
  return clip(text, MESSAGE_LIMIT - tail.length) + tail;
}

function healthyMessage(findings: Finding[]): string {
  const notes = findings.filter(({ detail }) => detail).map(({ sentence }) => sentence);
  let message = 'All objects are healthy';
  for (const [index, note] of notes.entries()) {
    const longer = `${message}. ${note}`;
    if (longer.length > MESSAGE_LIMIT) return withRest(message, notes.length - index);
    message = longer;
  }
  return message;
}
