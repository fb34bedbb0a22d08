import { existsSync, readFileSync } from 'node:fs';
import { isIPv6 } from 'node:net';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import {
  newClusters,
  newContexts,
  newUsers,
  type Cluster,
  type User,
} from '@kubernetes/client-node/dist/config_types.js';
import { parse } from 'yaml';
import { invalid } from '../../api/fault.js';

export interface ManagementOptions {
  kubeconfig?: string;
  context?: string;
}

export interface ChosenContext {
  cluster: Cluster;
  user: User;
  /** Holds a bearer token that rotates. */
  tokenFile?: string;
  namespace?: string;
}

const SERVICE_ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';

/** From the first of: the given file, `KUBECONFIG`, the pod's ServiceAccount and `~/.kube/config`. */
export function chooseContext(options: ManagementOptions, env = process.env): ChosenContext {
  const files = namedFiles(options, env);
  if (files.length === 0 && !options.context && env.KUBERNETES_SERVICE_HOST) {
    return podContext(env.KUBERNETES_SERVICE_HOST, env.KUBERNETES_SERVICE_PORT);
  }
  const candidates = files.length > 0 ? files : [defaultFile()];
  const parts = candidates.filter((file) => existsSync(file)).map(loadFile);
  if (parts.length === 0) {
    const where = candidates.join(' or ');
    throw invalid('NoCluster', `There is no kubeconfig at ${where}. Set KUBECONFIG or pass --kubeconfig.`);
  }

  // As in kubectl, the first file to set something wins.
  const wanted = options.context ?? parts.find(({ current }) => current)?.current ?? '';
  const context = parts.flatMap(({ contexts }) => contexts).find(({ name }) => name === wanted);
  const cluster = parts.flatMap(({ clusters }) => clusters).find(({ name }) => name === context?.cluster);
  if (!context || !cluster)
    throw invalid('NoCluster', `The kubeconfig has no usable context "${wanted}". Pass --context.`);
  const { tokenFile, ...user } = parts.flatMap(({ users }) => users).find(({ name }) => name === context.user) ?? {
    name: '',
  };
  return { cluster, user, tokenFile, namespace: context.namespace };
}

/** Whether anything points at a cluster, be it usable or not. */
export function hasKubeconfig(options: ManagementOptions, env = process.env): boolean {
  if (options.kubeconfig ?? options.context ?? env.KUBERNETES_SERVICE_HOST) return true;
  const files = namedFiles(options, env);
  return (files.length > 0 ? files : [defaultFile()]).some((file) => existsSync(file));
}

function namedFiles({ kubeconfig }: ManagementOptions, env: NodeJS.ProcessEnv): string[] {
  return kubeconfig ? [kubeconfig] : (env.KUBECONFIG ?? '').split(delimiter).filter(Boolean);
}

function defaultFile(): string {
  return join(homedir(), '.kube', 'config');
}

function podContext(host: string, port = '443'): ChosenContext {
  const server = `https://${isIPv6(host) ? `[${host}]` : host}:${port}`;
  const namespace = join(SERVICE_ACCOUNT, 'namespace');
  return {
    cluster: { name: 'pod', server, caFile: join(SERVICE_ACCOUNT, 'ca.crt'), skipTLSVerify: false },
    user: { name: 'pod' },
    tokenFile: join(SERVICE_ACCOUNT, 'token'),
    namespace: existsSync(namespace) ? readFileSync(namespace, 'utf8') : undefined,
  };
}

interface RawKubeconfig {
  'current-context'?: string;
  clusters?: unknown;
  contexts?: unknown;
  users?: { user?: { tokenFile?: string } }[];
}

function loadFile(file: string) {
  const beside = (path: string | undefined) => path && resolve(dirname(file), path);
  try {
    const raw = (parse(readFileSync(file, 'utf8'), { merge: true, logLevel: 'error' }) ?? {}) as RawKubeconfig;
    return {
      current: raw['current-context'],
      contexts: newContexts(raw.contexts),
      clusters: newClusters(raw.clusters).map((cluster) => ({ ...cluster, caFile: beside(cluster.caFile) })),
      users: newUsers(raw.users).map((user, index): User & { tokenFile?: string } => ({
        ...user,
        certFile: beside(user.certFile),
        keyFile: beside(user.keyFile),
        tokenFile: beside(raw.users?.[index]?.user?.tokenFile),
      })),
    };
  } catch {
    // The parser's message would quote the file.
    throw invalid('NoCluster', `${file} cannot be read as a kubeconfig. Check it with "kubectl config view".`);
  }
}
