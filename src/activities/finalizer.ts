import { UNINSTALL_FINALIZER } from '../api/names.js';
import { refOf } from '../api/object.js';
import type { Subject } from '../kinds/kind.js';
import { ignoring, retryingConflicts } from '../kube/errors.js';
import { explained } from '../kube/explain.js';
import { pathOf } from '../kube/paths.js';
import { findSubject, kindOf, type Environment } from './environment.js';

/** Adds or releases the finalizer by compare-and-swap, so that other controllers' finalizers are kept. */
export async function setFinalizer(env: Environment, subject: Subject, wanted: boolean): Promise<void> {
  let known: Subject | undefined = subject;
  await retryingConflicts(async () => {
    const metadata = (known ?? (await findSubject(env, subject.ref)))?.object.metadata;
    known = undefined;
    if (!metadata || metadata.uid !== subject.object.metadata.uid) return;
    const { finalizers: present = [], resourceVersion, deletionTimestamp } = metadata;
    if (present.includes(UNINSTALL_FINALIZER) === wanted || (wanted && deletionTimestamp)) return;
    const finalizers = wanted
      ? [...present, UNINSTALL_FINALIZER]
      : present.filter((name) => name !== UNINSTALL_FINALIZER);
    const { client, resource } = kindOf(env, subject.ref);
    await client.patch(pathOf(resource, metadata), { metadata: { resourceVersion, finalizers } }).catch(ignoring(404));
  }).catch(explained(refOf(subject.object)));
}

export function hasFinalizer({ object }: Subject): boolean {
  return object.metadata.finalizers?.includes(UNINSTALL_FINALIZER) ?? false;
}
