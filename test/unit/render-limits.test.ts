import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, afterEach, describe, expect, test } from 'vitest';
import { parseGitRemote } from '../../src/render/fetch/git-transport.js';
import { fetchFromGit } from '../../src/render/fetch/git.js';
import { LIMITS, MIB } from '../../src/render/limits.js';
import { parseDocuments } from '../../src/render/parser.js';
import { runProgram } from '../../src/render/program.js';
import { LOGIN, startSources } from '../support/source-servers.js';

const defaults = { ...LIMITS };
const dir = mkdtempSync(join(tmpdir(), 'fitout-test-'));
const stops = [];
afterEach(() => Object.assign(LIMITS, defaults));
afterAll(() => {
  for (const stop of stops) stop();
  rmSync(dir, { recursive: true });
});

describe('a program', () => {
  /** Runs a shell script under the name `helm`. */
  function runScript(script) {
    writeFileSync(join(dir, 'helm'), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
    const env = { PATH: `${dir}:${process.env.PATH}` };
    return runProgram({ program: 'helm', args: [], workspace: dir, description: 'Rendering web', env });
  }

  test('is stopped at the time limit, along with its child processes', async () => {
    LIMITS.renderMs = 200;
    // The child holds the output open, so the run cannot end before it does.
    await expect(runScript('sleep 120 & wait')).rejects.toMatchObject({
      reason: 'TooSlow',
      message: 'Rendering web took longer than the limit of 0.2s.',
    });
  });

  test.skipIf(process.platform !== 'linux')('is stopped at the memory limit', async () => {
    LIMITS.programBytes = 96 * MIB;
    const hog = 'const held = Buffer.alloc(2 ** 27, 1); setTimeout(() => held, 120_000)';
    await expect(runScript(`echo $$ > pid; exec '${process.execPath}' -e '${hog}'`)).rejects.toMatchObject({
      reason: 'TooLarge',
      message: 'Rendering web needs more than the limit of 96 MiB of memory.',
    });
    expect(() => process.kill(Number(readFileSync(join(dir, 'pid'), 'utf8')), 0)).toThrow('ESRCH');
  });

  test('is stopped at the output limit, along with its child processes', async () => {
    LIMITS.sourceBytes = MIB;
    await expect(runScript('sleep 120 & yes; wait')).rejects.toMatchObject({
      reason: 'TooLarge',
      message: 'Rendering web: the result is larger than the limit of 1 MiB.',
    });
  });

  test('may write more to standard error than is kept', async () => {
    const { ok, stdout, stderr } = await runScript('yes | head -c 4000000 >&2 && echo done');
    expect([ok, stdout]).toEqual([true, 'done\n']);
    expect(stderr.length).toBeLessThan(MIB);
  });

  test('that is missing, or is killed from outside, is an outage', async () => {
    const missing = { program: 'kustomize', args: [], workspace: dir, description: '', env: { PATH: dir } } as const;
    await expect(runProgram(missing)).rejects.toMatchObject({
      faultClass: 'outage',
      message: 'The program kustomize is not on the PATH. Install it.',
    });
    await expect(runScript('kill -TERM $$')).rejects.toMatchObject({
      faultClass: 'outage',
      message: 'The program helm was ended by SIGTERM.',
    });
  });

  test('that cannot start for lack of file descriptors is an outage, and the process survives', () => {
    const script = `
      import { openSync } from 'node:fs';
      import { runProgram } from ${JSON.stringify(new URL('../../dist/render/program.js', import.meta.url))};
      const { stdout } = process;
      try { for (;;) openSync('/dev/null'); } catch {}
      const run = runProgram({ program: 'git', args: ['version'], workspace: '.', description: '' });
      await run.catch(({ faultClass, message }) => stdout.write(faultClass + ': ' + message));`;
    const args = ['-c', 'ulimit -n 256 && exec "$@"', 'sh', process.execPath, '--input-type=module', '-e', script];
    expect(execFileSync('sh', args, { encoding: 'utf8' })).toBe(
      'outage: The program git could not be started (EMFILE).',
    );
  });
});

test.each([
  [{ renderMs: 1 }, 'Reading big.yaml took longer than the limit of 0.001s.'],
  [{ parserHeapBytes: 16 * MIB }, 'Reading big.yaml needs more than the limit of 16 MiB of memory.'],
])('a parse is stopped at %j', async (limit, message) => {
  Object.assign(LIMITS, limit);
  await expect(parseDocuments({ name: 'big.yaml', content: '- a: b\n'.repeat(200_000) })).rejects.toThrow(message);
});

test('a commit is refused for its size once unpacked, and for its number of files', async () => {
  const sources = await startSources({ dir, stops });
  const url = await sources.commit('big', 'v1', { 'a.yaml': '', 'b.yaml': '', blank: ' '.repeat(MIB + 1) });
  const fetch = () => fetchFromGit(parseGitRemote(url, 'url'), { ref: 'v1', path: '.' }, { trusted: true, ...LOGIN });
  LIMITS.checkoutBytes = MIB;
  await expect(fetch()).rejects.toThrow('is larger than the limit of 1 MiB');
  Object.assign(LIMITS, defaults, { checkoutFiles: 2 });
  await expect(fetch()).rejects.toThrow('has more than the limit of 2 files');
  LIMITS.checkoutFiles = 3;
  expect((await fetch()).files).toHaveLength(2);
});
