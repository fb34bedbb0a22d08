// Programs and parser threads each have a limit, and together those are more than a container may have. So when memory
// runs short, one of them is stopped before the kernel kills the whole worker. That is an outage, because it may fit
// once the others have ended. This file has the rules. watchdog.ts applies them to programs, and parser.ts to threads.
import { outage, type Fault } from '../api/fault.js';
import { MIB } from './limits.js';

/**
 * How often memory is measured while a program or thread runs. A template can allocate 3 GB a second, and so use up
 * the margin that `SHARE` leaves in 100 ms.
 */
export const POLL_INTERVAL_MS = 25;
/** The shares of the container's limit that the process may use with several threads, and with its programs. */
const SHARE = { own: 0.5, all: 0.85 };
/** A smaller program, such as the render of an ordinary chart, frees too little to be worth stopping. */
const LARGE_PROGRAM_BYTES = 128 * MIB;
const CONTAINER_BYTES = process.constrainedMemory() || Infinity;

export interface MemoryUse {
  /** The resident memory of this process, which includes its threads. */
  own: number;
  /** The container's memory limit. */
  limit: number;
}

export function memoryUse(): MemoryUse {
  return { own: process.memoryUsage.rss(), limit: CONTAINER_BYTES };
}

/** Takes each program's resident memory. Returns the largest program, or undefined while there is enough memory. */
export function programToStop<T>(programs: Map<T, number>, programBytes: number, use: MemoryUse): T | undefined {
  const sum = [...programs.values()].reduce((all, bytes) => all + bytes, 0);
  const [largest, bytes = 0] = [...programs].sort((a, b) => b[1] - a[1])[0] ?? [];
  const isShort = use.own + sum > SHARE.all * use.limit && bytes > LARGE_PROGRAM_BYTES;
  return isShort || sum > programBytes ? largest : undefined;
}

/** Takes the threads, oldest first. Returns the newest of several, or undefined while there is enough memory. */
export function threadToStop<T>(threads: T[], { own, limit }: MemoryUse): T | undefined {
  return own > SHARE.own * limit && threads.length > 1 ? threads.at(-1) : undefined;
}

export function shortOfMemory(description: string): Fault {
  return outage('ProgramUnavailable', `${description} was stopped, because the worker is short of memory.`);
}
