import { spawn } from 'node:child_process';
import { mkdtemp, readFile, realpath, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import pLimit from 'p-limit';
import { outage, type Fault } from '../api/fault.js';
import { redact } from '../kube/faults.js';
import { LIMITS, tooHungry, tooLarge, tooSlow } from './limits.js';

export interface Run {
  program: 'git' | 'helm' | 'kustomize';
  /** Other users of the machine can see these, so secrets go in `env`, `input` or files. */
  args: string[];
  /** From `inWorkspace`. It is the program's home and its working folder. */
  workspace: string;
  /** Starts a message about a limit, such as `Rendering the chart web`. */
  what: string;
  env?: Record<string, string>;
  input?: string;
  timeout?: { ms: number; fault: Fault };
  /** Asked now and then. A fault from it ends the program. */
  watch?: () => Promise<Fault | undefined>;
}

export interface Exit {
  ok: boolean;
  stdout: string;
  /** Not safe to show. See `complaintOf`. */
  stderr: string;
}

const WATCH_MS = 100;
const MAX_STDERR = 256 * 1024;
const MAX_COMPLAINT = 700;
/** Git mostly waits for a server, so it has slots of its own, and a slow server delays no render. */
const slots = { git: pLimit(8), render: pLimit(4) };

/** Gives the work a private folder, and removes it afterwards. */
export async function inWorkspace<T>(work: (workspace: string) => Promise<T>): Promise<T> {
  const workspace = await realpath(await mkdtemp(join(tmpdir(), 'fitout-render-')));
  try {
    return await work(workspace);
  } finally {
    await rm(workspace, { recursive: true, force: true, maxRetries: 3 });
  }
}

/** Runs a program with no shell and none of the operator's environment but PATH. Throws a fault at any limit. */
export function runProgram(run: Run): Promise<Exit> {
  return slots[run.program === 'git' ? 'git' : 'render'](execute, run);
}

/** A program's errors on one line. Secrets go before the text is cut, so that no part of one is left. */
export function errorTextOf(stderr: string, secrets: string[], workspace: string): string {
  const words = redact(stderr, secrets)
    .replaceAll(`${workspace}/`, '')
    .replace(/^(level=(WARN|INFO)|# Warning:|Use --debug flag|[IWE]\d{4} ).*$/gm, '')
    .replace(/^(Error|error|fatal): ((INSTALLATION|UPGRADE) FAILED: )?/gm, '')
    .replace(/[\s\p{Cc}]+/gu, ' ')
    .trim()
    .replace(/\.$/, '');
  // Go puts the cause last.
  const half = MAX_COMPLAINT / 2;
  return words.length > MAX_COMPLAINT ? `${words.slice(0, half)} … ${words.slice(-half)}` : words;
}

function execute({ program, args, workspace, what, env, input, timeout, watch }: Run): Promise<Exit> {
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
    // A group of its own, so that what it has started is stopped with it.
    detached: true,
  });
  // Out of file descriptors, a child has no streams at all.
  if (!(child.stdout as unknown)) {
    child.on('error', () => undefined);
    return Promise.reject(outage('ProgramUnavailable', `The program ${program} could not be started.`));
  }
  const chunks: Buffer[] = [];
  let size = 0;
  let stderr = '';
  let ended = false;
  let failure: Error | undefined;
  const stop = (why: Error | undefined) => {
    if (!why || failure || ended) return;
    failure = why;
    try {
      if (child.pid !== undefined) process.kill(-child.pid, 'SIGKILL');
    } catch {
      // It has just ended by itself.
    }
  };

  const deadline = setTimeout(() => stop(timeout?.fault ?? tooSlow(what)), timeout?.ms ?? LIMITS.renderMs);
  const look = async () => {
    const hungry = (await residentBytes(child.pid)) > LIMITS.programBytes;
    stop(hungry ? tooHungry(what, LIMITS.programBytes) : await watch?.());
  };
  const watcher = setInterval(() => void look(), WATCH_MS);
  child.stdout.on('data', (chunk: Buffer) => {
    size += chunk.length;
    // Helm's answer holds the chart as well as the manifests.
    if (size > 2 * LIMITS.sourceBytes) stop(tooLarge(`${what}: the result`));
    else chunks.push(chunk);
  });
  child.stderr.setEncoding('utf8').on('data', (text: string) => {
    if (stderr.length < MAX_STDERR) stderr += text;
  });
  child.stdin.on('error', () => undefined).end(input);
  child.on('error', ({ code = 'an error' }: NodeJS.ErrnoException) => {
    const why = code === 'ENOENT' ? 'is not on the PATH. Install it' : `could not be started (${code})`;
    stop(outage('ProgramUnavailable', `The program ${program} ${why}.`));
  });

  return new Promise((resolve, reject) => {
    child.on('close', (code, signal) => {
      ended = true;
      clearTimeout(deadline);
      clearInterval(watcher);
      // Being killed from outside says nothing about the source.
      if (signal) failure ??= outage('ProgramUnavailable', `The program ${program} was ended by ${signal}.`);
      if (failure) reject(failure);
      else resolve({ ok: code === 0, stdout: Buffer.concat(chunks).toString(), stderr });
    });
  });
}

/** Zero where there is no /proc. A limit on address space would not do, since Go reserves far more than it uses. */
async function residentBytes(pid: number | undefined): Promise<number> {
  const status = await readFile(`/proc/${pid ?? 0}/status`, 'utf8').catch(() => '');
  return Number(/^VmRSS:\s*(\d+)/m.exec(status)?.[1] ?? 0) * 1024;
}

/** JSON that Go's YAML reader reads unchanged. It refuses some characters, and takes others for line breaks. */
export function forGoYaml(json: string): string {
  return json.replace(
    /[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
  );
}
