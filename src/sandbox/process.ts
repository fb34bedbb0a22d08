import { closeSync, mkdirSync, openSync } from 'node:fs';
import { dirname } from 'node:path';
import { execa } from 'execa';

export interface ProcessOptions {
  /** The program's name in error messages. */
  name: string;
  program: string;
  args: readonly string[];
  /** The whole environment. Defaults to this process's. */
  env?: NodeJS.ProcessEnv;
  /** Standard output and standard error are appended to it. */
  logFile: string;
  /** How long `stop` waits after SIGTERM before it sends SIGKILL. Defaults to 30 seconds. */
  graceMs?: number;
}

export type StopSignal = 'SIGTERM' | 'SIGKILL';

export interface Exit {
  code: number | null;
  signal: NodeJS.Signals | null;
}

export interface RunningProcess {
  /** The program's own id, which is also that of its process group. */
  readonly pid: number;
  /** Resolves once the program has ended and whatever it started has been killed. Never rejects. */
  readonly exited: Promise<Exit>;
  /** Sends the signal, SIGTERM by default, and waits for the end. Harmless once the program has ended. */
  stop(signal?: StopSignal): Promise<Exit>;
}

/**
 * A shell script that forks a watchdog and then execs the program. The watchdog blocks reading descriptor 3, a pipe
 * whose other end only this process holds, so it wakes when this process ends in any way. It then kills its own process
 * group, which is safer than killing a saved id that may have been reused.
 */
const WATCHDOG = '(trap "" HUP INT TERM; read -r _ <&3; kill -s KILL 0) >/dev/null 2>&1 & exec "$@" 3<&-';

/**
 * Runs a program that cannot outlive this process, even if this process is killed with SIGKILL.
 *
 * The program runs in its own session, so Ctrl-C reaches only this process, which can then stop programs in order. A
 * missing program exits with 127 and says so in its log.
 */
export function startProcess(options: ProcessOptions): RunningProcess {
  const { name, program, args, env, logFile, graceMs = 30_000 } = options;
  mkdirSync(dirname(logFile), { recursive: true });
  // The program writes to the file itself, not through this process. execa's types know only descriptors up to 9.
  const log = openSync(logFile, 'a') as 9;
  const child = execa('/bin/sh', ['-c', WATCHDOG, name, program, ...args], {
    env,
    extendEnv: false,
    detached: true,
    stdio: ['ignore', log, log, 'pipe'],
    reject: false,
    forceKillAfterDelay: graceMs,
  });
  closeSync(log);
  const { pid } = child;
  if (pid === undefined) throw new Error(`${name} could not be started`);

  // The pipe is a duplex socket, although execa types it as readable.
  const pipe = child.stdio[3] as unknown as NodeJS.WritableStream;
  // Closing the pipe makes the watchdog kill whatever the program has left running.
  child.once('exit', () => pipe.end());
  const exited = child.then(({ exitCode, signal }) => ({ code: exitCode ?? null, signal: signal ?? null }));

  return {
    pid,
    exited,
    stop: (signal = 'SIGTERM') => {
      child.kill(signal);
      return exited;
    },
  };
}

/** Describes an exit as a phrase, such as `exited with code 1`. */
export function describeExit({ code, signal }: Exit): string {
  return signal ? `was killed by ${signal}` : `exited with code ${String(code)}`;
}
