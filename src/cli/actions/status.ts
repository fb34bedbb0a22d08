import { DEFAULT_NAMESPACE, INFO_CONFIG_MAP } from '../../api/names.js';
import { CONFIG_MAPS, pathOf } from '../../kube/paths.js';
import type { DataObject } from '../../kube/reader.js';
import type { ViewFlags } from '../flags.js';
import { interruption } from '../interruption.js';
import { Session, type Managed } from '../session.js';
import { dataPrinter } from '../view/data.js';
import { detail } from '../view/detail.js';
import { overview, progressLine } from '../view/tables.js';
import { Screen } from '../view/terminal.js';
import { follow, statesOf } from './follow.js';

export interface StatusFlags extends ViewFlags {
  selector?: string;
}

export async function status(name: string | undefined, flags: StatusFlags): Promise<void> {
  if (name !== undefined && flags.selector) throw new Error('A name cannot go with -l. Give one or the other.');
  const session = new Session(flags);
  await (name === undefined ? list(session, flags) : explain(session, name, flags));
}

async function list(session: Session, { allNamespaces = false, selector, watch, output }: StatusFlags): Promise<void> {
  const kinds: Managed['kind'][] = ['AddonSet', 'Addon'];
  const scope = { namespace: allNamespaces ? undefined : session.namespace, labelSelector: selector };
  const items = (await Promise.all(kinds.map((kind) => session.list(kind, scope)))).flat();
  const nothing = `No addons found${allNamespaces ? '' : ` in ${session.namespace}. Add -A to look in every namespace`}.`;
  const print = output && dataPrinter(output);
  const screen = new Screen();
  for await (const all of watch ? follow(session.client, { kinds, ...scope }, interruption()) : [items]) {
    if (print) print({ apiVersion: 'v1', kind: 'List', items: all.map(withoutBookkeeping) });
    else if (watch) screen.show(overview(all, allNamespaces) || nothing, all.map(progressLine));
    else if (all.length > 0) console.log(overview(all, allNamespaces));
    else console.error(nothing);
  }
}

async function explain(session: Session, name: string, flags: StatusFlags): Promise<void> {
  const print = flags.output && dataPrinter(flags.output);
  const screen = new Screen();
  let linkTo;
  for await (const object of statesOf(session, name, flags)) {
    if (print) {
      print(withoutBookkeeping(object));
      continue;
    }
    linkTo ??= await linker(session);
    const text = detail({ object, events: await session.events(object), link: linkTo(object) });
    if (flags.watch) screen.show(text, [progressLine(object)]);
    else console.log(text);
  }
}

/** Temporal UI's address comes from the environment, or from the ConfigMap that the chart and `fitout dev` publish. */
async function linker({ client, namespace }: Session): Promise<(object: Managed) => string | undefined> {
  const read = (where: string) =>
    client.get<DataObject>(pathOf(CONFIG_MAPS, { namespace: where, name: INFO_CONFIG_MAP })).catch(() => undefined);
  const info = ((await read(namespace)) ?? (await read(DEFAULT_NAMESPACE)))?.data;
  const ui = process.env.FITOUT_TEMPORAL_UI || info?.temporalUi;
  const temporalNamespace = encodeURIComponent(process.env.TEMPORAL_NAMESPACE || info?.temporalNamespace || 'default');
  return ({ status: { workflowId } }) =>
    ui && workflowId
      ? `${ui.replace(/\/+$/, '')}/namespaces/${temporalNamespace}/workflows/${encodeURIComponent(workflowId)}`
      : undefined;
}

function withoutBookkeeping({ metadata: { managedFields, ...metadata }, ...object }: Managed): object {
  return { ...object, metadata };
}
