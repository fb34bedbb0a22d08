// Starts a cluster of one node, with a real kubelet and containerd.
import { execFile, execFileSync } from 'node:child_process';
import { copyFileSync, existsSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { prepareClusterFiles, readAdminAccess, writeKubeconfig } from '../../../dist/sandbox/cluster-files.js';
import { runCommand } from './command.js';
import * as components from './components.js';
import { createNamespaces, NODE_NAME, ROOT_ID } from './namespaces.js';

const NODE_PROGRAMS = [
  ...['etcd', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'kubelet', 'kube-proxy', 'coredns'],
  ...['containerd', 'containerd-shim-runc-v2', 'ctr', 'runc'],
];

/**
 * Resolves when the node is Ready and has the images. Closing `servers` ends it. The cluster can be reached only by a
 * command that has gone through `enterNetwork`.
 */
export async function startNode({ programs, images, servers, workspace, logFile }) {
  const { dir, cgroups } = workspace;
  const files = prepareClusterFiles(join(dir, 'cluster'));
  const bin = copyPrograms(programs, join(dir, 'bin'));
  const giveToNode = (path) => execFileSync('chown', ['-R', `${ROOT_ID}:${ROOT_ID}`, path]);
  giveToNode(dir);

  const { enter, enterNetwork } = await createNamespaces({ programs, servers, dir, cgroups, logFile });
  const env = { PATH: `${bin}:/usr/sbin:/usr/bin:/sbin:/bin`, HOME: dir };
  const start = (component, isReady) => {
    const command = component({ dir, files, pauseImage: images.pause.name });
    giveToNode(join(dir, 'config'));
    const [program, ...args] = enter(command);
    return servers.start({ name: command[0], program, args, env, isReady });
  };
  const kubectl = async (...args) => {
    const flags = [`--kubeconfig=${files.kubeconfig}`, `--cache-dir=${dir}/kubectl`, '--request-timeout=5s'];
    const [program, ...rest] = enterNetwork([programs.kubectl, ...flags, ...args]);
    return (await promisify(execFile)(program, rest, { env })).stdout;
  };

  const startRuntime = async () => {
    await start(components.containerd, (log) => log.includes('containerd successfully booted'));
    for (const { name, archive } of Object.values(images)) {
      // The archive is opened out here, since the node's root cannot read the cache.
      const ctr = enter(['ctr', '--namespace=k8s.io', 'images', 'import', '-']);
      await runCommand(`Importing ${name}`, ['/bin/sh', '-c', 'exec "$@" <"$0"', archive, ...ctr], { logFile, env });
    }
  };
  const startControlPlane = async () => {
    await start(components.etcd, (log) => log.includes('ready to serve client requests'));
    await start(components.apiServer, async (log) => {
      if (!log.includes('Serving securely')) return false;
      if (!existsSync(files.kubeconfig))
        writeKubeconfig(files, NODE_NAME, readAdminAccess(files, components.API_SERVER));
      return (await kubectl('get', '--raw=/readyz')) === 'ok';
    });
    giveToNode(files.kubeconfig);
    await start(components.scheduler, (log) => log.includes('Starting Kubernetes Scheduler'));
    await start(components.controllerManager, async () => Boolean(await kubectl('get', 'serviceaccount', 'default')));
  };

  mkdirSync(join(dir, 'config'));
  await Promise.all([startRuntime(), startControlPlane()]);
  const isReady = '--output=jsonpath={.status.conditions[?(@.type=="Ready")].status}';
  await start(components.kubelet, async () => (await kubectl('get', 'node', NODE_NAME, isReady)) === 'True');
  await start(components.kubeProxy, (log) => /caches are synced/i.test(log));
  await start(components.coreDns, (log) => log.includes('CoreDNS-'));
  return { kubeconfig: files.kubeconfig, enterNetwork };
}

/** The node's root is an ordinary user on the machine, and cannot read the cache in the real root's home. */
function copyPrograms(programs, bin) {
  mkdirSync(bin);
  for (const name of NODE_PROGRAMS) copyFileSync(programs[name], join(bin, name));
  return bin;
}
