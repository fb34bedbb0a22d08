import { describe, expect, test } from 'vitest';
import { deployment, inline, widget, widgetCrd } from '../support/objects.js';
import { useRig } from '../support/rig.js';

const rig = useRig();

const autoscaler = (version, spec) => ({
  apiVersion: `autoscaling/${version}`,
  kind: 'HorizontalPodAutoscaler',
  metadata: { name: 'app' },
  spec: { scaleTargetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name: 'app' }, maxReplicas: 3, ...spec },
});
const metric = (name, averageUtilization) => ({
  type: 'Resource',
  resource: { name, target: { type: 'Utilization', averageUtilization } },
});
const specOf = async (namespace) => (await rig.management.get(autoscaler('v2'), `${namespace}/app`)).spec;
const behavior = { scaleDown: { stabilizationWindowSeconds: 10 } };

/** Writes the status as the autoscaler's controller does, which gives the object a field manager at `autoscaling/v2`. */
function reportStatus(namespace) {
  const status = { currentReplicas: 1, desiredReplicas: 1 };
  return rig.management.patch(autoscaler('v2'), `${namespace}/app`, { status }, { subresource: 'status' });
}

describe.concurrent('an object whose apiVersion changes', () => {
  test('is as it was after a rollback', async () => {
    const source = inline(deployment('app'), autoscaler('v1', { targetCPUUtilizationPercentage: 50 }));
    const addon = await rig.running('back', { source });
    await reportStatus('back');
    const before = await specOf('back');
    const newer = autoscaler('v2', { metrics: [metric('cpu', 60), metric('memory', 70)], behavior });
    await addon.patch({ version: 'crashing', source: inline(deployment('app'), newer), health: { timeout: '5s' } });
    await addon.reaches('Failed', { reason: 'UpgradeRolledBack' });
    expect(await specOf('back')).toEqual(before);
    expect(await addon.events()).not.toContainEqual(expect.objectContaining({ reason: 'Adopted' }));
  });

  test.for([
    ['up', autoscaler('v1', { targetCPUUtilizationPercentage: 50 }), autoscaler('v2')],
    ['down', autoscaler('v2', { metrics: [metric('memory', 70)], behavior }), autoscaler('v1')],
  ])('is as a fresh install would make it after an upgrade that moves it %s', async ([name, from, to]) => {
    const addon = await rig.running(name, { source: inline(from) });
    await reportStatus(name);
    await addon.patch({ version: 'v2', source: inline(to) });
    await addon.reaches('Running', { version: 'v2' });
    await rig.running(`${name}-fresh`, { source: inline(to) });
    expect(await specOf(name)).toEqual(await specOf(`${name}-fresh`));
  });

  test('loses a metric that autoscaling/v1 held in an annotation', async () => {
    const plain = autoscaler('v1', { targetCPUUtilizationPercentage: 50 });
    const memory = [{ type: 'Resource', resource: { name: 'memory', targetAverageUtilization: 70 } }];
    const annotations = { 'autoscaling.alpha.kubernetes.io/metrics': JSON.stringify(memory) };
    const addon = await rig.running('annotated', {
      source: inline({ ...plain, metadata: { name: 'app', annotations } }),
    });
    await reportStatus('annotated');
    expect((await specOf('annotated')).metrics).toHaveLength(2);
    await addon.patch({ version: 'v2', source: inline(plain) });
    await addon.reaches('Running', { version: 'v2' });
    expect((await specOf('annotated')).metrics).toEqual([metric('cpu', 50)]);
  });

  test('keeps the fields that others have set', async () => {
    const source = inline(autoscaler('v2', { metrics: [metric('cpu', 60), metric('memory', 70)] }));
    const addon = await rig.running('shared', { source });
    await rig.management.patch(autoscaler('v2'), 'shared/app', { spec: { behavior } });
    await addon.patch({ version: 'v2', source: inline(autoscaler('v1', { targetCPUUtilizationPercentage: 50 })) });
    await addon.reaches('Running', { version: 'v2' });
    expect(await specOf('shared')).toMatchObject({ metrics: [metric('cpu', 50)], behavior });
  });

  test('loses the fields of the other version of a custom resource, both ways', async () => {
    const group = 'both.test.example';
    const crd = widgetCrd(group, ['v1', 'v2']);
    const addon = await rig.running('both', { source: inline(crd, widget(group, 'w', { old: 1 })) });
    const newer = { ...widget(group, 'w', { new: 2 }), apiVersion: `${group}/v2` };
    await addon.patch({ version: 'v2', source: inline(crd, newer) });
    await addon.reaches('Running', { version: 'v2' });
    expect((await rig.management.get(newer, 'both/w')).spec).toEqual({ new: 2 });
    await addon.signal('rollback');
    await addon.reaches('Running', { reason: 'RolledBack' });
    expect((await rig.management.get(newer, 'both/w')).spec).toEqual({ old: 1 });
  });

  test('loses the fields of a version that its CRD no longer has', async () => {
    const group = 'gone.test.example';
    const source = inline(widgetCrd(group, ['v1', 'v2']), widget(group, 'w', { old: 1 }));
    const addon = await rig.running('gone', { source, retry: { maxRetries: 0 } });
    const newer = { ...widget(group, 'w', { new: 2 }), apiVersion: `${group}/v2` };
    await addon.patch({ version: 'v2', source: inline(widgetCrd(group, ['v2']), newer) });
    await addon.reaches('Running', { version: 'v2' });
    expect((await rig.management.get(newer, 'gone/w')).spec).toEqual({ new: 2 });
  });
});
