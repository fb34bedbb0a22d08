import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { RunLog } from './log.js';
import { PortInUseError } from './ports.js';
import { describeExit, startProcess, type Exit, type RunningProcess, type StopSignal } from './process.js';

/** The limit is high because several sandboxes may start at once on a small machine. An exit is noticed immediately. */
const START_TIMEOUT_MS = 180_000;
const POLL_MS = 100;

export interface ServerSpec {
  /** Unique in its group, and the name of its log file. */
  name: string;
  program: string;
  args: string[];
  env?: Record<string, string>;
  /** Defaults to SIGKILL, because a graceful shutdown waits for watches and long polls, and has nothing to save. */
  stopSignal?: StopSignal;
  /** Polled until it returns true; throwing means not yet. It is given the log of this run. */
  isReady: (log: string) => boolean | Promise<boolean>;
}

/** Servers that share a folder and are stopped together. */
export class ServerGroup {
  /** Resolves when a server that had become ready ends without being asked to. Never rejects. */
  readonly failed: Promise<Error>;
  readonly #dir: string;
  readonly #running = new Map<string, { child: RunningProcess; stopSignal: StopSignal }>();
  #fail: (error: Error) => void = () => undefined;
  #closing?: Promise<void>;

  constructor(dir: string) {
    this.#dir = dir;
    this.failed = new Promise((resolve) => (this.#fail = resolve));
  }

  /**
   * Resolves when the server is ready. If it fails to start, it is stopped, and the error includes the end of its log.
   */
  async start({ name, program, args, env, stopSignal = 'SIGKILL', isReady }: ServerSpec): Promise<void> {
    if (this.#closing) throw new Error(`${name} cannot start: its sandbox has been stopped`);
    const log = new RunLog(join(this.#dir, `${name}.log`));
    const explain = (what: string) => `${name} ${what}. The end of ${log.file}:\n${log.tail()}`;
    const child = startProcess({
      name,
      program,
      args,
      // The environment is not inherited: the user's proxies and ETCD_*, TEMPORAL_* and KUBE* settings are meant for
      // other servers. A high GOGC trades memory for CPU, which is the scarcer on a small machine.
      env: { PATH: process.env.PATH, HOME: this.#dir, GOGC: '300', ...env },
      logFile: log.file,
      graceMs: 10_000,
    });
    this.#running.set(name, { child, stopSignal });

    const problem = await untilReady(child, () => isReady(log.read()));
    if (problem) {
      await this.stop(name);
      throw new (/address already in use/.test(log.read()) ? PortInUseError : Error)(explain(problem));
    }
    void child.exited.then((exit) => {
      if (this.#running.get(name)?.child === child) this.#fail(new Error(explain(describeExit(exit))));
    });
  }

  /** Does nothing if no server of that name is running. */
  async stop(name: string): Promise<void> {
    const server = this.#running.get(name);
    this.#running.delete(name);
    await server?.child.stop(server.stopSignal);
  }

  /** Stops every server, the last started first, and refuses new ones. */
  close(): Promise<void> {
    return (this.#closing ??= this.#stopAll());
  }

  async #stopAll(): Promise<void> {
    const servers = [...this.#running.values()].reverse();
    this.#running.clear();
    for (const { child, stopSignal } of servers) await child.stop(stopSignal);
  }
}

/** Polls until the server is ready. If it exits or times out first, returns a phrase that says so. */
async function untilReady(
  child: RunningProcess,
  isReady: () => boolean | Promise<boolean>,
): Promise<string | undefined> {
  const deadline = Date.now() + START_TIMEOUT_MS;
  let lastError = '';
  const probe = async () => {
    try {
      if (await isReady()) return true;
    } catch (error) {
      lastError = ` (${String(error)})`;
    }
    return sleep(POLL_MS, false);
  };
  while (Date.now() < deadline) {
    const outcome: Exit | boolean = await Promise.race([child.exited, probe()]);
    if (outcome === true) return undefined;
    if (outcome) return `${describeExit(outcome)} while starting`;
  }
  return `was not ready after ${START_TIMEOUT_MS / 1000} seconds${lastError}`;
}
