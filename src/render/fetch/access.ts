import { existsSync, readFileSync } from 'node:fs';
import { rootCertificates } from 'node:tls';
import { invalid, type Fault } from '../../api/fault.js';
import { describe } from '../../api/object.js';
import { SECRETS } from '../../kube/paths.js';
import { entriesOf, type DataObject } from '../../kube/reader.js';
import type { InputsContext } from '../extensions.js';

/** Everything that decides what a server lets a fetch see, and so part of every cache key. */
export interface Access {
  /** Whether local addresses are allowed. */
  trusted: boolean;
  username?: string;
  password?: string;
  token?: string;
  identity?: string;
  knownHosts?: string;
  ca?: string;
}

export interface AccessReference {
  /** Changes when the Secret does, and tells nothing of its content. */
  stamp: string;
  /** Throws if the Secret is missing or wrong. That matters only to a fetch, so it does not disturb what runs. */
  open(): Access;
}

export async function resolveAccess(
  secretRef: { name: string } | undefined,
  field: string,
  { namespace, trusted, reader }: InputsContext,
): Promise<AccessReference> {
  if (!secretRef) return { stamp: '', open: () => ({ trusted }) };
  const key = { namespace, name: secretRef.name };
  const where = `${field}.secretRef: ${describe({ kind: 'Secret', ...key })}`;
  const secret = await reader.get<DataObject>(SECRETS, key);
  return {
    stamp: secret?.metadata.resourceVersion ?? 'missing',
    open() {
      if (!secret) throw invalid('CredentialsNotFound', `${where} does not exist.`);
      return {
        trusted,
        ...credentialsIn(entriesOf(secret), (why) => invalid('InvalidCredentials', `${where} ${why}.`)),
      };
    },
  };
}

function credentialsIn(entries: Map<string, Buffer>, wrong: (why: string) => Fault): Omit<Access, 'trusted'> {
  // `echo` and editors end a value with a line break, which is never part of it.
  const read = (key: string) =>
    entries
      .get(key)
      ?.toString()
      .replace(/[\r\n]+$/, '') || undefined;
  const [username, password, token, identity, knownHosts, ca] = ['username', 'password', 'token']
    .concat('identity', 'known_hosts', 'ca.crt')
    .map(read);
  if (!(password ?? token ?? identity ?? ca)) {
    throw wrong('needs the keys username and password, or token, or identity and known_hosts, or ca.crt');
  }
  if (password && !username) throw wrong('has a password but no username');
  if (token && /[^\x20-\x7e]/.test(token)) throw wrong('has a token that is not one line of ASCII');
  if (ca && !ca.includes('-----BEGIN CERTIFICATE-----')) throw wrong('has a ca.crt that is not in PEM format');
  return { username, password, token, identity, knownHosts, ca };
}

export function basic(username: string, password: string): string {
  return `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}`;
}

/** The Authorization header, if there are credentials for HTTP. */
export function authorizationOf({ username, password, token }: Access): string | undefined {
  const secret = password ?? token;
  if (username && secret) return basic(username, secret);
  return token && `Bearer ${token}`;
}

/** For another server than the one that the credentials are for. */
export function anonymous({ trusted, ca }: Access): Access {
  return { trusted, ca };
}

export function secretsOf({ username, password, token, identity }: Access): string[] {
  const secrets = [password, token].filter((secret) => secret !== undefined);
  return [...secrets, ...secrets.map((secret) => `${username ?? ''}:${secret}`), ...(identity?.split('\n') ?? [])];
}

/** The usual authorities too, since a private server may redirect to a public one. `undefined` if none is added. */
export function authoritiesOf({ ca }: Access): string | undefined {
  const file = process.env.NODE_EXTRA_CA_CERTS;
  // Node has already warned of a missing file, and goes on without it.
  const added = [ca, file && existsSync(file) && readFileSync(file, 'utf8')].filter(Boolean);
  return added.length > 0 ? [...added, ...rootCertificates].join('\n') : undefined;
}
