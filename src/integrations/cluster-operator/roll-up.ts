// The ClusterOperator's status as a pure function, by the conventions of OpenShift's own operators.
import { ADDONS } from '../../api/addon.js';
import { stampConditions } from '../../api/conditions.js';
import type { Problem } from '../../api/fault.js';
import { GROUP } from '../../api/names.js';
import type { Condition } from '../../api/status.js';
import { complaintOf, troublesOf, type Clock, type Self } from './complaints.js';
import type { Operand } from './operands.js';
import { isDegradedFor, operatorVersion, type OperatorStatus, type RelatedObject } from './resource.js';

/** In units of the patience. A workflow may be in a long step when its spec changes, and a rollout takes a while. */
const LIMITS = { lag: 2, rollout: 10 };
const MAX_LINES = 10;

export interface View {
  namespace: string;
  /** Absent while they cannot be read. */
  operands?: Operand[];
  self: Self;
  /** The release that the operator is moving to, and whether this starter may be the one to say it has arrived. */
  release?: { version: string; mayPublish: boolean };
  /** Stands in if no release was ever given. */
  ownVersion: string;
}

export function rollUp(view: View, stored: OperatorStatus, clock: Clock): OperatorStatus {
  const complaint = complaintOf(view.self, stored, clock);
  const extension = { ...stored.extension, release: view.release?.version, complaint };
  const own = complaint ? [complaint] : [];
  if (!view.operands) {
    // Nothing is known of the addons, so what was last said of them stands.
    const news = complaint ? [condition('Degraded', own), condition('Upgradeable', own)] : [];
    return { ...stored, extension, conditions: withConditions(stored, news, clock) };
  }

  const all = view.operands.toSorted((a, b) => (a.name < b.name ? -1 : 1));
  const counted = all.filter(({ role }) => role !== 'bystander');
  const local = counted.filter(({ role }) => role === 'local');
  const staying = local.filter(({ deleting }) => !deleting);
  const operator = [...own, ...idleWorkers(counted, stored, clock)];
  const arrived = staying.every(({ ready }) => ready) && !complaint && troublesOf(view.self).length === 0;
  const version = versionOf(view, stored, arrived);
  const releasing = view.release && version !== view.release.version ? [towards(view.release.version, staying)] : [];
  const installing = version === undefined ? releasing.map((one) => ({ ...one, reason: 'Installing' })) : [];

  const conditions = [
    condition('Available', [...installing, ...unavailable(staying, clock)], census(all)),
    condition('Progressing', [...releasing, ...moving(counted)]),
    condition('Degraded', [...operator, ...troubled(counted, clock)]),
    condition('Upgradeable', [...operator, ...troubled(local, clock), ...moving(local)]),
  ];
  return {
    ...stored,
    extension,
    conditions: withConditions(stored, conditions, clock),
    versions: [
      ...(version === undefined ? [] : [{ name: 'operator', version }]),
      ...staying.flatMap((one) => (one.version ? [{ name: `addon/${one.name}`, version: one.version }] : [])),
    ],
    relatedObjects: relatedObjects(view.namespace, local),
  };
}

function versionOf({ release, ownVersion }: View, stored: OperatorStatus, arrived: boolean): string | undefined {
  if (!release) return operatorVersion(stored) ?? ownVersion;
  return arrived && release.mayPublish ? release.version : operatorVersion(stored);
}

function towards(version: string, operands: Operand[]): Problem {
  const waiting = operands.filter(({ ready }) => !ready);
  const rest = waiting.length > 0 ? ` These Addons are not Ready: ${names(waiting)}.` : '';
  return { reason: 'Deploying', message: `Moving to ${version}.${rest}` };
}

/** An Addon is Progressing only for a new revision or its removal, so neither is this for a node that reboots. */
function moving(operands: Operand[]): Problem[] {
  return operands.flatMap((operand) => about(operand, 'AddonProgressing', find(operand, 'Progressing', 'True')));
}

/** An addon that has never run takes nothing away, and one in a rollout is expected to dip. */
function unavailable(operands: Operand[], clock: Clock): Problem[] {
  return operands
    .filter((operand) => operand.version !== undefined && !find(operand, 'Progressing', 'True'))
    .flatMap((operand) => about(operand, 'AddonUnavailable', lasting(find(operand, 'Available', 'False'), clock)));
}

function troubled(operands: Operand[], clock: Clock): Problem[] {
  const slow = { ...clock, patience: LIMITS.rollout * clock.patience };
  return operands.flatMap((operand) =>
    [
      ...about(operand, 'AddonFailed', lasting(find(operand, 'Stalled', 'True'), clock)),
      ...about(operand, 'AddonDegraded', lasting(find(operand, 'Degraded', 'True'), clock)),
      ...about(operand, 'AddonUnreachable', lasting(find(operand, 'Ready', 'Unknown'), clock)),
      ...about(operand, 'AddonStuck', lasting(find(operand, 'Progressing', 'True'), slow)),
    ].slice(0, 1),
  );
}

/** Starters time a lag from when each first saw it, so one that has not waited as long goes along with the others. */
function idleWorkers(operands: Operand[], stored: OperatorStatus, { now, patience }: Clock): Problem[] {
  const reason = 'WorkersNotResponding';
  const lagging = operands.filter(({ lag }) => lag);
  const limit = isDegradedFor(stored, reason) ? -Infinity : LIMITS.lag * patience;
  if (!lagging.some(({ lag }) => lag && now - lag.since >= limit)) return [];
  return [
    { reason, message: `No worker has taken up the changes to these Addons: ${names(lagging)}. Check that one runs.` },
  ];
}

function census(operands: Operand[]): string {
  const count = (some: Operand[]) => `${some.filter(({ ready }) => ready).length} of ${some.length}`;
  const bystanders = operands.filter(({ role }) => role === 'bystander');
  const rest = bystanders.length > 0 ? ` So are ${count(bystanders)} that belong to tenants or are ignored.` : '';
  return `${count(operands.filter(({ role }) => role !== 'bystander'))} Addons are Ready.${rest}`;
}

function condition(type: string, causes: Problem[], otherwise = ''): Condition {
  const goodIfTrue = type === 'Available' || type === 'Upgradeable';
  const status = goodIfTrue === (causes.length === 0) ? 'True' : 'False';
  if (causes.length === 0) return { type, status, reason: 'AsExpected', message: otherwise };
  const lines = causes.slice(0, MAX_LINES).map(({ message }) => message);
  if (causes.length > MAX_LINES) lines.push(`And ${causes.length - MAX_LINES} more.`);
  if (type === 'Upgradeable') lines.push('Mend this, or wait for it to end, before you upgrade the cluster.');
  const reason = [...new Set(causes.map((cause) => cause.reason))].sort().join('::');
  return { type, status, reason, message: lines.join('\n') };
}

function withConditions({ conditions = [] }: OperatorStatus, news: Condition[], { now }: Clock): Condition[] {
  const merged = [...conditions, ...stampConditions(news, conditions, new Date(now))];
  return [...new Map(merged.map((one) => [one.type, one])).values()];
}

/** For must-gather, to which an empty name means every object of the kind. */
function relatedObjects(namespace: string, local: Operand[]): RelatedObject[] {
  const namespaces = new Set([namespace, ...local.flatMap((operand) => operand.namespaces)]);
  return [
    ...[...namespaces].sort().map((name) => ({ group: '', resource: 'namespaces', name })),
    ...[ADDONS.plural, 'targetclusters'].map((resource) => ({ group: GROUP, resource, namespace, name: '' })),
    ...local.map(({ name }) => ({ group: GROUP, resource: ADDONS.plural, namespace, name })),
  ];
}

function find({ conditions }: Operand, type: string, status: Condition['status']): Condition | undefined {
  return conditions.find((one) => one.type === type && one.status === status);
}

function lasting(found: Condition | undefined, { now, patience }: Clock): Condition | undefined {
  return found && now - Date.parse(found.lastTransitionTime ?? '') >= patience ? found : undefined;
}

function about({ name }: Operand, reason: string, found: Condition | undefined): Problem[] {
  return found ? [{ reason, message: `Addon ${name}: ${found.message}` }] : [];
}

function names(operands: Operand[]): string {
  const listed = operands.slice(0, MAX_LINES).map(({ name }) => name);
  return listed.join(', ') + (operands.length > MAX_LINES ? ` and ${operands.length - MAX_LINES} more` : '');
}
