import { join } from 'node:path';
import { runProgram, type Exit, type Run } from '../program.js';

/** Helm with no plugins, no repositories, and no cluster but what the workspace's `kubeconfig` names. */
export function runHelm(run: Omit<Run, 'program'>): Promise<Exit> {
  const env = { KUBECONFIG: join(run.workspace, 'kubeconfig'), HELM_NO_PLUGINS: '1', ...run.env };
  return runProgram({ ...run, program: 'helm', env });
}
