import { beforeAll, describe, expect, test } from 'vitest';
import { startClosingGate } from '../support/closing-gate.js';
import { configMap, inline } from '../support/objects.js';
import { useRig } from '../support/rig.js';
import { SetHandle } from '../support/set.js';
import { eventually, throughout } from '../support/wait.js';

const rig = useRig({ operator: false });
const source = inline(configMap('app'));
let gate;

beforeAll(async () => {
  gate = await startClosingGate(rig);
  rig.launch('starter');
  rig.launch('worker', [], gate.env);
});

/** Each of these brings a workflow to the last task of a run, and keeps that task open. */
const closing = {
  async 'a busy set'(name) {
    await rig.register(name, rig.management.cluster.kubeconfig, { labels: { set: name } });
    const set = await SetHandle.create(rig, name, { template: { source } });
    await set.reaches('Complete');
    const hold = gate.hold(set.id);
    let changes = 0;
    await eventually(async () => {
      if (hold.isHolding()) return;
      await rig.management.patch(set.kind, set.key, { metadata: { annotations: { change: String(++changes) } } });
      expect(hold.isHolding()).toBe(true);
    });
    return { handle: set, hold, upgrade: (version) => set.template({ version }) };
  },

  async 'an addon at rest'(name) {
    const addon = await rig.addon(name, { source, health: { interval: '1s' } });
    const hold = gate.hold(addon.id);
    await eventually(() => expect(hold.isHolding()).toBe(true));
    return { handle: addon, hold, upgrade: (version) => addon.patch({ version }) };
  },
};

const startOf = ([event]) => event.workflowExecutionStartedEventAttributes;
const signalOf = (event) => event.workflowExecutionSignaledEventAttributes?.signalName;
const failedToClose = (event) => event.workflowTaskFailedEventAttributes?.failure?.message === 'UnhandledCommand';

async function eventsOf({ id }, runId) {
  return (await rig.temporalClient.workflow.getHandle(id, runId).fetchHistory()).events;
}

describe.concurrent.each([
  ['a busy set', 'set', 'Complete'],
  ['an addon at rest', 'addon', 'Running'],
])('while %s continues as new', (subject, name, phase) => {
  test('a wake-up waits for the next run, so Temporal does not refuse a signal', async () => {
    const { handle, hold, upgrade } = await closing[subject](`${name}-changed`);
    const { runId } = await handle.workflow.describe();
    const currentRun = async () => (await handle.workflow.describe()).runId;

    // The starter has time to send a wake-up into the open task. That would fail the task, and the worker's second
    // attempt at it is held too. Temporal refuses every signal for as long as that attempt lasts.
    await upgrade('v2');
    await throughout(1500, async () => expect(await currentRun()).toBe(runId));
    hold.release();
    await eventually(async () => expect(hold.isHolding() || (await currentRun()) !== runId).toBe(true));
    await handle.signal('nonesuch');
    hold.open();

    await handle.hasEvent({ reason: 'SignalRejected', message: expect.stringContaining('nonesuch') });
    await handle.reaches(phase, { version: 'v2' });
    expect((await eventsOf(handle, runId)).filter(failedToClose)).toEqual([]);
    await eventually(async () => {
      const runs = await handle.histories();
      const next = runs.findIndex(({ events }) => startOf(events).continuedExecutionRunId === runId);
      expect(runs.slice(next).flatMap(({ events }) => events.map(signalOf))).toContain('wake');
    });
  });

  test('a signal is accepted and obeyed, and the run ends with the next workflow task', async () => {
    const { handle, hold } = await closing[subject](`${name}-signalled`);
    const { runId } = await handle.workflow.describe();
    await handle.workflow.signal('upgrade', 'v2');
    hold.open();
    await handle.reaches(phase, { version: 'v2' });

    // A run that went on after failing to close would refuse signals during each of its remaining tasks.
    const events = await eventsOf(handle, runId);
    const after = events.slice(events.findIndex(failedToClose));
    expect(after.filter((event) => event.workflowTaskCompletedEventAttributes)).toHaveLength(1);
    expect(after.at(-1).workflowExecutionContinuedAsNewEventAttributes).toBeTruthy();
  });
});
