import type { AddonRef } from '../api/names.js';
import { superseded } from '../records/index.js';
import { findAddon, recordsOf, type Environment } from './environment.js';
import { hasFinalizer } from './finalizer.js';

/** Deletes the records that remain if a resource went without an uninstall, as when someone removes its finalizer. */
export async function deleteRecords(env: Environment, ref: AddonRef): Promise<null> {
  await recordsOf(env, ref).deleteAllBut(async () => {
    const addon = await findAddon(env, ref);
    if (addon && (hasFinalizer(addon) || !addon.object.metadata.deletionTimestamp)) throw superseded('it is back');
    return [];
  });
  return null;
}
