import { Command } from 'commander';
import { withViewFlags, type ViewFlags } from './flags.js';

export function historyCommand(): Command {
  return withViewFlags(new Command('history'))
    .description("list an addon's or a set's revisions")
    .argument('<name>', 'NAME, or addonset/NAME')
    .action(async (name: string, flags: ViewFlags) => (await import('./actions/history.js')).history(name, flags));
}
