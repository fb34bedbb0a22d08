import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { hasPassed, revisionOf } from '../../src/api/progress.js';
import { PHASES } from '../../src/api/status.js';
import { Simulation, UNDISTURBED } from '../support/workflow-model.js';

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;
const CALM = {
  targetDown: false,
  homeDown: false,
  podsDown: false,
  refusing: false,
  dependency: false,
  ...UNDISTURBED,
};
const GOOD = ['good-1', 'good-2', 'good-3', 'instant'];
/** These need time, and then work. */
const LATE = ['slow', 'hesitant'];
const BAD = ['broken', 'crashlooping', 'restarting', 'stalling'];
const settings = { seed: 20_300_101, numRuns: 400 };

const call = (method, ...args) => fc.tuple(fc.constant(method), ...args);
const toggle = (method, ...names) =>
  call(
    method,
    fc.tuple(fc.constantFrom(...names), fc.boolean()).map(([name, on]) => ({ [name]: on })),
  );
const passing = [
  call('run', fc.constantFrom(1000, MINUTE, 6 * MINUTE, 20 * MINUTE)),
  call('run', fc.constant(MINUTE), fc.integer({ min: 1, max: 6 })),
];
const mishaps = [toggle('set', 'targetDown', 'homeDown'), call('continueAsNew'), call('loseDatabase')];
const anyVersion = fc.constantFrom(...GOOD, ...LATE, ...BAD, 'refused', 'partial', 'malformed', 'missing');
const anyEvents = fc.array(
  fc.oneof(
    ...passing,
    ...passing,
    ...passing,
    call('change', fc.record({ version: anyVersion })),
    call('change', fc.record({ version: anyVersion })),
    fc.oneof(...mishaps),
    fc.oneof(toggle('set', 'podsDown', 'refusing', 'dependency'), toggle('change', 'suspend', 'rollback')),
    toggle('set', 'drifted', 'contested', 'blocked'),
    call(
      'signal',
      fc.oneof(
        fc.record({ type: fc.constantFrom('retry', 'rollback', 'reconcile', 'wake') }),
        fc.record({ type: fc.constant('upgrade'), version: anyVersion }),
      ),
    ),
  ),
  { maxLength: 50, size: 'max' },
);

function play(events) {
  const simulation = new Simulation();
  for (const [method, ...args] of events) simulation[method](...args);
  return simulation;
}

function calm(simulation) {
  simulation.set(CALM);
  simulation.run(MINUTE);
  simulation.change({ suspend: false });
}

const taken = (simulation, ...types) => simulation.trace.filter(({ step }) => types.includes(step.type));
const condition = ({ status }, wanted) => status.conditions.find(({ type }) => type === wanted)?.status;

describe('whatever has happened', () => {
  test('retries are bounded, and then nothing more is written', () => {
    fc.assert(
      fc.property(anyEvents, fc.boolean(), (events, refusing) => {
        const simulation = play(events);
        calm(simulation);
        simulation.set({ refusing });
        simulation.trace = [];
        simulation.run(HOUR);
        for (const type of ['apply', 'restore']) {
          const refusals = taken(simulation, type).filter(({ outcome }) => outcome.fault?.faultClass === 'refusal');
          expect(refusals.length).toBeLessThanOrEqual(simulation.spec.maxRetries + 1);
        }
        expect(['Running', 'Failed', 'InvalidConfig']).toContain(simulation.status.phase);

        simulation.trace = [];
        simulation.run(HOUR);
        expect(taken(simulation, 'apply', 'restore', 'prune', 'withdraw', 'record', 'edit')).toEqual([]);
      }),
      settings,
    );
  });

  test('every phase has a way out: good inputs, a retry, or deletion', () => {
    const seen = new Set();
    fc.assert(
      fc.property(anyEvents, fc.constantFrom('inputs', 'retry', 'deletion'), (events, way) => {
        const simulation = play(events);
        seen.add(simulation.status?.phase);
        calm(simulation);
        if (way === 'deletion') simulation.delete();
        else if (way === 'retry' && GOOD.includes(simulation.spec.version)) simulation.signal({ type: 'retry' });
        else simulation.change({ version: 'good-new' });
        simulation.run(MINUTE);

        if (way === 'deletion') {
          seen.add(simulation.status.phase);
          expect(simulation).toMatchObject({ finished: true, present: new Set() });
        } else {
          const { version } = simulation.spec;
          expect(simulation).toMatchObject({
            status: { phase: 'Running', version, retryCount: 0 },
            present: new Set([version]),
          });
          expect(condition(simulation, 'Ready')).toBe('True');
        }
      }),
      { ...settings, numRuns: 1500 },
    );
    expect(PHASES.filter((phase) => !seen.has(phase))).toEqual([]);
  });

  test('doubt never deletes: each removal and rollback has its proof', () => {
    fc.assert(
      fc.property(anyEvents, (events) => {
        const simulation = play(events);
        expect(taken(simulation, 'uninstall', 'forget')).toEqual([]);
        for (const { progress, state } of taken(simulation, 'prune')) {
          expect(progress.current).toMatchObject({ applied: true, verdict: 'Healthy' });
          expect(state.health.healthy).toBe(true);
        }
        for (const { progress } of taken(simulation, 'withdraw')) {
          expect(progress.failure.refusals).toBeDefined();
          expect(progress.revisions.filter(({ appliedAt }) => appliedAt)).toEqual([]);
        }
        for (const { progress, step } of taken(simulation, 'restore')) {
          const { current, hold } = progress;
          expect(revisionOf(progress, step.revision).healthyAt).toBeDefined();
          if (hold || (current.restored && current.revision === step.revision)) continue;
          expect(revisionOf(progress, current.revision).healthyAt).toBeUndefined();
          expect(current.verdict === 'Failed' || !current.applied).toBe(true);
        }
      }),
      settings,
    );
  });

  test('a revision passes only after a whole probation with no restart, or when it is replaced in good health', () => {
    const seen = new Set();
    fc.assert(
      fc.property(anyEvents, (events) => {
        const { trace } = play(events);
        for (const { step, state, progress, now } of trace) {
          const conclusion = step.onReplace ?? step.conclusion;
          if (conclusion?.type !== 'passed' || hasPassed(revisionOf(progress, conclusion.revision))) continue;
          seen.add(step.type);
          const { version } = revisionOf(progress, conclusion.revision);
          if (conclusion.early && progress.lastHealthy === undefined) expect(state.health.failing).toBe(false);
          else expect(state.health.healthy).toBe(true);
          if (conclusion.early) {
            expect(state.health.podCounts.app.restarts).toBe(0);
          } else {
            expect(now - Date.parse(progress.current.probationSince)).toBeGreaterThanOrEqual(MINUTE);
            expect(BAD).not.toContain(version);
          }
        }
      }),
      settings,
    );
    expect([...seen].sort()).toEqual(['apply', 'record', 'restore']);
  });

  test('a bad version does not stay once a good one has passed, even if it was replaced in a healthy moment', () => {
    fc.assert(
      fc.property(anyEvents, (events) => {
        const simulation = play([['run', 2 * MINUTE], ...events]);
        calm(simulation);
        simulation.change({ rollback: true });
        simulation.run(2 * HOUR);
        // Only a user's hold, or a rollback that has itself failed, may leave it there.
        if (simulation.progress.hold || simulation.progress.rollbackFailure) return;
        expect(BAD).not.toContain(simulation.currentVersion());
      }),
      settings,
    );
  });

  test('drift is repaired in the end, and repairs that are undone back off', () => {
    fc.assert(
      fc.property(anyEvents, (events) => {
        const simulation = play([['run', 2 * MINUTE], ...events]);
        calm(simulation);
        simulation.set({ drifted: true });
        simulation.run(10 * MINUTE);
        expect(simulation.world.drifted).toBe(false);

        simulation.change({ version: 'good-new' });
        simulation.run(2 * MINUTE);
        simulation.trace = [];
        for (let edits = 0; edits < 30; edits++) {
          simulation.set({ contested: true });
          simulation.run(1000);
        }
        const repairs = simulation.trace.filter(({ outcome }) => outcome.value?.drift?.[0]?.action === 'Repaired');
        expect(repairs.length).toBeLessThanOrEqual(6);
        expect(simulation.status).toMatchObject({ phase: 'Running', version: 'good-new' });
        expect(condition(simulation, 'Drifted')).toBe('True');
      }),
      { ...settings, numRuns: 100 },
    );
  });

  test('Ready is true only for the wanted version, applied and healthy', () => {
    fc.assert(
      fc.property(anyEvents, (events) => {
        for (const { step, state, progress } of taken(play(events), 'report')) {
          if (condition(step, 'Ready') !== 'True') continue;
          expect(step.status.version).toBe(state.facts.version);
          expect(progress.current).toMatchObject({ revision: step.status.revision, applied: true, verdict: 'Healthy' });
          expect(state.health.healthy).toBe(true);
        }
      }),
      settings,
    );
  });
});

test('outages, restarts, slow pods, dead nodes and drift never spend a retry, fail or roll back', () => {
  const upgrade = call('change', fc.record({ version: fc.constantFrom(...GOOD, ...LATE) }));
  const noise = toggle('set', 'drifted', 'contested', 'blocked');
  fc.assert(
    fc.property(
      fc.array(fc.oneof(...passing, ...mishaps, upgrade, noise), { maxLength: 40, size: 'max' }),
      (events) => {
        const simulation = play(events);
        expect(taken(simulation, 'restore', 'withdraw')).toEqual([]);
        const reports = taken(simulation, 'report').map(({ step }) => step.status);
        expect(reports.filter(({ phase, retryCount }) => phase === 'Failed' || retryCount > 0)).toEqual([]);
      },
    ),
    settings,
  );
});

describe('timers', () => {
  test('the wait between retries doubles up to its cap, and wake-ups do not shorten it', () => {
    const simulation = play([['change', { version: 'refused', maxRetries: 7 }]]);
    for (let second = 0; second < 1500; second++) {
      simulation.signal({ type: 'wake' });
      simulation.run(1000);
    }
    const times = taken(simulation, 'apply').map(({ now }) => now / 1000);
    expect(times.slice(1).map((time, index) => time - times[index])).toEqual([15, 30, 60, 120, 240, 300, 300]);
    expect(simulation.status).toMatchObject({ phase: 'Failed', reason: 'RetriesExhausted', retryCount: 7 });
  });

  test.each([
    ['an outage', (on) => ['set', { targetDown: on }]],
    ['an outage of the management cluster', (on) => ['set', { homeDown: on }]],
    ['suspension', (on) => ['change', { suspend: on }]],
  ])('%s stops the health deadline, and does not restart it', (_name, pause) => {
    const simulation = play([
      ['run', MINUTE],
      ['change', { version: 'broken' }],
      ['run', 3 * MINUTE],
      pause(true),
      ['run', HOUR],
      pause(false),
      ['run', 1.5 * MINUTE],
    ]);
    expect(simulation.status.phase).toBe('Checking');
    simulation.run(2 * MINUTE);
    expect(simulation.status).toMatchObject({ phase: 'Failed', reason: 'UpgradeRolledBack', version: 'good-1' });
  });

  test('a failure is remembered even if its inputs could not be read at the deadline', () => {
    const steps = ['broken', 'missing', 'broken'].flatMap((version) => [
      ['change', { version }],
      ['run', version === 'missing' ? 10 * MINUTE : MINUTE],
    ]);
    const simulation = play([['run', MINUTE], ...steps]);
    expect(simulation.status).toMatchObject({ phase: 'Failed', reason: 'UpgradeRolledBack' });
    expect(taken(simulation, 'apply')).toHaveLength(2);
  });

  test('inputs that vanish for a moment do not roll back an upgrade that is between retries', () => {
    const simulation = play([
      ['run', MINUTE],
      ['change', { version: 'partial' }],
      ['run', 1000],
      ['change', { version: 'missing' }],
      ['run', MINUTE],
    ]);
    expect([simulation.status.phase, taken(simulation, 'restore')]).toEqual(['InvalidConfig', []]);
  });

  test('a bad upgrade is still rolled back when the inputs break during it', () => {
    const simulation = play([
      ['run', MINUTE],
      ['change', { version: 'broken' }],
      ['run', MINUTE],
      ['change', { version: 'malformed' }],
      ['run', 10 * MINUTE],
    ]);
    expect(simulation).toMatchObject({ status: { phase: 'InvalidConfig' }, present: new Set(['good-1']) });
  });
});

describe('at rest', () => {
  function settled() {
    const simulation = play([['run', 2 * MINUTE]]);
    simulation.trace = [];
    return simulation;
  }
  const work = ({ trace }) => trace.map(({ step }) => step.type).filter((type) => type !== 'wait');

  test('each turn of the health timer takes one activity', () => {
    const simulation = settled();
    simulation.run(15 * MINUTE);
    expect(work(simulation)).toEqual(['checkup', 'checkup', 'checkup']);
  });

  test.each([
    ['an edit', { spec: { version: 'good-2' }, generation: 2 }, { phase: 'Running', version: 'good-2' }],
    ['an overwritten status', { status: { phase: 'Failed' } }, { phase: 'Running', version: 'good-1' }],
    ['ill health', { world: { podsDown: true } }, { phase: 'Checking' }],
    ['an outage', { world: { targetDown: true } }, { reason: 'ClusterUnreachable' }],
  ])('the timer finds %s that woke nobody', (_, { spec, world, ...rest }, status) => {
    const simulation = settled();
    Object.assign(simulation.spec, spec);
    Object.assign(simulation.world, world);
    Object.assign(simulation, rest).run(5 * MINUTE);
    expect(simulation.status).toMatchObject(status);
  });

  test('the timer finds a deletion that woke nobody', () => {
    const simulation = settled();
    Object.assign(simulation, { deleting: true }).run(5 * MINUTE);
    expect(simulation).toMatchObject({ finished: true, present: new Set() });
  });
});
