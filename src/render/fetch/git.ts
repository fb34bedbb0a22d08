import { readdir, readFile, realpath, stat } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { invalid } from '../../api/fault.js';
import { packageChart } from '../helm/package.js';
import { assertSelfContained, KUSTOMIZATION_FILES, kustomizeBuild } from '../kustomize.js';
import { LIMITS, tooLarge } from '../limits.js';
import type { ManifestFile } from '../manifests.js';
import { inWorkspace } from '../program.js';
import { secretsOf, type Access } from './access.js';
import { checkOut, isInside, type Checkout } from './checkout.js';
import type { GitRemote } from './git-transport.js';

/** What a remote source comes down to. None of it depends on an addon's values, so addons can share it. */
export type Bundle = { type: 'plain' | 'built'; files: ManifestFile[] } | { type: 'chart'; archive: Buffer };

const MANIFEST_FILE = /\.(ya?ml|json)$/;

export function fetchFromGit(remote: GitRemote, at: { ref: string; path: string }, access: Access): Promise<Bundle> {
  return inWorkspace(async (workspace): Promise<Bundle> => {
    const checkout = await checkOut(remote, at.ref, access, workspace);
    const { name, root, strays } = checkout;
    const wanted = join(root, at.path);
    const path = await realpath(wanted).catch(() => undefined);
    const stray = strays.find((link) => isInside(link, wanted) || isInside(path ?? wanted, link));
    if (stray) {
      throw invalid(
        'NotAllowed',
        `${name}: ${relative(root, stray)} is a link that leads to nothing in the repository.`,
      );
    }
    if (!path) throw invalid('SourceNotFound', `${name} has no ${JSON.stringify(at.path)}.`);
    if (!(await stat(path)).isDirectory()) return { type: 'plain', files: await readAll(checkout, [path]) };

    const names = await readdir(path);
    if (KUSTOMIZATION_FILES.some((file) => names.includes(file))) {
      await assertSelfContained(checkout, path);
      const built = `the kustomization in ${name}`;
      const how = { workspace, name: built, secrets: secretsOf(access), reason: 'InvalidKustomization' };
      return { type: 'built', files: [{ name: built, content: await kustomizeBuild(path, how) }] };
    }
    if (names.includes('Chart.yaml')) return { type: 'chart', archive: await packageChart(checkout, path, access) };
    // Like `kubectl apply -f FOLDER`. Folders below often hold other versions of the same objects.
    const files = names.filter((file) => MANIFEST_FILE.test(file)).map((file) => join(path, file));
    return { type: 'plain', files: await readAll(checkout, files.sort()) };
  });
}

async function readAll({ name, root }: Checkout, paths: string[]): Promise<ManifestFile[]> {
  const files: ManifestFile[] = [];
  let bytes = 0;
  for (const path of paths) {
    const found = await stat(path);
    if (!found.isFile()) continue;
    bytes += found.size;
    if (bytes > LIMITS.sourceBytes) throw tooLarge(name);
    files.push({ name: relative(root, path), content: await readFile(path) });
  }
  return files;
}
