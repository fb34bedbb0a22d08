import { setTimeout as sleep } from 'node:timers/promises';
import { groupKindOf, type KubeObject } from '../api/object.js';
import { judgeAlone } from '../health/rules.js';
import { pathOf } from '../kube/paths.js';
import type { Written } from './rollout.js';
import { forEach, type Site } from './site.js';

/** About a second in all. */
const PAUSES_MS = [40, 60, 120, 250, 500];
const ROLLING = ['Deployment.apps', 'DaemonSet.apps', 'StatefulSet.apps'];

/**
 * Gives workloads that have just been written a moment to become ready, and returns them as they then are. A few reads
 * cost far less than the wake-up and second activity that they can save. Slower pods are left to the health loop.
 */
export async function settle(site: Site, written: Written[]): Promise<Written[]> {
  let seen = written;
  for (const pause of PAUSES_MS) {
    const unready = seen.filter(({ live }) => live && !isReady(live));
    if (unready.length === 0 || !unready.every(isRolling)) break;
    await sleep(pause);
    const fresh = new Map(await forEach(unready, async (one) => [one, await lookAgain(site, one)] as const));
    seen = seen.map((one) => fresh.get(one) ?? one);
  }
  return seen;
}

function isReady(live: KubeObject): boolean {
  return judgeAlone(live).state === 'healthy';
}

function isRolling({ change: { item, action } }: Written): boolean {
  return action !== 'none' && ROLLING.includes(groupKindOf(item.ref));
}

/** Readiness counts only for the very generation that was written. Anything else is for a health check to explain. */
async function lookAgain({ client }: Site, written: Written): Promise<Written> {
  const { resource, ref } = written.change.item;
  const live = await client.get(pathOf(resource, ref)).catch(() => undefined);
  const { uid, generation } = written.live?.metadata ?? {};
  return live && live.metadata.uid === uid && live.metadata.generation === generation ? { ...written, live } : written;
}
