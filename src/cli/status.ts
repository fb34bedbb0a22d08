import { Command } from 'commander';
import type { StatusFlags } from './actions/status.js';
import { outputOption, withClusterFlags } from './flags.js';

export function statusCommand(): Command {
  return withClusterFlags(new Command('status'))
    .description('list addons and sets, or explain one')
    .argument('[name]', 'NAME, or addonset/NAME')
    .option('-A, --all-namespaces', 'list every namespace')
    .option('-l, --selector <labels>', 'list only those with these labels')
    .option('-w, --watch', 'keep showing changes')
    .addOption(outputOption().conflicts('watch'))
    .action(async (name: string | undefined, flags: StatusFlags) =>
      (await import('./actions/status.js')).status(name, flags),
    );
}
