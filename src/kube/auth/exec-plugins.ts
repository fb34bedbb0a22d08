// A kubeconfig from a Secret may not run programs. Clusters that need one, as on EKS and GKE, name a command that the
// admin has defined, and choose only its declared parameters.
import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { promisify } from 'node:util';
import { LRUCache } from 'lru-cache';
import pLimit from 'p-limit';
import { parse } from 'yaml';
import { z } from 'zod';
import { invalid, outage } from '../../api/fault.js';
import { isRecord } from '../../api/object.js';
import type { Credentials } from '../http/transport.js';
import { digestOf } from '../json.js';

const pattern = z.string().transform((source, context) => {
  try {
    return new RegExp(`^(?:${source})$`);
  } catch {
    context.addIssue('is not a regular expression');
    return z.NEVER;
  }
});

const PARAMETER = /\$\{(\w+)\}/g;
const plugin = z
  .strictObject({
    command: z.string().min(1),
    args: z.array(z.string()).default([]),
    env: z.record(z.string(), z.string()).default({}),
    params: z.record(z.string(), z.strictObject({ pattern, default: z.string().optional() })).default({}),
    namespaces: z.array(z.string()).default([]),
    server: pattern.optional(),
  })
  .refine(({ namespaces, server }) => namespaces.length === 0 || server, {
    path: ['server'],
    error: 'is required with namespaces, or a tenant could have the token sent to a server of its own',
  })
  .refine(
    ({ args, env, params }) =>
      [...[...args, ...Object.values(env)].join().matchAll(PARAMETER)].every(([, name = '']) =>
        Object.hasOwn(params, name),
      ),
    'uses a parameter that params does not declare',
  );

const execCredential = z.object({
  status: z.object({
    token: z
      .string()
      .regex(/^[\x21-\x7e]+$/)
      .optional(),
    clientCertificateData: z.string().optional(),
    clientKeyData: z.string().optional(),
    expirationTimestamp: z.string().optional(),
  }),
});

export interface PluginUse {
  plugin: string;
  params: Record<string, string>;
  /** The namespace of the TargetCluster, unless that is the operator's. */
  tenant?: string;
  server: string;
  /** Starts error messages. */
  where: string;
}

/** Credentials that have to be fetched, and fetched again. */
export interface Login {
  key: string;
  get(): Promise<Partial<Credentials>>;
  /** The server has turned them down. */
  expire(): void;
}

interface Invocation {
  command: string;
  args: string[];
  env: Record<string, string>;
}

const TIMEOUT_MS = 20_000;
const LIFETIME = { withoutExpiry: 10 * 60_000, margin: 60_000, least: 5000 };

export class ExecPlugins {
  readonly #plugins: Map<string, z.output<typeof plugin>>;
  readonly #logins = new LRUCache<string, Login>({ max: 5000 });
  /** Cloud tools are heavy, and a whole fleet logs in when the operator starts. */
  readonly #limit = pLimit(8);

  constructor(file?: string) {
    this.#plugins = new Map(Object.entries(file === undefined ? {} : load(file)));
  }

  /** Throws an `invalid` fault for a use that the admin has not allowed. It runs nothing yet. */
  login({ plugin: name, params, tenant, server, where }: PluginUse): Login {
    const refuse = (why: string) => invalid('InvalidKubeconfig', `${where}: spec.auth${why}.`);
    const defined = this.#plugins.get(name);
    if (!defined) throw refuse(`.plugin: the operator's --exec-plugins file does not define ${JSON.stringify(name)}`);
    if (tenant !== undefined && !defined.namespaces.includes(tenant))
      throw refuse(`.plugin: ${name} is not allowed in ${tenant}`);
    if (defined.server && !defined.server.test(new URL(server).hostname))
      throw refuse(`.plugin: ${name} is not allowed for this server`);
    const unknown = Object.keys(params).find((key) => !Object.hasOwn(defined.params, key));
    if (unknown !== undefined) throw refuse(`.params: ${name} has no parameter ${JSON.stringify(unknown)}`);

    const values = new Map<string, string>();
    for (const [key, rule] of Object.entries(defined.params)) {
      const value = Object.hasOwn(params, key) ? params[key] : rule.default;
      if (value === undefined) throw refuse(`.params.${key} is missing`);
      if (value.startsWith('-') || !rule.pattern.test(value))
        throw refuse(`.params.${key} must match ${rule.pattern.source}, and not start with "-"`);
      values.set(key, value);
    }
    const fill = (text: string) => text.replace(PARAMETER, (_match, key: string) => values.get(key) ?? '');
    const env = Object.fromEntries(Object.entries(defined.env).map(([key, value]) => [key, fill(value)]));
    const invocation = { command: defined.command, args: defined.args.map(fill), env };
    const key = digestOf([name, invocation]);
    const login = this.#logins.get(key) ?? cached(key, () => this.#limit(() => run(name, invocation)));
    this.#logins.set(key, login);
    return login;
  }
}

function load(file: string): Record<string, z.output<typeof plugin>> {
  let document: unknown;
  try {
    document = parse(readFileSync(file, 'utf8'), { logLevel: 'error' });
  } catch {
    throw invalid('InvalidFlag', `--exec-plugins: ${file} cannot be read as YAML.`);
  }
  const { data, error } = z.strictObject({ plugins: z.record(z.string(), plugin) }).safeParse(document);
  if (data) return data.plugins;
  const issues = error.issues.map(({ path, message }) => `${z.core.toDotPath(path) || 'the file'}: ${message}`);
  throw invalid('InvalidFlag', `--exec-plugins: ${file}: ${issues.join('; ')}.`);
}

/** Runs the command once for all who ask. A failure is remembered for a moment too, so that it is not run in a storm. */
function cached(key: string, fetch: () => Promise<{ credentials: Partial<Credentials>; expires: number }>): Login {
  let last: { credentials: Promise<Partial<Credentials>>; at: number; until: number } | undefined;
  return {
    key,
    get() {
      if (last && Date.now() < last.until) return last.credentials;
      const fetching = fetch();
      const entry = { credentials: fetching.then(({ credentials }) => credentials), at: Date.now(), until: Infinity };
      const settle = (until: number) => (entry.until = Math.max(until, Date.now() + LIFETIME.least));
      fetching.then(
        ({ expires }) => settle(expires - LIFETIME.margin),
        () => settle(0),
      );
      last = entry;
      return entry.credentials;
    },
    expire() {
      if (last && last.until !== Infinity) last.until = Math.min(last.until, last.at + LIFETIME.least);
    },
  };
}

/** The command's output and errors may hold the credentials, so neither is shown. */
async function run(
  name: string,
  { command, args, env }: Invocation,
): Promise<{ credentials: Partial<Credentials>; expires: number }> {
  const fail = (why: string) => outage('CredentialCommandFailed', `The credential command ${name} ${why}.`);
  const request = {
    apiVersion: 'client.authentication.k8s.io/v1beta1',
    kind: 'ExecCredential',
    spec: { interactive: false },
  };
  const options = {
    env: { ...process.env, KUBERNETES_EXEC_INFO: JSON.stringify(request), ...env },
    timeout: TIMEOUT_MS,
    killSignal: 'SIGKILL' as const,
  };
  const running = promisify(execFile)(command, args, options);
  running.child.stdin?.end();
  const { stdout } = await running.catch((error: unknown) => {
    const { killed, code } = isRecord(error) ? error : {};
    throw fail(killed ? 'did not finish in time' : `failed (${String(code)})`);
  });
  let status;
  try {
    ({ status } = execCredential.parse(JSON.parse(stdout)));
  } catch {
    throw fail('did not print an ExecCredential');
  }
  const { token, clientCertificateData: cert, clientKeyData: key, expirationTimestamp = '' } = status;
  if (!token && !(cert && key)) throw fail('printed no token or certificate');
  const headers: Record<string, string> = token ? { authorization: `Bearer ${token}` } : {};
  return {
    credentials: { headers, cert, key },
    expires: Date.parse(expirationTimestamp) || Date.now() + LIFETIME.withoutExpiry,
  };
}
