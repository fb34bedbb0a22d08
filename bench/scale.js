// A thousand addons: installing them, holding them, and repairing one among them.
import { setTimeout as sleep } from 'node:timers/promises';
import { DEPLOYMENTS, fitout, namesOf } from './install.js';
import { profiled } from './profile.js';
import { median, onStage, seconds } from './stage.js';

const COUNT = 1000;
/** The default health interval, so that every addon's timer fires once. */
const IDLE_SECONDS = 300;

export function scale() {
  return onStage({ operator: true, auditLog: true, metrics: true }, async (stage) => {
    const install = fitout(stage);
    for (const name of namesOf('warm', 5)) await install(name);
    const names = namesOf('addon', COUNT);
    const total = await seconds(() => Promise.all(names.map(install)));

    await sleep(10_000);
    const writes = stage.writes();
    const idle = await profiled(stage, () => sleep(IDLE_SECONDS * 1000));
    const [after, written] = [stage.usage(), stage.writes() - writes];

    const deployments = await stage.mirror(DEPLOYMENTS);
    const repairs = [];
    for (const name of names.filter((_, index) => index % 47 === 0).slice(0, 21)) {
      await sleep(500);
      const { uid } = deployments.items.get(name).metadata;
      const back = deployments.until(name, ({ metadata }) => metadata.uid !== uid);
      repairs.push(
        await seconds(() =>
          Promise.all([stage.client.request({ method: 'DELETE', path: `${DEPLOYMENTS}/${name}` }), back]),
        ),
      );
    }
    return {
      '1,000 addons (s)': total,
      '1,000 addons, memory at rest (MB)': after.memory,
      '1,000 addons, memory at its peak (MB)': stage.usage().peak,
      ...Object.fromEntries(
        idle.cpu.map(([program, used]) => [
          `1,000 addons, idle CPU: ${program} (% of a core)`,
          (used / idle.seconds) * 100,
        ]),
      ),
      '1,000 addons, idle requests a second': idle.requests / idle.seconds,
      '1,000 addons, idle writes': written,
      '1,000 addons, repair (ms)': median(repairs) * 1000,
    };
  });
}
