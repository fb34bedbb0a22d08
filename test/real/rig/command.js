import { RunLog } from '../../../dist/sandbox/log.js';
import { describeExit, startProcess } from '../../../dist/sandbox/process.js';

const running = new Set();
let stopped = false;

/** Runs a program to its end, and returns what it printed. The program dies with this process, however that ends. */
export async function runCommand(name, [program, ...args], { logFile, env }) {
  if (stopped) throw new Error(`${name} was not started, since the run is ending.`);
  const log = new RunLog(logFile);
  const child = startProcess({ name, program, args, env, logFile });
  running.add(child);
  const exit = await child.exited;
  running.delete(child);
  if (exit.code !== 0) throw new Error(`${name} ${describeExit(exit)}. The end of ${logFile}:\n${log.tail()}`);
  return log.read();
}

/** Kills the commands that are running, and refuses new ones. */
export async function stopCommands() {
  stopped = true;
  await Promise.all([...running].map((child) => child.stop('SIGKILL')));
}
