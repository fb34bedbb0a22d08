import { cp, mkdir, mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { defineQuery, defineSignal } from '@temporalio/workflow';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { SIGNALS, STARTER_SIGNALS } from '../../src/api/signals.js';
import * as exported from '../../src/index.js';
import { findExecutable } from '../../src/sandbox/executable.js';
import { ALLOCATOR_ENV } from '../../src/sandbox/operator.js';
import { PROGRAMS } from '../../src/sandbox/programs.js';
import { output, run } from '../support/programs.js';

const ROOT = join(import.meta.dirname, '../..');
const read = (file) => readFile(join(ROOT, file), 'utf8');

let dir;
beforeAll(async () => {
  dir = await mkdtemp(join(tmpdir(), 'fitout-package-'));
});
afterAll(() => rm(dir, { recursive: true, force: true, maxRetries: 5 }));

describe('packed, and installed outside the checkout', { tags: 'long' }, () => {
  let files;
  let cwd;

  beforeAll(async () => {
    // Without scripts, since a build would take dist/ away from the other test files.
    const pack = ['pack', '--json', '--ignore-scripts', '--pack-destination', dir];
    const [packed] = JSON.parse(await output('npm', pack, { cwd: ROOT }));
    files = packed.files.map(({ path }) => path);

    cwd = join(dir, 'user');
    await mkdir(cwd);
    await writeFile(join(cwd, 'package.json'), '{"type": "module"}');
    // With this, npm takes the versions that are in its cache. It installs only those that the package asks for.
    await cp(join(ROOT, 'package-lock.json'), join(cwd, 'package-lock.json'));
    const flags = ['--prefer-offline', '--ignore-scripts', '--no-audit', '--no-fund'];
    await output('npm', ['install', ...flags, join(dir, packed.filename)], { cwd });
  });

  test('it holds the build and the chart, and no sources or tests', () => {
    expect(files).toEqual(expect.arrayContaining(['LICENSE', 'dist/workflow-bundle.js', 'deploy/chart/Chart.yaml']));
    expect(files.filter((file) => /^(src|test|scripts)\/|\.map$|\/\.fitout/.test(file))).toEqual([]);
  });

  test('fitout dev --once works', async () => {
    const { code, stdout, stderr } = await run(join(cwd, 'node_modules/.bin/fitout'), ['dev', '--once'], { cwd });
    expect(code, stdout + stderr).toBe(0);
    expect(stdout).toContain('Installed, upgraded by signal and uninstalled.');
  });

  test('importing it needs no other package', async () => {
    const alone = join(dir, 'alone');
    await cp(join(cwd, 'node_modules/fitout'), join(alone, 'node_modules/fitout'), { recursive: true });
    const script = "import { addonWorkflowId } from 'fitout'; console.log(addonWorkflowId('team', 'web'))";
    expect(await output(process.execPath, ['--input-type=module', '-e', script], { cwd: alone })).toBe(
      'addon/team/web\n',
    );
  });

  test('its types take right uses and refuse wrong ones', async () => {
    const source = `
      import type { WorkflowHandle } from '@temporalio/client';
      import { addonStatusQuery, API_VERSION, rollbackSignal, upgradeSignal, type Addon, type AddonSet } from 'fitout';

      const spec = { version: 'v1', source: { inline: '' } };
      const addon: Addon = { apiVersion: API_VERSION, kind: 'Addon', metadata: { name: 'web' }, spec };
      // @ts-expect-error There is no such policy.
      addon.spec.deletionPolicy = 'Keep';

      declare const set: AddonSet;
      set.spec.template.spec.version satisfies string;

      declare const workflow: WorkflowHandle;
      await workflow.signal(upgradeSignal, { version: 'v2' });
      await workflow.signal(rollbackSignal);
      await workflow.signal(rollbackSignal, { revision: 2 });
      // @ts-expect-error A version is a string.
      await workflow.signal(upgradeSignal, 1.1);
      (await workflow.query(addonStatusQuery))?.version satisfies string | undefined;`;
    await writeFile(join(cwd, 'use.ts'), source);
    const args = ['--noEmit', '--strict', '--skipLibCheck', '--module', 'nodenext', 'use.ts'];
    expect(await run(join(ROOT, 'node_modules/.bin/tsc'), args, { cwd })).toMatchObject({ code: 0, stdout: '' });
  });
});

test("every signal that is meant for users is exported, in Temporal's own form", () => {
  const names = Object.keys(SIGNALS).filter((name) => !STARTER_SIGNALS.includes(name));
  expect(names.map((name) => exported[`${name}Signal`])).toEqual(names.map((name) => defineSignal(name)));
  expect(exported.addonStatusQuery).toEqual(defineQuery('status'));
  expect(exported.addonSetWorkflowId('team', 'web')).toBe('addonset/team/web');
});

describe('generated files', () => {
  const generate = (...args) => run(process.execPath, [join(ROOT, 'scripts/generate.js'), ...args]);

  test('none is stale', async () => {
    expect(await generate('--check')).toMatchObject({ code: 0, stderr: '' });
  });

  test('the check names one that is edited, missing or left over', async () => {
    const root = join(dir, 'stale');
    for (const path of ['package.json', 'deploy/chart', 'docs/reference.md'])
      await cp(join(ROOT, path), join(root, path), { recursive: true });
    const [edited, missing, extra] = [
      'docs/reference.md',
      'deploy/chart/definitions/addons.fitout.dev.yaml',
      'deploy/chart/definitions/gone.fitout.dev.yaml',
    ];
    await Promise.all([writeFile(join(root, edited), ''), rm(join(root, missing)), writeFile(join(root, extra), '')]);
    const { code, stderr } = await generate('--check', '--root', root);
    expect(code).toBe(1);
    expect(stderr.match(/^\S+(?= is stale)/gm).sort()).toEqual([missing, extra, edited]);
  });
});

test('the image has the Helm and the Kustomize that the tests use', async () => {
  const archives = (await read('Dockerfile')).match(/(helm-|kustomize_)v[\d.]+\d/g);
  const tested = [`helm-v${PROGRAMS.helm.from.version}`, `kustomize_v${PROGRAMS.kustomize.from.version}`];
  expect([...new Set(archives)]).toEqual(tested);
});

test("the image has the allocator's settings that the tests and the benchmarks use", async () => {
  const settings = [...(await read('Dockerfile')).matchAll(/^ENV (MALLOC_\w+)=(.*)$/gm)];
  expect(Object.fromEntries(settings.map(([, name, value]) => [name, value]))).toEqual(ALLOCATOR_ENV);
});

const compose = findExecutable('docker-compose', process.env.PATH);
test.skipIf(!compose)('docker-compose.yml is valid, with ports on loopback and a check for every server', async () => {
  const config = await output(compose, ['config', '--format', 'json'], { cwd: ROOT });
  const { services } = JSON.parse(config);
  const servers = Object.keys(services).filter((name) => services[name].restart === 'unless-stopped');
  expect(servers.sort()).toEqual(['operator', 'postgres', 'temporal', 'temporal-ui']);
  expect(servers.filter((name) => !services[name].healthcheck)).toEqual([]);
  const ports = Object.values(services).flatMap(({ ports = [] }) => ports);
  expect(ports.map((port) => `${port.host_ip}:${port.published}`)).toEqual(['127.0.0.1:7233', '127.0.0.1:8233']);
  // The operator shares the host's network, so its own flag decides.
  const { command, healthcheck } = services.operator;
  const address = command[command.indexOf('--http-address') + 1];
  expect(address).toMatch(/^127\.0\.0\.1:/);
  expect(healthcheck.test.join(' ')).toContain(`http://${address}/readyz`);
});
