import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { Board } from './board.js';
import { FLEET_UPGRADE, showRollout, startFleet, upgradeFleet } from './fleet-tour.js';
import { setStage } from './stage.js';
import { installExamples, printDirections, publishInfo, uninstallAll, upgradeExample, WEB_UPGRADE } from './tour.js';

export interface DevOptions {
  once?: boolean;
  clusters?: number;
  stateDir?: string;
}

/** Returns the exit code. A temporary folder is kept only after a failure, for its logs. */
export async function runDev(options: DevOptions, signal: AbortSignal): Promise<number> {
  // npm runs scripts in the package's folder, and says here where the user was.
  const dir = options.stateDir
    ? resolve(process.env.INIT_CWD ?? '.', options.stateDir)
    : await mkdtemp(join(tmpdir(), 'fitout-dev-'));
  const stops: (() => unknown)[] = [];
  const interrupted = signal.aborted ? Promise.resolve() : once(signal, 'abort');
  let code = 0;
  try {
    await Promise.race([perform(options, dir, (stop) => stops.push(stop)), interrupted]);
    if (signal.aborted && options.once) code = 130;
  } catch (error) {
    // Ctrl-C also reaches an installer that is running, which then fails.
    if (!signal.aborted) console.error(`fitout: ${(error as Error).message}\nThe logs are in ${dir}.`);
    code = signal.aborted ? 130 : 1;
  }
  for (const stop of stops.reverse()) await stop();
  if (!options.stateDir && code !== 1) await rm(dir, { recursive: true, force: true, maxRetries: 5 });
  return code;
}

async function perform(options: DevOptions, dir: string, own: (stop: () => unknown) => void): Promise<void> {
  const stage = await setStage(dir, own);
  const board = new Board(stage.cluster.client);
  own(() => board.stop());
  await publishInfo(stage);
  const fleet = options.clusters ? await startFleet(stage, options.clusters, dir, own) : [];
  const failed = Promise.race([stage.failed, ...fleet.map((cluster) => cluster.failed)]);
  const tour = async () => {
    await (options.clusters ? showRollout(stage, board) : installExamples(stage, board));
    if (!options.once) {
      printDirections(stage, options.clusters ? FLEET_UPGRADE : WEB_UPGRADE);
      return failed;
    }
    await (options.clusters ? upgradeFleet(stage, board) : upgradeExample(stage, board));
    await uninstallAll(stage, board);
    console.log('\nInstalled, upgraded by signal and uninstalled.');
    return undefined;
  };
  const failure = await Promise.race([tour(), failed]);
  if (failure) throw failure;
}
