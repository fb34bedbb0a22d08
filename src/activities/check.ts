import type { CheckResult, PeriodicCheckResult } from '../api/activities.js';
import { parseDuration } from '../api/duration.js';
import { describe, idOf, refOf } from '../api/object.js';
import type { CheckedObject } from '../apply/check/drift.js';
import { assessHealth, observeObjects } from '../apply/check/evidence.js';
import { isHookRunning } from '../apply/hooks/selection.js';
import { resolveDesiredState } from '../apply/objects/desired.js';
import { jobDigest } from '../apply/objects/jobs.js';
import { deleteObject } from '../apply/objects/requests.js';
import type { ObservedObject } from '../health/evidence.js';
import { stuckPods } from '../health/pods/stuck.js';
import { jobOutcome } from '../health/rules/jobs.js';
import { hasCode } from '../kube/errors.js';
import { PODS } from '../kube/paths.js';
import { superseded } from '../records/attempt.js';
import { entriesById, withEntries, type InventoryEntry } from '../records/ledger.js';
import {
  applyContextOf,
  connectTarget,
  desiredDigestOf,
  loadRevision,
  type ActivityContext,
  type TargetContext,
} from './context.js';
import { emitEvent } from './environment.js';
import { observeState } from './read.js';

const MAX_DRIFT = 50;

export async function checkUp(context: ActivityContext, leave: string[]): Promise<PeriodicCheckResult> {
  const { env, addon, attempt } = context;
  const { deletionTimestamp, resourceVersion } = addon.object.metadata;
  if (deletionTimestamp) throw superseded('the addon is deleted');
  const facts = await observeState(env, addon, attempt.ledger);
  return { ...(await checkHealth(context, leave)), facts, resourceVersion };
}

export async function checkHealth(activity: ActivityContext, leave: string[]): Promise<CheckResult> {
  const context = await connectTarget(activity);
  const { env, addon, target, attempt } = context;
  const { current, lastHealthy } = attempt.ledger.progress;
  const revision = current?.applied ? current.revision : lastHealthy;
  if (revision === undefined) throw superseded('nothing is installed');

  const plan = await resolveDesiredState(target, await loadRevision(context, revision));
  const keepCrds = current?.restored === true;
  // A hook may delete an object on purpose, for the upgrade to make it again.
  const hooksRun = isHookRunning(attempt.ledger.hooks, Date.now() - parseDuration(addon.spec.health.timeout));
  const applyContext = {
    ...applyContextOf(target, plan, { purpose: 'repair', keepCrds }),
    desiredDigest: desiredDigestOf(target, attempt.ledger, revision, keepCrds),
    missingOnly: !current?.applied,
    mayRepair: (object: string) => !addon.spec.suspend && !hooksRun && !leave.includes(object),
  };
  // A revision on probation may have pruned objects of the last one that passed. Only a rollback brings those back.
  const known = entriesById(attempt.ledger);
  const items = current?.applied ? plan.items : plan.items.filter(({ ref }) => known.has(idOf(ref)));
  const found = await env.drift.check(applyContext, attempt, items);
  const drift = found.flatMap((one) => one.drift ?? []);
  const repairs = drift
    .filter(({ action }) => action === 'Repaired')
    .map(({ object, detail }) => `${object}: ${detail}.`);
  if (repairs.length > 0) {
    await emitEvent(env, addon, { type: 'Normal', reason: 'DriftRepaired', message: `Repaired ${repairs.join(' ')}` });
  }

  await rememberJobs(context, found);
  const entries = entriesById(attempt.ledger);
  const observed = await observeObjects(
    target,
    found.filter(({ unreadable }) => !unreadable).map((one) => ({ ...one, entry: entries.get(idOf(one.item.ref)) })),
    attempt.ledger.progress,
  );
  if (current?.applied && current.verdict !== 'Healthy' && !addon.spec.suspend)
    await unblockRollouts(context, observed);
  const verdict = assessHealth(applyContext, observed);
  const message = found.find(({ unreadable }) => unreadable)?.unreadable;
  const health =
    message && verdict.healthy
      ? { ...verdict, healthy: false, failing: true, reason: 'WebhookFailed', message }
      : verdict;
  return { health, drift: drift.slice(0, MAX_DRIFT) };
}

async function rememberJobs({ attempt }: TargetContext, found: CheckedObject[]): Promise<void> {
  const entries = entriesById(attempt.ledger);
  const ended = found.flatMap(({ item, live }): InventoryEntry[] => {
    const entry = entries.get(idOf(item.ref));
    if (!live || !entry?.job || entry.job.digest !== jobDigest(item)) return [];
    const outcome = jobOutcome(live);
    return outcome === entry.job.outcome ? [] : [{ ...entry, job: { ...entry.job, outcome } }];
  });
  if (ended.length > 0) await attempt.update((ledger) => withEntries(ledger, ended));
}

/** A StatefulSet waits for ever for a broken pod, even after its template has been mended or rolled back. */
async function unblockRollouts(
  { env, addon, target, attempt }: TargetContext,
  observed: ObservedObject[],
): Promise<void> {
  for (const pod of observed.flatMap(stuckPods)) {
    await attempt.guard();
    try {
      await deleteObject(target, PODS, pod);
    } catch (error) {
      // The health message names the pod for someone who may delete it.
      if (hasCode(error, 403)) return;
      throw error;
    }
    const message = `Deleted ${describe(refOf(pod))}, which belonged to an abandoned revision and blocked its StatefulSet.`;
    await emitEvent(env, addon, { type: 'Normal', reason: 'StuckPodDeleted', message });
  }
}
