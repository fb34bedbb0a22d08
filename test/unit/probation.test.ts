// Probation and the progress-based deadline, with default settings, on the state machine's model.
import { describe, expect, test } from 'vitest';
import { Simulation } from '../support/workflow-model.js';

const SECOND = 1000;
const MINUTE = 60 * SECOND;

/** `good-1` has passed, and the upgrade has just been asked for. */
function upgrading(spec) {
  const simulation = new Simulation();
  simulation.run(2 * MINUTE);
  simulation.trace = [];
  simulation.change(spec);
  return simulation;
}

const reports = ({ trace }) => trace.filter(({ step }) => step.type === 'report').map(({ step }) => step.status);
const holds = (status, wanted) => status.conditions.find(({ type }) => type === wanted).status === 'True';
const outcomes = ({ status }) => status.history.map(({ version, outcome }) => `${version} ${outcome}`);
const restored = ({ trace }) => trace.filter(({ step }) => step.type === 'restore').map(({ step }) => step.revision);
const ROLLED_BACK = { phase: 'Failed', reason: 'UpgradeRolledBack', version: 'good-1' };

describe('a new revision', () => {
  test.each(['good-2', 'instant'])('%s is Ready and pruned at once, and passes a minute later', (version) => {
    const simulation = upgrading({ version });
    const probationUntil = new Date(simulation.now + MINUTE + (version === 'instant' ? 0 : SECOND)).toISOString();
    simulation.run(59 * SECOND);
    expect(simulation).toMatchObject({ present: new Set([version]), progress: { lastHealthy: 1 } });
    expect(simulation.status).toMatchObject({ phase: 'Running', reason: 'Healthy', version, probationUntil });
    simulation.run(2 * SECOND);
    expect([simulation.status.probationUntil, simulation.progress.lastHealthy]).toEqual([undefined, 2]);
  });

  test('passes at its first healthy verdict if probation is 0s', () => {
    const simulation = upgrading({ version: 'crashlooping', probation: 0 });
    simulation.run(5 * SECOND);
    expect(simulation.progress.lastHealthy).toBe(2);
    expect(reports(simulation).filter(({ probationUntil }) => probationUntil)).toEqual([]);
  });

  test.each(['crashlooping', 'flapping', 'restarting'])('%s is Ready for a while, and is rolled back', (version) => {
    const simulation = upgrading({ version });
    simulation.run(4 * MINUTE);
    expect(simulation.status).toMatchObject({ version, probationRestarts: expect.any(Number) });
    simulation.run(5 * MINUTE);
    expect(simulation.status).toMatchObject({ ...ROLLED_BACK, message: expect.stringContaining('on probation') });
    expect(simulation.present).toEqual(new Set(['good-1']));
    expect(outcomes(simulation)).toEqual(['good-1 Healthy', `${version} Failed`]);

    simulation.change({ version: 'broken' });
    simulation.run(10 * MINUTE);
    simulation.signal({ type: 'rollback', revision: 2 });
    simulation.run(MINUTE);
    expect(restored(simulation)).toEqual([1, 1]);
  });

  test.each([MINUTE, 30 * MINUTE])('that restarts twice passes a probation of %i ms', (probation) => {
    const simulation = upgrading({ version: 'hesitant', probation });
    simulation.run(probation + 39 * SECOND);
    expect(simulation.progress.lastHealthy).toBe(1);
    simulation.run(2 * SECOND);
    expect([simulation.progress.lastHealthy, restored(simulation)]).toEqual([2, []]);
  });

  test('that fails with nothing to return to stays Failed in its healthy moments, until it stops flapping', () => {
    const simulation = new Simulation();
    simulation.set({ flapping: true });
    simulation.run(10 * MINUTE);
    expect(simulation.status).toMatchObject({ phase: 'Failed', reason: 'Unhealthy', version: undefined });
    simulation.trace = [];
    simulation.run(10 * MINUTE);
    expect(reports(simulation).filter((status) => status.phase !== 'Failed' || !holds(status, 'Degraded'))).toEqual([]);

    simulation.set({ flapping: false });
    simulation.run(61 * SECOND);
    expect(simulation.status).toMatchObject({ phase: 'Running', version: 'good-1' });
    expect(holds(simulation.status, 'Degraded')).toBe(false);
  });

  test('begins its probation again after the loss of the database', () => {
    const simulation = upgrading({ version: 'restarting' });
    simulation.run(50 * SECOND);
    simulation.loseDatabase();
    simulation.run(15 * MINUTE);
    expect(simulation.status).toMatchObject(ROLLED_BACK);
  });

  test.each([
    ['suspended', (on) => ['change', { suspend: on }]],
    ['out of reach', (on) => ['set', { targetDown: on }]],
  ])('does not fail for the restarts of a time when it was %s', (_name, pause) => {
    const simulation = upgrading({ version: 'restarting' });
    const steps = [['run', 2 * MINUTE], pause(true), ['run', 60 * MINUTE], pause(false), ['run', MINUTE]];
    for (const [method, argument] of steps) simulation[method](argument);
    expect(restored(simulation)).toEqual([]);
    simulation.run(5 * MINUTE);
    expect(simulation.status).toMatchObject(ROLLED_BACK);
  });
});

describe('a revision that is replaced on probation', () => {
  test.each([
    ['healthy is a target', 'good-2', 10, [2], 'good-2'],
    ['after a restart that no check has seen is no target', 'restarting', 25, [1], 'good-1'],
    ['unhealthy is no target', 'crashlooping', 15, [1], 'good-1'],
    ['healthy, and that fails once restored, gives way to the one before', 'crashlooping', 5, [2, 1], 'good-1'],
  ])('%s', (_name, version, seconds, revisions, running) => {
    const simulation = upgrading({ version });
    simulation.run(seconds * SECOND);
    simulation.change({ version: 'broken' });
    simulation.run(30 * MINUTE);
    expect(restored(simulation)).toEqual(revisions);
    expect(simulation.status).toMatchObject({ ...ROLLED_BACK, version: running, probationUntil: undefined });
  });

  test('while it waits for a pod is a target if there is no other', () => {
    const simulation = new Simulation();
    simulation.run(10 * SECOND);
    simulation.set({ blocked: true });
    simulation.change({ version: 'broken' });
    simulation.run(SECOND);
    simulation.set({ blocked: false });
    simulation.run(10 * MINUTE);
    expect(simulation.status).toMatchObject(ROLLED_BACK);
  });

  test.each(['refused', 'malformed'])('stays on probation if its successor is %s before any write', (version) => {
    const simulation = upgrading({ version: 'crashlooping' });
    simulation.run(5 * SECOND);
    simulation.change({ version });
    simulation.run(30 * MINUTE);
    expect(simulation).toMatchObject({ status: { version: 'good-1' }, present: new Set(['good-1']) });
  });
});

describe('the deadline', () => {
  test('lets a rollout that keeps advancing take longer than the timeout', () => {
    const simulation = upgrading({ version: 'slow' });
    simulation.run(14 * MINUTE);
    expect([simulation.progress.lastHealthy, restored(simulation)]).toEqual([2, []]);
    expect(reports(simulation).filter((status) => holds(status, 'Degraded'))).toEqual([]);
    expect(simulation.trace.filter(({ step }) => step.type === 'check').length).toBeLessThan(40);
  });

  test('runs from the last progress of a rollout that stalls', () => {
    const simulation = upgrading({ version: 'stalling' });
    simulation.run(10 * MINUTE - SECOND);
    expect(simulation.status.phase).toBe('Checking');
    simulation.run(MINUTE);
    expect(simulation.status).toMatchObject(ROLLED_BACK);
  });

  test('does not run while a dead node blocks the rollout, which turns the addon Degraded', () => {
    const simulation = upgrading({ version: 'good-2' });
    simulation.set({ blocked: true });
    simulation.run(60 * MINUTE);
    expect(simulation.status).toMatchObject({ phase: 'Checking', reason: 'NodeNotReady' });
    expect(holds(simulation.status, 'Degraded')).toBe(true);
    expect(simulation.trace.filter(({ step }) => step.type === 'check').length).toBeLessThan(140);

    simulation.world.blocked = false;
    simulation.run(30 * SECOND);
    expect(simulation.status).toMatchObject({ phase: 'Running', version: 'good-2' });
  });
});

describe('a revision that has passed', () => {
  test('turns Degraded when it flaps, stays so until it stops, and is not rolled back', () => {
    const simulation = upgrading({ version: 'good-2' });
    simulation.run(10 * MINUTE);
    simulation.set({ flapping: true });
    simulation.run(3 * MINUTE);
    expect(holds(simulation.status, 'Degraded')).toBe(true);
    simulation.trace = [];
    simulation.run(30 * MINUTE);
    expect(reports(simulation).filter((status) => !holds(status, 'Degraded'))).toEqual([]);
    expect(restored(simulation)).toEqual([]);

    simulation.set({ flapping: false });
    simulation.run(61 * SECOND);
    expect(holds(simulation.status, 'Degraded')).toBe(false);
  });

  test('forgets ill health once it has recovered', () => {
    const simulation = upgrading({});
    for (let blips = 0; blips < 10; blips++) {
      for (const podsDown of [true, false]) {
        simulation.set({ podsDown });
        simulation.run(MINUTE);
      }
    }
    expect(reports(simulation).filter((status) => holds(status, 'Degraded'))).toEqual([]);
  });
});
