import { keyOf, SET_KIND } from '../../api/names.js';
import { childOf } from '../../fleet/children.js';
import { SetStore, templateCache } from '../../fleet/store.js';
import type { ClusterFlags } from '../flags.js';
import { Session, type Addon, type AddonSet } from '../session.js';
import { printData } from '../view/data.js';
import { historyTable } from '../view/tables.js';
import { mood, plain, table } from '../view/terminal.js';

export async function history(name: string, flags: ClusterFlags & { output?: string }): Promise<void> {
  const session = new Session(flags);
  const object = await session.find(name);
  if (object.kind === 'Addon') {
    if (flags.output) printData(object.status.history ?? [], flags.output);
    else console.log(historyTable(object));
    return;
  }
  const revisions = await revisionsOf(session, object);
  const rows = revisions.map(({ revision, version, outcome, clusters }) => [
    revision,
    plain(version),
    mood(outcome),
    String(clusters),
  ]);
  if (flags.output) printData(revisions, flags.output);
  else console.log(table([['REVISION', 'VERSION', 'OUTCOME', 'CLUSTERS'], ...rows]));
}

/** Those that a cluster has or could return to, oldest first. */
async function revisionsOf(session: Session, { metadata }: AddonSet) {
  const { namespace } = session;
  const { revisions, rollout } = await new SetStore(
    session.client,
    { kind: SET_KIND, key: keyOf(metadata) },
    namespace,
    templateCache(),
  ).read();
  const children = (await session.list<Addon>('Addon', { namespace }))
    .map(childOf)
    .filter(({ set }) => set === metadata.name);
  return Object.entries(revisions)
    .sort(([, a], [, b]) => a.rollout - b.rollout)
    .map(([revision, { version, proven }]) => ({
      revision,
      version,
      outcome: revision === rollout?.revision ? rollout.state : proven ? 'Complete' : 'Superseded',
      clusters: children.filter(({ stamp }) => stamp?.revision === revision).length,
    }));
}
