import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { Worker } from 'node:worker_threads';
import { gzipSync } from 'node:zlib';
import { afterAll, afterEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { parseGitRemote } from '../../src/render/fetch/git-transport.js';
import { fetchFromGit } from '../../src/render/fetch/git.js';
import { LIMITS, MIB } from '../../src/render/limits.js';
import { parseDocuments } from '../../src/render/parser.js';
import { runProgram } from '../../src/render/program.js';
import { configMap, yaml } from '../support/objects.js';
import { inputsIn, renderIn } from '../support/render.js';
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

  /** Takes 128 MiB of memory, and holds it for 20 seconds. */
  const hogScript = `exec '${process.execPath}' -e 'const held = Buffer.alloc(2 ** 27, 1); setTimeout(() => held, 20_000)'`;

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
    await expect(runScript(`echo $$ > pid; ${hogScript}`)).rejects.toMatchObject({
      reason: 'TooLarge',
      message: 'Rendering web needs more than the limit of 96 MiB of memory.',
    });
    expect(() => process.kill(Number(readFileSync(join(dir, 'pid'), 'utf8')), 0)).toThrow('ESRCH');
  });

  test.skipIf(process.platform !== 'linux')('is stopped at the memory limit while the event loop is held', async () => {
    LIMITS.programBytes = 96 * MIB;
    const run = runScript(`echo $$ > held; until [ -e go ]; do sleep 0.05; done; ${hogScript}`);
    await vi.waitFor(() => expect(readFileSync(join(dir, 'held'), 'utf8')).toMatch(/\n/), 20_000);
    // This returns once the program has ended. It stays a zombie until the event loop runs again.
    const untilEnded = 'touch go; until grep -q zombie /proc/$(cat held)/status; do sleep 0.05; done';
    execFileSync('sh', ['-c', untilEnded], { cwd: dir });
    await expect(run).rejects.toMatchObject({ reason: 'TooLarge' });
  });

  test.skipIf(process.platform !== 'linux')(
    'is stopped, as an outage, if it is the largest of several that exceed the limit together',
    async () => {
      LIMITS.programBytes = 256 * MIB;
      const hog = `const held = Buffer.alloc(process.argv[1] * 2 ** 20, 1); setInterval(() => fs.existsSync('done') && process.exit(held[0] - 1), 20)`;
      writeFileSync(join(dir, 'helm'), `#!/bin/sh\nexec '${process.execPath}' -e "${hog}" $1\n`, { mode: 0o755 });
      const env = { PATH: `${dir}:${process.env.PATH}` };
      const run = (size) =>
        runProgram({ program: 'helm', args: [size], workspace: dir, description: 'Rendering web', env });
      const smaller = run('40');
      await expect(run('170')).rejects.toMatchObject({
        faultClass: 'outage',
        message: 'Rendering web was stopped, because the worker is short of memory.',
      });
      writeFileSync(join(dir, 'done'), '');
      expect((await smaller).ok).toBe(true);
    },
  );

  test.skipIf(process.platform !== 'linux')(
    'is stopped if the watchdog fails, and the next program gets a new watchdog',
    async () => {
      // The watchdog's thread throws when it is sent something other than an object.
      const { postMessage } = Worker.prototype;
      const spy = vi.spyOn(Worker.prototype, 'postMessage').mockImplementationOnce(function () {
        postMessage.call(this, null);
      });
      onTestFinished(() => spy.mockRestore());
      await expect(runScript('sleep 120 & wait')).rejects.toMatchObject({
        faultClass: 'outage',
        message: 'Rendering web was stopped: its memory cannot be watched.',
      });

      LIMITS.programBytes = 96 * MIB;
      await expect(runScript(hogScript)).rejects.toMatchObject({ reason: 'TooLarge' });
    },
  );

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

describe('the pieces of a render share one limit', () => {
  const cluster = { name: 'edge', labels: {}, values: { big: 'x'.repeat(MIB), zone: 'z1' } };
  const keyed = (count, value) => Object.fromEntries(Array.from({ length: count }, (_, n) => [`k${n}`, value]));
  const stored = (data, binaryData) => [{ kind: 'ConfigMap', metadata: { name: 'data' }, data, binaryData }];
  const packed = (content) => gzipSync(content).toString('base64');
  const fromData = { source: { configMap: { name: 'data' } } };
  const inline = { source: { inline: yaml(configMap('a')) } };
  const valuesFrom = (count) => Array(count).fill({ kind: 'ConfigMap', name: 'data', key: 'k0' });
  const EXPANDED = 'placeholders add more than 32 MiB';

  test.each([
    [
      'values that name a large cluster value',
      { ...inline, values: keyed(400, '${cluster.values.big}') },
      [],
      EXPANDED,
    ],
    ['files that name it', fromData, stored(keyed(400, '# ${cluster.values.big}')), EXPANDED],
    [
      'names of cluster values',
      {
        source: {
          inline: Object.keys(keyed(40_000))
            .map((key) => `\${cluster.values.${key}}`)
            .join(),
        },
      },
      [],
      EXPANDED,
    ],
    [
      'entries of valuesFrom',
      { ...inline, valuesFrom: valuesFrom(9) },
      stored(keyed(1, '#'.repeat(MIB))),
      'limit of 8 MiB',
    ],
    ['gzipped keys', fromData, stored({}, keyed(15, packed(Buffer.alloc(MIB, '#')))), 'limit of 2 MiB'],
  ])('%s are refused before anything is parsed', async (_name, spec, objects, message) => {
    LIMITS.sourceBytes = 2 * MIB;
    await expect(inputsIn('a', spec, { objects, cluster })).rejects.toMatchObject({
      faultClass: 'invalid',
      message: expect.stringContaining(message),
    });
  });

  const aliased = (count) => `a: &a ${'x'.repeat(100_000)}\nb: [${Array(count).fill('*a').join()}]`;
  test.each([
    [
      'files that name a large value',
      { ...fromData, values: { BIG: 'x'.repeat(MIB) } },
      stored(keyed(40, yaml(configMap('a', { a: '${BIG}' })))),
      EXPANDED,
    ],
    [
      'aliases in entries of valuesFrom',
      { ...inline, valuesFrom: valuesFrom(2) },
      stored(keyed(1, aliased(200))),
      EXPANDED,
    ],
    [
      'gzipped keys, of which the first would not parse',
      fromData,
      stored({}, { a: packed('['), ...keyed(2, packed(Buffer.alloc(40 * MIB, '#'))) }),
      'limit of 64 MiB',
    ],
  ])('%s are refused', async (_name, spec, objects, message) => {
    await expect(renderIn('a', spec, { objects })).rejects.toThrow(message);
  });

  test('no step begins once the earlier ones have used up the time', async () => {
    LIMITS.jobMs = 0;
    expect((await renderIn('a', inline)).objects).toHaveLength(1);
    await expect(
      renderIn('a', { ...inline, valuesFrom: valuesFrom(1) }, { objects: stored(keyed(1, 'a: b')) }),
    ).rejects.toMatchObject({
      reason: 'TooSlow',
      message: 'The whole render took longer than the limit of 0s.',
    });
  });

  test.each(['utf8', 'utf16le'])(
    'a placeholder is found wherever the pieces of a gzipped %s file end',
    async (encoding) => {
      const pieceLength = encoding === 'utf8' ? 16_384 : 8192;
      for (let before = pieceLength - 30; before <= pieceLength; before++) {
        const text = `\ufeff${'#'.repeat(before)}$\${cluster.name}${'#'.repeat(pieceLength - 16)}\${cluster.values.zone}`;
        const objects = stored({}, { a: packed(Buffer.from(text, encoding)) });
        const { clusterValues } = await inputsIn('a', fromData, { objects, cluster });
        expect(Object.keys(clusterValues)).toEqual(['cluster.values.zone']);
      }
    },
  );
});

test('a file that steers a Git source is not read if it is too large', async () => {
  const sources = await startSources({ dir, stops });
  const blank = ' '.repeat(MIB + 1);
  const url = await sources.commit('steering', 'v1', {
    'a/kustomization.yaml': blank,
    'b/Chart.yaml': blank,
    'c/all.yaml': blank,
  });
  const fetch = (path) => fetchFromGit(parseGitRemote(url, 'url'), { ref: 'v1', path }, { trusted: true, ...LOGIN });
  LIMITS.jobFetchBytes = MIB;
  for (const path of ['a', 'b', 'c'])
    await expect(fetch(path)).rejects.toThrow('All that the source fetches is larger');
});
