import { join } from 'node:path';
import { runProgram, type Exit, type Run } from '../program.js';

/** Helm with no plugins, no repositories, and no cluster but what the workspace's `kubeconfig` names. */
export function runHelm(run: Omit<Run, 'program'>): Promise<Exit> {
  const env = {
    KUBECONFIG: join(run.workspace, 'kubeconfig'),
    HELM_NO_PLUGINS: '1',
    // Helm does without a cache that it cannot write. This one would be two files for each API version, never read.
    KUBECACHEDIR: '/dev/null',
    ...run.env,
  };
  return runProgram({ ...run, program: 'helm', env });
}
