// Scenarios that take workflows through every activity and signal, so that their histories can be recorded. Each
// deletes its resources at the end.
import { expect } from 'vitest';
import { configMap, deployment, inline, job, namespace, yaml } from '../support/objects.js';
import { SetHandle } from '../support/set.js';
import { startSources } from '../support/source-servers.js';
import { eventually } from '../support/wait.js';

const REQUEST = 'fitout.dev/request';

async function request(handle, command) {
  await handle.rig.management.patch(handle.kind, handle.key, { metadata: { annotations: { [REQUEST]: command } } });
  await eventually(async () => expect((await handle.get()).metadata.annotations?.[REQUEST]).toBeUndefined());
}

/** Signals until the workflow continues as new, so that the next run starts from carried-over state. */
async function forceContinueAsNew({ workflow }) {
  const { runId } = await workflow.describe();
  await eventually(async () => {
    for (let sent = 0; sent < 20; sent++) await workflow.signal('reconcile');
    expect((await workflow.describe()).runId).not.toBe(runId);
  });
}

async function removeAndComplete(handle) {
  await handle.remove();
  await eventually(async () => expect((await handle.workflow.describe()).status.name).toBe('COMPLETED'));
}

/** Sends the signals that addons and sets handle alike. The resource ends as it began. */
async function sendCommonSignals(handle) {
  await handle.workflow.signal('upgrade', 1.1);
  await handle.workflow.signal('nonesuch');
  await handle.hasEvent({ reason: 'SignalRejected' });
  await handle.workflow.signal('reconcile');
  for (const signal of ['suspend', 'resume']) {
    await handle.workflow.signal(signal);
    await eventually(async () => {
      const { metadata, spec, status } = await handle.get();
      expect([spec.suspend, status.observedGeneration]).toEqual([signal === 'suspend', metadata.generation]);
    });
  }
}

async function healthy(rig) {
  const app = deployment('app', { delay: '1s' });
  const addon = await rig.addon('healthy', { source: inline(app, configMap('old')), dependsOn: [{ name: 'base' }] });
  await addon.reaches('Pending');
  const base = await rig.running('base', { source: inline(configMap('base')) });
  await addon.reaches('Running');
  await sendCommonSignals(addon);
  await addon.workflow.signal('upgrade', 'v2');
  await addon.reaches('Running', { version: 'v2' });
  await forceContinueAsNew(addon);
  await addon.workflow.signal('rollback', { revision: 1 });
  await addon.reaches('Running', { version: 'v1' });
  await request(addon, 'retry');
  await addon.reaches('Running', { version: 'v2' });

  await rig.management.delete('ConfigMap', 'healthy/old');
  await eventually(async () => expect(await rig.management.get('ConfigMap', 'healthy/old')).toBeDefined());
  await addon.patch({ source: inline(app) });
  await eventually(async () => expect(await rig.management.get('ConfigMap', 'healthy/old')).toBeUndefined());
  await base.delete();
  await base.reaches('Terminating');
  await removeAndComplete(addon);
  await base.isGone();
}

/** An addon that is left alone until its routine health checks make it continue as new. */
async function idle(rig) {
  const addon = await rig.running('resting', { source: inline(configMap('app')), health: { interval: '100ms' } });
  await eventually(async () => expect((await addon.histories()).length).toBeGreaterThan(1));
  await removeAndComplete(addon);
}

async function unhealthy(rig) {
  const addon = await rig.running('unhealthy', { source: inline(deployment('app')) });
  await addon.patch({ version: 'unpullable' });
  await addon.reaches('Checking');
  await forceContinueAsNew(addon);
  await addon.patch({ health: { timeout: '5s' } });
  await addon.reaches('Failed', { version: 'v1', Available: 'True' });
  await addon.patch({ source: { inline: 'kind: [' } });
  await addon.reaches('InvalidConfig');
  await removeAndComplete(addon);
}

async function refused(rig) {
  await rig.management.apply(namespace('refused'), configMap('taken', { by: 'another' }, { namespace: 'refused' }));
  const source = inline(configMap('free'), configMap('taken'));
  const addon = await rig.addon('refused', { source, retry: { maxRetries: 2 } });
  await addon.reaches('Failed');
  await rig.management.delete('ConfigMap', 'refused/taken');
  await addon.workflow.signal('retry');
  await addon.reaches('Running');
  await removeAndComplete(addon);
}

async function sourceOutage(rig) {
  const { url, files, requests } = await startSources(rig);
  files.set('/app.yaml', { code: 503 });
  const addon = await rig.addon('cut-off', { source: { http: { url: `${url}/app.yaml` } } });
  await eventually(() => expect(requests.length).toBeGreaterThan(1));
  await forceContinueAsNew(addon);
  files.set('/app.yaml', yaml(configMap('app')));
  await addon.reaches('Running');
  await removeAndComplete(addon);
}

/** An addon whose first install fails after writing an object, which is then removed. */
async function failedInstall(rig) {
  const { url, files, chart } = await startSources(rig);
  const metadata = { name: 'finish', annotations: { 'helm.sh/hook': 'post-install' } };
  await chart('withdrawn', '1.0.0', {
    'templates/all.yaml': yaml(configMap('app', {}), {
      ...job('finish', { image: 'crashing', backoffLimit: 0 }),
      metadata,
    }),
  });
  for (const [path, file] of [...files]) files.set(path.replace('/private/', '/'), file);
  const source = { helm: { repository: `${url}/withdrawn`, chart: 'withdrawn' } };
  const addon = await rig.addon('withdrawn', { version: '1.0.0', source, retry: { maxRetries: 0 } });
  await addon.reaches('Failed');
  await eventually(async () => expect(await rig.management.get('ConfigMap', 'withdrawn/app')).toBeUndefined());
  await removeAndComplete(addon);
}

export function runAddonScenarios(rig) {
  return Promise.all([healthy, idle, unhealthy, refused, sourceOutage, failedInstall].map((scenario) => scenario(rig)));
}

export async function runSetScenario(rig) {
  const { kubeconfig } = rig.management.cluster;
  for (const stage of ['canary', 'prod'])
    await rig.register(`waves-${stage}`, kubeconfig, { labels: { set: 'waves', stage } });
  const waves = (approval) => [
    { name: 'canary', selector: { matchLabels: { stage: 'canary' } }, soak: '1s' },
    { name: 'prod', approval },
  ];
  const set = await SetHandle.create(rig, 'waves', {
    template: { source: inline(deployment('app')) },
    rollout: { waves: waves(true) },
  });
  await set.reaches('WaitingForApproval');
  expect(await set.approve('prod')).toMatchObject({ code: 0 });
  await set.reaches('Complete');
  await set.patch({ rollout: { waves: waves(false) } });
  await sendCommonSignals(set);
  await forceContinueAsNew(set);
  await set.workflow.signal('upgrade', 'v2');
  await set.reaches('Complete', { version: 'v2' });
  await set.template({ version: 'v3', source: { inline: 'kind: [' } });
  await set.reaches('Halted');
  await request(set, 'retry');
  await set.workflow.signal('retry');
  await set.reaches('Halted');
  await set.workflow.signal('rollback');
  await set.reaches('RolledBack');
  await removeAndComplete(set);
}
