import type { Identity } from '../api/activities.js';
import { refOf } from '../api/object.js';
import type { SpecEdit } from '../api/signals.js';
import { assertEditable } from '../kinds/spec-edits.js';
import { retryingConflicts } from '../kube/errors.js';
import { explained } from '../kube/explain.js';
import { pathOf } from '../kube/paths.js';
import { announce, kindOf, loadSubject, type Environment } from './environment.js';

/** Writes a signal's wish into the resource, so that it stays the one truth. */
export async function editSpec(env: Environment, addon: Identity, edit: SpecEdit): Promise<null> {
  const kind = kindOf(env, addon);
  let subject = await loadSubject(env, addon);
  let tries = 0;
  await retryingConflicts(async () => {
    if (tries++ > 0) subject = await loadSubject(env, addon);
    const { metadata } = subject.object;
    const patch: { metadata?: object } | undefined = kind.patchFor(subject, edit);
    assertEditable(subject.object, subject.generation, patch && edit);
    if (!patch) return;
    await kind.client.patch(pathOf(kind.resource, metadata), {
      ...patch,
      metadata: { ...patch.metadata, resourceVersion: metadata.resourceVersion },
    });
    await announce(env, subject, { type: 'Normal', reason: 'SignalAccepted', message: `A signal ${effectOf(edit)}.` });
  }).catch(explained(refOf(subject.object)));
  return null;
}

/** Not every kind is suspended by `spec.suspend`, so that field is not named. */
function effectOf(edit: SpecEdit): string {
  if (edit.type === 'upgrade') return `set spec.version to ${edit.version}`;
  return edit.type === 'suspend' ? 'suspended the addon' : 'resumed the addon';
}
