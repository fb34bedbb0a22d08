// An addon's ledger and revisions, when they are damaged or deleted, and when workers stall or clusters change.
import { describe, expect, test } from 'vitest';
import { forceDelete, readLedger, revisionSecrets, writeLedger } from '../support/ledger.js';
import { configMap, deployment, imageOf, inline, namespace } from '../support/objects.js';
import { startProxy } from '../support/proxy.js';
import { useRig } from '../support/rig.js';
import { eventually, throughout } from '../support/wait.js';

const rig = useRig({ operator: false, remotes: ['edge'] });
const app = inline(deployment('app'));
const health = { probation: '0s' };
const image = async (name, kube = rig.management) => imageOf(await kube.get('Deployment', `${name}/app`));

/** Runs a test with processes of its own, each given as the arguments of `rig.launch`. */
async function withProcesses(commands, work) {
  const processes = commands.map((args) => rig.launch(...args));
  try {
    await work(processes);
  } finally {
    await Promise.all(processes.map((process) => process.stop('SIGKILL')));
  }
}

async function upgraded(name, spec) {
  const addon = await rig.running(name, { source: app, health, ...spec });
  await addon.patch({ version: 'v2' });
  await addon.passes('v2');
  return addon;
}

async function breakUpgrade(addon) {
  await addon.patch({ version: 'unpullable', health: { timeout: '4s' } });
  await addon.reaches('Failed');
  await addon.patch({ health: { timeout: '5m' } });
}

test('a kubeconfig that leads to the wrong cluster for a while loses no revision, failure or hold', () =>
  withProcesses([['run']], async () => {
    const { edge, management } = rig;
    await rig.register('moving', edge.cluster.kubeconfig);
    const [failed, held, suspended] = await Promise.all(
      ['failed', 'held', 'suspended'].map((name) => upgraded(name, { cluster: 'moving' })),
    );
    await Promise.all([breakUpgrade(failed), held.workflow.signal('rollback'), suspended.patch({ suspend: true })]);
    const expectStates = () =>
      Promise.all([
        failed.reaches('Failed', { reason: 'UpgradeRolledBack', version: 'v2', Available: 'True' }),
        held.reaches('Running', { reason: 'RolledBack', version: 'v1' }),
      ]);
    const histories = (await expectStates()).map(({ history }) => history);
    const [writes, ledger] = [edge.writes(), await readLedger(suspended)];

    // Nothing tells this from a rebuilt cluster, which gets what ran before and not what failed.
    await rig.register('moving', management.cluster.kubeconfig);
    await eventually(async () => expect([await image('failed'), await image('held')]).toEqual(['app:v2', 'app:v1']));
    await expectStates();
    await suspended.reaches('Running', { Ready: 'Unknown', message: expect.stringContaining('not the cluster') });
    expect(await readLedger(suspended)).toEqual(ledger);
    expect(await image('suspended')).toBeUndefined();

    await rig.register('moving', edge.cluster.kubeconfig);
    for (const addon of [failed, held]) {
      const message = expect.stringMatching(`once more .* Left on the other cluster.* Deployment ${addon.name}/app`);
      await addon.hasEvent({ reason: 'ClusterReplaced', message });
    }
    await Promise.all([failed, held, suspended].map((addon) => addon.checked()));
    expect((await expectStates()).map(({ history }) => history)).toEqual(histories);
    expect(edge.writes()).toEqual(writes);

    await failed.workflow.signal('rollback', { revision: 1 });
    await eventually(async () => expect(await image('failed', edge)).toBe('app:v1'));
    await Promise.all([failed, held, suspended].map((addon) => addon.remove()));
    expect(await image('failed', edge)).toBeUndefined();
  }));

test('an addon that the wrong cluster refuses returns to the right one, and is uninstalled from it', () =>
  withProcesses([['run']], async () => {
    const { edge, management } = rig;
    await rig.register('refusing', edge.cluster.kubeconfig);
    const addon = await upgraded('unwelcome', { cluster: 'refusing', retry: { maxRetries: 0 } });
    await addon.workflow.signal('rollback');
    await addon.reaches('Running', { reason: 'RolledBack' });
    const metadata = { namespace: addon.name, labels: { 'fitout.dev/owner': 'elsewhere.a' } };
    await management.apply(namespace(addon.name), deployment('app', { image: 'theirs:1', metadata }));

    await rig.register('refusing', management.cluster.kubeconfig);
    await addon.reaches('Failed', { reason: 'RollbackFailed' });
    await rig.register('refusing', edge.cluster.kubeconfig);
    await addon.reaches('Running', { reason: 'RolledBack', version: 'v1' });
    await addon.remove();
    expect([await image(addon.name, edge), await image(addon.name)]).toEqual([undefined, 'theirs:1']);
  }));

test("a revision's Secret that is deleted is stored again, or reported", async () => {
  const names = ['cached', 'terminating', 'fallback', 'only', 'lost-hold'];
  let cached, terminating, fallback, only, lostHold;
  const lose = async (addon, revision) => forceDelete(rig.management, (await revisionSecrets(addon, revision))[0]);

  await withProcesses([['run']], async () => {
    [cached, terminating, fallback, only, lostHold] = await Promise.all(
      names.map((name) => (name === 'only' ? rig.running(name, { source: app, health }) : upgraded(name))),
    );
    await lose(cached, 2);
    await rig.management.delete('Secret', (await revisionSecrets(terminating, 2))[0].metadata);
    for (const addon of [cached, terminating]) {
      await addon.workflow.signal('reconcile');
      await addon.hasEvent({ reason: 'RevisionStoredAgain' });
      expect((await revisionSecrets(addon, 2)).map(({ metadata }) => metadata.deletionTimestamp)).toEqual([undefined]);
    }
    await lostHold.workflow.signal('rollback');
    await lostHold.reaches('Running', { reason: 'RolledBack' });
    for (const addon of [fallback, only]) {
      await addon.patch({ version: 'unpullable' });
      await addon.reaches('Checking');
    }
  });

  // No cache has these any more.
  await Promise.all([lose(fallback, 2), lose(only, 1), lose(lostHold, 1)]);
  await withProcesses([['run']], async () => {
    await Promise.all([cached, terminating, fallback, only].map(breakUpgrade));
    for (const addon of [cached, terminating])
      await addon.reaches('Failed', { reason: 'UpgradeRolledBack', version: 'v2' });
    await fallback.reaches('Failed', { reason: 'UpgradeRolledBack', version: 'v1' });
    await fallback.hasEvent({ reason: 'RevisionLost' });
    await only.reaches('Failed', {
      message: expect.stringContaining('no way back to revision 1: its Secrets are lost'),
    });
    await lostHold.reaches('Failed', {
      reason: 'RollbackFailed',
      message: expect.stringContaining('revision 1 are missing'),
    });
    expect(await image('lost-hold')).toBe('app:v1');
  });
});

test("a quota's 409 is not taken for a revision that is stored already", async () => {
  const proxy = await startProxy(rig, rig.management);
  await withProcesses([['run', ['--kubeconfig', proxy.kubeconfigPath]]], async () => {
    const addon = await rig.running('quota', { source: app, health, retry: { maxRetries: 1000 } });
    const message = 'Operation cannot be fulfilled on resourcequotas "secrets": the object has been modified';
    const conflict = JSON.stringify({ kind: 'Status', code: 409, reason: 'Conflict', message });
    proxy.answer(({ method, url }) => method === 'POST' && url.endsWith('/secrets'), 409, conflict);
    await addon.patch({ version: 'v2' });
    await addon.reaches('Upgrading', { message: expect.stringContaining('resourcequotas') });
    expect(await image('quota')).toBe('app:v1');
    proxy.reset();
    await addon.passes('v2');
    expect(await revisionSecrets(addon, 2)).toHaveLength(1);
  });
});

test('a damaged ledger is reported on its own addon, is left as it is, and stops no other', () =>
  withProcesses([['run']], async () => {
    const source = inline(configMap('a'));
    const addon = await rig.running('damaged', { source, health });
    const whole = await readLedger(addon);
    const damages = {
      entries: { ...whole, entries: undefined },
      'entries.0': { ...whole, entries: [null] },
      'progress.revisions': { ...whole, progress: {} },
      shelves: { ...whole, shelves: 'none' },
    };
    for (const [key, ledger] of Object.entries(damages)) {
      await writeLedger(addon, ledger);
      const message = expect.stringContaining(
        `fitout.addon.damaged.ledger is not a readable ledger: ${key} is missing`,
      );
      await addon.reaches('InvalidConfig', { reason: 'LedgerUnreadable', message });
      expect(await readLedger(addon)).toEqual(ledger);
      await writeLedger(addon, whole);
      await addon.reaches('Running', { Ready: 'True' });
    }

    // The watch on a new addon's objects depends on the watch on ledgers.
    await writeLedger(addon, damages.entries);
    await rig.running('undamaged', { source, health });
    await rig.management.delete('ConfigMap', 'undamaged/a');
    await eventually(async () => expect(await rig.management.get('ConfigMap', 'undamaged/a')).toBeDefined());
  }));

describe('a worker that is stopped with SIGSTOP, and goes on after another has taken over,', { tags: 'long' }, () => {
  /**
   * Stops the only worker at a request that `prepare` provokes, runs `meanwhile` with another, and resumes the first.
   */
  async function stall({ name, at, prepare, provoke, meanwhile }) {
    const proxy = await startProxy(rig, rig.management);
    let addon;
    await withProcesses([['starter'], ['worker', ['--kubeconfig', proxy.kubeconfigPath]]], async (processes) => {
      addon = await upgraded(name);
      await prepare?.(addon);
      const caught = proxy.delay(at);
      await provoke(addon);
      const release = await caught;
      const { pid } = processes[1];
      process.kill(pid, 'SIGSTOP');
      processes.push(rig.launch('worker'));
      const expectState = await meanwhile(addon);

      proxy.reset();
      release();
      process.kill(pid, 'SIGCONT');
      await throughout(4000, expectState);
      await addon.checked();
      await expectState();
    });
  }

  test("does not clear a user's hold with an old conclusion", () =>
    stall({
      name: 'stalled-record',
      async prepare(addon) {
        await addon.workflow.signal('rollback');
        await addon.reaches('Running', { reason: 'RolledBack' });
      },
      // This is the write of `inputsChanged`, which ends that first hold.
      at: ({ method, url }) => method === 'PUT' && url.includes('stalled-record.ledger'),
      provoke: (addon) => addon.patch({ version: 'v3' }),
      async meanwhile(addon) {
        await addon.passes('v3');
        await addon.workflow.signal('rollback', { revision: 2 });
        await addon.reaches('Running', { reason: 'RolledBack', version: 'v2' });
        return async () => {
          expect((await readLedger(addon)).progress.hold).toMatchObject({ revision: 2 });
          expect(await image(addon.name)).toBe('app:v2');
        };
      },
    }));

  test('does not write the version of an old signal into the spec', () =>
    stall({
      name: 'stalled-edit',
      at: ({ method, url }) => method === 'PATCH' && url.split('?')[0].endsWith('/addons/stalled-edit'),
      provoke: (addon) => addon.workflow.signal('upgrade', 'v3'),
      async meanwhile(addon) {
        await addon.passes('v3');
        await addon.patch({ version: 'v4' });
        await addon.passes('v4');
        return async () => expect((await addon.get()).spec.version).toBe('v4');
      },
    }));
});
