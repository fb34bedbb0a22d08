import { delimiter, dirname, join } from 'node:path';
import { customResourceDefinitions } from '../api/crds.js';
import { DEFAULT_NAMESPACE } from '../api/names.js';
import { applyObjects } from './apply.js';
import type { Cluster } from './cluster.js';
import { startProcess, type RunningProcess } from './process.js';
import type { Programs } from './programs.js';

/** The built command line. The path holds whether this file runs from src/ or from dist/. */
export const FITOUT = join(import.meta.dirname, '../../dist/cli/main.js');

/** Makes a cluster a management cluster. */
export function installCrds({ client }: Cluster): Promise<void> {
  const namespace = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: DEFAULT_NAMESPACE } };
  return applyObjects(client, [...customResourceDefinitions(), namespace]);
}

/** The environment for a program that is to talk to the sandbox, and to no server of the user's. */
export function sandboxEnv(kubeconfigPath: string, temporalAddress: string, programs?: Programs): NodeJS.ProcessEnv {
  const inherited = Object.entries(process.env).filter(([name]) => !/^(TEMPORAL_|KUBERNETES_)|_proxy$/i.test(name));
  const renderers = programs ? [programs.helm, programs.kustomize].map(dirname) : [];
  return {
    ...Object.fromEntries(inherited),
    PATH: [...renderers, process.env.PATH].filter(Boolean).join(delimiter),
    KUBECONFIG: kubeconfigPath,
    TEMPORAL_ADDRESS: temporalAddress,
    // A file that does not exist, in place of the user's own profiles.
    TEMPORAL_CONFIG_FILE: `${kubeconfigPath}.no-temporal-profile`,
  };
}

export function startOperator(options: { args: string[]; env: NodeJS.ProcessEnv; logFile: string }): RunningProcess {
  return startProcess({ ...options, name: 'fitout', program: process.execPath, args: [FITOUT, ...options.args] });
}
