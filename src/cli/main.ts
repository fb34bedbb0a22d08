#!/usr/bin/env node
// Each command loads its code only when it runs, so that `--help` is quick.
import { readFileSync } from 'node:fs';
import { Command } from 'commander';
import { Fault } from '../api/fault.js';
import { approveCommand } from './approve.js';
import { changeCommands } from './change.js';
import { crdsCommand } from './crds.js';
import { devCommand } from './dev.js';
import { doctorCommand } from './doctor.js';
import { historyCommand } from './history.js';
import { renderCommands } from './render.js';
import { operatorCommands } from './run.js';
import { statusCommand } from './status.js';

const { version, description } = JSON.parse(readFileSync(new URL('../../package.json', import.meta.url), 'utf8')) as {
  version: string;
  description: string;
};

const program = new Command('fitout')
  .description(description)
  .version(version)
  .showHelpAfterError('Add --help for usage.');
const commands = [
  devCommand(),
  statusCommand(),
  historyCommand(),
  ...changeCommands(),
  approveCommand(),
  ...renderCommands(),
  doctorCommand(),
  crdsCommand(),
  ...operatorCommands(),
];
for (const command of commands) {
  program.addCommand(command.copyInheritedSettings(program));
}

// A reader that has seen enough, such as `head`, is no error.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error;
});

/** An outage is worded for the operator, which retries it. Someone at a terminal needs a next step. */
function adviceOn(error: unknown): string {
  const unreachable = error instanceof Fault && error.reason === 'ClusterUnreachable';
  return unreachable ? ' Check --kubeconfig and --context, and that the cluster is up.' : '';
}

try {
  await program.parseAsync();
} catch (error) {
  console.error(`fitout: ${error instanceof Error ? error.message : String(error)}${adviceOn(error)}`);
  process.exitCode = 1;
}
