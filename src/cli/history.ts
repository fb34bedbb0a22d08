import { Command } from 'commander';
import { outputOption, withClusterFlags, type ClusterFlags } from './flags.js';

export function historyCommand(): Command {
  return withClusterFlags(new Command('history'))
    .description("list an addon's or a set's revisions")
    .argument('<name>', 'NAME, or addonset/NAME')
    .addOption(outputOption())
    .action(async (name: string, flags: ClusterFlags & { output?: string }) =>
      (await import('./actions/history.js')).history(name, flags),
    );
}
