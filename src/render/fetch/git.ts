import { readdir, readFile, realpath, stat } from 'node:fs/promises';
import { join, relative } from 'node:path';
import { invalid } from '../../api/fault.js';
import { packageChart } from '../helm/package.js';
import { assertSelfContained, KUSTOMIZATION_FILES, kustomizeBuild } from '../kustomize.js';
import { LIMITS, tooLarge } from '../limits.js';
import type { ManifestFile } from '../manifests.js';
import { inWorkspace } from '../program.js';
import type { SourceContent } from '../source.js';
import { secretsOf, type Access } from './access.js';
import { checkOut, isInside, type Checkout } from './checkout.js';
import type { GitRemote } from './git-transport.js';

const MANIFEST_FILE = /\.(ya?ml|json)$/;

/**
 * Checks out a ref and reads what is at the path: a manifest file, a kustomization, a chart or a folder of manifests.
 */
export function fetchFromGit(
  remote: GitRemote,
  at: { ref: string; path: string },
  access: Access,
): Promise<SourceContent> {
  return inWorkspace(async (workspace): Promise<SourceContent> => {
    const checkout = await checkOut(remote, at.ref, access, workspace);
    const { name, root, removedLinks } = checkout;
    const requested = join(root, at.path);
    const path = await realpath(requested).catch(() => undefined);
    const removedLink = removedLinks.find((link) => isInside(link, requested) || isInside(path ?? requested, link));
    if (removedLink) {
      throw invalid(
        'NotAllowed',
        `${name}: ${relative(root, removedLink)} is a link that leads to nothing in the repository.`,
      );
    }
    if (!path) throw invalid('SourceNotFound', `${name} has no ${JSON.stringify(at.path)}.`);
    if (!(await stat(path)).isDirectory()) return readManifestFiles(checkout, [path]);

    const names = await readdir(path);
    if (KUSTOMIZATION_FILES.some((file) => names.includes(file))) {
      await assertSelfContained(checkout, path);
      const buildName = `the kustomization in ${name}`;
      const options = { workspace, name: buildName, secrets: secretsOf(access), reason: 'InvalidKustomization' };
      const content = await kustomizeBuild(path, options);
      return { type: 'files', files: [{ name: buildName, content }], placeholders: 'none' };
    }
    if (names.includes('Chart.yaml')) return { type: 'chart', archive: await packageChart(checkout, path, access) };
    // As with `kubectl apply -f FOLDER`, subfolders are not read. They often hold other versions of the same objects.
    const files = names.filter((file) => MANIFEST_FILE.test(file)).map((file) => join(path, file));
    return readManifestFiles(checkout, files.sort());
  });
}

async function readManifestFiles({ name, root }: Checkout, paths: string[]): Promise<SourceContent> {
  const files: ManifestFile[] = [];
  let bytes = 0;
  for (const path of paths) {
    const stats = await stat(path);
    if (!stats.isFile()) continue;
    bytes += stats.size;
    if (bytes > LIMITS.sourceBytes) throw tooLarge(name);
    files.push({ name: relative(root, path), content: await readFile(path) });
  }
  return { type: 'files', files, placeholders: 'values' };
}
