import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { groupKindOf, idOf, type KubeObject } from '../../api/object.js';
import { hasCode, retryingConflicts } from '../../kube/errors.js';
import type { Attempt } from '../../records/attempt.js';
import { entriesById, withEntries, type InventoryEntry, type Ledger } from '../../records/ledger.js';
import { mapConcurrently } from '../target.js';
import type { ApplyContext, Change } from './change.js';
import { rediscover, type DesiredObject } from './desired.js';
import { jobDigest } from './jobs.js';
import { inStages } from './order.js';
import { faultOf, isServed, readAndPlanChange, unknownKind, type PreflightResult } from './preflight.js';
import { ensureNamespace, write } from './write.js';

export interface Written {
  change: Change;
  live?: KubeObject;
}

/** A server takes a moment to serve a CRD's new schema, longer if it has replicas. */
const SCHEMA_DELAYS_MS = [100, 400, 1500, 3000];

/** The ledger with an entry for each intent, as it must be stored before they are written. */
export function withIntents(ledger: Ledger, intents: PreflightResult[], revision: number): Ledger {
  const known = entriesById(ledger);
  const entries = intents.flatMap(({ item, change }): InventoryEntry[] => {
    const entry = known.get(idOf(item.ref));
    if (!change) return entry ? [{ ...entry, revision }] : [];
    const origin: InventoryEntry['origin'] = change.action === 'create' ? 'created' : 'adopted';
    // An entry from an attempt that never got to write says nothing about who made the object.
    const earlier = change.managedFields && !entry?.written ? { ...entry, origin } : entry;
    return [{ origin, ...earlier, ...item.ref, revision }];
  });
  return withEntries(ledger, entries);
}

/** The ledger once every object of the revision is written. */
export function withWritten(ledger: Ledger, written: Written[]): Ledger {
  const known = entriesById(ledger);
  const entries = written.flatMap(({ change: { item, action } }): InventoryEntry[] => {
    const { kept, ...entry } = known.get(idOf(item.ref)) ?? {};
    if (!('origin' in entry)) return [];
    const digest = jobDigest(item);
    const sameRun = entry.job?.digest === digest && (action === 'none' || action === 'update');
    return [{ ...entry, written: true, ...(digest !== undefined && !sameRun && { job: { digest } }) }];
  });
  return withEntries(ledger, entries);
}

/** Writes a revision stage by stage, and stops at the first stage that fails. */
export async function rollOut(
  context: ApplyContext,
  attempt: Attempt,
  intents: PreflightResult[],
  revision: number,
): Promise<Written[]> {
  const { target, targetNamespace } = context;
  const homeless = intents.some(({ item, change }) => item.ref.namespace === targetNamespace && !change);
  const declared = intents.some(
    ({ item: { ref } }) => groupKindOf(ref) === 'Namespace' && ref.name === targetNamespace,
  );
  if (homeless && !declared) await ensureNamespace(target, attempt, targetNamespace);

  const written: Written[] = [];
  for (const stage of inStages(intents, ({ item }) => item.ref)) {
    const before = entriesById(attempt.ledger);
    const changes = await mapConcurrently(
      stage,
      async ({ item, change }) => change ?? inspectLate(context, item, before),
    );
    const late = changes.map((change) => ({ item: change.item, change }));
    if (!isDeepStrictEqual(withIntents(attempt.ledger, late, revision).entries, attempt.ledger.entries)) {
      await attempt.update((ledger) => withIntents(ledger, late, revision));
    }
    written.push(
      ...(await mapConcurrently(changes, (change) =>
        commit(context, attempt, change, before.get(idOf(change.item.ref))),
      )),
    );
  }
  return written;
}

/** Writes a change, deciding again if the object has moved since it was inspected. */
export function commit(
  context: ApplyContext,
  attempt: Attempt,
  first: Change,
  entry: InventoryEntry | undefined,
): Promise<Written> {
  let known: Change | undefined = first;
  return retryingConflicts(async () => {
    const change = known ?? (await readAndPlanChange(context, first.item, entry));
    known = undefined;
    return { change, live: await write(context, attempt, change) };
  }).catch((error: unknown) => {
    throw faultOf(error, first.item, context.secrets);
  });
}

async function inspectLate(
  context: ApplyContext,
  given: DesiredObject,
  entries: Map<string, InventoryEntry>,
): Promise<Change> {
  const item = await rediscover(context.target, given, context.targetNamespace);
  if (!isServed(item)) throw unknownKind(item);
  for (let tries = 0; ; tries++) {
    try {
      return await readAndPlanChange(context, item, entries.get(idOf(item.ref)));
    } catch (error) {
      const delay = item.definedBy && hasCode(error, 400, 404, 422, 500) ? SCHEMA_DELAYS_MS[tries] : undefined;
      if (delay === undefined) throw faultOf(error, item, context.secrets);
      await sleep(delay);
    }
  }
}
