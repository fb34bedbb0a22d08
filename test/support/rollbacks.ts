import { expect } from 'vitest';
import { inline } from './objects.js';
import { eventually } from './wait.js';

/** An entry of `status.notRestored`. */
export const gap = (object, why) => ({ object, why: expect.stringMatching(why) });

/** Upgrades to a version whose pods crash, and waits until it is written. */
export async function breakWith(addon, ...objects) {
  await addon.patch({ version: 'crashing', source: inline(...objects) });
  await addon.reaches('Checking');
}

export async function rollBack(addon, expected) {
  await addon.workflow.signal('rollback');
  return addon.reaches('Running', { reason: 'RolledBack', version: 'v1', ...expected });
}

/** Asks for checks until the status passes. It pauses between them, since the status is written only when they stop. */
export function afterChecks(addon, check) {
  return eventually(async () => {
    await addon.workflow.signal('reconcile');
    await eventually(async () => check(await addon.status()), 3000);
  });
}

export const closesGaps = (addon) => afterChecks(addon, (status) => expect(status.notRestored).toBeUndefined());
