// Installs a thousand addons, times the repair of a deleted Deployment among them, and measures their cost at rest.
import { setTimeout as sleep } from 'node:timers/promises';
import { DEPLOYMENTS, fitoutInstaller, namesOf } from './install.js';
import { profiled } from './profile.js';
import { hasPassed, median, withSandbox, seconds } from './sandbox.js';

const COUNT = 1000;
/** How long the addons are watched at rest. It is the default health interval, so each addon is checked once. */
const IDLE_SECONDS = 300;

/**
 * The addons keep the default probation. The install is timed until all are Ready, so it includes the checks that end
 * the earlier addons' probation. Repairs and the idle figures are measured after all have passed.
 *
 * `scale:200` gives the worker a cache of 200 workflows. The idle figures are already means over a thousand checks, so
 * only the first round measures them.
 */
export function scale([cache] = [], round) {
  const flags = cache ? ['--workflow-cache', cache] : [];
  return withSandbox({ operator: true, auditLog: true, metrics: true, flags }, async (sandbox) => {
    const install = fitoutInstaller(sandbox);
    for (const name of namesOf('warm', 5)) await install(name);
    const names = namesOf('addon', COUNT);
    const total = await seconds(() => Promise.all(names.map(install)));
    await Promise.all(names.map((name) => sandbox.addons.until(name, hasPassed)));
    const { peak } = sandbox.usage();
    await sleep(5000);
    return {
      '1,000 addons (s)': total,
      '1,000 addons, memory at its peak (MB)': peak,
      '1,000 addons, repair (ms)': await repair(sandbox, names),
      ...(round === 1 && (await idle(sandbox))),
    };
  });
}

async function repair(sandbox, names) {
  const deployments = await sandbox.watch(DEPLOYMENTS);
  const times = [];
  for (const name of names.filter((_, index) => index % 47 === 0).slice(0, 21)) {
    await sleep(500);
    const { uid } = deployments.items.get(name).metadata;
    const recreated = deployments.until(name, ({ metadata }) => metadata.uid !== uid);
    const remove = () => sandbox.client.request({ method: 'DELETE', path: `${DEPLOYMENTS}/${name}` });
    times.push(await seconds(() => Promise.all([remove(), recreated])));
  }
  return median(times) * 1000;
}

async function idle(sandbox) {
  await sleep(10_000);
  const writes = sandbox.writes();
  const { cpu, requests } = await profiled(sandbox, () => sleep(IDLE_SECONDS * 1000));
  const shares = cpu.map(([program, used]) => [
    `1,000 addons, idle CPU: ${program} (% of a core)`,
    (used / IDLE_SECONDS) * 100,
  ]);
  return {
    ...Object.fromEntries(shares),
    '1,000 addons, idle requests a second': requests / IDLE_SECONDS,
    '1,000 addons, idle writes': sandbox.writes() - writes,
    '1,000 addons, memory at rest (MB)': sandbox.usage().memory,
  };
}
