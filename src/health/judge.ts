import type { Health, HealthCheck } from '../api/health.js';
import { describe, idOf, selects, type ObjectRef, type ObjectSelector } from '../api/object.js';
import { ruleFromChecks } from './checks.js';
import type { Sighting } from './evidence.js';
import { builtInRules, judgeObject } from './rules.js';
import { failing, healthy, worstFirst, type Verdict } from './verdict.js';
import { clip, compareText } from './wording.js';
import { listWorkloads } from './workloads.js';

export { isSettled, readinessOf } from './readiness.js';

const MESSAGE_LIMIT = 600;

export interface HealthRules {
  ignore: ObjectSelector[];
  checks: HealthCheck[];
}

interface Finding extends Verdict {
  ref: ObjectRef;
  available: boolean;
}

/**
 * The verdict on one revision's objects at `now`, in milliseconds since the epoch. It does not depend on the order
 * of any input, and stays the same while the situation does, so it can be compared to decide on a status write.
 */
export function judge(sightings: Sighting[], rules: HealthRules, now: number): Health {
  const findings = sightings
    .filter(({ ref }) => !rules.ignore.some((selector) => selects(selector, ref)))
    .map((sighting) => examine(sighting, rules.checks, now))
    .sort(byImportance);
  const [worst, ...others] = findings.filter(({ state }) => state !== 'healthy');
  return {
    healthy: !worst,
    available: findings.every(({ available }) => available),
    failing: worst?.state === 'failing',
    reason: worst?.reason ?? 'Healthy',
    message: worst ? withRest(sentence(worst), others.length) : healthyMessage(findings),
    workloads: listWorkloads(sightings, now),
  };
}

function examine({ ref, live, evidence = {} }: Sighting, checks: HealthCheck[], now: number): Finding {
  const builtIn = builtInRules(ref);
  const check = ruleFromChecks(checks, ref);
  if (!live) {
    const matters = check !== undefined || (builtIn !== undefined && !builtIn.optional);
    const verdict = matters ? failing('Missing', 'it does not exist') : healthy();
    return { ...verdict, ref, available: !builtIn?.isAvailable };
  }
  const verdict = judgeObject(live, evidence, now, check);
  return { ...verdict, ref, available: verdict.state === 'healthy' || (builtIn?.isAvailable?.(live) ?? true) };
}

function byImportance(a: Finding, b: Finding): number {
  const rank = ({ ref }: Finding) => (builtInRules(ref)?.runsPods ? 0 : 1);
  return worstFirst(a, b) || rank(a) - rank(b) || compareText(idOf(a.ref), idOf(b.ref));
}

function sentence({ ref, detail }: Finding): string {
  return `${describe(ref)}: ${detail}`;
}

function withRest(text: string, more: number): string {
  const tail = more > 0 ? `; and ${more} more` : '';
  return clip(text, MESSAGE_LIMIT - tail.length) + tail;
}

function healthyMessage(findings: Finding[]): string {
  const notes = findings.filter(({ detail }) => detail).map(sentence);
  let message = 'All objects are healthy';
  for (const [index, note] of notes.entries()) {
    const longer = `${message}. ${note}`;
    if (longer.length > MESSAGE_LIMIT) return withRest(message, notes.length - index);
    message = longer;
  }
  return message;
}
