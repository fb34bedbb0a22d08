import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { AddonHandle, textOf } from '../support/addon.js';
import { configMap, deployment, imageOf, inline, namespace, secret } from '../support/objects.js';
import { startProxy } from '../support/proxy.js';
import { useRig } from '../support/rig.js';
import { eventually } from '../support/wait.js';

// The seed fixes what is done and in which order, but not how that interleaves with the operator's work.
const FAULTS = Number(process.env.FITOUT_FAULTS ?? 9);
const SEED = Number(process.env.FITOUT_SEED ?? 1);
const NAMES = ['a', 'b', 'c', 'd', 'e', 'f'];
const MARKER = 'marker-77c1d0b2';

const rig = useRig({ operator: false });
const draws = fc.sample(fc.noBias(fc.nat(9999)), { seed: SEED, numRuns: FAULTS * 200 });
const pick = (choices) => choices[draws.pop() % choices.length];
/** For requests, which must not use up the seeded draws. */
const sometimes = () => Math.random() < 0.3;

function specFor(name, version) {
  return {
    version,
    cluster: 'proxied',
    targetNamespace: 'soak',
    source: inline(deployment(name), configMap(`${name}-\${VERSION}`), secret(name, { key: `${MARKER}-\${VERSION}` })),
    health: { timeout: version.startsWith('unpullable') ? '2s' : '1h' },
    retry: { maxRetries: 1000, interval: '200ms', maxInterval: '1s' },
  };
}

let versions = 0;
async function actAsUser() {
  const addon = new AddonHandle(rig, pick(NAMES));
  const action = pick(['upgrade', 'upgrade', 'upgrade', 'break', 'rollback', 'retry', 'delete', 'drift']);
  const live = await addon.get();
  const gone = (error) => expect(error.message).toMatch(/^40[49]/);
  if (!live) await rig.addon(addon.name, specFor(addon.name, `v${++versions}`));
  else if (action === 'upgrade' || action === 'break')
    await addon.patch(specFor(addon.name, `${action === 'break' ? 'unpullable' : 'v'}${++versions}`)).catch(gone);
  else if (action === 'delete') await addon.delete().catch(gone);
  else if (action === 'drift') await rig.management.delete('Deployment', `soak/${addon.name}`).catch(gone);
  else
    await rig.management
      .patch('Addon', addon.key, {
        metadata: { annotations: { 'fitout.dev/request': JSON.stringify({ command: action, id: `${++versions}` }) } },
      })
      .catch(gone);
}

/** Everything that the addons' own statuses say should be on the target. Throws while any has not settled. */
async function expectedObjects() {
  const expected = [];
  for (const { metadata, spec, status } of await rig.management.list('Addon', 'fitout-system')) {
    const { name } = metadata;
    const about = `${name} wants ${spec.version}: ${status.phase}, ${status.reason}, ${status.message}`;
    expect(
      [metadata.deletionTimestamp, metadata.annotations?.['fitout.dev/request'], status.observedGeneration],
      about,
    ).toEqual([undefined, undefined, metadata.generation]);
    const outcomes = spec.version.startsWith('unpullable')
      ? ['UpgradeRolledBack', 'Unhealthy', 'UpgradeFailed']
      : ['Healthy'];
    expect([...outcomes, 'RolledBack'], about).toContain(status.reason);
    if (status.reason === 'Healthy') expect(status.version, about).toBe(spec.version);
    const version = status.version ?? spec.version;
    expect(imageOf(await rig.management.get('Deployment', `soak/${name}`)), about).toBe(`app:${version}`);
    // A revision that was superseded before its first write may never have been stored.
    expect((await new AddonHandle(rig, name).records()).length, about).toBeLessThanOrEqual(status.history.length + 1);
    // Nothing is pruned until some revision is healthy.
    expected.push({ name, version, pruned: status.version !== undefined });
  }
  return expected;
}

test(
  `${FAULTS} faults leave every addon as its spec asks, with nothing leaked`,
  { timeout: 240_000 + FAULTS * 10_000 },
  async () => {
    const { management } = rig;
    const theirs = [
      configMap('unowned', {}, { namespace: 'soak' }),
      configMap('foreign', {}, { namespace: 'soak', labels: { 'fitout.dev/owner': 'elsewhere.a' } }),
    ];
    await management.apply(namespace('soak'), ...theirs);
    // Both the management cluster and the target are reached through it.
    const proxy = await startProxy(rig, management);
    await rig.register('proxied', proxy.kubeconfig);
    const flags = { starter: ['--watch-timeout', '5s'], worker: [] };
    const launch = (half) => rig.launch(half, ['--kubeconfig', proxy.kubeconfigPath, ...flags[half]]);
    const processes = { starter: [launch('starter'), launch('starter')], worker: [launch('worker'), launch('worker')] };
    await Promise.all(NAMES.map((name) => rig.running(name, specFor(name, 'v0'))));

    const histories = [];
    const keepHistories = async () => {
      for await (const { workflowId, runId } of rig.temporalClient.workflow.list()) {
        histories.push(
          textOf(await rig.temporalClient.workflow.getHandle(workflowId, runId).fetchHistory()).includes(MARKER),
        );
      }
    };
    let database = 0;
    const replace = async (half) => {
      const index = pick([0, 1]);
      await processes[half][index].stop('SIGKILL');
      processes[half][index] = launch(half);
    };
    const restartTemporal = async (wipe) => {
      if (wipe) await eventually(keepHistories);
      await rig.temporal.stop();
      await rig.startTemporal(wipe ? `temporal-${++database}` : database ? `temporal-${database}` : 'temporal');
    };
    const failure = (code) => JSON.stringify({ kind: 'Status', code, message: 'injected' });
    const faults = [
      () => replace('worker'),
      () => replace('starter'),
      () => restartTemporal(false),
      () => restartTemporal(true),
      () => proxy.lose(sometimes),
      () => void proxy.hold(sometimes),
      () => proxy.freeze(),
      () => proxy.answer(sometimes, 429, failure(429)),
      () => proxy.answer(sometimes, 500, failure(500)),
    ];

    for (let round = 0; round < FAULTS; round++) {
      for (let action = 0; action < 3; action++) await actAsUser();
      await sleep(pick([0, 30, 100, 300]));
      // Every kind comes once before chance takes over.
      await (faults[round] ?? pick(faults))();
      await sleep(pick([500, 1500, 3000]));
      proxy.reset();
    }
    proxy.cut();

    await eventually(async () => {
      const expected = await expectedObjects();
      const namesOf = async (kind) => (await management.list(kind, 'soak')).map(({ metadata }) => metadata.name);
      for (const kind of ['Deployment', 'Secret'])
        expect(await namesOf(kind)).toEqual(expected.map(({ name }) => name));
      const unpruned = expected.filter(({ pruned }) => !pruned).map(({ name }) => name);
      expect((await namesOf('ConfigMap')).filter((name) => !unpruned.includes(name.split('-')[0])).sort()).toEqual(
        [
          'foreign',
          'unowned',
          ...expected.filter(({ pruned }) => pruned).map(({ name, version }) => `${name}-${version}`),
        ].sort(),
      );
      const ledgers = await management.list('Secret', 'fitout-system', { labelSelector: 'fitout.dev/record' });
      expect(new Set(ledgers.map(({ metadata }) => metadata.labels['fitout.dev/record-of']))).toEqual(
        new Set(expected.map(({ name }) => `fitout-system.${name}`)),
      );
    }, 180_000);

    expect(management.writes().filter(({ name }) => name === 'unowned' || name === 'foreign')).toEqual([]);
    await keepHistories();
    expect(new Set(histories)).toEqual(new Set([false]));
    const statuses = (await management.list('Addon', 'fitout-system')).map(({ status }) => status);
    const shown = JSON.stringify([statuses, await management.list('Event', 'fitout-system')]) + (await rig.log());
    expect([MARKER, btoa(MARKER).slice(0, 16)].filter((form) => shown.includes(form))).toEqual([]);
    expect((await rig.log()).split('\n').filter((line) => /failed unexpectedly|^\s+at /.test(line))).toEqual([]);
  },
);
