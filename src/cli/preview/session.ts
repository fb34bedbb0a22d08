import { readFile } from 'node:fs/promises';
import { buffer } from 'node:stream/consumers';
import { ADDONS } from '../../api/addon.js';
import { ADDON_SETS } from '../../api/addon-set.js';
import { invalid } from '../../api/fault.js';
import { parseSpec } from '../../api/fields.js';
import { describe, groupKindOf, idOf, refOf, type KubeObject } from '../../api/object.js';
import { TARGET_CLUSTERS, targetClusterSpec } from '../../api/target-cluster.js';
import { withoutStringData } from '../../apply/objects/desired.js';
import type { ApplyTarget } from '../../apply/target.js';
import type { AddonResource, Target } from '../../kinds/kind.js';
import { inputsOf } from '../../kinds/references.js';
import type { ManagementOptions } from '../../kube/auth/contexts.js';
import { connectToManagement } from '../../kube/auth/management.js';
import { ignoring } from '../../kube/errors.js';
import { rethrowAsFault } from '../../kube/faults.js';
import { ownerOf } from '../../kube/naming.js';
import { pathOf, type Resource } from '../../kube/paths.js';
import { readerOf, type Reader } from '../../kube/reader.js';
import { createDependencies } from '../../operator/dependencies.js';
import { emptyLedger, type Ledger } from '../../records/ledger.js';
import { Records } from '../../records/secrets.js';
import { offlineCluster } from '../../render/helm/offline.js';
import type { Inputs } from '../../render/inputs.js';
import { parseManifests } from '../../render/parser.js';
import { assertAdmissible } from './fields.js';
import { addonsOf } from './sets.js';

export interface PreviewOptions extends ManagementOptions {
  filename: string[];
  namespace?: string;
  operatorNamespace: string;
  execPlugins?: string;
  tkeRegistry?: string;
  offline?: boolean;
  kubeVersion?: string;
}

/** One Addon of the files, seen as the operator would see it. */
export interface Preview {
  addon: AddonResource;
  target: ApplyTarget;
  inputs: Inputs;
  records: Records;
  /** Empty if the Addon is not on the cluster. */
  ledger: Ledger;
}

const ignore = () => undefined;
const SILENT = { debug: ignore, info: ignore, warn: ignore, error: ignore };

/** Reads the files and what their Addons refer to. Nothing is written anywhere. */
export async function* previews(options: PreviewOptions): AsyncGenerator<Preview> {
  const objects = await readObjects(options);
  const addons = ofKind(objects, ADDONS);
  const sets = ofKind(objects, ADDON_SETS);
  if (addons.length + sets.length === 0)
    throw invalid('InvalidSpec', `${options.filename.join(', ')}: there is no Addon or AddonSet in it.`);

  const offline = options.offline ? offlineCluster(options.kubeVersion) : undefined;
  const management = offline?.client ?? connectToManagement(options).client;
  const {
    kinds: [kind],
    extensions,
  } = createDependencies(management, { ...options, namespace: options.operatorNamespace }, SILENT);
  const reader = overlay(objects, readerOf(management));
  for (const set of sets) addons.push(...(await addonsOf(set, reader)));
  for (const object of addons) {
    const addon = kind.interpret(object);
    if (addon.invalid) throw addon.invalid;
    assertAdmissible(object, addon.spec);
    const connection: Target =
      offline && addon.spec.cluster
        ? { ...offline, key: '', address: '', placeholders: await factsOf(addon, addon.spec.cluster, reader) }
        : await kind.locate(addon, reader);
    const inputs = await inputsOf(addon, connection, { reader, extensions });
    const records = new Records(management, addon.ref, addon.namespace);
    const stored = await management
      .request({ path: pathOf(ADDONS, object.metadata) })
      .catch(ignoring(404))
      .catch(rethrowAsFault(refOf(object)));
    const ledger = stored ? await records.readLedger(stored.metadata.uid ?? '') : emptyLedger('');
    yield { addon, inputs, records, ledger, target: { ...connection, owner: ownerOf(addon.ref), policy: addon.spec } };
  }
}

async function readObjects({ filename, namespace, operatorNamespace }: PreviewOptions): Promise<KubeObject[]> {
  const files = [];
  for (const name of filename) {
    const content = await (name === '-' ? buffer(process.stdin) : readFile(name)).catch((error: unknown) => {
      const { code } = error as NodeJS.ErrnoException;
      const why = { ENOENT: 'does not exist', EISDIR: 'is a folder; name each file' }[code ?? ''];
      throw invalid('InvalidSpec', `${name} ${why ?? `cannot be read (${code ?? ''})`}.`);
    });
    files.push({ name: name === '-' ? 'standard input' : name, content });
  }
  return (await parseManifests(filename.join(', '), files)).map(({ object }) => ({
    ...(groupKindOf(object) === 'Secret' ? withoutStringData(object) : object),
    metadata: { ...object.metadata, namespace: object.metadata.namespace || (namespace ?? operatorNamespace) },
  }));
}

function ofKind(objects: KubeObject[], resource: Resource): KubeObject[] {
  return objects.filter((object) => groupKindOf(object) === groupKindOf(resource));
}

/** The files' objects stand in for the stored ones, so a change to several can be seen before any is applied. */
function overlay(objects: KubeObject[], stored: Reader): Reader {
  return {
    async list<T extends KubeObject>(resource: Resource, namespace: string) {
      const given = ofKind(objects, resource).filter(({ metadata }) => metadata.namespace === namespace) as T[];
      const found = await stored.list<T>(resource, namespace);
      if (given.length === 0) return found;
      return [...new Map([...(found ?? []), ...given].map((object) => [object.metadata.name, object])).values()];
    },
    async get<T>(resource: Resource, key: { namespace?: string; name: string }) {
      const wanted = idOf({ ...resource, ...key });
      const given = objects.findLast((object) => idOf(refOf(object)) === wanted);
      return (given as T | undefined) ?? stored.get<T>(resource, key);
    },
  };
}

/** Offline, a TargetCluster is needed only for placeholders, and its kubeconfig not at all. */
async function factsOf({ namespace }: AddonResource, name: string, reader: Reader): Promise<Target['placeholders']> {
  const cluster = await reader.get(TARGET_CLUSTERS, { namespace, name });
  if (!cluster) return { name, labels: {}, values: {} };
  const { values } = parseSpec(targetClusterSpec, cluster.spec, describe(refOf(cluster)));
  return { name, labels: cluster.metadata.labels ?? {}, values };
}
