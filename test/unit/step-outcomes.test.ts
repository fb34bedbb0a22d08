import { describe, expect, test } from 'vitest';
import { outcomeOrWaiting } from '../../src/activities/run-activity.js';
import { outcomeOfStep } from '../../src/workflows/steps.js';

describe.each(['HookRunning', 'Removing'])('an activity that waits with the reason %s', (reason) => {
  const waiting = { reason, message: 'Not yet.' };
  const addon = { kind: 'addon', key: 'ns/name', uid: 'uid' };
  const step = { type: 'uninstall' };

  test('returns that as a result', () => {
    const outcome = outcomeOrWaiting({ ...addon, acceptsWaiting: true }, { value: { waiting } });
    expect(outcome).toEqual({ waiting });
    expect(outcomeOfStep(step, outcome)).toEqual({ type: 'waiting', step, waiting });
  });

  test("gives a workflow of 0.1.0 an outage, which today's workflow reads as waiting when it replays that run", () => {
    const outcome = outcomeOrWaiting(addon, { value: { waiting } });
    expect(outcome).toEqual({ fault: { faultClass: 'outage', ...waiting } });
    expect(outcomeOfStep(step, outcome)).toEqual({ type: 'waiting', step, waiting });
  });
});
