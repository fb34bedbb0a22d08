import { spawn } from 'node:child_process';
import { closeSync, mkdirSync, openSync } from 'node:fs';
import { dirname } from 'node:path';
import type { Duplex } from 'node:stream';

export interface ProcessOptions {
  /** How messages name it. */
  name: string;
  program: string;
  args: readonly string[];
  /** The whole environment. Defaults to this process's. */
  env?: NodeJS.ProcessEnv;
  /** Standard output and standard error are appended to it. */
  logFile: string;
  /** How long `stop` waits before it resorts to SIGKILL. Defaults to 30 seconds. */
  graceMs?: number;
}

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
  stop(signal?: NodeJS.Signals): Promise<Exit>;
}

/**
 * Forks a watchdog, then becomes the program. The watchdog blocks on descriptor 3, whose other end only the owner holds,
 * so it wakes however the owner ends. It then kills its own process group, which cannot be a stranger's reused id.
 */
const TETHER = '(trap "" HUP INT TERM; read -r _ <&3; kill -s KILL 0) >/dev/null 2>&1 & exec "$@" 3<&-';

/**
 * Runs a program that cannot outlive this process, even if that is killed with SIGKILL.
 *
 * The program has a session of its own, so Ctrl-C reaches only the owner, which can stop things in order. A program that
 * is missing exits with 127 and says so in its log.
 */
export function startProcess(options: ProcessOptions): RunningProcess {
  const { name, program, args, env, logFile, graceMs = 30_000 } = options;
  mkdirSync(dirname(logFile), { recursive: true });
  const log = openSync(logFile, 'a');
  let child;
  try {
    child = spawn('/bin/sh', ['-c', TETHER, name, program, ...args], {
      env,
      detached: true,
      stdio: ['ignore', log, log, 'pipe'],
    });
  } finally {
    closeSync(log);
  }

  // A failed spawn shows as a missing pid, and a failed kill as the exit that preceded it.
  child.on('error', () => undefined);
  const { pid } = child;
  if (pid === undefined) throw new Error(`${name} could not be started`);

  const tether = child.stdio[3] as Duplex;
  tether.on('error', () => undefined).resume();
  child.once('exit', () => tether.end());
  const exited = new Promise<Exit>((resolve) => child.once('close', (code, signal) => resolve({ code, signal })));

  return {
    pid,
    exited,
    stop: async (signal = 'SIGTERM') => {
      child.kill(signal);
      const timer = setTimeout(() => child.kill('SIGKILL'), graceMs);
      const exit = await exited;
      clearTimeout(timer);
      return exit;
    },
  };
}

/** Completes a sentence about the program: `exited with code 1`. */
export function describeExit({ code, signal }: Exit): string {
  return signal ? `was killed by ${signal}` : `exited with code ${String(code)}`;
}
