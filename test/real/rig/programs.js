import { join } from 'node:path';
import { findExecutable, isExecutable } from '../../../dist/sandbox/executable.js';
import { installPackages, packageBin } from '../../../dist/sandbox/install.js';
import { condaPlatform } from '../../../dist/sandbox/micromamba.js';
import { cacheDir, PROGRAMS } from '../../../dist/sandbox/programs.js';

/** The release of each Kubernetes minor that conda-forge has. */
const KUBERNETES_RELEASES = ['1.29.4', '1.30.3', '1.31.4', '1.32.3', '1.33.4', PROGRAMS.kubeApiserver.from.version];

/** The programs that come from the machine, each with its Debian package. */
export const SYSTEM_PROGRAMS = {
  containerd: 'containerd',
  'containerd-shim-runc-v2': 'containerd',
  ctr: 'containerd',
  runc: 'runc',
  iptables: 'iptables',
  ip: 'iproute2',
  unshare: 'util-linux',
  nsenter: 'util-linux',
  setpriv: 'util-linux',
  openssl: 'openssl',
  mmdebstrap: 'mmdebstrap',
  busybox: 'busybox-static',
  '/usr/lib/cni/bridge': 'containernetworking-plugins',
  '/usr/lib/podman/netavark': 'netavark',
};

export const NODEJS = { name: 'nodejs', version: '24.16.0' };

export function findSystemProgram(name) {
  return findExecutable(name, `${process.env.PATH}:/usr/sbin:/sbin`);
}

/** Turns a minor such as `1.29` into its release. The default is the sandbox's. */
export function kubernetesRelease(minor) {
  if (!minor) return PROGRAMS.kubeApiserver.from.version;
  const release = KUBERNETES_RELEASES.find((one) => one.startsWith(`${minor}.`) && minor.includes('.'));
  if (release) return release;
  const minors = KUBERNETES_RELEASES.map((one) => one.replace(/\.\d+$/, ''));
  throw new Error(`FITOUT_REAL_KUBERNETES must be one of ${minors.join(', ')}, not ${minor}.`);
}

/** Installs what is missing from conda-forge into the sandbox's cache, and returns each program's path by its name. */
export async function ensureNodePrograms(release, onProgress) {
  const kubernetes = ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'kube-proxy', 'kubelet'];
  const packages = [
    [{ name: 'kubernetes-server', version: release }, kubernetes],
    [{ name: 'coredns', version: '1.8.4' }, ['coredns']],
    [{ name: 'buildah', version: '1.43.0' }, ['buildah']],
    [NODEJS, ['node']],
  ];
  const { env } = process;
  const platform = condaPlatform(process.platform, process.arch);
  const dir = join(cacheDir(env), 'programs', platform);
  const pathsOf = ([conda, files]) => files.map((file) => [file, join(packageBin(dir, conda), file)]);

  const missing = packages.filter((one) => pathsOf(one).some(([, path]) => !isExecutable(path)));
  if (missing.length > 0) await installPackages(new Map(missing), { dir, platform, env, onProgress });
  return Object.fromEntries([
    ...Object.keys(SYSTEM_PROGRAMS).map((name) => [name, findSystemProgram(name)]),
    ...packages.flatMap(pathsOf),
  ]);
}
