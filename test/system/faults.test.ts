// @module-tag long
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { configMap, namespace } from '../support/objects.js';
import { startProxy } from '../support/proxy.js';
import { useRig } from '../support/rig.js';
import { registerClusters } from '../support/set.js';
import { Faults } from '../support/soak/faults.js';
import { expectSettled } from '../support/soak/outcome.js';
import { CLUSTERS, MARKER, User } from '../support/soak/user.js';
import { startSources } from '../support/source-servers.js';
import { eventually } from '../support/wait.js';

// The seed fixes the draws, but not how what is done interleaves with the operator's work.
const FAULTS = Number(process.env.FITOUT_FAULTS ?? 13);
const SEED = Number(process.env.FITOUT_SEED ?? 1);
/** The outcome is checked this often, so that later changes do not cover up a wrong one. */
const FAULTS_PER_CHECK = 25;

const rig = useRig({ operator: false });
const draws = fc.sample(fc.noBias(fc.nat(99_999)), { seed: SEED, numRuns: FAULTS * 200 });
const pick = (choices) => choices[draws.pop() % choices.length];

/** Adds idle workflows until there are more than both workers can cache, so that the others are often replayed. */
async function crowdTheCaches() {
  await rig.management.apply(namespace('crowd'));
  const spec = { source: { configMap: { name: 'absent' } }, health: { interval: '1m' } };
  for (let index = 0; index < 40; index++) await rig.addon(`idle-${index}`, spec, { namespace: 'crowd' });
}

test(
  `${FAULTS} faults leave every addon as its spec asks, with nothing leaked`,
  { timeout: 600_000 + FAULTS * 20_000 },
  async () => {
    const { management } = rig;
    const theirs = [
      configMap('unowned', {}, { namespace: 'soak' }),
      configMap('foreign', {}, { namespace: 'soak', labels: { 'fitout.dev/owner': 'elsewhere.a' } }),
    ];
    await management.apply(namespace('soak'), ...theirs);
    // Both the management cluster and the targets are reached through it.
    const proxy = await startProxy(rig, management);
    await rig.register('proxied', proxy.kubeconfig);
    await registerClusters(rig, 'fleet', CLUSTERS, proxy.kubeconfig);
    const user = new User(rig, await startSources(rig), pick);
    const faults = new Faults(rig, { proxy, user, pick });
    const settle = () => eventually(() => expectSettled(rig, user), 300_000);
    await Promise.all([user.begin(), crowdTheCaches()]);
    await settle();

    const kinds = Object.keys(faults.all);
    for (let round = 1; round <= FAULTS; round++) {
      for (let action = 0; action < 2; action++) await user.act();
      await sleep(pick([0, 30, 100, 300]));
      expect(faults.crashes).toEqual([]);
      // Every kind comes once before chance takes over.
      await faults.all[kinds[round - 1] ?? pick(kinds)]();
      await user.act();
      await sleep(pick([500, 1500, 3000]));
      faults.clear();
      if (round % FAULTS_PER_CHECK !== 0 && round < FAULTS) continue;
      proxy.cut();
      await settle();
      if (FAULTS > FAULTS_PER_CHECK) console.error(`Seed ${SEED}: all is as it should be after ${round} faults.`);
    }

    expect(management.writes().filter(({ name }) => name === 'unowned' || name === 'foreign')).toEqual([]);
    await faults.searchHistories();
    expect(new Set(faults.leaks)).toEqual(new Set([false]));
    expect(faults.unreplayable).toEqual([]);
    expect(faults.crashes).toEqual([]);
    const statuses = (await management.list('Addon', 'fitout-system')).map(({ status }) => status);
    const shown = JSON.stringify([statuses, await management.list('Event', 'fitout-system')]) + (await rig.log());
    expect([MARKER, btoa(MARKER).slice(0, 16)].filter((form) => shown.includes(form))).toEqual([]);
    expect((await rig.log()).split('\n').filter((line) => /failed unexpectedly|^\s+at /.test(line))).toEqual([]);
  },
);
