import { describe, expect, test } from 'vitest';
import { operandOf } from '../../src/integrations/cluster-operator/operands.js';
import { operatorVersion } from '../../src/integrations/cluster-operator/resource.js';
import { rollUp } from '../../src/integrations/cluster-operator/roll-up.js';
import { ReleaseTracker } from '../../src/integrations/cluster-operator/starters.js';
import { conditionOf, verdicts } from '../support/openshift.js';

const MINUTE = 60_000;
const clock = (minutes) => ({ now: minutes * MINUTE, degradedAfter: 2 * MINUTE });
const AT_OLD = { versions: [{ name: 'operator', version: 'old' }] };
const HEALTHY = {
  Available: 'True AsExpected',
  Progressing: 'False AsExpected',
  Degraded: 'False AsExpected',
  Upgradeable: 'True AsExpected',
};
const degraded = (reason) => ({ Degraded: `True ${reason}`, Upgradeable: `False ${reason}` });

/** An Addon whose conditions last changed at minute 0. */
function addon(conditions = { Ready: 'True' }, { spec = {}, status, ...metadata } = {}) {
  const list = Object.entries(conditions).map(([type, status]) => ({
    type,
    status,
    message: 'why',
    lastTransitionTime: new Date(0).toISOString(),
  }));
  const stored = {
    metadata: { name: 'a', namespace: 'own', generation: 1, ...metadata },
    spec,
    status: { observedGeneration: 1, version: 'v1', conditions: list, ...status },
  };
  return operandOf(stored, 'own', 0);
}

const starterState = (id, starterHealth, rest) => ({
  id,
  starterHealth: { failingWakes: new Map(), ...starterHealth },
  ...rest,
});
const withoutTemporal = (id, minute = 0) =>
  starterState(id, { temporalDown: { since: minute * MINUTE, cause: 'refused' } });

function report(minutes, input, stored = AT_OLD) {
  const base = { namespace: 'own', operands: [addon()], starter: starterState('one'), ownVersion: '0.1.0' };
  return rollUp({ ...base, ...input }, stored, clock(minutes));
}

const DOWN = { Ready: 'False', Available: 'False', Degraded: 'True' };
const PROGRESSING = { Progressing: 'True AddonProgressing', Upgradeable: 'False AddonProgressing' };

test.each([
  ['a healthy addon', 60, addon(), {}],
  ['a node that reboots', 1.9, addon(DOWN), {}],
  ['an addon that stays down', 2, addon(DOWN), { ...degraded('AddonDegraded'), Available: 'False AddonUnavailable' }],
  ['one that never ran', 2, addon(DOWN, { status: { version: undefined } }), degraded('AddonDegraded')],
  ['an upgrade that was rolled back', 2, addon({ Stalled: 'True', Available: 'True' }), degraded('AddonFailed')],
  ['an upgrade', 19, addon({ Progressing: 'True', Available: 'False' }), PROGRESSING],
  [
    'an upgrade that never ends',
    20,
    addon({ Progressing: 'True' }),
    { ...PROGRESSING, Degraded: 'True AddonStuck', Upgradeable: 'False AddonProgressing::AddonStuck' },
  ],
  ['an addon down on another cluster', 2, addon(DOWN, { spec: { cluster: 'x' } }), { Degraded: 'True AddonDegraded' }],
  ['a lost cluster', 2, addon({ Ready: 'Unknown' }, { spec: { cluster: 'x' } }), { Degraded: 'True AddonUnreachable' }],
  ["a tenant's addon", 60, addon(DOWN, { namespace: 'tenant', generation: 2 }), {}],
  ['an ignored addon', 60, addon(DOWN, { annotations: { 'fitout.dev/cluster-operator': 'ignore' } }), {}],
  ['an edit not yet seen', 3.9, addon(undefined, { generation: 2 }), {}],
  ['an edit never seen', 4, addon(undefined, { generation: 2 }), degraded('WorkersNotResponding')],
  ["an addon kept by another's finalizer", 60, addon(DOWN, { generation: 2, deletionTimestamp: 'then' }), {}],
])('%s, at minute %d', (_name, minutes, operand, expected) => {
  expect(verdicts(report(minutes, { operands: [operand] }))).toEqual({ ...HEALTHY, ...expected });
});

describe('the operator itself', () => {
  const failing = starterState('one', { failingWakes: new Map([['addon/own/a', 0]]) });

  test.each([
    ['TemporalUnreachable', withoutTemporal('one')],
    ['SyncsFailing', failing],
  ])('is %s once that has lasted, with no addon at all, and recovers', (reason, starter) => {
    expect(verdicts(report(1, { starter, operands: [] }))).toEqual(HEALTHY);
    const stored = report(2, { starter, operands: [] });
    expect(verdicts(stored)).toEqual({ ...HEALTHY, ...degraded(reason) });
    expect(verdicts(report(2.1, {}, stored))).toEqual(HEALTHY);
  });

  test("a healthy starter keeps another's problem until it expires", () => {
    const stored = report(2, { starter: withoutTemporal('other') });
    expect(report(2.9, {}, stored)).toEqual(stored);
    expect(verdicts(report(3, {}, stored))).toEqual(HEALTHY);
    const renewed = report(2.6, { starter: withoutTemporal('other') }, stored);
    expect(report(3, {}, renewed).conditions).toEqual(stored.conditions);
  });

  test('a restart does not clear a problem that persists', () => {
    const outage = report(2, { starter: withoutTemporal('dead') });
    expect(report(9, { starter: withoutTemporal('one', 9) }, outage).conditions).toEqual(outage.conditions);
    const operands = [addon(undefined, { generation: 2 })];
    const idle = report(4, { operands });
    expect(report(0, { operands }, idle)).toEqual(idle);
  });

  test('Addons that cannot be read are Degraded, and their versions and related objects are kept', () => {
    const before = report(0);
    const starter = starterState('one', {}, { addonsUnreadable: { since: 0, cause: '403' } });
    const after = report(2, { starter, operands: undefined }, before);
    expect(verdicts(after)).toEqual({ ...HEALTHY, ...degraded('AddonsUnreadable') });
    expect([after.versions, after.relatedObjects]).toEqual([before.versions, before.relatedObjects]);
  });
});

describe('the version', () => {
  const release = { version: 'new', mayPublish: true };

  test.each([
    ['moves once the operands have', { release }, AT_OLD, 'new', 'False AsExpected'],
    ['waits for an operand', { release, operands: [addon({ Ready: 'False' })] }, AT_OLD, 'old', 'True Deploying'],
    ['waits for Temporal', { release, starter: withoutTemporal('one') }, AT_OLD, 'old', 'True Deploying'],
    [
      'waits for the delay after a start',
      { release: { ...release, mayPublish: false } },
      AT_OLD,
      'old',
      'True Deploying',
    ],
    ['stays without a release', {}, AT_OLD, 'old', 'False AsExpected'],
    ["is Fitout's own if there never was one", {}, {}, '0.1.0', 'False AsExpected'],
  ])('%s', (_name, input, stored, version, progressing) => {
    const status = report(1, input, stored);
    expect([operatorVersion(status), verdicts(status).Progressing]).toEqual([version, progressing]);
  });

  test('a starter waits before it publishes, defers to a newer one, and takes over again after five minutes', () => {
    const old = new ReleaseTracker('old');
    const next = (minutes, announced) => old.next({ extension: { release: announced } }, true, clock(minutes));
    expect(next(0, 'older')).toEqual({ version: 'old', mayPublish: false });
    expect(next(1, 'old')).toEqual({ version: 'old', mayPublish: true });
    expect(next(2, 'new')).toEqual({ version: 'new', mayPublish: false });
    expect(next(7, 'new')).toEqual({ version: 'old', mayPublish: true });
  });
});

test("the status depends on neither order nor time, keeps others' conditions, and stays short", () => {
  const operands = Array.from({ length: 30 }, (_, index) => addon(DOWN, { name: `a${index}` }));
  const foreign = { type: 'EvaluationConditionsDetected', status: 'False' };
  const first = report(2, { operands }, { ...AT_OLD, conditions: [foreign] });
  expect(report(9, { operands: operands.toReversed() }, first)).toEqual(first);
  expect(first.conditions).toContainEqual(foreign);
  expect(conditionOf(first, 'Degraded').message.split('\n').slice(10)).toEqual(['And 20 more.']);
  expect(first.relatedObjects[0]).toEqual({ group: '', resource: 'namespaces', name: 'own' });
});
