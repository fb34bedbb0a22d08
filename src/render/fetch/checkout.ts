import { readdir, realpath, rm, stat } from 'node:fs/promises';
import { join, sep } from 'node:path';
import { invalid, type Fault } from '../../api/fault.js';
import { LIMITS, tooLarge } from '../limits.js';
import { errorTextOf, runProgram, type Exit, type Run } from '../program.js';
import { secretsOf, type Access } from './access.js';
import { transportFor, type GitRemote } from './git-transport.js';
import { unavailable } from './http.js';
import { shown } from './url.js';

/** One commit's files. No link in it leads out of it. */
export interface Checkout {
  /** How messages name it. */
  name: string;
  workspace: string;
  root: string;
  /** Where links that led out or nowhere were. */
  strays: string[];
}

/** Nothing that git could take for an option, or for a refspec with more in it than a name. */
export const GIT_REF = /^(?!.*\.\.)\w[\w./+@-]*$/;

const SETTINGS = {
  'core.hooksPath': '/dev/null',
  'fetch.recurseSubmodules': 'false',
  // Everything then arrives as one pack, whose growth is easy to watch.
  'fetch.unpackLimit': '1',
  'maintenance.auto': 'false',
  'gc.auto': '0',
};
const NO_REF = /couldn't find remote ref|not our ref|unadvertised object|no such remote ref|invalid refspec/i;
/** In the words of Git, GitHub and GitLab. */
const NO_REPOSITORY = /does not appear to be a git repository|repository .*not found|project .* could not be found/i;
const DENIED = /Permission denied|Host key verification failed|could not read Username|returned error: 40[13]/;

export function isInside(root: string, path: string): boolean {
  return path === root || path.startsWith(root + sep);
}

export async function checkOut(remote: GitRemote, ref: string, access: Access, workspace: string): Promise<Checkout> {
  const name = `${shown(remote.url)} at ${ref}`;
  const root = join(workspace, 'repository');
  const database = join(workspace, 'git');
  const transport = await transportFor(remote, access, workspace);
  const config = Object.entries({ ...SETTINGS, ...transport.config });
  const env: Record<string, string> = {
    ...transport.env,
    GIT_CONFIG_NOSYSTEM: '1',
    GIT_TERMINAL_PROMPT: '0',
    GIT_CONFIG_COUNT: String(config.length),
  };
  for (const [index, [key, value]] of config.entries()) {
    Object.assign(env, { [`GIT_CONFIG_KEY_${index}`]: key, [`GIT_CONFIG_VALUE_${index}`]: value });
  }
  const git = (args: string[], more?: Partial<Run>) =>
    runProgram({ program: 'git', args, workspace, env, what: `Fetching ${name}`, ...more });
  // What the server says is its response body, which stays out of messages.
  const complaint = ({ stderr }: Exit) =>
    errorTextOf(stderr.replace(/^(remote|hint):.*$|(?<=remote error):.*$/gm, ''), secretsOf(access), workspace);
  const local = async (...args: string[]) => {
    const exit = await git(args);
    if (!exit.ok) throw unavailable(name, complaint(exit));
    return exit.stdout;
  };

  await local('init', '--quiet', '--template=', `--separate-git-dir=${database}`, root);
  const depth = transport.shallow ? ['--depth=1'] : [];
  const fetched = await git(['-C', root, 'fetch', '--quiet', '--no-tags', ...depth, '--', transport.address, ref], {
    timeout: { ms: LIMITS.fetchMs, fault: unavailable(name, 'it did not finish in time') },
    watch: async () =>
      (await bytesIn(join(database, 'objects/pack'))) > LIMITS.checkoutBytes
        ? tooLarge(name, LIMITS.checkoutBytes)
        : undefined,
  });
  if (!fetched.ok) throw faultOf(fetched.stderr, complaint(fetched), { url: shown(remote.url), ref });

  const links = linksIn(await local('-C', root, 'ls-tree', '-r', '-l', '-z', 'FETCH_HEAD'), name);
  await local('-C', root, 'read-tree', '--reset', '-u', 'FETCH_HEAD');
  await rm(join(root, '.git'));
  const strays: string[] = [];
  for (const link of links.map((path) => join(root, path))) {
    if (!isInside(root, await realpath(link).catch(() => ''))) strays.push(link);
  }
  for (const link of strays) await rm(link);
  return { name, workspace, root, strays };
}

/** Also checks the size, since a small pack can hold a vast tree. */
function linksIn(listing: string, name: string): string[] {
  const entries = [...listing.matchAll(/(\d+) \w+ \w+ +(\d+|-)\t([^\0]*)\0/g)];
  if (entries.length > LIMITS.checkoutFiles) {
    throw invalid('TooLarge', `${name} has more than the limit of ${LIMITS.checkoutFiles} files.`);
  }
  if (entries.reduce((sum, [, , size]) => sum + (Number(size) || 0), 0) > LIMITS.checkoutBytes) {
    throw tooLarge(name, LIMITS.checkoutBytes);
  }
  const links = entries.flatMap(([, mode, , path = '']) => (mode === '120000' ? [path] : []));
  // Such a link could not be found again to be checked.
  if (links.some((path) => path.includes('\ufffd'))) {
    throw invalid('NotAllowed', `${name} has a symbolic link whose name is not UTF-8.`);
  }
  return links;
}

async function bytesIn(folder: string): Promise<number> {
  const files = await readdir(folder).catch(() => []);
  const found = await Promise.all(files.map((file) => stat(join(folder, file)).catch(() => ({ size: 0 }))));
  return found.reduce((sum, { size }) => sum + size, 0);
}

/** What a failed fetch comes to. Whatever is not known to last is an outage. */
export function faultOf(stderr: string, complaint: string, { url, ref }: { url: string; ref: string }): Fault {
  if (NO_REF.test(stderr)) {
    return invalid('SourceNotFound', `${url} has no tag, branch or full commit id ${JSON.stringify(ref)}.`);
  }
  if (DENIED.test(stderr)) {
    const why = stderr.includes('Host key') ? "the server's key is not in known_hosts" : 'access is denied';
    return invalid('SourceDenied', `${url}: ${why}. Check the credentials in secretRef.`);
  }
  if (NO_REPOSITORY.test(stderr)) return invalid('SourceNotFound', `${url} is not a Git repository.`);
  return unavailable(url, complaint.replace(/\.? ?Could not read from remote repository.*/, ''));
}
