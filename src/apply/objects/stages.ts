import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { groupKindOf, idOf, type KubeObject } from '../../api/object.js';
import { hasCode, retryingConflicts } from '../../kube/errors.js';
import { entriesById, withEntries, type Attempt, type InventoryEntry, type Ledger } from '../../records/index.js';
import type { ChangeSetEntry } from '../change-set.js';
import { mapConcurrently } from '../target.js';
import { rediscover, type DesiredObject } from './desired.js';
import { jobDigest } from './jobs.js';
import { inStages } from './order.js';
import type { ApplyContext, PlannedChange } from './plan-change.js';
import { faultForObject, isServed, readAndPlanChange, unknownKind, type PlannedObject } from './preflight.js';
import { ensureNamespace, write } from './write.js';

export interface WrittenObject extends ChangeSetEntry {
  desired: DesiredObject;
  /** The object after the write. Absent for a Job that has run and been deleted. */
  live?: KubeObject;
}

const ACTIONS = { none: 'unchanged', create: 'created', update: 'configured', recreate: 'recreated' } as const;

/** The API server takes a moment to use a CRD's new schema, and longer if it has replicas. */
const SCHEMA_DELAYS_MS = [100, 400, 1500, 3000];

/** The ledger with an inventory entry for each planned object. It must be stored before those objects are written. */
export function withPlannedEntries(ledger: Ledger, plan: PlannedObject[], revision: number): Ledger {
  const known = entriesById(ledger);
  const entries = plan.flatMap(({ desired, change }): InventoryEntry[] => {
    const entry = known.get(idOf(desired.ref));
    if (!change) return entry ? [{ ...entry, revision }] : [];
    const origin: InventoryEntry['origin'] = change.action === 'create' ? 'created' : 'adopted';
    // If an earlier attempt recorded the entry but never wrote the object, its `origin` cannot be trusted.
    const earlier = change.managedFields && !entry?.written ? { ...entry, origin } : entry;
    return [{ origin, ...earlier, ...desired.ref, revision }];
  });
  return withEntries(ledger, entries);
}

/** The ledger with these objects marked as written. */
export function withWrittenEntries(ledger: Ledger, written: WrittenObject[]): Ledger {
  const known = entriesById(ledger);
  const entries = written.flatMap(({ desired, action }): InventoryEntry[] => {
    const { kept, ...entry } = known.get(idOf(desired.ref)) ?? {};
    if (!('origin' in entry)) return [];
    const digest = jobDigest(desired);
    const sameRun = entry.job?.digest === digest && (action === 'unchanged' || action === 'configured');
    return [{ ...entry, written: true, ...(digest !== undefined && !sameRun && { job: { digest } }) }];
  });
  return withEntries(ledger, entries);
}

/** Writes a revision stage by stage, and stops at the first stage that fails. */
export async function writeInStages(
  context: ApplyContext,
  attempt: Attempt,
  plan: PlannedObject[],
  revision: number,
): Promise<WrittenObject[]> {
  const { target, targetNamespace } = context;
  const mayNeedNamespace = plan.some(({ desired, change }) => desired.ref.namespace === targetNamespace && !change);
  const declared = plan.some(
    ({ desired: { ref } }) => groupKindOf(ref) === 'Namespace' && ref.name === targetNamespace,
  );
  if (mayNeedNamespace && !declared) await ensureNamespace(target, attempt, targetNamespace);

  const written: WrittenObject[] = [];
  for (const stage of inStages(plan, ({ desired }) => desired.ref)) {
    const before = entriesById(attempt.ledger);
    const changes = await mapConcurrently(
      stage,
      async ({ desired, change }) => change ?? planDeferred(context, desired, before),
    );
    const planned = changes.map((change) => ({ desired: change.desired, change }));
    if (!isDeepStrictEqual(withPlannedEntries(attempt.ledger, planned, revision).entries, attempt.ledger.entries)) {
      await attempt.update((ledger) => withPlannedEntries(ledger, planned, revision));
    }
    written.push(
      ...(await mapConcurrently(changes, (change) =>
        writeWithRetry(context, attempt, change, before.get(idOf(change.desired.ref))),
      )),
    );
  }
  return written;
}

/** Writes one change. If the object has changed since it was planned, the change is planned again. */
export function writeWithRetry(
  context: ApplyContext,
  attempt: Attempt,
  first: PlannedChange,
  entry: InventoryEntry | undefined,
): Promise<WrittenObject> {
  let known: PlannedChange | undefined = first;
  return retryingConflicts(async () => {
    const change = known ?? (await readAndPlanChange(context, first.desired, entry));
    known = undefined;
    const { desired, action, managedFields } = change;
    const live = await write(context, attempt, change);
    return { ref: desired.ref, action: ACTIONS[action], adopted: managedFields !== undefined, desired, live };
  }).catch((error: unknown) => {
    throw faultForObject(error, first.desired, context.secrets);
  });
}

/** Plans a change that preflight could not, now that the earlier stages are written. */
async function planDeferred(
  context: ApplyContext,
  given: DesiredObject,
  entries: Map<string, InventoryEntry>,
): Promise<PlannedChange> {
  const desired = await rediscover(context.target, given, context.targetNamespace);
  if (!isServed(desired)) throw unknownKind(desired);
  for (let tries = 0; ; tries++) {
    try {
      return await readAndPlanChange(context, desired, entries.get(idOf(desired.ref)));
    } catch (error) {
      const delay = desired.definedBy && hasCode(error, 400, 404, 422, 500) ? SCHEMA_DELAYS_MS[tries] : undefined;
      if (delay === undefined) throw faultForObject(error, desired, context.secrets);
      await sleep(delay);
    }
  }
}
