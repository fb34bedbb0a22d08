import type { AddonIdentity } from '../api/activities.js';
import { refOf } from '../api/object.js';
import type { SpecEdit } from '../api/signals.js';
import { assertEditable } from '../kinds/spec-edits.js';
import { retryingConflicts } from '../kube/errors.js';
import { rethrowAsFault } from '../kube/faults.js';
import { pathOf } from '../kube/paths.js';
import { emitEvent, kindOf, loadAddon, type Environment } from './environment.js';

/** Writes a signal's wish into the resource, so that it stays the one truth. */
export async function editSpec(env: Environment, identity: AddonIdentity, edit: SpecEdit): Promise<null> {
  const kind = kindOf(env, identity);
  let addon = await loadAddon(env, identity);
  let tries = 0;
  await retryingConflicts(async () => {
    if (tries++ > 0) addon = await loadAddon(env, identity);
    const { metadata } = addon.object;
    const patch: { metadata?: object } | undefined = kind.patchFor(addon, edit);
    assertEditable(addon.object, addon.generation, patch && edit);
    if (!patch) return;
    await kind.client.patch(pathOf(kind.resource, metadata), {
      ...patch,
      metadata: { ...patch.metadata, resourceVersion: metadata.resourceVersion },
    });
    await emitEvent(env, addon, { type: 'Normal', reason: 'SignalAccepted', message: `A signal ${effectOf(edit)}.` });
  }).catch(rethrowAsFault(refOf(addon.object)));
  return null;
}

/** Not every kind is suspended by `spec.suspend`, so that field is not named. */
function effectOf(edit: SpecEdit): string {
  if (edit.type === 'upgrade') return `set spec.version to ${edit.version}`;
  return edit.type === 'suspend' ? 'suspended the addon' : 'resumed the addon';
}
