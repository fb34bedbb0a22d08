import { delimiter, dirname, join } from 'node:path';
import { customResourceDefinitions } from '../api/crds.js';
import { DEFAULT_NAMESPACE } from '../api/names.js';
import { applyObjects } from './apply.js';
import type { Cluster } from './cluster.js';
import { startProcess, type RunningProcess } from './process.js';
import type { Programs } from './programs.js';

/** The path of the built `fitout` program. It is the same whether this file runs from src/ or from dist/. */
export const FITOUT = join(import.meta.dirname, '../../dist/cli/main.js');

/** What the Dockerfile sets for glibc's allocator, so that the operator uses the same memory here as in its image. */
export const ALLOCATOR_ENV = { MALLOC_TRIM_THRESHOLD_: '131072' };

/** Creates the CRDs and the operator's namespace. */
export function installCrds({ client }: Cluster): Promise<void> {
  const namespace = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: DEFAULT_NAMESPACE } };
  return applyObjects(client, [...customResourceDefinitions(), namespace]);
}

/**
 * Returns an environment that points a program at the sandbox, without the user's own cluster, Temporal and proxies.
 */
export function sandboxEnv(kubeconfigPath: string, temporalAddress: string, programs?: Programs): NodeJS.ProcessEnv {
  const inherited = Object.entries(process.env).filter(([name]) => !/^(TEMPORAL_|KUBERNETES_)|_proxy$/i.test(name));
  const renderers = programs ? [programs.helm, programs.kustomize].map(dirname) : [];
  return {
    ...ALLOCATOR_ENV,
    ...Object.fromEntries(inherited),
    PATH: [...renderers, process.env.PATH].filter(Boolean).join(delimiter),
    KUBECONFIG: kubeconfigPath,
    TEMPORAL_ADDRESS: temporalAddress,
    // This file does not exist. Naming it keeps the user's own Temporal profiles from being read.
    TEMPORAL_CONFIG_FILE: `${kubeconfigPath}.no-temporal-profile`,
  };
}

export function startOperator(options: { args: string[]; env: NodeJS.ProcessEnv; logFile: string }): RunningProcess {
  return startProcess({ ...options, name: 'fitout', program: process.execPath, args: [FITOUT, ...options.args] });
}
