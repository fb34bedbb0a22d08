import type { Checked, Checkup } from '../api/activities.js';
import { parseDuration } from '../api/duration.js';
import { describe, idOf, refOf } from '../api/object.js';
import { superseded } from '../apply/attempt.js';
import type { Found } from '../apply/drift.js';
import { gatherSightings, verdictOn } from '../apply/evidence.js';
import { isHookRunning } from '../apply/hook-runs.js';
import { jobDigest } from '../apply/jobs.js';
import { entriesById, withEntries, type Entry } from '../apply/ledger.js';
import { planFor } from '../apply/plan.js';
import { deleteObject } from '../apply/requests.js';
import type { Sighting } from '../health/evidence.js';
import { jobOutcome } from '../health/jobs.js';
import { stuckPods } from '../health/stuck-pods.js';
import { hasCode } from '../kube/errors.js';
import { PODS } from '../kube/paths.js';
import { announce } from './environment.js';
import { factsOf } from './read.js';
import { inspectionOf, loadRevision, standardOf, visit, type Errand, type Visit } from './visit.js';

const MAX_DRIFT = 50;

export async function checkUp(errand: Errand, leave: string[]): Promise<Checkup> {
  const { env, subject, attempt } = errand;
  const { deletionTimestamp, resourceVersion } = subject.object.metadata;
  if (deletionTimestamp) throw superseded('the addon is deleted');
  const facts = await factsOf(env, subject, attempt.ledger);
  return { ...(await checkHealth(errand, leave)), facts, resourceVersion };
}

export async function checkHealth(errand: Errand, leave: string[]): Promise<Checked> {
  const here = await visit(errand);
  const { env, subject, site, attempt } = here;
  const { current, lastHealthy } = attempt.ledger.progress;
  const revision = current?.applied ? current.revision : lastHealthy;
  if (revision === undefined) throw superseded('nothing is installed');

  const plan = await planFor(site, await loadRevision(here, revision));
  const keepDefinitions = current?.restored === true;
  // A hook may delete an object on purpose, for the upgrade to make it again.
  const hooksRun = isHookRunning(attempt.ledger.hooks, Date.now() - parseDuration(subject.spec.health.timeout));
  const context = {
    ...inspectionOf(site, plan, { purpose: 'repair', keepDefinitions }),
    standard: standardOf(site, attempt.ledger, revision, keepDefinitions),
    missingOnly: !current?.applied,
    mayRepair: (object: string) => !subject.spec.suspend && !hooksRun && !leave.includes(object),
  };
  // A revision on probation may have pruned objects of the last one that passed. Only a rollback brings those back.
  const known = entriesById(attempt.ledger);
  const items = current?.applied ? plan.items : plan.items.filter(({ ref }) => known.has(idOf(ref)));
  const found = await env.drift.patrol(context, attempt, items);
  const drift = found.flatMap((one) => one.drift ?? []);
  const repairs = drift
    .filter(({ action }) => action === 'Repaired')
    .map(({ object, detail }) => `${object}: ${detail}.`);
  if (repairs.length > 0) {
    await announce(env, subject, { type: 'Normal', reason: 'DriftRepaired', message: `Repaired ${repairs.join(' ')}` });
  }

  await rememberJobs(here, found);
  const entries = entriesById(attempt.ledger);
  const sightings = await gatherSightings(
    site,
    found.filter(({ unreadable }) => !unreadable).map((one) => ({ ...one, entry: entries.get(idOf(one.item.ref)) })),
    attempt.ledger.progress,
  );
  if (current?.applied && current.verdict !== 'Healthy' && !subject.spec.suspend)
    await unblockRollouts(here, sightings);
  const verdict = verdictOn(context, sightings);
  const message = found.find(({ unreadable }) => unreadable)?.unreadable;
  const health =
    message && verdict.healthy
      ? { ...verdict, healthy: false, failing: true, reason: 'WebhookFailed', message }
      : verdict;
  return { health, drift: drift.slice(0, MAX_DRIFT) };
}

async function rememberJobs({ attempt }: Visit, found: Found[]): Promise<void> {
  const entries = entriesById(attempt.ledger);
  const ended = found.flatMap(({ item, live }): Entry[] => {
    const entry = entries.get(idOf(item.ref));
    if (!live || !entry?.job || entry.job.digest !== jobDigest(item)) return [];
    const outcome = jobOutcome(live);
    return outcome === entry.job.outcome ? [] : [{ ...entry, job: { ...entry.job, outcome } }];
  });
  if (ended.length > 0) await attempt.update((ledger) => withEntries(ledger, ended));
}

/** A StatefulSet waits for ever for a broken pod, even after its template has been mended or rolled back. */
async function unblockRollouts({ env, subject, site, attempt }: Visit, sightings: Sighting[]): Promise<void> {
  for (const pod of sightings.flatMap(stuckPods)) {
    await attempt.guard();
    try {
      await deleteObject(site, PODS, pod);
    } catch (error) {
      // The health message names the pod for someone who may delete it.
      if (hasCode(error, 403)) return;
      throw error;
    }
    const message = `Deleted ${describe(refOf(pod))}, which belonged to an abandoned revision and blocked its StatefulSet.`;
    await announce(env, subject, { type: 'Normal', reason: 'StuckPodDeleted', message });
  }
}
