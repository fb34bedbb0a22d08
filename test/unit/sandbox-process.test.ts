import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import ts from 'typescript';
import { afterEach, beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { choosePort, freePort, PortInUseError, retryLostPort } from '../../src/sandbox/ports.js';
import { startProcess, type ProcessOptions } from '../../src/sandbox/process.js';
import { ServerGroup } from '../../src/sandbox/server-group.js';

const LONG_POLL = { timeout: 30_000 };
let dir: string;
beforeEach(() => void (dir = mkdtempSync(join(tmpdir(), 'fitout process '))));
afterEach(() => rmSync(dir, { recursive: true, force: true }));

const log = () => readFileSync(join(dir, 'log'), 'utf8');
const shell = (script: string, options: Partial<ProcessOptions> = {}) =>
  startProcess({ name: 'script', program: '/bin/sh', args: ['-c', script], logFile: join(dir, 'log'), ...options });

/** The live members of a process group. Zombies are left out: reaping them is up to the machine's init. */
function membersOf(group: number): string[] {
  const rows = execFileSync('ps', ['-A', '-o', 'pgid=,stat=,args='], { encoding: 'utf8' }).split('\n');
  return rows.filter((row) => new RegExp(`^\\s*${group}\\s+[^Z\\s]`).test(row));
}

describe('startProcess', () => {
  test("gives the program's own pid, exit code and output", async () => {
    const child = shell('echo "$$ $WORD"; echo oops >&2; exit 3', { env: { WORD: 'a "b" $c' } });
    expect(await child.exited).toEqual({ code: 3, signal: null });
    expect(log()).toBe(`${child.pid} a "b" $c\noops\n`);
    expect(await child.stop()).toEqual({ code: 3, signal: null });
  });

  test('reports a missing program in the log', async () => {
    expect((await shell('', { program: join(dir, 'absent') }).exited).code).toBe(127);
    expect(log()).toContain('absent');
  });

  test('lets the program shut down by itself, then kills what it left', async () => {
    const child = shell('trap "exit 0" TERM; sleep 600 & echo up; wait');
    await expect.poll(log, LONG_POLL).toBe('up\n');
    expect(await child.stop()).toEqual({ code: 0, signal: null });
    await expect.poll(() => membersOf(child.pid), LONG_POLL).toEqual([]);
  });

  test('kills a program that ignores SIGTERM', async () => {
    const child = shell('trap "" TERM; echo up; sleep 600', { graceMs: 50 });
    await expect.poll(log, LONG_POLL).toBe('up\n');
    expect(await child.stop()).toEqual({ code: null, signal: 'SIGKILL' });
  });

  test.each(['SIGINT', 'SIGHUP', 'SIGKILL'] as const)(
    "leaves nothing after %s to its owner's group",
    async (signal) => {
      const source = readFileSync(new URL('../../src/sandbox/process.ts', import.meta.url), 'utf8');
      const { outputText } = ts.transpileModule(source, { compilerOptions: { module: ts.ModuleKind.ESNext } });
      const options = { name: 'script', program: '/bin/sh', args: ['-c', 'sleep 600 & echo up; wait'], logFile: 'log' };
      writeFileSync(
        join(dir, 'owner.mjs'),
        `${outputText.replace("'execa'", JSON.stringify(createRequire(import.meta.url).resolve('execa')))}\nconsole.log(String(startProcess(${JSON.stringify(options)}).pid));`,
      );
      const owner = spawn(process.execPath, ['owner.mjs'], { cwd: dir, detached: true });
      onTestFinished(() => void owner.kill('SIGKILL'));
      const pid = Number(await once(owner.stdout, 'data'));
      await expect.poll(log, LONG_POLL).toBe('up\n');
      expect(membersOf(pid)).not.toEqual([]);

      process.kill(-owner.pid!, signal);
      await expect.poll(() => membersOf(pid), LONG_POLL).toEqual([]);
    },
  );
});

describe('ServerGroup', () => {
  const server = (script: string) => ({
    name: 'demo',
    program: '/bin/sh',
    args: ['-c', script],
    isReady: (output: string) => output.includes('up'),
  });

  test('shows the end of the log of this run when a start fails', async () => {
    writeFileSync(join(dir, 'demo.log'), 'up, in an earlier run\n');
    await expect(new ServerGroup(dir).start(server('echo bad flag; exit 2'))).rejects.toThrow(
      `demo exited with code 2 while starting. The end of ${join(dir, 'demo.log')}:\n  bad flag`,
    );
  });

  test('starts again when another process took the port first', async () => {
    const servers = new ServerGroup(dir);
    onTestFinished(() => servers.close());
    const scripts = ['echo "bind: address already in use"; exit 1', 'echo up; sleep 600'];
    await retryLostPort(() => servers.start(server(scripts.shift()!)));
    expect(scripts).toEqual([]);
  });

  test('reports an unexpected exit, but not a stop', async () => {
    const servers = new ServerGroup(dir);
    await servers.start(server('echo up; sleep 600'));
    await servers.stop('demo');
    await servers.start(server('echo up; until [ -e "$HOME/die" ]; do sleep 0.1; done; echo last words; exit 9'));
    writeFileSync(join(dir, 'die'), '');
    expect((await servers.failed).message).toMatch(/^demo exited with code 9\.[^]*last words$/);
  });
});

describe('choosePort', () => {
  test('refuses a port that is taken', async () => {
    const port = await freePort();
    const holder = createServer().listen(port, '127.0.0.1');
    onTestFinished(() => void holder.close());
    await once(holder, 'listening');
    await expect(choosePort('demo', port)).rejects.toThrow(PortInUseError);
  });

  test.each([0, 65_536, 1.5, NaN])('refuses %d', async (port) => {
    await expect(choosePort('demo', port)).rejects.toThrow('demo: port must be a whole number');
  });
});
