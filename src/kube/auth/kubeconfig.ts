import { parse } from 'yaml';
import { z } from 'zod';
import { invalid } from '../../api/fault.js';
import type { Credentials } from '../http/transport.js';

// A kubeconfig can run programs, read files and redirect requests, and client libraries do some of that while they
// load it. So one that comes from a Secret is read here, and any field that is not listed is refused.
const text = z.string().nullish();
const extensions = z.unknown().optional();

const cluster = z.strictObject({
  server: z.string(),
  'certificate-authority-data': text,
  'tls-server-name': text,
  'insecure-skip-tls-verify': z.literal(false, 'may not be true').nullish(),
  'disable-compression': z.boolean().nullish(),
  extensions,
});

const user = z.strictObject({
  token: z
    .string()
    .trim()
    .regex(/^[\x21-\x7e]*$/, 'must be printable ASCII')
    .nullish(),
  'client-certificate-data': text,
  'client-key-data': text,
  username: text,
  password: text,
  extensions,
});

const context = z.strictObject({ cluster: z.string(), user: text, namespace: text, extensions });

const kubeconfig = z.strictObject({
  apiVersion: text,
  kind: text,
  preferences: z.unknown().optional(),
  extensions,
  'current-context': text,
  clusters: z.array(z.strictObject({ name: z.string(), cluster })),
  users: z.array(z.strictObject({ name: z.string(), user: user.nullish() })).nullish(),
  contexts: z.array(z.strictObject({ name: z.string(), context })),
});

/** The credentials of the current, or the only, context. Errors start with `where`, and name fields but no values. */
export function parseKubeconfig(source: string, where: string): Credentials {
  const refuse = (why: string) => invalid('InvalidKubeconfig', `${where}: ${why}.`);
  let document: unknown;
  try {
    document = parse(source, { logLevel: 'error' });
  } catch {
    throw refuse('it is not valid YAML');
  }
  const { data, error } = kubeconfig.safeParse(document);
  if (!data) throw refuse(error.issues.slice(0, 5).map(describeIssue).join('; '));

  const wanted = data['current-context'];
  const chosen = data.contexts.find(({ name }) => (wanted ? name === wanted : data.contexts.length === 1))?.context;
  if (!chosen) throw refuse('current-context names none of its contexts');
  const endpoint = data.clusters.find(({ name }) => name === chosen.cluster)?.cluster;
  if (!endpoint) throw refuse('the current context names none of its clusters');
  const who = data.users?.find(({ name }) => name === chosen.user);
  if (chosen.user && !who) throw refuse('the current context names none of its users');
  if (!isPlainHttps(endpoint.server)) throw refuse('server must be an https URL with no user, query or fragment');

  return {
    server: endpoint.server,
    servername: endpoint['tls-server-name'] || undefined,
    ca: decode(endpoint['certificate-authority-data']),
    ...identity(who?.user ?? {}),
  };
}

function identity(given: z.output<typeof user>): Partial<Credentials> {
  const basic = given.username && Buffer.from(`${given.username}:${given.password ?? ''}`).toString('base64');
  const authorization = given.token ? `Bearer ${given.token}` : basic && `Basic ${basic}`;
  return {
    cert: decode(given['client-certificate-data']),
    key: decode(given['client-key-data']),
    headers: authorization ? { authorization } : {},
  };
}

function decode(base64: string | null | undefined): string | undefined {
  return base64 ? Buffer.from(base64, 'base64').toString() : undefined;
}

function isPlainHttps(server: string): boolean {
  if (!URL.canParse(server)) return false;
  const { protocol, username, password, search, hash } = new URL(server);
  return protocol === 'https:' && !(username || password || search || hash);
}

function describeIssue(issue: z.core.$ZodIssue): string {
  if (issue.code !== 'unrecognized_keys') {
    return issue.path.length > 0 ? `${dotted(issue.path)}: ${issue.message}` : 'it is not a kubeconfig';
  }
  // A line of a token or a key can end up as a field's name in a damaged file.
  const names = issue.keys.map((key) => (/^[a-z][a-zA-Z-]{0,30}$/.test(key) ? key : '(an unknown field)'));
  const fields = names.map((name) => dotted([...issue.path, name]));
  return `${fields.join(', ')} is not allowed, since only inline credentials are`;
}

function dotted(path: PropertyKey[]): string {
  return path
    .map((step) => (typeof step === 'number' ? `[${step}]` : `.${String(step)}`))
    .join('')
    .slice(1);
}
