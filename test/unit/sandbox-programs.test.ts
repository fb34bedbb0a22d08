import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { isExecutable } from '../../src/sandbox/executable.js';
import { cacheDir, ensurePrograms, PROGRAMS } from '../../src/sandbox/programs.js';

const files = Object.values(PROGRAMS).map(({ file }) => file);
const packages = new Set(Object.values(PROGRAMS).map(({ from }) => from.name));

/** Stands in for micromamba: it notes its call, fills the prefix, and then runs $AFTERWARDS. */
const MICROMAMBA = `#!/bin/sh
echo "$* $CONDA_CHANNELS" >> "$CALLS"
while [ "$1" != --prefix ]; do shift; done
mkdir -p "$2/bin" && cd "$2/bin" && touch ${files.join(' ')} && chmod +x *
eval "$AFTERWARDS"
`;

let dir: string;
let env: NodeJS.ProcessEnv;
beforeEach(() => {
  dir = mkdtempSync(join(tmpdir(), 'fitout programs '));
  writeFileSync(join(dir, 'micromamba'), MICROMAMBA, { mode: 0o755 });
  writeFileSync(join(dir, 'calls'), '');
  env = { PATH: dir + delimiter + process.env.PATH, FITOUT_CACHE_DIR: join(dir, 'cache'), CALLS: join(dir, 'calls') };
});
afterEach(() => rmSync(dir, { recursive: true, force: true }));

const calls = () => readFileSync(join(dir, 'calls'), 'utf8').split('\n').filter(Boolean);
const storeOf = (program: string) => join(dirname(dirname(dirname(program))), 'store');

test('installs each package once, from conda-forge alone, and is then silent', async () => {
  const progress: string[] = [];
  const options = { env: { ...env, CONDA_CHANNELS: 'other' }, onProgress: (line: string) => progress.push(line) };
  const programs = await ensurePrograms(options);
  expect(Object.values(programs).every(isExecutable)).toBe(true);
  expect(progress.join('\n')).toContain('etcd 3.4.16');
  for (const call of calls())
    expect(call).toMatch(/--no-rc --no-env --override-channels --channel conda-forge .*==[\d.]+ $/);

  progress.length = 0;
  expect(await ensurePrograms(options)).toEqual(programs);
  expect(progress).toEqual([]);
  expect(calls()).toHaveLength(packages.size);
});

test('prefers the executables in FITOUT_PROGRAMS, and installs the rest', async () => {
  const own = join(dir, 'own');
  mkdirSync(join(own, 'temporal'), { recursive: true });
  writeFileSync(join(own, 'etcd'), '', { mode: 0o755 });
  writeFileSync(join(own, 'kubectl'), '', { mode: 0o644 });
  const programs = await ensurePrograms({
    env: { ...env, FITOUT_PROGRAMS: [join(dir, 'absent'), '', own].join(delimiter) },
  });
  expect(Object.values(programs).filter((path) => path.startsWith(own))).toEqual([join(own, 'etcd')]);
  expect(calls().join()).not.toContain('etcd==');
});

test('leaves one copy after concurrent callers', async () => {
  const [first, ...others] = await Promise.all([1, 2, 3].map(() => ensurePrograms({ env })));
  expect(others).toEqual([first, first]);
  expect(Object.values(first!).every(isExecutable)).toBe(true);
  expect(readdirSync(storeOf(first!.etcd))).toHaveLength(packages.size);
});

test.each([
  [
    'echo no route; exit 1',
    /Could not install temporalio-cli .* exited with code 1\.\n {2}no route\n.*FITOUT_PROGRAMS/,
  ],
  ['kill -9 $$', /was killed by SIGKILL/],
  ['rm temporal', /temporalio-cli 1.7.0 does not have temporal/],
])('does not use an install that ended in `%s`', async (AFTERWARDS, message) => {
  await expect(ensurePrograms({ env: { ...env, AFTERWARDS } })).rejects.toThrow(message);
  const programs = await ensurePrograms({ env });
  expect(calls()).toHaveLength(1 + packages.size);
  expect(readdirSync(storeOf(programs.etcd))).toHaveLength(packages.size);
});

test('repairs a damaged install, and clears away only what is old and unused', async () => {
  const programs = await ensurePrograms({ env });
  const store = storeOf(programs.etcd);
  rmSync(programs.etcd);
  mkdirSync(join(store, 'abandoned'));
  for (const name of readdirSync(store)) utimesSync(join(store, name), 0, 0);
  mkdirSync(join(store, 'under-way'));

  expect(Object.values(await ensurePrograms({ env })).every(isExecutable)).toBe(true);
  expect(calls()).toHaveLength(packages.size + 1);
  expect(readdirSync(store)).toContain('under-way');
  expect(readdirSync(store)).not.toContain('abandoned');
});

test.each([
  [{ HOME: '/h' }, 'linux', '/h/.cache/fitout'],
  [{ HOME: '/h' }, 'darwin', '/h/Library/Caches/fitout'],
  [{ HOME: '/h', XDG_CACHE_HOME: '/x' }, 'darwin', '/x/fitout'],
  [{ XDG_CACHE_HOME: '/x', FITOUT_CACHE_DIR: '/f' }, 'linux', '/f'],
] as const)('the cache for %o on %s is %s', (variables, os, expected) => {
  expect(cacheDir(variables, os)).toBe(expected);
});
