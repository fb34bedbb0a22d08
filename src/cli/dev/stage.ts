import { join } from 'node:path';
import { startCluster, type Cluster } from '../../sandbox/cluster.js';
import { installCrds, sandboxEnv, startOperator } from '../../sandbox/operator.js';
import { describeExit } from '../../sandbox/process.js';
import { ensurePrograms, type Programs } from '../../sandbox/programs.js';
import { startTemporal, type TemporalServer } from '../../sandbox/temporal.js';

/** Everything that `fitout dev` runs. */
export interface Stage {
  programs: Programs;
  temporal: TemporalServer;
  cluster: Cluster;
  env: NodeJS.ProcessEnv;
  operatorLog: string;
  /** Resolves if any part of it dies. */
  failed: Promise<Error>;
}

/** Each part is passed to `own` as soon as it runs, so that it can be stopped even if a later one fails to start. */
export async function setStage(dir: string, own: (stop: () => Promise<unknown>) => void): Promise<Stage> {
  const programs = await ensurePrograms({ onProgress: (line) => console.log(line) });
  const owned = <T extends { stop(): Promise<unknown> }>(server: T) => {
    own(() => server.stop());
    return server;
  };
  console.log('Starting Temporal and a Kubernetes cluster. Only the kubelet is simulated: no container runs.');
  const [temporal, cluster] = await Promise.all([
    startTemporal({ programs, dir: join(dir, 'temporal'), ui: true }).then(owned),
    startCluster({ programs, dir: join(dir, 'cluster'), name: 'sandbox' }).then(owned),
  ]);
  await installCrds(cluster);

  console.log('Starting the operator.');
  const env = sandboxEnv(cluster.kubeconfigPath, temporal.address, programs);
  const operatorLog = join(dir, 'operator.log');
  const operator = startOperator({ args: ['run'], env, logFile: operatorLog });
  own(() => operator.stop('SIGKILL'));
  const died = operator.exited.then((exit) => new Error(`The operator ${describeExit(exit)}. See ${operatorLog}.`));
  return {
    programs,
    temporal,
    cluster,
    env,
    operatorLog,
    failed: Promise.race([temporal.failed, cluster.failed, died]),
  };
}
