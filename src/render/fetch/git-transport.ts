import { writeFile } from 'node:fs/promises';
import { isIP } from 'node:net';
import { join } from 'node:path';
import semver from 'semver';
import { Fault, invalid, outage } from '../../api/fault.js';
import { remoteAddresses } from '../../kube/http/addresses.js';
import { LIMITS } from '../limits.js';
import { runProgram } from '../program.js';
import { authoritiesOf, authorizationOf, basic, type Access } from './access.js';
import { assertOk, get, proxyFor, unavailable } from './http.js';
import { below, hostOf, parseUrl, shown } from './url.js';

export interface GitRemote {
  url: URL;
  /** For `git@host:path`, whose path is relative to the user's home and so cannot be written as a URL. */
  short?: string;
}

/** How git is to reach a repository. Its settings go in the environment, since they hold credentials. */
export interface Transport {
  address: string;
  config: Record<string, string>;
  env: Record<string, string>;
  /** A server of static files cannot send one commit alone. */
  shallow: boolean;
}

export function parseRemote(text: string, field: string): GitRemote {
  const [short, login, path] = /^(\w[\w.-]*@\w[\w.-]*):\/?([\w~][\w.~/-]*)$/.exec(text) ?? [];
  const url = parseUrl(short ? `ssh://${login ?? ''}/${path ?? ''}` : text, field, ['https', 'http', 'ssh']);
  const plain = /^(\w[\w.-]*|\[[\da-f:.]+\])$/i.test(url.hostname) && /^(\w[\w.-]*)?$/.test(url.username);
  if (!plain || url.search || url.hash) {
    throw invalid('InvalidSpec', `${field} must be a repository's plain address. Use ref and path for the rest.`);
  }
  return { url, short };
}

export function transportFor(remote: GitRemote, access: Access, workspace: string): Promise<Transport> {
  return (remote.url.protocol === 'ssh:' ? overSsh : overHttp)(remote, access, workspace);
}

/** Fitout makes the first request, and so follows any redirect by its own rules. Git then follows none. */
async function overHttp({ url }: GitRemote, access: Access, workspace: string): Promise<Transport> {
  if (!access.trusted) await assertRecentGit(workspace);
  const refs = new URL('?service=git-upload-pack', below(url, 'info/refs'));
  const ask = (authorization?: string) =>
    get(refs, access, { authorization, 'git-protocol': 'version=2', 'user-agent': 'git/2 (fitout)' });
  // GitHub and GitLab take a token as any user's password, and other servers as a bearer token.
  const { token, username } = access;
  let answer = await ask(token && !username ? basic('x-access-token', token) : authorizationOf(access));
  if (answer.code === 401 && token) answer = await ask(`Bearer ${token}`);
  assertOk(answer, shown(url));
  const type = answer.headers['content-type'] ?? '';
  if (type.includes('html') || !answer.url.pathname.endsWith('/info/refs')) {
    throw invalid(
      'SourceNotFound',
      `${shown(url)} gives a web page, not a Git repository. Check the address and access.`,
    );
  }

  const final = new URL('..', answer.url);
  const proxy = proxyFor(final);
  const config: Record<string, string> = {
    'http.followRedirects': 'false',
    'http.lowSpeedLimit': '1',
    'http.lowSpeedTime': String(LIMITS.silenceMs / 1000),
    ...(answer.authorization && { 'http.extraHeader': `Authorization: ${answer.authorization}` }),
    ...(proxy && { 'http.proxy': proxy }),
  };
  if (!access.trusted && !proxy && !isIP(hostOf(final))) {
    const port = final.port || (final.protocol === 'https:' ? '443' : '80');
    const addresses = (await checkedAddresses(final)).map((one) => (isIP(one) === 6 ? `[${one}]` : one));
    config['http.curloptResolve'] = `${final.hostname}:${port}:${addresses.join()}`;
  }
  const authorities = authoritiesOf(access);
  if (authorities) await writeFile((config['http.sslCAInfo'] = join(workspace, 'ca.crt')), authorities);
  const env = { GIT_ALLOW_PROTOCOL: final.protocol.slice(0, -1) };
  return { address: final.href, config, env, shallow: type.includes('x-git-upload-pack') };
}

/** Git ignores settings that it does not know, so an older one would resolve the name again, unchecked. */
async function assertRecentGit(workspace: string): Promise<void> {
  const { stdout } = await runProgram({ program: 'git', args: ['version'], workspace, what: 'Starting git' });
  const version = semver.coerce(stdout);
  if (version && semver.lt(version, '2.37.0')) {
    throw outage('ProgramUnavailable', `The program git is version ${version.version}. Install 2.37 or later.`);
  }
}

async function overSsh({ url, short }: GitRemote, access: Access, workspace: string): Promise<Transport> {
  const { identity, knownHosts, trusted } = access;
  if (!identity || !knownHosts) {
    throw invalid('InvalidCredentials', `${shown(url)} needs a secretRef with the keys identity and known_hosts.`);
  }
  const [pinned] = trusted ? [] : await checkedAddresses(url);
  const alias = ['', '22'].includes(url.port) ? hostOf(url) : `[${hostOf(url)}]:${url.port}`;
  const settings = [
    ...[`IdentityFile "${workspace}/identity"`, 'IdentitiesOnly yes', 'IdentityAgent none', 'BatchMode yes'],
    ...[`UserKnownHostsFile "${workspace}/known_hosts"`, 'GlobalKnownHostsFile none', 'StrictHostKeyChecking yes'],
    ...[`ConnectTimeout ${LIMITS.silenceMs / 1000}`, 'ServerAliveInterval 7', 'UpdateHostKeys no', 'User git'],
    ...(pinned ? [`HostName ${pinned}`, `HostKeyAlias ${alias}`] : []),
  ];
  const files = { identity, known_hosts: knownHosts, ssh_config: settings.join('\n') };
  for (const [name, text] of Object.entries(files)) {
    await writeFile(join(workspace, name), `${text.replaceAll('\r', '')}\n`, { mode: 0o600 });
  }
  // Git gives this line to a shell, so it is a constant.
  const env = { GIT_ALLOW_PROTOCOL: 'ssh', GIT_SSH_VARIANT: 'ssh', GIT_SSH_COMMAND: 'ssh -F "$HOME/ssh_config"' };
  return { address: short ?? url.href, config: {}, env, shallow: true };
}

function checkedAddresses(url: URL): Promise<string[]> {
  return remoteAddresses(hostOf(url)).catch((error: unknown) => {
    throw error instanceof Fault ? error : unavailable(shown(url), 'its name does not resolve');
  });
}
