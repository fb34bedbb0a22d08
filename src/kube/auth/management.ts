import { readFile } from 'node:fs/promises';
import type { Agent, RequestOptions } from 'node:https';
import { invalid, outage } from '../../api/fault.js';
import { KubeClient } from '../client.js';
import type { Credentials } from '../http/transport.js';
import { chooseContext, type ChosenContext, type ManagementOptions } from './contexts.js';

/** Tokens and certificates on disk rotate, but reading them for every request is costly. */
const REFRESH_MS = 10_000;

/** The cluster that holds the Addons. Its kubeconfig belongs to whoever runs Fitout, so it may name files and commands. */
export function connectToManagement(options: ManagementOptions = {}): { client: KubeClient; namespace?: string } {
  const context = chooseContext(options);
  const { cluster, user, namespace } = context;
  if (!cluster.server.startsWith('https://')) throw invalid('NoCluster', "The kubeconfig's server must be https.");

  const isPlain = !cluster.proxyUrl && !user.exec && !user.authProvider && !user.username && !user.impersonateUser;
  const load = isPlain ? () => plainCredentials(context) : throughLibrary(context);
  let cached: { credentials: Promise<Credentials>; until: number } | undefined;
  const credentials = () => {
    if (!cached || Date.now() > cached.until) {
      cached = { credentials: load().catch(didNotLoad), until: Date.now() + REFRESH_MS };
    }
    return cached.credentials;
  };
  return { client: new KubeClient({ name: 'the management cluster', credentials }), namespace };
}

async function plainCredentials(context: ChosenContext): Promise<Credentials> {
  const { cluster, user } = context;
  const read = async (file?: string, data?: string) =>
    file ? readFile(file, 'utf8') : data ? Buffer.from(data, 'base64').toString() : undefined;
  return {
    server: cluster.server,
    ca: await read(cluster.caFile, cluster.caData),
    cert: await read(user.certFile, user.certData),
    key: await read(user.keyFile, user.keyData),
    servername: cluster.tlsServerName,
    rejectUnauthorized: !cluster.skipTLSVerify,
    headers: await bearerOf(context),
  };
}

/** The file's token wins, and a file that cannot be read matters only to a user who has nothing else. */
async function bearerOf({ user, tokenFile }: ChosenContext): Promise<Record<string, string>> {
  let { token } = user;
  try {
    if (tokenFile) token = (await readFile(tokenFile, 'utf8')).trim();
  } catch (error) {
    if (!token && !user.certData && !user.certFile) throw error;
  }
  return token ? { authorization: `Bearer ${token}` } : {};
}

/** `KubeConfig` imports every generated API, which takes 0.6 s and 60 MB, so only logins that need it load it. */
function throughLibrary(context: ChosenContext): () => Promise<Credentials> {
  const { cluster, user } = context;
  const loading = import('@kubernetes/client-node/dist/config.js').then(({ KubeConfig }) => {
    const config = new KubeConfig();
    config.loadFromClusterAndUser(cluster, user);
    return config;
  });
  return async () => {
    const options: RequestOptions = {};
    await (await loading).applyToHTTPSOptions(options);
    const basic = options.auth && { authorization: `Basic ${Buffer.from(options.auth).toString('base64')}` };
    const pem = (value: unknown) => (value as Buffer | string | undefined)?.toString();
    return {
      server: cluster.server,
      ca: pem(options.ca),
      cert: pem(options.cert),
      key: pem(options.key),
      servername: options.servername,
      rejectUnauthorized: options.rejectUnauthorized ?? true,
      headers: { ...basic, ...(options.headers as Record<string, string>), ...(await bearerOf(context)) },
      agent: cluster.proxyUrl ? (options.agent as Agent) : undefined,
    };
  };
}

function didNotLoad(): never {
  throw outage('ClusterUnreachable', "Cannot reach the management cluster: its kubeconfig's credentials did not load.");
}
