import { Command } from 'commander';
import { DEFAULT_TASK_QUEUE } from '../api/names.js';
import type { DoctorFlags } from './actions/doctor.js';
import { withClusterFlags } from './flags.js';

export function doctorCommand(): Command {
  return withClusterFlags(new Command('doctor'))
    .description('check connections, permissions, CRDs, search attributes and programs')
    .option('--task-queue <name>', "Temporal's task queue", DEFAULT_TASK_QUEUE)
    .addHelpText(
      'after',
      "\nIt checks what it finds where it runs, so run it in the operator's pod to check the operator.",
    )
    .action(async (flags: DoctorFlags) => (await import('./actions/doctor.js')).doctor(flags));
}
