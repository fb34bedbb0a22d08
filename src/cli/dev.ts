import { Command, InvalidArgumentError } from 'commander';
import type { DevOptions } from './dev/session.js';
import { interruption } from './interruption.js';

export function devCommand(): Command {
  return new Command('dev')
    .description('try Fitout: a local Temporal and cluster, the operator, and example addons')
    .option('--once', 'install, upgrade by signal and uninstall, then exit')
    .option('--clusters <count>', 'start this many target clusters too, and show a rollout and its undoing', countFlag)
    .option('--state-dir <folder>', 'keep data and logs here, and resume from them (default: a temporary folder)')
    .action(async (options: DevOptions) => {
      const signal = interruption();
      const { runDev } = await import('./dev/session.js');
      process.exit(await runDev(options, signal));
    });
}

function countFlag(text: string): number {
  if (!/^([1-9]|1\d|20)$/.test(text))
    throw new InvalidArgumentError('It must be from 1 to 20. Each is a control plane of its own.');
  return Number(text);
}
