import { resolve } from 'node:path';
import pLimit from 'p-limit';
import { KubeClient } from '../kube/client.js';
import { ConnectionPool, send, type Credentials } from '../kube/http/transport.js';
import { prepareClusterFiles, readAdminAccess, writeKubeconfig, type AdminAccess } from './cluster-files.js';
import {
  apiServer,
  controllerManager,
  etcd,
  scheduler,
  type ClusterPrograms,
  type ControlPlane,
} from './control-plane.js';
import { choosePort, freePort, LOOPBACK, retryLostPort } from './ports.js';
import { ServerGroup } from './server-group.js';
import { Nodes } from './simulator/nodes.js';
import { Simulator } from './simulator/simulator.js';

export interface ClusterOptions {
  programs: ClusterPrograms;
  /** Holds the data, keys and logs. Starting again in the same folder keeps the cluster. */
  dir: string;
  /** The kubeconfig's context, and how messages name the cluster. */
  name: string;
  /** How many nodes to begin with, named from `node-1` up. Defaults to 2. */
  nodes?: number;
  /** The API server's port. Defaults to any free one. */
  port?: number;
  /** Record every mutating request. Defaults to false. */
  auditLog?: boolean;
}

export interface Cluster {
  readonly name: string;
  /** `https://127.0.0.1:port` */
  readonly server: string;
  readonly kubeconfigPath: string;
  /** The kubeconfig's text. It refers to no other file. */
  readonly kubeconfig: string;
  /** A cluster-admin client, with the user agent `sandbox-admin`. The simulated kubelet uses `sandbox-kubelet`. */
  readonly client: KubeClient;
  readonly nodes: Nodes;
  /** JSON lines: an audit event for each completed create, update, patch or delete, dry runs and refusals included. */
  readonly auditLogPath?: string;
  /** Resolves if one of the servers ends without being asked to. Never rejects. */
  readonly failed: Promise<Error>;
  /** Begins an outage: connections are cut, and new ones refused. */
  stopApiServer(): Promise<void>;
  /** Ends the outage, with the same port, credentials and data. */
  startApiServer(): Promise<void>;
  stop(): Promise<void>;
}

/** Starts a real control plane with a simulated kubelet, and resolves when pods can run in `default`. */
export async function startCluster(options: ClusterOptions): Promise<Cluster> {
  const { name, nodes = 2 } = options;
  if (!Number.isInteger(nodes) || nodes < 0) {
    throw new TypeError(`cluster ${name}: nodes must be a whole number, 0 or more, not ${nodes}`);
  }
  return retryLostPort(async () => {
    const servers = new ServerGroup(resolve(options.dir));
    const pool = new ConnectionPool();
    try {
      return await boot({ ...options, nodes }, servers, pool);
    } catch (error) {
      pool.destroy();
      await servers.close();
      throw error;
    }
  });
}

async function boot(
  options: ClusterOptions & { nodes: number },
  servers: ServerGroup,
  pool: ConnectionPool,
): Promise<Cluster> {
  const { programs, name, auditLog = false } = options;
  const api = await choosePort(`cluster ${name}`, options.port);
  const server = `https://${LOOPBACK}:${api}`;
  const files = prepareClusterFiles(resolve(options.dir));
  const plane: ControlPlane = {
    programs,
    files,
    auditLog,
    ports: { api, etcd: await freePort(), etcdPeer: await freePort() },
  };

  const apiSpec = apiServer(plane, () => isReady(pool, readAdminAccess(files, server)));
  await servers.start(etcd(plane));
  await servers.start(apiSpec);

  const access = readAdminAccess(files, server);
  const kubeconfig = writeKubeconfig(files, name, access);
  const connect = (userAgent: string) =>
    new KubeClient({ name: `cluster ${name}`, credentials: credentials(access, userAgent), pool });
  const client = connect('sandbox-admin');
  const kubeletClient = connect('sandbox-kubelet');

  const hasServiceAccount = async () =>
    Boolean(await client.get<object>('/api/v1/namespaces/default/serviceaccounts/default'));
  const controllers = [controllerManager(plane, hasServiceAccount), scheduler(plane)];
  const startControllers = () => Promise.all(controllers.map((spec) => servers.start(spec)));
  const { gitVersion } = await client.request<{ gitVersion: string }>({ path: '/version' });
  const simulator = new Simulator(kubeletClient, gitVersion);
  const nodes = new Nodes(client, simulator);
  simulator.watch();
  try {
    await nodes.register(options.nodes);
    await startControllers();
  } catch (error) {
    simulator.stop();
    throw error;
  }

  // The controllers are stopped and started with the API server. If they ran through the outage, they would back off
  // for up to a minute after it.
  const oneAtATime = pLimit(1);
  let serving = true;
  const stopServing = async () => {
    serving = false;
    await Promise.all([apiSpec, ...controllers].map((spec) => servers.stop(spec.name)));
  };
  const startServing = async () => {
    if (serving) return;
    try {
      await servers.start(apiSpec);
      await startControllers();
    } catch (error) {
      await stopServing();
      throw error;
    }
    serving = true;
    simulator.watch();
  };

  return {
    name,
    server,
    kubeconfigPath: files.kubeconfig,
    kubeconfig,
    client,
    nodes,
    ...(auditLog && { auditLogPath: files.auditLog }),
    failed: servers.failed.then((cause) => new Error(`cluster ${name}: ${cause.message}`, { cause })),
    stopApiServer: () => oneAtATime(stopServing),
    startApiServer: () => oneAtATime(startServing),
    stop: async () => {
      serving = false;
      simulator.stop();
      pool.destroy();
      await servers.close();
    },
  };
}

function credentials({ server, ca, token }: AdminAccess, userAgent: string): Credentials {
  return { server, ca, headers: { authorization: `Bearer ${token}`, 'user-agent': userAgent } };
}

async function isReady(pool: ConnectionPool, access: AdminAccess): Promise<boolean> {
  const response = await send(pool, credentials(access, 'sandbox-admin'), { path: '/readyz', timeoutMs: 5000 });
  response.on('error', () => undefined).resume();
  return response.statusCode === 200;
}
