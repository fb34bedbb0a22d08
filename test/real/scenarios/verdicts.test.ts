// A bad upgrade is undone and a good one stays, with the kubelet's real restarts and back-off of 10 s, 20 s, 40 s…
import { describe, expect, test } from 'vitest';
import { throughout } from '../../support/wait.js';
import { eventually, PATIENT, RealAddon, STRICT, versions } from '../support/addon.js';
import { exec, kube, livePods } from '../support/cluster.js';
import { RealSet } from '../support/set.js';
import { KINDS, probeOf, RUN_OUT_OF_MEMORY, SERVE, STAY_UP, workload } from '../support/workloads.js';

const NEVER_READY = { readinessProbe: probeOf('absent') };

/** Shell that is not Ready for 7 seconds, and then Ready for 2. */
const FLAP = 'rm -f /data/version; sleep 7; echo "$VERSION" >/data/version; sleep 2';

/** Installs a sound `v1`, with later versions as given, and then puts the strict limits on its health. */
async function installed(context, name, kind, later) {
  const workloads = Object.entries({ v1: {}, ...later }).map(([version, how]) => [
    version,
    workload(kind, version, how),
  ]);
  const addon = await RealAddon.install(context, name, { source: await versions(name, Object.fromEntries(workloads)) });
  await addon.patch({ health: STRICT });
  return addon;
}

/** Waits until a container of the version has a status that matches. */
function sees(namespace, version, check) {
  return eventually(async () => {
    const [pod] = await livePods(namespace, `version=${version}`);
    check(pod.status.containerStatuses[0]);
  });
}

const hasRestarted = ({ restartCount }) => expect(restartCount).toBeGreaterThan(0);

describe.concurrent.each(KINDS)('a %s', (kind) => {
  const named = (name) => `${name}-${kind.toLowerCase()}`;

  test('that has no probe and exits after 2 s is rolled back, and never returned to', async (context) => {
    const addon = await installed(context, named('no-probe'), kind, {
      v2: { script: 'sleep 2; exit 1', readinessProbe: undefined },
      v3: NEVER_READY,
    });
    const { code, output } = await addon.upgradeAndWait('v2');
    expect(code, output).toBe(1);
    expect(output).toContain('Rolled back to revision 1');
    await addon.isRolledBackFrom('v2');

    await addon.patch({ version: 'v3' });
    await addon.isRolledBackFrom('v3');
  });

  test('that passes its probe and exits after 10 s is rolled back', async (context) => {
    const addon = await installed(context, named('late-crash'), kind, { v2: { script: `${SERVE}; sleep 10; exit 1` } });
    const [{ code, output }] = await Promise.all([
      addon.upgradeAndWait('v2'),
      addon.reaches('Running', { version: 'v2', Ready: 'True', probationUntil: expect.any(String) }),
    ]);
    expect(code, output).toBe(1);
    expect(output).toContain('Rolled back to revision 1');
    await addon.isRolledBackFrom('v2');
  });

  test('that restarts twice and then stays up passes', async (context) => {
    const script = `${SERVE}; echo >>/data/starts; [ "$(wc -l </data/starts)" -gt 2 ] && ${STAY_UP}; sleep 2; exit 1`;
    const addon = await installed(context, named('late-start'), kind, { v2: { script } });
    await addon.patch({ health: { timeout: '90s' } });
    const { code, output } = await addon.upgradeAndWait('v2');
    expect(code, output).toBe(0);
    const { history } = await addon.passes('v2');
    expect(history.at(-1)).toMatchObject({ version: 'v2', outcome: 'Healthy' });
    expect(await addon.runsOnly('v2')).toMatchObject([{ status: { containerStatuses: [{ restartCount: 2 }] } }]);
  });

  test('that flaps and restarts on the canary fails, and the set undoes the rollout', async (context) => {
    const name = named('canary');
    const source = await versions(name, {
      v1: workload(kind, 'v1'),
      v2: workload(kind, 'v2', { script: `httpd -p 8080 -h /data; ${FLAP}; ${FLAP}; exit 1` }),
    });
    const set = await RealSet.install(context, name, { source, health: PATIENT });
    const production = await set.production.runsOnly('v1');

    await set.template({ version: 'v2', health: STRICT });
    await sees(set.canary.target, 'v2', hasRestarted);
    await set.reaches('RolledBack');
    expect(await set.versions()).toEqual({ [set.canary.target]: 'v1', [set.production.target]: 'v1' });
    await set.canary.runsOnly('v1');
    expect(await set.production.runsOnly('v1')).toMatchObject([{ metadata: { uid: production[0].metadata.uid } }]);
  });

  test('that begins to flap long after it passed turns Degraded and stays so', async (context) => {
    const name = named('flapping');
    const script = `${SERVE}; until [ -e /data/flap ]; do sleep 1; done; while :; do ${FLAP}; done`;
    const source = await versions(name, { v1: workload(kind, 'v1', { script }) });
    const addon = await RealAddon.install(context, name, { source, health: { ...PATIENT, degradedAfter: '20s' } });
    const isDegraded = async () => expect(await addon.condition('Degraded')).toMatchObject({ status: 'True' });
    expect(await addon.condition('Degraded')).toMatchObject({ status: 'False' });

    const [pod] = await addon.runsOnly('v1');
    await exec(name, pod.metadata.name, ['touch', '/data/flap']);
    await eventually(isDegraded);
    await throughout(30_000, isDegraded);
    await addon.remove();
  });
});

test.concurrent('a version that is killed for its memory is rolled back, and OOMKilled is named', async (context) => {
  const addon = await installed(context, 'oom', 'Deployment', { v2: RUN_OUT_OF_MEMORY });
  await addon.patch({ version: 'v2' });
  await sees('oom', 'v2', ({ lastState }) => expect(lastState.terminated).toMatchObject({ reason: 'OOMKilled' }));
  const { message } = await addon.isRolledBackFrom('v2');
  expect(message).toContain('OOMKilled');
});

test.concurrent('a version that fails its readiness probe is rolled back while the old pod serves', async (context) => {
  const addon = await installed(context, 'unready', 'Deployment', { v2: NEVER_READY });
  const [pod] = await addon.runsOnly('v1');
  await addon.patch({ version: 'v2' });
  await sees('unready', 'v2', (status) => expect(status).toMatchObject({ started: true, ready: false }));
  await addon.reaches('Checking', { Ready: 'False', Available: 'True' });

  const { message } = await addon.isRolledBackFrom('v2');
  expect(message).toMatch(/^Version v2 was not healthy .* pod app-\S+ /);
  expect(await addon.runsOnly('v1')).toMatchObject([{ metadata: { uid: pod.metadata.uid } }]);
  expect((await kube.get('Deployment', 'unready/app')).spec.template.metadata.labels.version).toBe('v1');
});
