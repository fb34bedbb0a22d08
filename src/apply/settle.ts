import { setTimeout as sleep } from 'node:timers/promises';
import { groupKindOf } from '../api/object.js';
import { judgeAlone } from '../health/rules.js';
import { pathOf } from '../kube/paths.js';
import type { Written } from './rollout.js';
import { forEach, type Site } from './site.js';

/** About a second in all. */
const PAUSES_MS = [40, 60, 120, 250, 500];
const ROLLING = ['Deployment.apps', 'DaemonSet.apps', 'StatefulSet.apps'];
/** Kinds without a status, whose health cannot change by itself. */
const INERT = /^(ServiceAccount|ConfigMap|Secret|\w+\.rbac\.authorization\.k8s\.io)$/;

/**
 * Gives workloads that have just been written a moment to become ready. A few reads cost far less than the wake-up and
 * second activity that they can save. Returns the objects as they then are or, if the pods are slower or anything is in
 * doubt, as they were written, which leaves the verdict to the health loop.
 */
export async function settle(site: Site, written: Written[]): Promise<Written[]> {
  let unready = written.filter((one) => !isReady(one));
  if (unready.length === 0 || !unready.every(isRolling) || site.policy.health.checks.length > 0) return written;
  for (const pause of PAUSES_MS) {
    await sleep(pause);
    const polled = await lookAgain(site, unready);
    if (!polled) break;
    unready = unready.filter((one) => !isReady(polled.get(one) ?? one));
    if (unready.length > 0) continue;
    // What was healthy before the wait may be so no longer.
    const rest = written.filter((one) => one.live && !polled.has(one) && !INERT.test(groupKindOf(one.live)));
    const others = await lookAgain(site, rest);
    return others ? written.map((one) => polled.get(one) ?? others.get(one) ?? one) : written;
  }
  return written;
}

function isReady({ live }: Written): boolean {
  return !live || judgeAlone(live).state === 'healthy';
}

function isRolling({ change: { item, action } }: Written): boolean {
  return action !== 'none' && ROLLING.includes(groupKindOf(item.ref));
}

/** `undefined` unless every object can be read, and is still the very generation that was written. */
async function lookAgain({ client }: Site, objects: Written[]): Promise<Map<Written, Written> | undefined> {
  const fresh = new Map<Written, Written>();
  await forEach(objects, async (one) => {
    const { resource, ref } = one.change.item;
    const live = await client.get(pathOf(resource, ref)).catch(() => undefined);
    const { uid, generation } = one.live?.metadata ?? {};
    if (live && live.metadata.uid === uid && live.metadata.generation === generation) fresh.set(one, { ...one, live });
  });
  return fresh.size === objects.length ? fresh : undefined;
}
