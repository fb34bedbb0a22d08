import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, beforeEach, expect, test } from 'vitest';
import { condaPlatform, ensureMicromamba, type CondaPlatform } from '../../src/sandbox/micromamba.js';

const PROGRAM = '#!/bin/sh\necho genuine\n';
const CHECKSUM = createHash('sha256').update(PROGRAM).digest('hex');

/** Serves releases. The first path segment says what is wrong with the release, if anything. */
const releases = createServer((request, response) => {
  const [, flaw, asset = ''] = request.url!.split('/');
  if (flaw === 'redirect') response.writeHead(302, { location: `/good/${asset}` }).end();
  else if (flaw === 'missing') response.writeHead(404).end();
  else if (asset.endsWith('.sha256')) response.end(flaw === 'portal' ? '<html>Sign in</html>' : CHECKSUM);
  else if (flaw === 'corrupt') response.end(PROGRAM.replace('genuine', 'altered'));
  else if (flaw !== 'truncated') response.end(PROGRAM);
  else
    response.writeHead(200, { 'content-length': PROGRAM.length }).write(PROGRAM.slice(0, 9), () => response.destroy());
});

let dir: string;
beforeAll(() => once(releases.listen(0, '127.0.0.1'), 'listening'));
afterAll(() => void releases.close());
beforeEach(() => void (dir = mkdtempSync(join(tmpdir(), 'fitout-micromamba-'))));
afterEach(() => rmSync(dir, { recursive: true, force: true }));

function ensure(flaw: string, platform: CondaPlatform = 'osx-arm64'): Promise<string> {
  const { port } = releases.address() as AddressInfo;
  return ensureMicromamba({ dir, platform, env: {}, onProgress: () => {} }, `http://127.0.0.1:${port}/${flaw}`);
}

test.each(['good', 'redirect'])('installs a %s download, once', async (flaw) => {
  const [path] = await Promise.all([ensure(flaw), ensure(flaw)]);
  expect(execFileSync(path, { encoding: 'utf8' })).toBe('genuine\n');
  expect(readdirSync(dir)).toHaveLength(1);
  expect(await ensure('missing')).toBe(path);
});

test.each([
  ['corrupt', `, not ${CHECKSUM}`],
  ['truncated', '/truncated/micromamba-osx-arm64: '],
  ['missing', 'HTTP 404. Put micromamba on PATH'],
  ['portal', 'does not hold a SHA-256 checksum'],
])('keeps nothing of a %s download', async (flaw, message) => {
  await expect(ensure(flaw)).rejects.toThrow(message);
  expect(readdirSync(dir)).toEqual([]);
});

test.each(['linux-64', 'linux-aarch64'] as const)(
  "trusts its own checksum for %s, not the server's",
  async (platform) => {
    await expect(ensure('good', platform)).rejects.toThrow(`has SHA-256 ${CHECKSUM}, not `);
    expect(readdirSync(dir)).toEqual([]);
  },
);

test('names the platforms it supports', () => {
  expect(condaPlatform('darwin', 'arm64')).toBe('osx-arm64');
  expect(() => condaPlatform('win32', 'x64')).toThrow('use WSL 2');
  expect(() => condaPlatform('linux', 's390x')).toThrow('Linux or macOS on x64 or arm64, and this is linux on s390x');
});
