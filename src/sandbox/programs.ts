import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import { findExecutable, isExecutable } from './executable.js';
import { installPackages, packageBin, type CondaPackage } from './install.js';
import { condaPlatform } from './micromamba.js';

const KUBERNETES_VERSION = '1.34.3';
const kubernetesServer = { name: 'kubernetes-server', version: KUBERNETES_VERSION };

/** Each program's file name, and the conda-forge package that has it. */
export const PROGRAMS = {
  temporal: { file: 'temporal', from: { name: 'temporalio-cli', version: '1.7.0' } },
  etcd: { file: 'etcd', from: { name: 'etcd', version: '3.4.16' } },
  kubeApiserver: { file: 'kube-apiserver', from: kubernetesServer },
  kubeControllerManager: { file: 'kube-controller-manager', from: kubernetesServer },
  kubeScheduler: { file: 'kube-scheduler', from: kubernetesServer },
  kubectl: { file: 'kubectl', from: { name: 'kubernetes-client', version: KUBERNETES_VERSION } },
  helm: { file: 'helm', from: { name: 'kubernetes-helm', version: '4.2.0' } },
  kustomize: { file: 'kustomize', from: { name: 'kustomize', version: '5.8.1' } },
} as const satisfies Record<string, { file: string; from: CondaPackage }>;

/** The absolute path of each program. */
export type Programs = Record<keyof typeof PROGRAMS, string>;

export interface EnsureOptions {
  /** Defaults to this process's environment. */
  env?: NodeJS.ProcessEnv;
  /** Receives whole lines, and only while something is being installed. */
  onProgress?: (message: string) => void;
}

/**
 * Finds the sandbox's programs in FITOUT_PROGRAMS or the cache, and installs the rest into the cache.
 * Any number of callers may do so at once. When nothing is missing, it only looks at a few files.
 */
export async function ensurePrograms({
  env = process.env,
  onProgress = () => undefined,
}: EnsureOptions = {}): Promise<Programs> {
  const platform = condaPlatform(process.platform, process.arch);
  const dir = join(cacheDir(env), 'programs', platform);
  const programs: Record<string, string> = {};
  const missing = new Map<CondaPackage, string[]>();

  for (const [key, { file, from }] of Object.entries(PROGRAMS)) {
    const bin = packageBin(dir, from);
    const found = findExecutable(file, env.FITOUT_PROGRAMS);
    programs[key] = found ?? join(bin, file);
    if (!found && !isExecutable(join(bin, file))) missing.set(from, [...(missing.get(from) ?? []), file]);
  }
  if (missing.size > 0) await installPackages(missing, { dir, platform, env, onProgress });
  return programs as Programs;
}

/** Fitout's cache folder. It is safe to delete, since everything in it can be downloaded again. */
export function cacheDir(env: NodeJS.ProcessEnv, os: NodeJS.Platform = process.platform): string {
  if (env.FITOUT_CACHE_DIR) return resolve(env.FITOUT_CACHE_DIR);
  if (env.XDG_CACHE_HOME) return resolve(env.XDG_CACHE_HOME, 'fitout');
  return resolve(env.HOME || homedir(), os === 'darwin' ? 'Library/Caches' : '.cache', 'fitout');
}
