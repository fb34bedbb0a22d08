// Probation and the progress-based deadline, with default settings, on the state machine's model.
import { describe, expect, test } from 'vitest';
import { WorkflowModel } from '../support/workflow-model.js';

const SECOND = 1000;
const MINUTE = 60 * SECOND;

/** `good-1` has passed, and the upgrade has just been asked for. */
function upgrading(spec) {
  const model = new WorkflowModel();
  model.run(2 * MINUTE);
  model.trace = [];
  model.change(spec);
  return model;
}

const reports = ({ trace }) => trace.filter(({ step }) => step.type === 'report').map(({ step }) => step.status);
const holds = (status, wanted) => status.conditions.find(({ type }) => type === wanted).status === 'True';
const outcomes = ({ status }) => status.history.map(({ version, outcome }) => `${version} ${outcome}`);
const restored = ({ trace }) => trace.filter(({ step }) => step.type === 'restore').map(({ step }) => step.revision);
const ROLLED_BACK = { phase: 'Failed', reason: 'UpgradeRolledBack', version: 'good-1' };

describe('a new revision', () => {
  test.each(['good-2', 'instant'])('%s is Ready and pruned at once, and passes a minute later', (version) => {
    const model = upgrading({ version });
    const probationUntil = new Date(model.now + MINUTE + (version === 'instant' ? 0 : SECOND)).toISOString();
    model.run(59 * SECOND);
    expect(model).toMatchObject({ present: new Set([version]), progress: { lastHealthy: 1 } });
    expect(model.status).toMatchObject({ phase: 'Running', reason: 'Healthy', version, probationUntil });
    model.run(2 * SECOND);
    expect([model.status.probationUntil, model.progress.lastHealthy]).toEqual([undefined, 2]);
  });

  test('passes at its first healthy verdict if probation is 0s', () => {
    const model = upgrading({ version: 'crashlooping', probation: 0 });
    model.run(5 * SECOND);
    expect(model.progress.lastHealthy).toBe(2);
    expect(reports(model).filter(({ probationUntil }) => probationUntil)).toEqual([]);
  });

  test.each(['crashlooping', 'flapping', 'restarting'])('%s is Ready for a while, and is rolled back', (version) => {
    const model = upgrading({ version });
    model.run(4 * MINUTE);
    expect(model.status).toMatchObject({ version, probationRestarts: expect.any(Number) });
    model.run(5 * MINUTE);
    expect(model.status).toMatchObject({ ...ROLLED_BACK, message: expect.stringContaining('on probation') });
    expect(model.present).toEqual(new Set(['good-1']));
    expect(outcomes(model)).toEqual(['good-1 Healthy', `${version} Failed`]);

    model.change({ version: 'broken' });
    model.run(10 * MINUTE);
    model.signal({ type: 'rollback', revision: 2 });
    model.run(MINUTE);
    expect(restored(model)).toEqual([1, 1]);
  });

  test.each([MINUTE, 30 * MINUTE])('that restarts twice passes a probation of %i ms', (probation) => {
    const model = upgrading({ version: 'hesitant', probation });
    model.run(probation + 39 * SECOND);
    expect(model.progress.lastHealthy).toBe(1);
    model.run(2 * SECOND);
    expect([model.progress.lastHealthy, restored(model)]).toEqual([2, []]);
  });

  test('that fails with nothing to return to stays Failed in its healthy moments, until it stops flapping', () => {
    const model = new WorkflowModel();
    model.set({ flapping: true });
    model.run(10 * MINUTE);
    expect(model.status).toMatchObject({ phase: 'Failed', reason: 'Unhealthy', version: undefined });
    model.trace = [];
    model.run(10 * MINUTE);
    expect(reports(model).filter((status) => status.phase !== 'Failed' || !holds(status, 'Degraded'))).toEqual([]);

    model.set({ flapping: false });
    model.run(61 * SECOND);
    expect(model.status).toMatchObject({ phase: 'Running', version: 'good-1' });
    expect(holds(model.status, 'Degraded')).toBe(false);
  });

  test('begins its probation again after the loss of the database', () => {
    const model = upgrading({ version: 'restarting' });
    model.run(50 * SECOND);
    model.loseDatabase();
    model.run(15 * MINUTE);
    expect(model.status).toMatchObject(ROLLED_BACK);
  });

  test.each([
    ['suspended', (on) => ['change', { suspend: on }]],
    ['out of reach', (on) => ['set', { targetDown: on }]],
  ])('does not fail for the restarts of a time when it was %s', (_name, pause) => {
    const model = upgrading({ version: 'restarting' });
    const steps = [['run', 2 * MINUTE], pause(true), ['run', 60 * MINUTE], pause(false), ['run', MINUTE]];
    for (const [method, argument] of steps) model[method](argument);
    expect(restored(model)).toEqual([]);
    model.run(5 * MINUTE);
    expect(model.status).toMatchObject(ROLLED_BACK);
  });
});

describe('a revision that is replaced on probation', () => {
  test.each([
    ['healthy is a target', 'good-2', 10, [2], 'good-2'],
    ['after a restart that no check has seen is no target', 'restarting', 25, [1], 'good-1'],
    ['unhealthy is no target', 'crashlooping', 15, [1], 'good-1'],
    ['healthy, and that fails once restored, gives way to the one before', 'crashlooping', 5, [2, 1], 'good-1'],
  ])('%s', (_name, version, seconds, revisions, running) => {
    const model = upgrading({ version });
    model.run(seconds * SECOND);
    model.change({ version: 'broken' });
    model.run(30 * MINUTE);
    expect(restored(model)).toEqual(revisions);
    expect(model.status).toMatchObject({ ...ROLLED_BACK, version: running, probationUntil: undefined });
  });

  test('while it waits for a pod is a target if there is no other', () => {
    const model = new WorkflowModel();
    model.run(10 * SECOND);
    model.set({ blocked: true });
    model.change({ version: 'broken' });
    model.run(SECOND);
    model.set({ blocked: false });
    model.run(10 * MINUTE);
    expect(model.status).toMatchObject(ROLLED_BACK);
  });

  test.each(['refused', 'malformed'])('stays on probation if its successor is %s before any write', (version) => {
    const model = upgrading({ version: 'crashlooping' });
    model.run(5 * SECOND);
    model.change({ version });
    model.run(30 * MINUTE);
    expect(model).toMatchObject({ status: { version: 'good-1' }, present: new Set(['good-1']) });
  });
});

describe('the deadline', () => {
  test('lets a rollout that keeps advancing take longer than the timeout', () => {
    const model = upgrading({ version: 'slow' });
    model.run(14 * MINUTE);
    expect([model.progress.lastHealthy, restored(model)]).toEqual([2, []]);
    expect(reports(model).filter((status) => holds(status, 'Degraded'))).toEqual([]);
    expect(model.trace.filter(({ step }) => step.type === 'check').length).toBeLessThan(40);
  });

  test('runs from the last progress of a rollout that stalls', () => {
    const model = upgrading({ version: 'stalling' });
    model.run(10 * MINUTE - SECOND);
    expect(model.status.phase).toBe('Checking');
    model.run(MINUTE);
    expect(model.status).toMatchObject(ROLLED_BACK);
  });

  test('does not run while a dead node blocks the rollout, which turns the addon Degraded', () => {
    const model = upgrading({ version: 'good-2' });
    model.set({ blocked: true });
    model.run(60 * MINUTE);
    expect(model.status).toMatchObject({ phase: 'Checking', reason: 'NodeNotReady' });
    expect(holds(model.status, 'Degraded')).toBe(true);
    expect(model.trace.filter(({ step }) => step.type === 'check').length).toBeLessThan(140);

    model.world.blocked = false;
    model.run(30 * SECOND);
    expect(model.status).toMatchObject({ phase: 'Running', version: 'good-2' });
  });
});

describe('a revision that has passed', () => {
  test('turns Degraded when it flaps, stays so until it stops, and is not rolled back', () => {
    const model = upgrading({ version: 'good-2' });
    model.run(10 * MINUTE);
    model.set({ flapping: true });
    model.run(3 * MINUTE);
    expect(holds(model.status, 'Degraded')).toBe(true);
    model.trace = [];
    model.run(30 * MINUTE);
    expect(reports(model).filter((status) => !holds(status, 'Degraded'))).toEqual([]);
    expect(restored(model)).toEqual([]);

    model.set({ flapping: false });
    model.run(61 * SECOND);
    expect(holds(model.status, 'Degraded')).toBe(false);
  });

  test('forgets ill health once it has recovered', () => {
    const model = upgrading({});
    for (let blips = 0; blips < 10; blips++) {
      for (const podsDown of [true, false]) {
        model.set({ podsDown });
        model.run(MINUTE);
      }
    }
    expect(reports(model).filter((status) => holds(status, 'Degraded'))).toEqual([]);
  });
});
