// Reads the pods, nodes and events that explain a revision's health. None of them is needed for a verdict.
import { parseDuration } from '../api/duration.js';
import { Fault } from '../api/fault.js';
import type { Health } from '../api/health.js';
import type { KubeObject } from '../api/object.js';
import { hasPassed, revisionOf, type Progress } from '../api/progress.js';
import { evidenceNeeded, nodesNeeded, type Change, type Evidence, type Sighting } from '../health/evidence.js';
import { judge } from '../health/judge.js';
import type { KubeClient } from '../kube/client.js';
import { ApiError } from '../kube/errors.js';
import { scrub } from '../kube/explain.js';
import {
  CONTROLLER_REVISIONS,
  EVENTS,
  NODES,
  pathOf,
  PODS,
  REPLICA_SETS,
  STORAGE_CLASSES,
  type Resource,
} from '../kube/paths.js';
import type { Inspection } from './inspect.js';
import { pastOutcome } from './jobs.js';
import type { Entry } from './ledger.js';
import type { Item } from './plan.js';
import { forEach, type Site } from './site.js';

/** For the lists, and again for the nodes. It is below the client's timeout, which would mark the cluster unreachable. */
const TIME_LIMIT_MS = 10_000;
/** Up to this many nodes are read by name. Beyond it, one list takes fewer requests. */
const MAX_NODES_BY_NAME = 16;

/** Reads what explains the objects' health. A Job that finished and went is left out. */
export async function gatherSightings(
  site: Site,
  found: { item: Item; live?: KubeObject; entry?: Entry }[],
  progress: Progress,
): Promise<Sighting[]> {
  const change = changeOf(site, progress);
  const present = found.filter(({ item, live, entry }) => live ?? pastOutcome(item, entry) !== 'Complete');
  const client = site.client.within(TIME_LIMIT_MS);
  const sightings = await forEach(present, async ({ item: { ref }, live }) => ({
    ref,
    live,
    evidence: { ...(live && (await listAround(client, live))), change },
  }));
  const names = new Set(sightings.flatMap((sighting) => nodesNeeded(sighting, clusterTime(site))));
  const nodes = await readNodes(site.client.within(TIME_LIMIT_MS), [...names]).catch(withoutEvidence);
  return sightings.map((sighting) => ({ ...sighting, evidence: { ...sighting.evidence, nodes } }));
}

export function verdictOn({ site, secrets }: Inspection, sightings: Sighting[]): Health {
  return judge(sightings, site.policy.health, clusterTime(site), (text) => scrub(text, secrets));
}

function clusterTime({ client }: Site): number {
  return Date.now() + client.clockSkew;
}

function changeOf({ client, policy }: Site, progress: Progress): Change {
  const { current } = progress;
  const revision = revisionOf(progress, current?.revision);
  return {
    startedAt: (Date.parse(current?.startedAt ?? revision?.appliedAt ?? '') || 0) + client.clockSkew,
    passed: hasPassed(revision),
    timeout: parseDuration(policy.health.timeout),
  };
}

async function listAround(client: KubeClient, live: KubeObject): Promise<Evidence> {
  const { namespace, uid = '' } = live.metadata;
  const needed = evidenceNeeded(live);
  // No resourceVersion is given, since the server's cache would answer with the whole list in one page.
  const list = async (wanted: unknown, resource: Resource, query = {}) =>
    wanted
      ? (await client.list({ path: pathOf(resource, { namespace }), query }).catch(withoutEvidence))?.items
      : undefined;
  const [pods, replicaSets, controllerRevisions, events, storageClasses] = await Promise.all([
    list(needed.pods, PODS, { labelSelector: needed.pods }),
    list(needed.replicaSets, REPLICA_SETS, { labelSelector: needed.replicaSets }),
    list(needed.controllerRevisions, CONTROLLER_REVISIONS, { labelSelector: needed.controllerRevisions }),
    list(needed.events, EVENTS, { fieldSelector: `involvedObject.uid=${uid},type=Warning`, resourceVersion: '0' }),
    list(needed.storageClasses, STORAGE_CLASSES),
  ]);
  return { pods, replicaSets, controllerRevisions, events, storageClasses };
}

async function readNodes(client: KubeClient, names: string[]): Promise<Evidence['nodes']> {
  const found =
    names.length > MAX_NODES_BY_NAME
      ? (await client.list({ path: pathOf(NODES) })).items
      : await forEach(names, (name) => client.get(pathOf(NODES, { name })));
  const byName = new Map(found.map((node) => [node?.metadata.name, node]));
  return new Map(names.map((name) => [name, byName.get(name) ?? null]));
}

/** The objects themselves have been read, so a list that is refused or too slow only costs some of the explanation. */
function withoutEvidence(error: unknown): undefined {
  if (!(error instanceof ApiError || error instanceof Fault)) throw error;
  return undefined;
}
