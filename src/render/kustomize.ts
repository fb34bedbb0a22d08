import { readFile, realpath, stat } from 'node:fs/promises';
import { join, relative, resolve } from 'node:path';
import { invalid, type Fault } from '../api/fault.js';
import { isRecord } from '../api/object.js';
import { isInside, type Checkout } from './fetch/checkout.js';
import { parseDocuments } from './parser.js';
import { errorTextOf, runProgram } from './program.js';

export const KUSTOMIZATION_FILES = ['kustomization.yaml', 'kustomization.yml', 'Kustomization'];

/** Fields whose entries may be other kustomizations, and those whose entries configure built-in plugins. */
const BASES = ['resources', 'bases', 'components'];
const PLUGINS = ['generators', 'transformers', 'validators'];
/** Fields that name a file. Kustomize keeps files within the kustomization's folder, but downloads a URL. */
const FILES = ['crds', 'configurations', 'patches', 'patchesstrategicmerge', 'path', 'paths'].concat([
  'files',
  'envs',
  'env',
  'targetfilepath',
]);
const URL_ENTRY = /^(?:[^=\n]*=)?https?:/i;

export async function kustomizeBuild(
  folder: string,
  { workspace, name, secrets, reason }: { workspace: string; name: string; secrets: string[]; reason: string },
): Promise<string> {
  const { ok, stdout, stderr } = await runProgram({
    program: 'kustomize',
    args: ['build', '--load-restrictor=LoadRestrictionsRootOnly', folder],
    workspace,
    what: `Building ${name}`,
  });
  if (!ok) throw invalid(reason, `${name}: ${errorTextOf(stderr, secrets, workspace)}.`);
  return stdout;
}

/** Kustomize has no switch against remote bases, so everything that it would load is looked at first. */
export async function assertSelfContained(checkout: Checkout, folder: string, seen = new Set<string>()): Promise<void> {
  if (seen.has(folder)) return;
  seen.add(folder);
  for (const file of KUSTOMIZATION_FILES.map((name) => join(folder, name))) {
    const content = await readFile(file).catch(() => undefined);
    if (!content) continue;
    const name = `${checkout.name}: ${relative(checkout.root, file)}`;
    const refuse = (why: string) => invalid('NotAllowed', `${name}: ${why}.`);
    const kustomization = await parseDocuments({ name, content });
    assertNoUrls(kustomization, refuse);

    for (const [field, entry] of kustomization.flatMap(listedIn)) {
      const path = await realpath(resolve(folder, entry)).catch(() => undefined);
      // Kustomize takes text that is no resource for a path, so whatever exists as one is checked as one.
      const inline = path === undefined && PLUGINS.includes(field) && /^\s*\{|\n/.test(entry);
      if (!inline && (path === undefined || !isInside(checkout.root, path) || entry.includes('://'))) {
        const shown = JSON.stringify(
          entry
            .replace(/\/\/[^/]*@/, '//')
            .replace(/\?.*/s, '')
            .slice(0, 200),
        );
        throw refuse(`${field} has ${shown}, which is not in the repository. Remote bases are not fetched`);
      }
      const isFolder = path !== undefined && (await stat(path)).isDirectory();
      if (PLUGINS.includes(field)) {
        // What a folder would build cannot be checked before Kustomize acts on it.
        if (isFolder) throw refuse(`${field} must name files, and ${JSON.stringify(entry)} is a folder`);
        assertNoUrls(await parseDocuments({ name, content: path ? await readFile(path) : entry }), refuse);
      } else if (isFolder) {
        await assertSelfContained(checkout, path, seen);
      }
    }
  }
}

function listedIn(kustomization: unknown): [string, string][] {
  return Object.entries(isRecord(kustomization) ? kustomization : {}).flatMap(([key, entries]) =>
    [...BASES, ...PLUGINS].includes(fold(key)) && Array.isArray(entries)
      ? entries.map((entry): [string, string] => [fold(key), String(entry)])
      : [],
  );
}

function assertNoUrls(value: unknown, refuse: (why: string) => Fault, field = ''): void {
  if (Array.isArray(value)) for (const item of value) assertNoUrls(item, refuse, field);
  else if (isRecord(value)) for (const [key, item] of Object.entries(value)) assertNoUrls(item, refuse, fold(key));
  else if (typeof value === 'string' && [...FILES, ...PLUGINS].includes(field) && URL_ENTRY.test(value)) {
    throw refuse(`${field} has a URL. Remote files are not fetched`);
  }
}

/** Go matches field names whatever their case. */
function fold(key: string): string {
  return key.normalize('NFKC').toLowerCase();
}
