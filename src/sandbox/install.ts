import { mkdir, mkdtemp, readdir, readlink, rm, stat, symlink } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { isExecutable } from './executable.js';
import { RunLog } from './log.js';
import { ensureMicromamba, type InstallContext } from './micromamba.js';
import { describeExit, startProcess } from './process.js';

export interface CondaPackage {
  name: string;
  version: string;
}

const PROGRESS_INTERVAL_MS = 10_000;
const ABANDONED_AFTER_MS = 24 * 3600_000;

/** Where a package's programs are once it is installed. */
export function packageBin(dir: string, conda: CondaPackage): string {
  return join(packageLink(dir, conda), 'bin');
}

function packageLink(dir: string, { name, version }: CondaPackage): string {
  return join(dir, `${name}-${version}`);
}

/**
 * Installs packages from conda-forge, given the programs that each must provide.
 *
 * Each goes into a new folder under `store`, and is published by a symbolic link when complete. So an interrupted install
 * is never seen, concurrent callers need no lock, and nothing moves after conda has written its path into files.
 */
export async function installPackages(wanted: Map<CondaPackage, string[]>, context: InstallContext): Promise<void> {
  const { dir, onProgress } = context;
  onProgress(`Installing the sandbox's programs from conda-forge into ${dir}. This happens once.`);
  const micromamba = await ensureMicromamba(context);
  const store = join(dir, 'store');
  await mkdir(store, { recursive: true });
  await removeAbandoned(dir, store);

  const scratch = await mkdtemp(join(store, 'scratch-'));
  try {
    for (const [index, [conda, files]] of [...wanted].entries()) {
      const link = packageLink(dir, conda);
      const missingIn = (root: string) => files.filter((file) => !isExecutable(join(root, 'bin', file)));
      if (missingIn(link).length === 0) continue;

      const label = `[${index + 1}/${wanted.size}] ${conda.name} ${conda.version}`;
      const prefix = join(store, `${basename(link)}-${basename(scratch).slice('scratch-'.length)}`);
      const started = Date.now();
      const ticker = setInterval(
        () => onProgress(`${label}: still installing after ${Math.round((Date.now() - started) / 1000)} s`),
        PROGRESS_INTERVAL_MS,
      );
      let published = false;
      try {
        onProgress(label);
        await createEnvironment(conda, { micromamba, prefix, scratch }, context);
        if (missingIn(prefix).length > 0)
          throw new Error(`${conda.name} ${conda.version} does not have ${missingIn(prefix).join(' or ')}`);
        published = await publish(prefix, link, () => missingIn(link).length === 0);
      } finally {
        clearInterval(ticker);
        if (!published) await rm(prefix, { recursive: true, force: true });
      }
    }
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
  onProgress('The programs are installed.');
}

async function createEnvironment(
  { name, version }: CondaPackage,
  { micromamba, prefix, scratch }: { micromamba: string; prefix: string; scratch: string },
  { env, platform }: InstallContext,
): Promise<void> {
  const log = new RunLog(join(scratch, 'micromamba.log'));
  // micromamba keeps caches and a list of environments in the home folder whatever its flags say.
  const inherited = Object.entries(env).filter(([key]) => !/^(CONDA|MAMBA|XDG_)/.test(key));
  const exit = await startProcess({
    name: 'micromamba',
    program: micromamba,
    args: [
      ...['create', '--yes', '--no-rc', '--no-env', '--override-channels', '--channel', 'conda-forge'],
      ...['--root-prefix', join(scratch, 'root'), '--prefix', prefix, `${name}==${version}`],
    ],
    env: { ...Object.fromEntries(inherited), HOME: scratch },
    logFile: log.file,
  }).exited;
  if (exit.code === 0) return;
  throw new Error(
    `Could not install ${name} ${version} for ${platform} from conda-forge: micromamba ${describeExit(exit)}.\n` +
      `${log.tail()}\nTo use programs that you already have, list their folders in FITOUT_PROGRAMS.`,
  );
}

/** Links a finished install into place, replacing a damaged one. Returns false if another caller published first. */
async function publish(prefix: string, link: string, isIntact: () => boolean): Promise<boolean> {
  for (;;) {
    try {
      await symlink(join('store', basename(prefix)), link);
      return true;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'EEXIST') throw error;
    }
    if (isIntact()) return false;
    await rm(link, { recursive: true, force: true });
  }
}

/**
 * Deletes folders that killed installs left in the store. It waits a day, because an unpublished folder may belong to
 * an install that another process is still running.
 */
async function removeAbandoned(dir: string, store: string): Promise<void> {
  const links = (await readdir(dir, { withFileTypes: true })).filter((entry) => entry.isSymbolicLink());
  const published = await Promise.all(links.map(async ({ name }) => basename(await readlink(join(dir, name)))));
  for (const name of await readdir(store)) {
    const path = join(store, name);
    const modified = (await stat(path).catch(() => undefined))?.mtimeMs ?? Date.now();
    if (!published.includes(name) && Date.now() - modified > ABANDONED_AFTER_MS) {
      await rm(path, { recursive: true, force: true });
    }
  }
}
