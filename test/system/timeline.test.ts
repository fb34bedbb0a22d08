// The names that activities and timers have in Temporal UI's timeline. A local activity enters the history only when
// its workflow task ends, which is after the status has been written.
import { expect, test } from 'vitest';
import { deployment, inline } from '../support/objects.js';
import { useRig } from '../support/rig.js';
import { eventually } from '../support/wait.js';

const rig = useRig();

test.concurrent('a refused apply is named with its reason, at each retry and at the retry limit', async () => {
  const source = inline({ apiVersion: 'example.test/v1', kind: 'Unserved', metadata: { name: 'one' } });
  const addon = await rig.addon('refused', { source, retry: { maxRetries: 1, interval: '3s' } });
  await addon.reaches('Failed', {
    reason: 'RetriesExhausted',
    message: expect.stringContaining('was refused 2 times'),
  });
  await eventually(async () =>
    expect(await addon.timeline()).toEqual(
      expect.arrayContaining([
        'Apply version v1',
        'Apply refused (UnknownKind): report Reinitializing',
        'Apply refused (UnknownKind): wait for retry 1 of 1',
        'Apply refused (UnknownKind): no retries are left',
      ]),
    ),
  );
});

test.concurrent('a failed upgrade reads from its apply to its rollback', async () => {
  const addon = await rig.running('undone', { source: inline(deployment('app')), health: { probation: '0s' } });
  await addon.patch({ version: 'unpullable', health: { timeout: '8s' } });
  await addon.reaches('Failed', { reason: 'UpgradeRolledBack' });
  await eventually(async () =>
    expect((await addon.timeline()).filter((name) => /^(Apply|Revision|Roll back)/.test(name))).toEqual([
      'Apply version v1',
      'Revision 1 has passed',
      'Apply version unpullable',
      expect.stringMatching(/^Revision 2 has failed its health check \(\w+\)$/),
      'Roll back to revision 1',
      'Revision 1 has passed',
    ]),
  );
});
