// Computes the ClusterOperator's status, following the conventions of OpenShift's own operators. Pure.
import { ADDONS } from '../../api/addon.js';
import { stampConditions } from '../../api/conditions.js';
import type { Problem } from '../../api/fault.js';
import { GROUP } from '../../api/names.js';
import type { Condition } from '../../api/status.js';
import { starterProblemOf, currentProblems, type Clock, type StarterState, type TargetRelease } from './starters.js';
import type { Operand } from './operands.js';
import { isDegradedFor, operatorVersion, type OperatorStatus, type RelatedObject } from './resource.js';

/**
 * Multiples of `degradedAfter` that a stale status and a rollout are allowed. Both are normal for a while: a workflow
 * may be in a long step when its spec changes, and a rollout takes time.
 */
const DELAY_FACTORS = { lag: 2, rollout: 10 };
const MAX_LINES = 10;

export interface RollUpInput {
  namespace: string;
  /** Absent while the Addons cannot be read. */
  operands?: Operand[];
  starter: StarterState;
  /** Absent if RELEASE_VERSION is not set. */
  release?: TargetRelease;
  /** Fitout's own version, which is reported if no release was ever given. */
  ownVersion: string;
}

export function rollUp(input: RollUpInput, stored: OperatorStatus, clock: Clock): OperatorStatus {
  const starterProblem = starterProblemOf(input.starter, stored, clock);
  const extension = { ...stored.extension, release: input.release?.version, complaint: starterProblem };
  const starterProblems = starterProblem ? [starterProblem] : [];
  if (!input.operands) {
    // The Addons cannot be read, so keep the stored status, and add only a problem of a starter.
    const updates = starterProblem
      ? [condition('Degraded', starterProblems), condition('Upgradeable', starterProblems)]
      : [];
    return { ...stored, extension, conditions: withConditions(stored, updates, clock) };
  }

  const all = input.operands.toSorted((a, b) => (a.name < b.name ? -1 : 1));
  const counted = all.filter(({ role }) => role !== 'excluded');
  const local = counted.filter(({ role }) => role === 'local');
  const installed = local.filter(({ deleting }) => !deleting);
  const operatorProblems = [...starterProblems, ...unresponsiveWorkers(counted, stored, clock)];
  const rolledOut =
    installed.every(({ ready }) => ready) && !starterProblem && currentProblems(input.starter).length === 0;
  const version = versionOf(input, stored, rolledOut);
  const releasing =
    input.release && version !== input.release.version ? [deploying(input.release.version, installed)] : [];
  const installing = version === undefined ? releasing.map((one) => ({ ...one, reason: 'Installing' })) : [];

  const conditions = [
    condition('Available', [...installing, ...unavailable(installed, clock)], readySummary(all)),
    condition('Progressing', [...releasing, ...progressing(counted)]),
    condition('Degraded', [...operatorProblems, ...degraded(counted, clock)]),
    condition('Upgradeable', [...operatorProblems, ...degraded(local, clock), ...progressing(local)]),
  ];
  return {
    ...stored,
    extension,
    conditions: withConditions(stored, conditions, clock),
    versions: [
      ...(version === undefined ? [] : [{ name: 'operator', version }]),
      ...installed.flatMap((one) => (one.version ? [{ name: `addon/${one.name}`, version: one.version }] : [])),
    ],
    relatedObjects: relatedObjects(input.namespace, local),
  };
}

function versionOf(
  { release, ownVersion }: RollUpInput,
  stored: OperatorStatus,
  rolledOut: boolean,
): string | undefined {
  if (!release) return operatorVersion(stored) ?? ownVersion;
  return rolledOut && release.mayPublish ? release.version : operatorVersion(stored);
}

function deploying(version: string, operands: Operand[]): Problem {
  const waiting = operands.filter(({ ready }) => !ready);
  const rest = waiting.length > 0 ? ` These Addons are not Ready: ${listNames(waiting)}.` : '';
  return { reason: 'Deploying', message: `Moving to ${version}.${rest}` };
}

/** An Addon is Progressing only for a new revision or its removal, so a rebooting node does not count here either. */
function progressing(operands: Operand[]): Problem[] {
  return operands.flatMap((operand) =>
    problemOf(operand, 'AddonProgressing', conditionOf(operand, 'Progressing', 'True')),
  );
}

/** Skips addons that have never run, since no service was lost, and those in a rollout, where a dip is expected. */
function unavailable(operands: Operand[], clock: Clock): Problem[] {
  return operands
    .filter((operand) => operand.version !== undefined && !conditionOf(operand, 'Progressing', 'True'))
    .flatMap((operand) =>
      problemOf(operand, 'AddonUnavailable', ifLasting(conditionOf(operand, 'Available', 'False'), clock)),
    );
}

function degraded(operands: Operand[], clock: Clock): Problem[] {
  const rolloutClock = { ...clock, degradedAfter: DELAY_FACTORS.rollout * clock.degradedAfter };
  return operands.flatMap((operand) =>
    [
      ...problemOf(operand, 'AddonFailed', ifLasting(conditionOf(operand, 'Stalled', 'True'), clock)),
      ...problemOf(operand, 'AddonDegraded', ifLasting(conditionOf(operand, 'Degraded', 'True'), clock)),
      ...problemOf(operand, 'AddonUnreachable', ifLasting(conditionOf(operand, 'Ready', 'Unknown'), clock)),
      ...problemOf(operand, 'AddonStuck', ifLasting(conditionOf(operand, 'Progressing', 'True'), rolloutClock)),
    ].slice(0, 1),
  );
}

/**
 * Reports Addons whose status has stayed behind their spec. Each starter times that from when it first saw it, so once
 * one has published the reason, the others keep it without waiting.
 */
function unresponsiveWorkers(operands: Operand[], stored: OperatorStatus, { now, degradedAfter }: Clock): Problem[] {
  const reason = 'WorkersNotResponding';
  const lagging = operands.filter(({ lag }) => lag);
  const limit = isDegradedFor(stored, reason) ? -Infinity : DELAY_FACTORS.lag * degradedAfter;
  if (!lagging.some(({ lag }) => lag && now - lag.since >= limit)) return [];
  return [
    {
      reason,
      message: `No worker has taken up the changes to these Addons: ${listNames(lagging)}. Check that one runs.`,
    },
  ];
}

function readySummary(operands: Operand[]): string {
  const count = (some: Operand[]) => `${some.filter(({ ready }) => ready).length} of ${some.length}`;
  const excluded = operands.filter(({ role }) => role === 'excluded');
  const rest = excluded.length > 0 ? ` ${count(excluded)} that belong to tenants or are ignored are Ready.` : '';
  return `${count(operands.filter(({ role }) => role !== 'excluded'))} Addons are Ready.${rest}`;
}

function condition(type: string, causes: Problem[], healthyMessage = ''): Condition {
  const goodIfTrue = type === 'Available' || type === 'Upgradeable';
  const status = goodIfTrue === (causes.length === 0) ? 'True' : 'False';
  if (causes.length === 0) return { type, status, reason: 'AsExpected', message: healthyMessage };
  const lines = causes.slice(0, MAX_LINES).map(({ message }) => message);
  if (causes.length > MAX_LINES) lines.push(`And ${causes.length - MAX_LINES} more.`);
  if (type === 'Upgradeable') lines.push('Mend this, or wait for it to end, before you upgrade the cluster.');
  const reason = [...new Set(causes.map((cause) => cause.reason))].sort().join('::');
  return { type, status, reason, message: lines.join('\n') };
}

function withConditions({ conditions = [] }: OperatorStatus, updates: Condition[], { now }: Clock): Condition[] {
  const merged = [...conditions, ...stampConditions(updates, conditions, new Date(now))];
  return [...new Map(merged.map((one) => [one.type, one])).values()];
}

/** Lists the objects for OpenShift's must-gather to collect. An empty name means all objects of the resource. */
function relatedObjects(namespace: string, local: Operand[]): RelatedObject[] {
  const namespaces = new Set([namespace, ...local.flatMap((operand) => operand.namespaces)]);
  return [
    ...[...namespaces].sort().map((name) => ({ group: '', resource: 'namespaces', name })),
    ...[ADDONS.plural, 'targetclusters'].map((resource) => ({ group: GROUP, resource, namespace, name: '' })),
    ...local.map(({ name }) => ({ group: GROUP, resource: ADDONS.plural, namespace, name })),
  ];
}

function conditionOf({ conditions }: Operand, type: string, status: Condition['status']): Condition | undefined {
  return conditions.find((one) => one.type === type && one.status === status);
}

function ifLasting(found: Condition | undefined, { now, degradedAfter }: Clock): Condition | undefined {
  return found && now - Date.parse(found.lastTransitionTime ?? '') >= degradedAfter ? found : undefined;
}

function problemOf({ name }: Operand, reason: string, found: Condition | undefined): Problem[] {
  return found ? [{ reason, message: `Addon ${name}: ${found.message}` }] : [];
}

function listNames(operands: Operand[]): string {
  const listed = operands.slice(0, MAX_LINES).map(({ name }) => name);
  return listed.join(', ') + (operands.length > MAX_LINES ? ` and ${operands.length - MAX_LINES} more` : '');
}
