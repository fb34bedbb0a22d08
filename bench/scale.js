// A thousand addons: installing them, repairing one among them, and holding them.
import { setTimeout as sleep } from 'node:timers/promises';
import { DEPLOYMENTS, fitout, namesOf } from './install.js';
import { profiled } from './profile.js';
import { median, onStage, seconds } from './stage.js';

const COUNT = 1000;
/** The default health interval, so that every addon's timer fires once. */
const IDLE_SECONDS = 300;

/**
 * `scale:200` gives the worker a cache of 200 workflows. The idle figures are means over a thousand checks, so only the
 * first round waits for them.
 */
export function scale([cache] = [], round) {
  const flags = cache ? ['--workflow-cache', cache] : [];
  return onStage({ operator: true, auditLog: true, metrics: true, flags }, async (stage) => {
    const install = fitout(stage);
    for (const name of namesOf('warm', 5)) await install(name);
    const names = namesOf('addon', COUNT);
    const total = await seconds(() => Promise.all(names.map(install)));
    const { peak } = stage.usage();
    await sleep(5000);
    return {
      '1,000 addons (s)': total,
      '1,000 addons, memory at its peak (MB)': peak,
      '1,000 addons, repair (ms)': await repair(stage, names),
      ...(round === 1 && (await idle(stage))),
    };
  });
}

async function repair(stage, names) {
  const deployments = await stage.mirror(DEPLOYMENTS);
  const times = [];
  for (const name of names.filter((_, index) => index % 47 === 0).slice(0, 21)) {
    await sleep(500);
    const { uid } = deployments.items.get(name).metadata;
    const back = deployments.until(name, ({ metadata }) => metadata.uid !== uid);
    const remove = () => stage.client.request({ method: 'DELETE', path: `${DEPLOYMENTS}/${name}` });
    times.push(await seconds(() => Promise.all([remove(), back])));
  }
  return median(times) * 1000;
}

async function idle(stage) {
  await sleep(10_000);
  const writes = stage.writes();
  const { cpu, requests } = await profiled(stage, () => sleep(IDLE_SECONDS * 1000));
  const shares = cpu.map(([program, used]) => [
    `1,000 addons, idle CPU: ${program} (% of a core)`,
    (used / IDLE_SECONDS) * 100,
  ]);
  return {
    ...Object.fromEntries(shares),
    '1,000 addons, idle requests a second': requests / IDLE_SECONDS,
    '1,000 addons, idle writes': stage.writes() - writes,
    '1,000 addons, memory at rest (MB)': stage.usage().memory,
  };
}
