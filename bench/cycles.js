// Whether history and memory grow with the number of health checks.
import { setTimeout as sleep } from 'node:timers/promises';
import { fitout, namesOf } from './install.js';
import { onStage } from './stage.js';
import { manifestsOf } from './workload.js';

const ADDONS = 25;
const MARKS = [1000, 2000, 3000, 4000, 5000];

/** Checks each addon about once a second, and reports the largest history and memory seen on the way to each mark. */
export function cycles() {
  return onStage({ operator: true, metrics: true }, async (stage) => {
    const names = namesOf('addon', ADDONS);
    const specOf = (name) => ({ source: { inline: manifestsOf(name) }, health: { interval: '100ms' } });
    await Promise.all(names.map(fitout(stage, specOf)));
    const { workflow } = await stage.temporalClient();
    const results = {};
    for (const mark of MARKS) {
      const most = { events: 0, kB: 0, MB: 0 };
      while ((await checksDone(stage)) < mark) {
        for (const name of names) {
          const { historyLength, historySize } = await workflow.getHandle(`addon/fitout-system/${name}`).describe();
          most.events = Math.max(most.events, historyLength);
          most.kB = Math.max(most.kB, historySize / 1000);
        }
        most.MB = Math.max(most.MB, stage.usage().memory);
        await sleep(2000);
      }
      results[`${mark} checks, longest history (events)`] = most.events;
      results[`${mark} checks, largest history (kB)`] = most.kB;
      results[`${mark} checks, memory (MB)`] = most.MB;
    }
    return results;
  });
}

async function checksDone(stage) {
  const metrics = await (await fetch(`http://${stage.httpAddress}/metrics`)).text();
  const counts = [...metrics.matchAll(/^fitout_activity_duration_seconds_count\{.*"check(?:Health|Up)".*\} (\d+)$/gm)];
  return counts.reduce((sum, [, count]) => sum + Number(count), 0);
}
