import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { writeFile } from 'node:fs/promises';
import { constants, setPriority } from 'node:os';
import { join } from 'node:path';
import { getStreamAsBuffer, MaxBufferError } from 'get-stream';
import { outage, type Fault } from '../api/fault.js';
import { Slots } from '../api/slots.js';
import { redact } from '../kube/faults.js';
import { inJob } from './job.js';
import { LIMITS, tooLarge, tooSlow } from './limits.js';
import { POLL_INTERVAL_MS } from './memory.js';
import { limitMemory } from './watchdog.js';

export interface RunOptions {
  program: 'git' | 'helm' | 'kustomize';
  /** Other users of the machine can see a command line, so secrets go in `env`, `input` or files. */
  args: string[];
  /** A folder from `inWorkspace`. It becomes the program's working directory, HOME and TMPDIR. */
  workspace: string;
  /** The subject of the error message if a limit is exceeded, such as `Rendering the chart web`. */
  description: string;
  env?: Record<string, string>;
  /** Written to the program's standard input. */
  input?: string;
  /** Replaces the default timeout, `LIMITS.renderMs`, and its `TooSlow` fault. */
  timeout?: { ms: number; fault: Fault };
  /** An extra limit, polled while the program runs. If it returns a fault, the program is killed and that is thrown. */
  checkLimit?: () => Promise<Fault | undefined>;
}

export interface RunResult {
  /** Whether the exit code was 0. */
  ok: boolean;
  stdout: string;
  /** May hold secrets. Pass it through `errorTextOf` before showing it. */
  stderr: string;
}

const MAX_STDERR_LENGTH = 256 * 1024;
const MAX_ERROR_TEXT_LENGTH = 700;
/** How many programs may run at once. Git has its own slots, so that waiting for a slow server delays no render. */
const slots = { git: new Slots(16), render: new Slots(8) };

/**
 * Runs a program with no shell, and with none of the operator's environment but PATH. A non-zero exit is a result.
 * Throws a fault if the program cannot start, is killed, or exceeds the limit on time, memory or output.
 */
export function runProgram(options: RunOptions): Promise<RunResult> {
  const run = () => execute(options);
  // Git mostly waits for a server, which is an outage and not a slow render, so the job's time leaves it out.
  return inJob((job) =>
    options.program === 'git'
      ? slots.git.run(job.namespace, run)
      : slots.render.run(job.namespace, () => job.timed(run)),
  );
}

/** Runs Helm with no plugins and no repositories. Its only cluster is the one in the workspace's `kubeconfig` file. */
export function runHelm(options: Omit<RunOptions, 'program'>): Promise<RunResult> {
  const env = {
    KUBECONFIG: join(options.workspace, 'kubeconfig'),
    HELM_NO_PLUGINS: '1',
    // An unwritable path turns off the discovery cache, which would be two files for each API version, never read.
    KUBECACHEDIR: '/dev/null',
    ...options.env,
  };
  return runProgram({ ...options, program: 'helm', env });
}

/**
 * Turns a program's standard error into one line for a status message. Secrets are redacted before the text is
 * shortened, because a secret that was cut in two would not be recognised.
 */
export function errorTextOf(stderr: string, secrets: string[], workspace: string): string {
  const text = redact(stderr, secrets)
    .replaceAll(`${workspace}/`, '')
    .replace(/^(level=(WARN|INFO)|# Warning:|Use --debug flag|[IWE]\d{4} ).*$/gm, '')
    .replace(/^(Error|error|fatal): ((INSTALLATION|UPGRADE) FAILED: )?/gm, '')
    .replace(/[\s\p{Cc}]+/gu, ' ')
    .trim()
    .replace(/\.$/, '');
  // A long text loses its middle, because a Go error has the root cause at its end.
  const half = MAX_ERROR_TEXT_LENGTH / 2;
  return text.length > MAX_ERROR_TEXT_LENGTH ? `${text.slice(0, half)} … ${text.slice(-half)}` : text;
}

/**
 * This uses `spawn` rather than execa 9.6, for three reasons:
 *
 * - When file descriptors run out, the child has no `stdio` (https://github.com/nodejs/node/issues/14166). execa then
 *   leaves the child's `error` event unhandled, which ends the whole operator.
 * - Its timeout and output limit do not kill a process group (https://github.com/sindresorhus/execa/issues/96).
 * - It takes about 4 ms of the operator's CPU for each run, against 2 ms here, and 90 ms to load.
 */
async function execute(options: RunOptions): Promise<RunResult> {
  const { program, args, workspace, description, env, input, timeout, checkLimit } = options;
  const child = spawn(program, args, {
    cwd: workspace,
    env: {
      PATH: process.env.PATH,
      HOME: workspace,
      TMPDIR: workspace,
      LC_ALL: 'C',
      GIT_ALLOW_PROTOCOL: 'none',
      ...env,
    },
    // The program leads its own process group, so that its children can be killed with it.
    detached: true,
  });
  await once(child, 'spawn').catch((error: unknown) => {
    const { code = 'an error' } = error as NodeJS.ErrnoException;
    const why = code === 'ENOENT' ? 'is not on the PATH. Install it' : `could not be started (${code})`;
    throw outage('ProgramUnavailable', `The program ${program} ${why}.`);
  });

  const pid = Number(child.pid);
  lowerPriority(pid);
  let failure: Error | undefined;
  let finished = false;
  const abort = (error: Error) => {
    if (failure || finished) return;
    failure = error;
    try {
      process.kill(-pid, 'SIGKILL');
    } catch {
      // The process group has just exited by itself.
    }
  };
  const memoryFault = limitMemory(child, description, abort);
  const deadline = setTimeout(() => abort(timeout?.fault ?? tooSlow(description)), timeout?.ms ?? LIMITS.renderMs);
  const poller =
    checkLimit && setInterval(() => void checkLimit().then((fault) => fault && abort(fault)), POLL_INTERVAL_MS);

  // A program may exit without reading its input. Its exit code then says more than the EPIPE does.
  child.stdin.on('error', () => undefined).end(input);
  // Standard error past its limit is read and dropped. get-stream would close the pipe, and so fail the program.
  let stderr = '';
  child.stderr.setEncoding('utf8').on('data', (text: string) => {
    if (stderr.length < MAX_STDERR_LENGTH) stderr += text;
  });
  const [stdout] = await Promise.all([
    // The limit is doubled because Helm's JSON output holds the chart as well as the manifests.
    getStreamAsBuffer(child.stdout, { maxBuffer: 2 * LIMITS.sourceBytes }).catch((error: unknown) =>
      abort(error instanceof MaxBufferError ? tooLarge(`${description}: the result`) : (error as Error)),
    ),
    once(child, 'close'),
  ]);
  finished = true;
  clearTimeout(deadline);
  clearInterval(poller);

  failure ??= memoryFault();
  if (failure) throw failure;
  // A signal from outside, such as the OOM killer's, does not mean that the source is invalid, so it is an outage.
  if (child.signalCode) throw outage('ProgramUnavailable', `The program ${program} was ended by ${child.signalCode}.`);
  return { ok: child.exitCode === 0, stdout: stdout?.toString() ?? '', stderr };
}

/**
 * On a busy worker, the watchdog must get the CPU before the program that it limits. If memory runs out even so, the kernel
 * should kill the program and not the worker. Both fail harmlessly if the program has ended, and the second without /proc.
 */
function lowerPriority(pid: number): void {
  void Promise.allSettled([
    writeFile(`/proc/${pid}/oom_score_adj`, '1000'),
    Promise.resolve().then(() => setPriority(pid, constants.priority.PRIORITY_BELOW_NORMAL)),
  ]);
}

/**
 * Prepares JSON for Helm and Kustomize, which read it with Go's YAML parser. That parser refuses some characters that
 * JSON allows and takes others for line breaks, so those are written as `\u` escapes.
 */
export function escapeForGoYaml(json: string): string {
  return json.replace(
    /[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}
