// Limits the memory of running programs from a thread of its own. The main thread cannot do that: while large files are
// parsed it pauses for up to half a second to collect garbage, and a program outgrows the container in less.
import type { ChildProcess } from 'node:child_process';
import { join } from 'node:path';
import { Worker } from 'node:worker_threads';
import { outage, type Fault } from '../api/fault.js';
import { LIMITS, tooMuchMemory } from './limits.js';
import { shortOfMemory } from './memory.js';
import type { WatchdogMessage } from './watchdog-thread.js';

/** A worker thread needs compiled code. This path is right whether this file runs from src/ or from dist/. */
const THREAD_SCRIPT = join(import.meta.dirname, '../../dist/render/watchdog-thread.js');

/** The first program starts the thread, so a process that runs none does not pay for it. */
let watchdog: Worker | undefined;

function startWatchdog(): Worker {
  const thread = new Worker(THREAD_SCRIPT, { execArgv: [] });
  thread.unref();
  // Each running program listens for the error too.
  return thread.setMaxListeners(0).once('error', () => (watchdog = undefined));
}

/**
 * Has a program's process group killed if it takes too much memory. Returns a function to call once the program has
 * ended, which returns the fault if that happened. If the watchdog fails, `abort` is called.
 */
export function limitMemory(
  child: ChildProcess,
  description: string,
  abort: (fault: Fault) => void,
): () => Fault | undefined {
  const thread = (watchdog ??= startWatchdog());
  const post = (message: WatchdogMessage) => thread.postMessage(message);
  const onError = () =>
    abort(outage('ProgramUnavailable', `${description} was stopped: its memory cannot be watched.`));
  const [pid, { programBytes }] = [Number(child.pid), LIMITS];
  const killedAtBytes = new BigInt64Array(new SharedArrayBuffer(BigInt64Array.BYTES_PER_ELEMENT));
  post({ started: { pid, killedAtBytes }, programBytes });
  thread.once('error', onError);
  child.once('exit', () => {
    post({ ended: pid });
    thread.off('error', onError);
  });
  return () => {
    const bytes = Atomics.load(killedAtBytes, 0);
    if (bytes > programBytes) return tooMuchMemory(description, programBytes);
    return bytes > 0 ? shortOfMemory(description) : undefined;
  };
}
