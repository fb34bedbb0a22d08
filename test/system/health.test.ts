import { describe, expect, test } from 'vitest';
import { freePort } from '../../src/sandbox/ports.js';
import { deployment, inline, job, namespace, widget, widgetCrd, workload } from '../support/objects.js';
import { useRig } from '../support/rig.js';
import { eventually, throughout } from '../support/wait.js';

const rig = useRig();
const setReady = (pod, status) =>
  rig.management.patch(
    'Pod',
    pod.metadata,
    { status: { conditions: [{ type: 'Ready', status, lastTransitionTime: new Date().toISOString() }] } },
    { subresource: 'status' },
  );

describe.concurrent('health', () => {
  test.each([
    ['ImagePullBackOff', deployment('app', { image: 'app:unpullable' }), /pod app-\S+.*app:unpullable/, 'stopped'],
    ['CrashLoopBackOff', workload('DaemonSet', 'app', { image: 'app:crashing' }), /pod app-\S+.*main/, 'stopped'],
    [
      'Unschedulable',
      workload('StatefulSet', 'app', { pod: { nodeSelector: { a: 'b' } } }),
      /pod app-0.*0\/2 nodes/,
      'starting',
    ],
  ])('names the pod and its cause: %s', async (reason, object, message, state) => {
    const addon = await rig.addon(reason.toLowerCase(), { source: inline(object) });
    const status = await addon.reaches('Checking', {
      reason,
      Available: 'False',
      Degraded: 'False',
      Progressing: 'True',
    });
    expect(status.message).toMatch(message);
    expect(status.workloads[0].pods[state]).not.toEqual([]);
  });

  test.each(['Deployment', 'DaemonSet', 'StatefulSet'])('names the quota that stops a %s', async (kind) => {
    const name = `quota-${kind.toLowerCase()}`;
    await rig.management.apply(namespace(name), {
      apiVersion: 'v1',
      kind: 'ResourceQuota',
      metadata: { name: 'small', namespace: name },
      spec: { hard: { pods: '0' } },
    });
    await eventually(async () =>
      expect((await rig.management.get('ResourceQuota', `${name}/small`)).status.hard).toBeDefined(),
    );
    const addon = await rig.addon(name, { source: inline(workload(kind, 'app')) });
    expect((await addon.reaches('Checking', { reason: 'QuotaExceeded' })).message).toContain('small');
  });

  test.each([
    ['recreate', deployment('app', { replicas: 2, strategy: { type: 'Recreate' } }), 2],
    [
      'surge',
      workload('DaemonSet', 'app', { updateStrategy: { rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } } }),
      2,
    ],
    ['daemon-on-delete', workload('DaemonSet', 'app', { updateStrategy: { type: 'OnDelete' } }), 0],
    ['set-on-delete', workload('StatefulSet', 'app', { replicas: 2, updateStrategy: { type: 'OnDelete' } }), 0],
    [
      'partition',
      workload('StatefulSet', 'app', { replicas: 3, updateStrategy: { rollingUpdate: { partition: 2 } } }),
      1,
    ],
    ['parallel', workload('StatefulSet', 'app', { replicas: 2, podManagementPolicy: 'Parallel', delay: '500ms' }), 2],
    ['zero', deployment('app', { replicas: 0 }), 0],
  ])('waits for exactly the pods that its strategy replaces: %s', async (name, object, replaced) => {
    const addon = await rig.running(name, { source: inline(object) });
    await addon.patch({ version: 'v2' });
    await addon.reaches('Running', { version: 'v2' });
    const updated = (await rig.management.list('Pod', name)).filter(
      ({ spec }) => spec.containers[0].image === 'app:v2',
    );
    expect(updated.map(({ status }) => status.phase)).toEqual(Array(replaced).fill('Running'));
  });

  test('tells ready pods from available ones, and can ignore a workload', async () => {
    const addon = await rig.addon('states', {
      source: inline(
        deployment('app', { minReadySeconds: 3600, progressDeadlineSeconds: 7200 }),
        deployment('slow', { delay: '1h' }),
      ),
    });
    await addon.reaches('Checking', {
      workloads: [{ counts: { available: 0, ready: 1 } }, { counts: { starting: 1 } }],
    });
    await addon.patch({ health: { ignore: [{ kind: 'Deployment' }] } });
    await addon.reaches('Running', { revision: 1 });
  });

  test('waits for a Job, reports its failure, and runs it again on retry', async () => {
    const addon = await rig.addon('task', {
      source: inline(job('task', { image: 'task:crashing', backoffLimit: 0 })),
      health: { timeout: '3s' },
    });
    expect((await addon.reaches('Failed', { reason: 'Unhealthy' })).message).toContain('Job task/task');
    await eventually(async () => expect((await rig.management.get('Job', 'task/task')).status.failed).toBe(1));
    await eventually(async () =>
      expect(JSON.stringify((await rig.management.get('Job', 'task/task')).status.conditions)).toContain('"Failed"'),
    );
    const { uid } = (await rig.management.get('Job', 'task/task')).metadata;
    await addon.signal('retry');
    await eventually(async () => expect((await rig.management.get('Job', 'task/task')).metadata.uid).not.toBe(uid));
  });

  test('judges custom resources by their conditions, or by CEL', async () => {
    const group = 'health.test.example';
    const setStatus = (status) =>
      rig.management.patch(widget(group), 'custom/w', { status }, { subresource: 'status' });
    const addon = await rig.running('custom', { source: inline(widgetCrd(group), widget(group, 'w', { size: 2 })) });
    await setStatus({ conditions: [{ type: 'Ready', status: 'False', reason: 'NoDisk', message: 'no disk' }] });
    expect((await addon.reaches('Checking')).message).toMatch(/Widget custom\/w.*no disk/);

    const check = {
      apiVersion: `${group}/v1`,
      kind: 'Widget',
      ready: 'status.size == spec.size',
      failed: 'status.size < 0',
    };
    await addon.patch({ health: { checks: [check] } });
    await setStatus({ size: -1 });
    await addon.reaches('Checking', { reason: 'HealthCheckFailed' });
    await setStatus({ size: 2 });
    await addon.reaches('Running');
  });

  test('a resource that its conversion webhook makes unreadable is unhealthy, and the rest is still repaired', async () => {
    const group = 'convert.test.example';
    const source = inline(widgetCrd(group), widget(group, 'w'), deployment('app'));
    const crd = widgetCrd(group, ['v1', 'v2']);
    const addon = await rig.running('convert', { source, drift: { ignore: [{ kind: crd.kind }] } });
    const webhook = {
      conversionReviewVersions: ['v1'],
      clientConfig: { url: `https://127.0.0.1:${await freePort()}` },
    };
    await eventually(async () => {
      // Stored as v2, it can be read as v1 only through the webhook.
      await rig.management.patch(crd, crd.metadata.name, {
        spec: { ...crd.spec, conversion: { strategy: 'None', webhook: null } },
      });
      await eventually(() =>
        rig.management.patch({ apiVersion: `${group}/v2`, kind: 'Widget' }, 'convert/w', { spec: { at: Date.now() } }),
      );
      await rig.management.patch(crd, crd.metadata.name, { spec: { conversion: { strategy: 'Webhook', webhook } } });
      await eventually(() => expect(rig.management.get(widget(group), 'convert/w')).rejects.toThrow(/500/), 5000);
    });
    await rig.management.delete('Deployment', 'convert/app');
    await addon.reaches('Checking', { reason: 'WebhookFailed' });
    await eventually(async () => expect(await rig.management.get('Deployment', 'convert/app')).toBeDefined());
  });

  test('is Degraded only after degradedAfter, and does not flap', async () => {
    const addon = await rig.running('wobbly', { source: inline(deployment('app')), health: { degradedAfter: '1h' } });
    const [pod] = await rig.management.list('Pod', 'wobbly');
    await setReady(pod, 'False');
    await addon.reaches('Checking', { Degraded: 'False', Available: 'False', Progressing: 'False' });
    await addon.patch({ health: { degradedAfter: '1s' } });
    await addon.reaches('Checking', { Degraded: 'True' });
    const { lastTransitionTime } = await addon.condition('Degraded');

    await addon.patch({ health: { degradedAfter: '1h' } });
    await setReady(pod, 'True');
    await addon.reaches('Running', { Degraded: 'True' });
    await setReady(pod, 'False');
    await addon.reaches('Checking');
    await throughout(500, async () =>
      expect(await addon.condition('Degraded')).toMatchObject({ status: 'True', lastTransitionTime }),
    );
    await setReady(pod, 'True');
    await addon.patch({ health: { degradedAfter: '1s' } });
    await addon.reaches('Running', { Degraded: 'False' });
  });
});
