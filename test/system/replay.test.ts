import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { replay } from '../support/histories.js';
import { configMap, inline } from '../support/objects.js';
import { startProxy } from '../support/proxy.js';
import { useRig } from '../support/rig.js';
import { eventually, query } from '../support/wait.js';

const rig = useRig({ operator: false });

async function replayFailures(addons) {
  const runsOf = async (addon) => (await addon.histories()).map((history) => ({ workflowId: addon.id, history }));
  return replay((await Promise.all(addons.map(runsOf))).flat());
}

test('a run replays although a signal came during an activity, and the management cluster was slow after it', async () => {
  const proxy = await startProxy(rig, rig.management);
  const operator = rig.launch('run', ['--kubeconfig', proxy.kubeconfigPath]);
  const held = proxy.delay(({ method, url }) => method === 'PATCH' && /slow\/configmaps\/app(?!.*dryRun)/.test(url));
  const addon = await rig.addon('slow', { source: inline(configMap('app')), health: { probation: '3s' } });
  const passOn = await held;
  const lastEvent = async () => (await addon.histories()).at(-1).events.at(-1);
  await addon.workflow.signal('wake');
  await eventually(async () => expect((await lastEvent()).workflowTaskCompletedEventAttributes).toBeTruthy());

  // The apply's own last write to the ledger passes. The next, which begins probation, takes so long that the workflow
  // task is renewed, and probation is over by the time that it ends.
  let writes = 0;
  const recording = proxy.delay(({ method, url }) => method === 'PUT' && url.includes('.ledger') && ++writes === 2);
  passOn();
  const record = await recording;
  await sleep(5500);
  record();
  await addon.passes('v1');

  expect(await replayFailures([addon])).toEqual([]);
  await operator.stop();
});

test('a run replays although queries were waiting for a worker when its timer fired', async () => {
  const first = rig.launch('run');
  const spec = { source: inline(configMap('app')), health: { probation: '8s' } };
  // The new worker may take an addon's task before its queries, so one addon would not always meet the case.
  const addons = await Promise.all([...'abcdefghijkl'].map((name) => rig.addon(`queried-${name}`, spec)));
  for (const addon of addons) {
    await eventually(async () => {
      const { events } = (await addon.histories()).at(-1);
      expect(events.some((event) => event.timerStartedEventAttributes)).toBe(true);
    });
  }
  await first.stop();

  // Each query waits for a worker. The history that comes with it then ends in a timer that no task has handled.
  const { workflowService, options } = rig.temporalClient;
  for (const { id } of addons) {
    await workflowService.resetStickyTaskQueue({ namespace: options.namespace, execution: { workflowId: id } });
  }
  const queries = Promise.allSettled(addons.flatMap(({ workflow }) => [1, 2, 3].map(() => workflow.query('status'))));
  // Every probation that has begun ends meanwhile.
  await sleep(9000);
  rig.launch('run');
  for (const { reason } of await queries) if (reason) expect(reason.message).toContain('Send the query again');

  await Promise.all(addons.map((addon) => addon.passes('v1')));
  expect(await replayFailures(addons)).toEqual([]);
  for (const { workflow } of addons) expect(await query(workflow)).toMatchObject({ phase: 'Running' });
});
