import { keyOf, SET_KIND } from '../../api/names.js';
import { SetStore, summarizeAddon, templateCache } from '../../fleet/index.js';
import type { ViewFlags } from '../commands/flags.js';
import { Session, type Addon, type AddonOrSet, type AddonSet } from '../session.js';
import { dataPrinter } from '../view/serialise.js';
import { historyTable } from '../view/tables.js';
import { coloured, sanitise, Screen, table } from '../view/terminal.js';
import { getOrWatch } from './watch.js';

export async function history(name: string, flags: ViewFlags): Promise<void> {
  const session = new Session(flags);
  const print = flags.output && dataPrinter(flags.output);
  const screen = new Screen();
  for await (const object of getOrWatch(session, name, flags)) {
    const { data, text } = await historyOf(session, object);
    if (print) print(data);
    else screen.show(text);
  }
}

async function historyOf(session: Session, object: AddonOrSet): Promise<{ data: unknown; text: string }> {
  if (object.kind === 'Addon') return { data: object.status.history ?? [], text: historyTable(object) };
  const data = await revisionsOf(session, object);
  const rows = data.map(({ revision, version, outcome, clusters }) => [
    revision,
    sanitise(version),
    coloured(outcome),
    String(clusters),
  ]);
  return { data, text: table([['REVISION', 'VERSION', 'OUTCOME', 'CLUSTERS'], ...rows]) };
}

/** Lists the set's revisions that some cluster runs or could roll back to, oldest first. */
async function revisionsOf(session: Session, { metadata }: AddonSet) {
  const { namespace = session.namespace } = metadata;
  const { revisions, rollout } = await new SetStore(
    session.client,
    { kind: SET_KIND, key: keyOf(metadata) },
    namespace,
    templateCache(),
  ).read();
  const members = (await session.list<Addon>('Addon', { namespace }))
    .map(summarizeAddon)
    .filter(({ set }) => set === metadata.name);
  return Object.entries(revisions)
    .sort(([, a], [, b]) => a.rollout - b.rollout)
    .map(([revision, { version, proven }]) => ({
      revision,
      version,
      outcome: revision === rollout?.revision ? rollout.state : proven ? 'Complete' : 'Superseded',
      clusters: members.filter(({ stamp }) => stamp?.revision === revision).length,
    }));
}
