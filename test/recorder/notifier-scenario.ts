import { expect } from 'vitest';
import { AddonHandle } from '../support/addon.js';
import { configMap, inline, secret } from '../support/objects.js';
import { startReceiver } from '../support/receivers.js';
import { eventually } from '../support/wait.js';
import { removeAndComplete } from './steps.js';

/** Creates a Notifier, and an Addon of the same name whose upgrade it tries to report to a receiver that is down. */
export async function notifyInVain(rig, name) {
  const receiver = Object.assign(await startReceiver(rig), { status: 503 });
  const metadata = { name, namespace: 'fitout-system' };
  const labels = { notify: name };
  const addon = await rig.running(name, { source: inline(configMap('app')), health: { probation: '0s' } }, { labels });
  await addon.passes('v1');
  await rig.management.apply(secret(name, { url: receiver.url }, metadata), {
    apiVersion: 'fitout.dev/v1alpha1',
    kind: 'Notifier',
    metadata,
    spec: { secretRef: { name }, events: ['Upgraded'], selector: { matchLabels: labels } },
  });
  const notifier = Object.assign(new AddonHandle(rig, name), { kind: 'Notifier' });
  // An upgrade is news only to a Notifier that has seen the revision before it.
  await eventually(async () => expect(await notifier.status()).toMatchObject({ pending: 0 }));
  await addon.patch({ version: 'v2' });
  await eventually(async () => expect(await notifier.status()).toMatchObject({ pending: 1 }));
  await eventually(() => expect(receiver.attempts).toBeGreaterThan(1));
  return { receiver, notifier, addon };
}

/** Takes the notifier workflow through a failed delivery, a successful one, continue-as-new and its end. */
export async function runNotifierScenario(rig) {
  const { receiver, notifier, addon } = await notifyInVain(rig, 'delivered');
  receiver.status = 200;
  await receiver.hears(['Upgraded']);
  await eventually(async () => {
    await notifier.workflow.signal('wake');
    expect((await notifier.histories()).length).toBeGreaterThan(1);
  });
  await Promise.all([addon, notifier].map(removeAndComplete));
}
