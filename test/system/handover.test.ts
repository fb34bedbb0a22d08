// The operator of 0.1.0, built from its commit, is replaced by today's while its workflows run.
import { mkdir, symlink } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { startProcess } from '../../src/sandbox/process.js';
import { deployment, inline, workload } from '../support/objects.js';
import { output, run } from '../support/programs.js';
import { useRig } from '../support/rig.js';
import { SetHandle } from '../support/set.js';
import { eventually } from '../support/wait.js';

const RELEASE = 'cfd3143';
const ROOT = join(import.meta.dirname, '../..');
const rig = useRig({ operator: false });

async function launchRelease() {
  const cwd = join(rig.dir, 'release');
  await mkdir(cwd);
  await output('git', ['archive', '--output', join(cwd, 'source.tar'), RELEASE], { cwd: ROOT });
  await output('tar', ['-xf', 'source.tar'], { cwd });
  await symlink(join(ROOT, 'node_modules'), join(cwd, 'node_modules'));
  await output(process.execPath, ['scripts/build.js'], { cwd });
  const args = [join(cwd, 'dist/cli/main.js'), 'run'];
  const logFile = join(rig.dir, 'release.log');
  const operator = startProcess({ name: 'release', program: process.execPath, args, env: rig.env, logFile });
  rig.stops.push(() => operator.stop('SIGKILL'));
  return operator;
}

test('what 0.1.0 left running goes on untouched, and its next upgrade is on probation', async ({ skip }) => {
  const { code } = await run('git', ['cat-file', '-e', RELEASE], { cwd: ROOT });
  skip(code !== 0, "the checkout lacks the release's commit");
  const release = await launchRelease();
  const source = inline(deployment('app'), workload('DaemonSet', 'agent'));
  const names = ['resting', 'held', 'failed', 'upgrading'];
  const [resting, held, failed, upgrading] = await Promise.all(names.map((name) => rig.running(name, { source })));
  await held.patch({ version: 'v2' });
  await held.reaches('Running', { version: 'v2' });
  await held.signal('rollback');
  await held.reaches('Running', { reason: 'RolledBack' });
  await failed.patch({ version: 'unpullable', health: { timeout: '10s' } });
  await failed.reaches('Failed', { reason: 'UpgradeRolledBack' });
  await upgrading.patch({ version: 'unpullable', health: { timeout: '1h' } });
  await upgrading.reaches('Checking', { reason: 'ImagePullBackOff' });

  for (const stage of ['canary', 'prod']) {
    await rig.register(stage, rig.management.cluster.kubeconfig, { labels: { set: 'fleet', stage } });
  }
  const wave = (name, approval) => ({ name, selector: { matchLabels: { stage: name } }, approval });
  const set = await SetHandle.create(rig, 'fleet', {
    template: { source, health: { probation: undefined } },
    rollout: { waves: [wave('canary', false), wave('prod', true)] },
  });
  const { revision } = await set.reaches('WaitingForApproval');
  const addons = [resting, held, failed, upgrading, set.child('canary')];
  expect(await release.stop()).toEqual({ code: 0, signal: null });

  const snapshot = async () => ({
    writes: rig.management.writes().filter(({ namespace }) => [...names, 'canary', 'prod'].includes(namespace)),
    addons: await Promise.all(
      addons.map(async (addon) => {
        const { metadata, status } = await addon.get();
        const { phase, reason, version, history, probationUntil } = status;
        const { firstRunId } = (await addon.workflow.describe()).raw.workflowExecutionInfo;
        return { generation: metadata.generation, phase, reason, version, history, probationUntil, firstRunId };
      }),
    ),
  });
  const before = await snapshot();
  rig.launch('run');
  await Promise.all(addons.map((addon) => eventually(() => addon.checked())));
  await set.reaches('WaitingForApproval', { revision });
  expect(await snapshot()).toEqual(before);

  await set.approve('prod');
  await upgrading.patch({ health: { timeout: '10s' } });
  await resting.patch({ version: 'flapping', health: { timeout: '10s' } });
  await set.child('prod').reaches('Running', { probationUntil: expect.any(String) });
  for (const addon of [upgrading, resting])
    await addon.reaches('Failed', { reason: 'UpgradeRolledBack', version: 'v1' });
  await set.reaches('Complete', { revision });
  expect(await rig.log()).not.toMatch(/nondetermini/i);
}, 600_000);
