import { UNINSTALL_FINALIZER } from '../api/names.js';
import { refOf, type ObjectMeta } from '../api/object.js';
import type { Kind, Subject } from '../kinds/kind.js';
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
    await writeFinalizer(kindOf(env, subject.ref), metadata, wanted).catch(ignoring(404));
  }).catch(explained(refOf(subject.object)));
}

/** One try, against the metadata as it was read. A 409 means that the object has changed since. */
export async function writeFinalizer(
  { client, resource }: Pick<Kind, 'client' | 'resource'>,
  metadata: ObjectMeta,
  wanted: boolean,
): Promise<void> {
  const { finalizers: present = [], resourceVersion, deletionTimestamp } = metadata;
  if (present.includes(UNINSTALL_FINALIZER) === wanted || (wanted && deletionTimestamp)) return;
  const finalizers = wanted
    ? [...present, UNINSTALL_FINALIZER]
    : present.filter((name) => name !== UNINSTALL_FINALIZER);
  await client.patch(pathOf(resource, metadata), { metadata: { resourceVersion, finalizers } });
}

export function hasFinalizer({ object }: Pick<Subject, 'object'>): boolean {
  return object.metadata.finalizers?.includes(UNINSTALL_FINALIZER) ?? false;
}
