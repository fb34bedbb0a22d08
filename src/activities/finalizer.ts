import { UNINSTALL_FINALIZER } from '../api/names.js';
import { refOf, type ObjectMeta } from '../api/object.js';
import type { AddonResource, Kind } from '../kinds/index.js';
import { ignoring, retryingConflicts } from '../kube/errors.js';
import { rethrowAsFault } from '../kube/faults.js';
import { pathOf } from '../kube/paths.js';
import { findAddon, kindOf, type Environment } from './environment.js';

/**
 * Adds or removes Fitout's finalizer. It writes by compare-and-swap, so that other controllers' finalizers are kept.
 */
export async function setFinalizer(env: Environment, addon: AddonResource, wanted: boolean): Promise<void> {
  let known: AddonResource | undefined = addon;
  await retryingConflicts(async () => {
    const metadata = (known ?? (await findAddon(env, addon.ref)))?.object.metadata;
    known = undefined;
    if (!metadata || metadata.uid !== addon.object.metadata.uid) return;
    await writeFinalizer(kindOf(env, addon.ref), metadata, wanted).catch(ignoring(404));
  }).catch(rethrowAsFault(refOf(addon.object)));
}

/** Makes one try, against the metadata as it was read. It throws a 409 if the object has changed since. */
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

export function hasFinalizer({ object }: Pick<AddonResource, 'object'>): boolean {
  return object.metadata.finalizers?.includes(UNINSTALL_FINALIZER) ?? false;
}
