import { workflowLogField } from '../api/log.js';
import { workflowIdOf, type AddonRef } from '../api/names.js';
import { superseded } from '../records/index.js';
import { findAddon, recordsOf, type Environment } from './environment.js';
import { hasFinalizer } from './finalizer.js';

/**
 * Deletes the records that remain if a resource went without an uninstall, as when someone removes its finalizer.
 * Records that a restore has brought stay, because their resource may follow at any time.
 */
export async function deleteRecords(env: Environment, ref: AddonRef): Promise<null> {
  const records = recordsOf(env, ref);
  if (await records.mayAwaitResource()) {
    const message = `Keeping ${records.nameOf('ledger')}, which has no resource, in case a restore is under way.`;
    env.log.info(workflowLogField(workflowIdOf(ref)), message);
    return null;
  }
  await records.deleteAllBut(async () => {
    const addon = await findAddon(env, ref);
    if (addon && (hasFinalizer(addon) || !addon.object.metadata.deletionTimestamp)) throw superseded('it is back');
    return [];
  });
  return null;
}
