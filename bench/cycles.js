// Measures whether workflow history and memory grow with the number of health checks.
import { setTimeout as sleep } from 'node:timers/promises';
import { fitoutInstaller, namesOf } from './install.js';
import { withSandbox } from './sandbox.js';

const ADDONS = 25;
const MARKS = [1000, 2000, 3000, 4000, 5000];

/**
 * Checks each addon about once a second, and reports the largest history and memory seen during each thousand checks.
 * The addons have no probation, so that every check is one of an addon at rest.
 */
export function cycles() {
  return withSandbox({ operator: true, metrics: true }, async (sandbox) => {
    const names = namesOf('addon', ADDONS);
    const specOf = () => ({ health: { interval: '100ms', probation: '0s' } });
    await Promise.all(names.map(fitoutInstaller(sandbox, specOf)));
    const { workflow } = await sandbox.temporalClient();
    const results = {};
    for (const mark of MARKS) {
      const largest = { events: 0, kB: 0, MB: 0 };
      while ((await checksDone(sandbox)) < mark) {
        for (const name of names) {
          const { historyLength, historySize } = await workflow.getHandle(`addon/fitout-system/${name}`).describe();
          largest.events = Math.max(largest.events, historyLength);
          largest.kB = Math.max(largest.kB, historySize / 1000);
        }
        largest.MB = Math.max(largest.MB, sandbox.usage().memory);
        await sleep(2000);
      }
      results[`${mark} checks, longest history (events)`] = largest.events;
      results[`${mark} checks, largest history (kB)`] = largest.kB;
      results[`${mark} checks, memory (MB)`] = largest.MB;
    }
    return results;
  });
}

async function checksDone(sandbox) {
  const metrics = await (await fetch(`http://${sandbox.httpAddress}/metrics`)).text();
  const counts = [...metrics.matchAll(/^fitout_activity_duration_seconds_count\{.*"check(?:Health|Up)".*\} (\d+)$/gm)];
  return counts.reduce((sum, [, count]) => sum + Number(count), 0);
}
