import { describe, expect, test } from 'vitest';
import { freePort } from '../../src/sandbox/ports.js';
import { deployment, imageOf, inline, widget, widgetCrd } from '../support/objects.js';
import { useRig } from '../support/rig.js';
import { afterChecks, breakWith, closesGaps, gap, rollBack } from '../support/rollbacks.js';
import { eventually } from '../support/wait.js';
import { serveWebhook, webhookConfiguration } from '../support/webhook.js';

const rig = useRig();
const NO_RETRIES = { retry: { maxRetries: 0 } };
const app = deployment('app');
const image = async (key, kind = 'Deployment') => imageOf(await rig.management.get(kind, key));

describe.concurrent('a rollback of CRDs', () => {
  test('names those that differ or were added, until the next upgrade', async () => {
    const [same, changed, added, pruned] = ['same', 'changed', 'added', 'pruned'].map((name) => `${name}.test.example`);
    const prunable = widgetCrd(pruned);
    prunable.metadata.annotations = { 'fitout.dev/prune': 'always' };
    const addon = await rig.running('crds', { source: inline(widgetCrd(same), widgetCrd(changed)) });
    const source = inline(widgetCrd(same), widgetCrd(changed, ['v1', 'v2']), widgetCrd(added), prunable);
    await addon.patch({ version: 'v2', source });
    await addon.reaches('Running', { version: 'v2' });
    const { message } = await rollBack(addon, { newerCrds: [`widgets.${added}`, `widgets.${changed}`] });
    expect(message).toContain(`These CRDs stay at their newer version: widgets.${added}, widgets.${changed}.`);
    await addon.workflow.signal('retry');
    expect((await addon.reaches('Running', { version: 'v2' })).newerCrds).toBeUndefined();
  });

  test('passes although the newer CRD that stays is unhealthy', async () => {
    const group = 'names.test.example';
    const crd = widgetCrd(group);
    const names = { kind: 'Gadget', plural: 'gadgets', shortNames: ['taken'] };
    await rig.management.apply({ ...crd, metadata: { name: `gadgets.${group}` }, spec: { ...crd.spec, names } });
    const addon = await rig.running('names', { source: inline(crd, app) });
    await breakWith(addon, { ...crd, spec: { ...crd.spec, names: { ...crd.spec.names, shortNames: ['taken'] } } }, app);
    await rollBack(addon, { newerCrds: [`widgets.${group}`] });
  });

  test.for(['before', 'after'])("passes although the newer CRD's conversion webhook goes down %s it", async (when) => {
    const { management } = rig;
    const group = `${when}.test.example`;
    const addon = await rig.running(when, { source: inline(widgetCrd(group), widget(group, 'w'), app) });
    const crd = widgetCrd(group, ['v1', 'v2']);
    await breakWith(addon, crd, { ...widget(group, 'w', { size: 2 }), apiVersion: `${group}/v2` }, app);
    await addon.patch({ drift: { mode: 'Disabled' } });
    if (when === 'after') await rollBack(addon);

    const webhook = {
      conversionReviewVersions: ['v1'],
      clientConfig: { url: `https://127.0.0.1:${await freePort()}` },
    };
    await management.patch(crd, crd.metadata.name, { spec: { conversion: { strategy: 'Webhook', webhook } } });
    await eventually(() => expect(management.get(widget(group), `${when}/w`)).rejects.toThrow(/500/));
    if (when === 'before') await rollBack(addon);
    const notRestored = [gap(`Widget ${when}/w`, /conversion webhook/)];
    await afterChecks(addon, (status) => expect(status).toMatchObject({ phase: 'Running', notRestored }));
  });
});

describe.concurrent("a rollback past the addon's own API extensions", () => {
  const deadWebhook = (name, resource, namespace = name) =>
    webhookConfiguration('Validating', name, {
      namespace,
      resource,
      clientConfig: { service: { namespace, name: 'none' } },
    });

  test('is not held up by a new webhook that a finalizer holds', async () => {
    const addon = await rig.running('held', { source: inline(app) });
    const webhook = deadWebhook('held', 'secrets');
    await breakWith(addon, app, { ...webhook, metadata: { name: 'held', finalizers: ['test.example/hold'] } });
    await rollBack(addon, { reason: 'Removing', message: expect.stringContaining('test.example/hold') });
    expect(await image('held/app')).toBe('app:v1');
  });

  test('removes the dead webhook of a revision that had passed, on a revert of the spec', async () => {
    const first = { version: 'v1', source: inline(app) };
    const addon = await rig.running('passed', { ...first, health: { probation: '0s' }, ...NO_RETRIES });
    await addon.patch({ version: 'v2', source: inline(app, deadWebhook('passed', 'deployments')) });
    await addon.passes('v2');
    await addon.patch(first);
    await addon.reaches('Running', { revision: 1, Ready: 'True' });
    expect(await image('passed/app')).toBe('app:v1');
  });

  test('restores a dead webhook that has come to guard the workloads, and then the workloads', async () => {
    const addon = await rig.running('widened', { source: inline(app, deadWebhook('widened', 'secrets')) });
    await breakWith(addon, app, deadWebhook('widened', 'deployments'));
    expect((await rollBack(addon)).notRestored).toBeUndefined();
    expect(await image('widened/app')).toBe('app:v1');
  });

  test('restores the pods of a webhook that both revisions have, and then what it guards', async () => {
    const group = 'guarded.test.example';
    let up = true;
    const clientConfig = await serveWebhook(rig, rig.management, () => (up ? {} : undefined));
    const webhook = webhookConfiguration('Validating', 'both', {
      namespace: 'both',
      resource: 'widgets',
      clientConfig,
    });
    const objects = [widgetCrd(group), widget(group, 'w', { version: 'is ${VERSION}' }), app, webhook];
    const addon = await rig.running('both', { source: inline(...objects) });
    await breakWith(addon, ...objects);
    up = false;
    await rollBack(addon, { notRestored: [gap('Widget both/w', /failed calling webhook/)] });
    up = true;
    await eventually(async () => expect((await addon.status()).notRestored).toBeUndefined());
    expect((await rig.management.get(widget(group), 'both/w')).spec.version).toBe('is v1');
  });

  test('leaves a dead webhook that guards its own workload in force, until a user lets requests pass it', async () => {
    const webhook = deadWebhook('locked', 'deployments');
    webhook.webhooks[0].failurePolicy = 'Fail';
    const ignored = { ...webhook, webhooks: [{ ...webhook.webhooks[0], failurePolicy: 'Ignore' }] };
    const addon = await rig.running('locked', { source: inline(app, webhook), drift: { mode: 'Report' } });
    await rig.management.apply(ignored);
    await breakWith(addon, app, webhook);
    const touch = () =>
      rig.management.patch('Deployment', 'locked/app', { metadata: { labels: { at: `${Date.now()}` } } });
    await eventually(() => expect(touch()).rejects.toThrow(/failed calling/));
    await addon.workflow.signal('rollback');
    await addon.reaches('Failed', { reason: 'RollbackFailed' });

    await rig.management.apply(ignored);
    await eventually(touch);
    await rollBack(addon);
    expect(await image('locked/app')).toBe('app:v1');
    expect((await rig.management.get(webhook, 'locked')).webhooks[0].failurePolicy).toBe('Fail');
  });

  /** With no Service, the API server serves the group itself, from its CRD. That stands in for a backend that is up. */
  const apiService = (group, service) => ({
    apiVersion: 'apiregistration.k8s.io/v1',
    kind: 'APIService',
    metadata: { name: `v1.${group}`, labels: { 'kube-aggregator.kubernetes.io/automanaged': 'false' } },
    spec: { group, version: 'v1', groupPriorityMinimum: 1000, versionPriority: 100, service },
  });

  test('fails and rolls back a revision that takes its own aggregated API down', async () => {
    const group = 'aggregated.test.example';
    await rig.management.apply(widgetCrd(group));
    const objects = [widget(group, 'w', { version: 'is ${VERSION}' }), app];
    const source = inline(...objects, apiService(group));
    const addon = await rig.running('aggregated', { source, adoption: 'Always' });
    const down = apiService(group, { namespace: 'aggregated', name: 'none' });
    await addon.patch({ version: 'crashing', source: inline(...objects, down), health: { timeout: '8s' } });
    await addon.reaches('Failed', { reason: 'UpgradeRolledBack' });
    await closesGaps(addon);
    expect(await image('aggregated/app')).toBe('app:v1');
    expect((await rig.management.get(widget(group), 'aggregated/w')).spec.version).toBe('is v1');
  });

  test("takes another's aggregated API that is down for an outage, which does not stop a rollback", async () => {
    const { management } = rig;
    const group = 'foreign.test.example';
    await management.apply(widgetCrd(group));
    const addon = await rig.running('foreign', { source: inline(widget(group, 'w'), app) });
    await addon.patch({ version: 'v2' });
    await addon.reaches('Running', { version: 'v2' });
    await management.apply(apiService(group, { namespace: 'foreign', name: 'none' }));
    await afterChecks(addon, (status) =>
      expect(status).toMatchObject({ reason: 'APIServiceUnavailable', phase: 'Running' }),
    );
    await rollBack(addon, {
      notRestored: [gap('Widget foreign/w', /APIService v1.foreign.test.example is not available/)],
    });
    expect(await image('foreign/app')).toBe('app:v1');
    await management.apply(apiService(group));
    await closesGaps(addon);
  });
});
