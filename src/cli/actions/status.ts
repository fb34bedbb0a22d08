import { DEFAULT_NAMESPACE, INFO_CONFIG_MAP } from '../../api/names.js';
import { CONFIG_MAPS, pathOf } from '../../kube/paths.js';
import type { DataObject } from '../../kube/reader.js';
import type { ClusterFlags } from '../flags.js';
import { interruption } from '../interruption.js';
import { Session, type Managed } from '../session.js';
import { printData } from '../view/data.js';
import { detail } from '../view/detail.js';
import { overview, progressLine } from '../view/tables.js';
import { Screen } from '../view/terminal.js';
import { follow } from './follow.js';

export interface StatusFlags extends ClusterFlags {
  allNamespaces?: boolean;
  selector?: string;
  watch?: boolean;
  output?: string;
}

export async function status(name: string | undefined, flags: StatusFlags): Promise<void> {
  if (name !== undefined && (flags.allNamespaces || flags.selector))
    throw new Error('A name cannot go with -A or -l. Use -n to say where it is.');
  const session = new Session(flags);
  await (name === undefined ? list(session, flags) : explain(session, await session.find(name), flags));
}

async function list(session: Session, { allNamespaces = false, selector, watch, output }: StatusFlags): Promise<void> {
  const kinds: Managed['kind'][] = ['AddonSet', 'Addon'];
  const scope = { namespace: allNamespaces ? undefined : session.namespace, labelSelector: selector };
  const items = (await Promise.all(kinds.map((kind) => session.list(kind, scope)))).flat();
  const nothing = `No addons found${allNamespaces ? '' : ` in ${session.namespace}. Add -A to look in every namespace`}.`;
  if (output) {
    printData({ apiVersion: 'v1', kind: 'List', items: items.map(withoutBookkeeping) }, output);
  } else if (watch) {
    const screen = new Screen();
    for await (const all of follow(session.client, { kinds, ...scope }, interruption())) {
      screen.show(overview(all, allNamespaces) || nothing, all.map(progressLine));
    }
  } else if (items.length > 0) {
    console.log(overview(items, allNamespaces));
  } else {
    console.error(nothing);
  }
}

async function explain(session: Session, first: Managed, { watch, output }: StatusFlags): Promise<void> {
  if (output) {
    printData(withoutBookkeeping(first), output);
    return;
  }
  const linkTo = await linker(session);
  const describe = async (object: Managed) =>
    detail({ object, events: await session.events(object), link: linkTo(object) });
  if (!watch) {
    console.log(await describe(first));
    return;
  }
  const screen = new Screen();
  const { namespace, name } = first.metadata;
  for await (const [object] of follow(session.client, { kinds: [first.kind], namespace, name }, interruption())) {
    if (!object) {
      console.log(`${first.kind} ${name} is gone.`);
      return;
    }
    screen.show(await describe(object), [progressLine(object)]);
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
