import { APPROVAL_PREFIX } from '../../api/names.js';
import { wavesOf } from '../../fleet/index.js';
import type { ClusterFlags } from '../commands/flags.js';
import { nameOf, Session, type AddonSet } from '../session.js';
import { outageChecker } from '../staleness.js';
import { isObserved } from '../view/tables.js';

export interface ApproveFlags extends ClusterFlags {
  wave: string;
  revision?: string;
}

export async function approve(name: string, flags: ApproveFlags): Promise<void> {
  const session = new Session(flags);
  const set = (await session.find(name, 'AddonSet')) as AddonSet;
  const { wave } = flags;
  const waves = wavesOf(set.spec).map((known) => known.name);
  if (!waves.includes(wave))
    throw new Error(`${nameOf(set)} has no wave "${wave}". Its waves are ${waves.join(', ')}.`);

  const waiting = isObserved(set) && set.status.phase === 'WaitingForApproval' && set.status.wave === wave;
  const revision = flags.revision ?? (waiting ? set.status.revision : undefined);
  if (revision === undefined) {
    const advice = `To approve ahead of time, add --revision with the one from "fitout status ${nameOf(set)}".`;
    throw new Error(`No revision is waiting for wave ${wave}. ${advice}`);
  }
  if (!/^[0-9a-f]{10}$/.test(revision))
    throw new Error(`"${revision}" is not a revision. "fitout status ${nameOf(set)}" shows the current one.`);
  await session.patch(set, { metadata: { annotations: { [APPROVAL_PREFIX + wave]: revision } } });
  const note = revision === set.status.revision ? '' : ' That is not its current revision, so nothing happens now.';
  console.log(`${nameOf(set)}: revision ${revision} is approved for wave ${wave}.${note}`);
  const outage = await outageChecker(session)();
  if (outage) console.error(`Warning: The wave waits until workflows run again. ${outage}`);
}
