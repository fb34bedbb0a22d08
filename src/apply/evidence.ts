import type { Health } from '../api/health.js';
import type { KubeObject } from '../api/object.js';
import { evidenceNeeded, type Evidence, type Sighting } from '../health/evidence.js';
import { judge } from '../health/judge.js';
import { ApiError } from '../kube/errors.js';
import { scrub } from '../kube/explain.js';
import { EVENTS, pathOf, PODS, REPLICA_SETS, STORAGE_CLASSES, type Resource } from '../kube/paths.js';
import type { Inspection } from './inspect.js';
import { pastOutcome } from './jobs.js';
import type { Entry } from './ledger.js';
import type { Item } from './plan.js';
import { forEach, type Site } from './site.js';

/** A consistent list makes an older etcd read the whole namespace. Evidence may as well be a moment old. */
const FROM_CACHE = { resourceVersion: '0' };

/** Reads what explains the objects' health. A Job that finished and went is left out. */
export function gatherSightings(
  site: Site,
  found: { item: Item; live?: KubeObject; entry?: Entry }[],
): Promise<Sighting[]> {
  const present = found.filter(({ item, live, entry }) => live ?? pastOutcome(item, entry) !== 'Complete');
  return forEach(present, async ({ item: { ref }, live }) => ({
    ref,
    live,
    evidence: live ? await gather(site, live) : undefined,
  }));
}

export function verdictOn({ site, secrets }: Inspection, sightings: Sighting[]): Health {
  const health = judge(sightings, site.policy.health, Date.now());
  return { ...health, message: scrub(health.message, secrets) };
}

async function gather({ client }: Site, live: KubeObject): Promise<Evidence> {
  const { namespace, uid = '' } = live.metadata;
  const needed = evidenceNeeded(live);
  // The verdict does not rest on these, so a refusal to list them only costs some of the explanation.
  const list = async (wanted: unknown, resource: Resource, query = {}) =>
    wanted
      ? (
          await client
            .list({ path: pathOf(resource, { namespace }), query: { ...query, ...FROM_CACHE } })
            .catch(withoutEvidence)
        )?.items
      : undefined;
  const [pods, replicaSets, events, storageClasses] = await Promise.all([
    list(needed.pods, PODS, { labelSelector: needed.pods }),
    list(needed.replicaSets, REPLICA_SETS, { labelSelector: needed.replicaSets }),
    list(needed.events, EVENTS, { fieldSelector: `involvedObject.uid=${uid},type=Warning` }),
    list(needed.storageClasses, STORAGE_CLASSES),
  ]);
  return { pods, replicaSets, events, storageClasses };
}

function withoutEvidence(error: unknown): undefined {
  if (!(error instanceof ApiError)) throw error;
  return undefined;
}
