import { Command } from 'commander';
import type { ApproveFlags } from './actions/approve.js';
import { withClusterFlags } from './flags.js';

export function approveCommand(): Command {
  return withClusterFlags(new Command('approve'))
    .description('let one revision of a set into one wave')
    .argument('<set>', "the set's name")
    .requiredOption('--wave <name>', 'the wave')
    .option('--revision <hash>', 'the revision (default: the one now waiting)')
    .action(async (name: string, flags: ApproveFlags) => (await import('./actions/approve.js')).approve(name, flags));
}
