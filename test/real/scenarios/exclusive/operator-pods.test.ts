import { expect, test } from 'vitest';
import { eventually, PATIENT, RealAddon, STRICT } from '../../support/addon.js';
import { chartVersions, hookJob } from '../../support/chart.js';
import { helm, kube, kubectl, livePods } from '../../support/cluster.js';
import { inNamespace, service, workload } from '../../support/workloads.js';

const operatorPods = () => livePods('fitout-system', 'app.kubernetes.io/name=fitout');
const uidsOf = (pods) => pods.map(({ metadata }) => metadata.uid);

test("Fitout's pods have not restarted in any scenario", async () => {
  const restarts = (await operatorPods()).map(({ status }) => status.containerStatuses[0].restartCount);
  expect(restarts).toEqual([0, 0, 0]);
});

test("a rollback is finished by new pods when all of Fitout's are replaced in the middle of it", async (context) => {
  // The hook holds the rollback open until the test creates the workload `gate`.
  const hook = hookJob(
    'hold',
    'pre-rollback',
    'until timeout 5 wget -q -O- http://gate.default:8080/version; do sleep 1; done',
  );
  const source = await chartVersions('replaced', {
    v1: [hook, workload('DaemonSet', 'v1')],
    v2: [hook, workload('DaemonSet', 'v2', { script: 'exit 1' })],
  });
  const addon = await RealAddon.install(context, 'replaced', { source });
  await addon.patch({ version: 'v2', health: STRICT });
  await addon.reaches('RollingBack');
  // The hook must not run out of time while there is no operator.
  await addon.patch({ health: PATIENT });
  await eventually(async () => {
    expect(await livePods('replaced', 'job-name=hold')).toMatchObject([{ status: { phase: 'Running' } }]);
  });

  const before = await operatorPods();
  const names = before.map(({ metadata }) => metadata.name);
  await kubectl(['delete', 'pod', '--namespace=fitout-system', '--grace-period=1', ...names]);
  expect(await addon.status()).toMatchObject({ phase: 'RollingBack' });
  expect((await kube.get('DaemonSet', 'replaced/app')).spec.template.metadata.labels.version).toBe('v2');

  await kube.apply(...inNamespace('default', [workload('Deployment', 'v1', { name: 'gate' }), service('gate', 8080)]));
  const { history } = await addon.isRolledBackFrom('v2');
  expect(history.map(({ version }) => version)).toEqual(['v1', 'v2']);
  const after = uidsOf(await operatorPods());
  expect(after).toHaveLength(before.length);
  expect(after.filter((uid) => uidsOf(before).includes(uid))).toEqual([]);
});

test('uninstalling the chart ends its pods, and leaves an addon running', async (context) => {
  const source = await chartVersions('left', { v1: [workload('Deployment', 'v1')] });
  const addon = await RealAddon.install(context, 'left', { source });
  const before = await addon.runsOnly('v1');

  await helm(['uninstall', 'fitout', '--namespace=fitout-system', '--wait']);
  await eventually(async () => expect(await kube.list('Pod', 'fitout-system')).toEqual([]));
  expect((await addon.get()).metadata.deletionTimestamp).toBeUndefined();
  expect(uidsOf(await addon.runsOnly('v1'))).toEqual(uidsOf(before));
});
