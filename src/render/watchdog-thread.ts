// The entry point of the worker thread that watchdog.ts starts. It must not import index.ts, which would load the rest of
// the folder into the thread.
import { readFileSync } from 'node:fs';
import { parentPort } from 'node:worker_threads';
import { memoryUse, POLL_INTERVAL_MS, programToStop } from './memory.js';

interface Program {
  pid: number;
  /** The program's memory is stored here before it is killed. A message could arrive after the program's exit. */
  killedAtBytes: BigInt64Array;
}

export type WatchdogMessage = { started: Program; programBytes: number } | { ended: number };

const programs = new Map<number, Program>();
/** The main thread's `LIMITS.programBytes`, which all programs share. This thread cannot read that object. */
let programBytes = Infinity;
/** Runs only while there are programs. */
let poller: NodeJS.Timeout | undefined;

parentPort?.on('message', (message: WatchdogMessage) => {
  if ('ended' in message) {
    programs.delete(message.ended);
  } else {
    programs.set(message.started.pid, message.started);
    programBytes = message.programBytes;
  }
  if (programs.size > 0) {
    poller ??= setInterval(poll, POLL_INTERVAL_MS);
  } else {
    clearInterval(poller);
    poller = undefined;
  }
});

function poll(): void {
  const sizes = new Map([...programs.values()].map((program) => [program, residentBytes(program.pid)]));
  const program = programToStop(sizes, programBytes, memoryUse());
  if (!program) return;
  // A program that is slow to die is chosen again, and the first size is the one that explains why.
  Atomics.compareExchange(program.killedAtBytes, 0, 0n, BigInt(sizes.get(program) ?? 0));
  try {
    process.kill(-program.pid, 'SIGKILL');
  } catch {
    // The process group has just exited by itself.
  }
}

/**
 * A process's resident memory, or 0 if it has ended or the system has no /proc. It is polled because a limit on address
 * space (`ulimit -v`) does not suit Go programs, which reserve far more than they use.
 */
function residentBytes(pid: number): number {
  try {
    return Number(/^VmRSS:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1] ?? 0) * 1024;
  } catch {
    return 0;
  }
}
