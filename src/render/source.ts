import { promisify } from 'node:util';
import { gunzip } from 'node:zlib';
import type { AddonSpec } from '../api/addon.js';
import { invalid } from '../api/fault.js';
import { objectName } from '../api/fields.js';
import { describe } from '../api/object.js';
import { CONFIG_MAPS } from '../kube/paths.js';
import { entriesOf, type DataObject } from '../kube/reader.js';
import type { Asker, RenderCache } from './cache.js';
import type { BuiltinRequest, InputsContext } from './extensions.js';
import { resolveAccess } from './fetch/access.js';
import type { Bundle } from './fetch/git.js';
import { LIMITS } from './limits.js';
import type { Manifest, ManifestFile } from './manifests.js';
import { isGzip } from './parse-job.js';
import { clusterFactsUsed, substituteText, type Scope } from './placeholders.js';
import { gitRemote, helmRemote, httpRemote, type Remote } from './remote.js';

/** `own` files were written for Fitout, and take every placeholder. */
export type Content = Bundle | { type: 'own'; files: ManifestFile[] } | { type: 'objects'; manifests: Manifest[] };

export interface Source {
  /** How messages name it. */
  name: string;
  /** Changes when the source's content may have. */
  fingerprint: unknown;
  /** Changes when its credentials do. */
  credentials?: string;
  open(cache: RenderCache, asker: Asker): Promise<Content>;
}

/** Only a built-in addon needs the values this early, and they may take a parse. */
type Request = Omit<Scope, 'values'> & { forBuiltin(): Promise<BuiltinRequest> };
type Spec = AddonSpec['source'];

export async function resolveSource(spec: Spec, request: Request, context: InputsContext): Promise<Source> {
  const fromRemote = async (remote: Remote, type: 'http' | 'git' | 'helm'): Promise<Source> => {
    const reference = await resolveAccess(spec[type]?.secretRef, `spec.source.${type}`, context);
    return {
      name: remote.name,
      fingerprint: remote.address,
      credentials: reference.stamp,
      async open(cache, asker) {
        const access = reference.open();
        return cache.fetched([remote.address, access], asker, () => remote.fetch(access));
      },
    };
  };
  if (spec.http) return fromRemote(httpRemote(spec.http, request), 'http');
  if (spec.git) return fromRemote(gitRemote(spec.git, request), 'git');
  if (spec.helm) return fromRemote(helmRemote(spec.helm, request), 'helm');
  if (spec.configMap) return fromConfigMap(spec.configMap, request, context);
  if (spec.builtin) return fromBuiltin(spec.builtin, await request.forBuiltin(), context);
  return fromFiles('spec.source.inline', [{ name: 'spec.source.inline', content: spec.inline ?? '' }], request);
}

async function fromFiles(
  name: string,
  files: { name: string; content: string | Buffer }[],
  scope: Scope,
): Promise<Source> {
  const texts = files.map(({ content }) => (typeof content === 'string' ? content : content.toString('latin1')));
  const facts = [];
  for (const { content } of scope.cluster ? files : []) facts.push(await factsIn(content, scope));
  return { name, fingerprint: { texts, facts }, open: () => Promise.resolve({ type: 'own', files }) };
}

/** The cluster's facts that a file uses. Those that it does not use must not cause an upgrade when they change. */
async function factsIn(content: string | Buffer, scope: Scope): Promise<unknown> {
  // If it cannot be unpacked, the render says why.
  const plain = isGzip(content)
    ? await promisify(gunzip)(content, { maxOutputLength: LIMITS.sourceBytes }).catch(() => '')
    : content;
  // Dropping NULs lets the scan see placeholders in UTF-16 too.
  return clusterFactsUsed(plain.toString('latin1').replaceAll('\0', ''), scope);
}

async function fromBuiltin(wanted: string, request: BuiltinRequest, context: InputsContext): Promise<Source> {
  const { builtins } = context.extensions;
  const builtin = builtins.find(({ name }) => name === wanted);
  if (!builtin) {
    const names = builtins.map(({ name }) => name).join(', ');
    throw invalid('SourceNotFound', `spec.source.builtin: ${JSON.stringify(wanted)} is not one of ${names}.`);
  }
  const name = `the built-in addon ${wanted}`;
  const { fingerprint, objects } = await builtin.resolve(request, context);
  const manifests = objects.map((object) => ({ object, origin: name }));
  return { name, fingerprint: [wanted, fingerprint], open: () => Promise.resolve({ type: 'objects', manifests }) };
}

async function fromConfigMap(
  configMap: NonNullable<Spec['configMap']>,
  scope: Scope,
  { namespace, reader }: InputsContext,
): Promise<Source> {
  const wanted = { namespace, name: substituteText(configMap.name, scope, 'spec.source.configMap.name') };
  if (!objectName.safeParse(wanted.name).success) {
    throw invalid(
      'InvalidSpec',
      `spec.source.configMap.name: ${JSON.stringify(wanted.name)} cannot be a ConfigMap's name.`,
    );
  }
  const name = describe({ kind: 'ConfigMap', ...wanted });
  const object = await reader.get<DataObject>(CONFIG_MAPS, wanted);
  if (!object) throw invalid('SourceNotFound', `spec.source.configMap: ${name} does not exist.`);

  const key = configMap.key && substituteText(configMap.key, scope, 'spec.source.configMap.key');
  const entries = [...entriesOf(object)].filter(([other]) => key === undefined || other === key);
  if (key !== undefined && entries.length === 0) {
    throw invalid('SourceNotFound', `spec.source.configMap.key: ${name} has no key ${JSON.stringify(key)}.`);
  }
  return fromFiles(
    name,
    entries.map(([other, content]) => ({ name: `${name} key ${other}`, content })),
    scope,
  );
}
