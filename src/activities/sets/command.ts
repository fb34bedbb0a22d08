import { ADDON_SETS } from '../../api/addon-set.js';
import { refusal } from '../../api/fault.js';
import type { AddonRef } from '../../api/names.js';
import type { Command } from '../../api/signals.js';
import { applyCommand } from '../../fleet/commands.js';
import { assertEditable } from '../../kinds/spec-edits.js';
import { retryingConflicts } from '../../kube/errors.js';
import { pathOf } from '../../kube/paths.js';
import { findSet, specOf, storeOf, type SetEnvironment } from './environment.js';

export async function commandSet(env: SetEnvironment, ref: AddonRef, command: Command): Promise<null> {
  if (!env.signalWrites && !command.requested)
    throw refusal('SignalWritesOff', 'the operator runs with --no-signal-writes');
  await retryingConflicts(async () => {
    const set = await findSet(env, ref);
    if (!set || set.metadata.deletionTimestamp) throw refusal('Deleted', 'the set is being deleted');
    if (command.type === 'retry' || command.type === 'rollback') {
      const store = storeOf(env, ref);
      await store.write(applyCommand(await store.read(), command));
      return;
    }
    const { template, suspend } = specOf(set);
    const made =
      command.type === 'upgrade' ? template.spec.version === command.version : suspend === (command.type === 'suspend');
    assertEditable(set, set.metadata.generation ?? 0, made ? undefined : command);
    if (made) return;
    const spec =
      command.type === 'upgrade' ? { template: { spec: { version: command.version } } } : { suspend: !suspend };
    await env.management.patch(pathOf(ADDON_SETS, set.metadata), {
      metadata: { resourceVersion: set.metadata.resourceVersion },
      spec,
    });
  });
  return null;
}
