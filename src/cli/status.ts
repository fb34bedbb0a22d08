import { Command } from 'commander';
import type { StatusFlags } from './actions/status.js';
import { withViewFlags } from './flags.js';

export function statusCommand(): Command {
  return withViewFlags(new Command('status'))
    .description('list addons and sets, or explain one')
    .argument('[name]', 'NAME, or addonset/NAME')
    .option('-l, --selector <labels>', 'list only those with these labels')
    .action(async (name: string | undefined, flags: StatusFlags) =>
      (await import('./actions/status.js')).status(name, flags),
    );
}
