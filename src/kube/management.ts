import { existsSync } from 'node:fs';
import type { Agent, RequestOptions } from 'node:https';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { invalid, outage } from '../api/fault.js';
import { KubeClient } from './client.js';
import type { Credentials } from './transport.js';

export interface ManagementOptions {
  kubeconfig?: string;
  context?: string;
}

/** Tokens and certificates on disk rotate, but reading them for every request is costly. */
const REFRESH_MS = 10_000;

/**
 * The cluster that holds the Addons, from the first of: the given file, `KUBECONFIG`, the pod's ServiceAccount and
 * `~/.kube/config`. These belong to whoever runs Fitout, so unlike a TargetCluster's they may use any field.
 */
export function connectToManagement(options: ManagementOptions = {}): { client: KubeClient; namespace?: string } {
  const config = load(options.kubeconfig);
  if (options.context) config.setCurrentContext(options.context);
  const context = config.getContextObject(config.getCurrentContext());
  const cluster = context && config.getCurrentCluster();
  if (!cluster) {
    throw invalid('NoCluster', `The kubeconfig has no usable context "${config.getCurrentContext()}". Pass --context.`);
  }
  if (!cluster.server.startsWith('https://')) throw invalid('NoCluster', "The kubeconfig's server must be https.");

  let cached: { credentials: Promise<Credentials>; until: number } | undefined;
  const credentials = () => {
    if (!cached || Date.now() > cached.until) {
      cached = { credentials: resolve(config, cluster), until: Date.now() + REFRESH_MS };
    }
    return cached.credentials;
  };
  return { client: new KubeClient({ name: 'the management cluster', credentials }), namespace: context.namespace };
}

function load(given: string | undefined): KubeConfig {
  const config = new KubeConfig();
  const files = given ? [given] : (process.env.KUBECONFIG ?? '').split(delimiter).filter(Boolean);
  if (files.length === 0 && process.env.KUBERNETES_SERVICE_HOST) {
    config.loadFromCluster();
    return config;
  }
  const candidates = files.length > 0 ? files : [join(homedir(), '.kube', 'config')];
  const parts = candidates.filter((file) => existsSync(file)).map(loadFile);
  if (parts.length === 0) {
    throw invalid(
      'NoCluster',
      `There is no kubeconfig at ${candidates.join(' or ')}. Set KUBECONFIG or pass --kubeconfig.`,
    );
  }
  // As in kubectl, the first file to set something wins; lookups take the first entry with a name.
  config.loadFromOptions({
    clusters: parts.flatMap((part) => part.clusters),
    users: parts.flatMap((part) => part.users),
    contexts: parts.flatMap((part) => part.contexts),
    currentContext: parts.find((part) => part.currentContext)?.currentContext ?? '',
  });
  return config;
}

function loadFile(file: string): KubeConfig {
  const config = new KubeConfig();
  try {
    config.loadFromFile(file);
  } catch {
    // The parser's message would quote the file.
    throw invalid('NoCluster', `${file} cannot be read as a kubeconfig. Check it with "kubectl config view".`);
  }
  return config;
}

async function resolve(config: KubeConfig, cluster: { server: string; proxyUrl?: string }): Promise<Credentials> {
  const options: RequestOptions = {};
  await config.applyToHTTPSOptions(options).catch(() => {
    throw outage(
      'ClusterUnreachable',
      "Cannot reach the management cluster: its kubeconfig's credentials did not load.",
    );
  });
  const basic = options.auth && { authorization: `Basic ${Buffer.from(options.auth).toString('base64')}` };
  const pem = (value: unknown) => (value as Buffer | string | undefined)?.toString();
  return {
    server: cluster.server,
    ca: pem(options.ca),
    cert: pem(options.cert),
    key: pem(options.key),
    servername: options.servername,
    rejectUnauthorized: options.rejectUnauthorized ?? true,
    headers: { ...basic, ...(options.headers as Record<string, string>) },
    agent: cluster.proxyUrl ? (options.agent as Agent) : undefined,
  };
}
