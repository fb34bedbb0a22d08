// What a health check reads besides the addon's own objects, and what it repeats of it.
import { randomBytes } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { textOf } from '../support/addon.js';
import { deployment, inline, secret, widget, widgetCrd } from '../support/objects.js';
import { startProxy } from '../support/proxy.js';
import { useRig } from '../support/rig.js';

const rig = useRig();
const isPodList = ({ url }) => /\/pods\?/.test(url);

describe.concurrent('the list of pods', () => {
  test('is read in compressed pages', async () => {
    const proxy = await startProxy(rig, rig.management);
    await rig.register('many', proxy.kubeconfig);
    const addon = await rig.running('many', { cluster: 'many', source: inline(deployment('app')) });
    // They match the Deployment's selector, but have no scheduler and sort before its own pod.
    const pod = (index) => ({
      apiVersion: 'v1',
      kind: 'Pod',
      metadata: { name: `another-${index}`, namespace: 'many', labels: { app: 'app' } },
      spec: { schedulerName: 'none', containers: [{ name: 'main', image: 'app:1' }] },
    });
    await rig.management.apply(...Array.from({ length: 510 }, (_, index) => pod(index)));
    proxy.answered.length = 0;
    await addon.checked();
    expect(proxy.answered.filter(isPodList)).toEqual(
      expect.arrayContaining([
        { url: expect.stringContaining('limit=500'), encoding: 'gzip' },
        { url: expect.stringContaining('continue='), encoding: undefined },
      ]),
    );
    await addon.reaches('Running', { workloads: [{ pods: { available: [expect.stringMatching(/^app-/)] } }] });
  });

  test('may never come, and the verdicts stand with less explanation', { tags: 'long' }, async () => {
    const proxy = await startProxy(rig, rig.management);
    void proxy.hold(isPodList);
    await rig.register('slow', proxy.kubeconfig);
    const health = { probation: '0s', timeout: '15s' };
    const addon = await rig.addon('slow', { cluster: 'slow', source: inline(deployment('app')), health });
    addon.patience = 180_000;
    const statuses = await addon.recordStatuses();
    await addon.reaches('Running', {
      Ready: 'True',
      workloads: [{ counts: { available: 1 }, pods: { available: [] } }],
    });

    await addon.patch({ version: 'unpullable' });
    const { message } = await addon.reaches('Failed', { reason: 'UpgradeRolledBack', version: 'v1' });
    expect(message).toContain('Deployment slow/app: 1 of 1 pod updated');
    expect(statuses().filter(({ reason }) => reason === 'ClusterUnreachable')).toEqual([]);
  });
});

test.concurrent.each([
  ['whole', (token) => ({ message: `the server refused the token ${token} at the gate` })],
  ['cut', (token) => ({ message: `the server refused the token ${token.slice(0, 100)}...` })],
  ['reason', (token) => ({ reason: token, message: 'the server refused the token' })],
])('no part of a long secret that a condition quotes is repeated: %s', async (name, words) => {
  const token = randomBytes(302).toString('hex').slice(0, 603);
  const group = `${name}.test.example`;
  await rig.management.apply(secret(name, { 'values.yaml': `TOKEN: x${token}` }, { namespace: 'fitout-system' }));
  const addon = await rig.running(name, {
    source: inline(widgetCrd(group), widget(group, 'w', { token: '${TOKEN}' })),
    valuesFrom: [{ kind: 'Secret', name }],
    health: { timeout: '2s', degradedAfter: '0s' },
  });
  const status = { conditions: [{ type: 'Ready', status: 'False', ...words(`x${token}`) }] };
  await rig.management.patch(widget(group), `${name}/w`, { status }, { subresource: 'status' });
  expect((await addon.reaches('Failed')).message).toMatch(/refused the token/);

  const everything = textOf([await addon.get(), await addon.events(), await addon.histories(), await rig.log()]);
  expect(token.match(/.{12}/g).filter((piece) => everything.includes(piece))).toEqual([]);
});
