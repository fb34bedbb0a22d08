import { setTimeout as sleep } from 'node:timers/promises';
import { isDeepStrictEqual } from 'node:util';
import { groupKindOf, idOf, type KubeObject } from '../api/object.js';
import { hasCode, retryingConflicts } from '../kube/errors.js';
import type { Attempt } from './attempt.js';
import type { Change, Inspection } from './inspect.js';
import { jobDigest } from './jobs.js';
import { entriesById, withEntries, type Entry, type Ledger } from './ledger.js';
import { inStages } from './order.js';
import { rediscover, type Item } from './plan.js';
import { faultOf, inspectLive, isServed, unknownKind, type Intent } from './preflight.js';
import { forEach } from './site.js';
import { ensureNamespace, write } from './write.js';

export interface Written {
  change: Change;
  live?: KubeObject;
}

/** A server takes a moment to serve a CRD's new schema, longer if it has replicas. */
const SCHEMA_DELAYS_MS = [100, 400, 1500, 3000];

/** The ledger with an entry for each intent, as it must be stored before they are written. */
export function withIntents(ledger: Ledger, intents: Intent[], revision: number): Ledger {
  const known = entriesById(ledger);
  const entries = intents.flatMap(({ item, change }): Entry[] => {
    const entry = known.get(idOf(item.ref));
    if (!change) return entry ? [{ ...entry, revision }] : [];
    const origin: Entry['origin'] = change.action === 'create' ? 'created' : 'adopted';
    // An entry from an attempt that never got to write says nothing about who made the object.
    const earlier = change.managedFields && !entry?.written ? { ...entry, origin } : entry;
    return [{ origin, ...earlier, ...item.ref, revision }];
  });
  return withEntries(ledger, entries);
}

/** The ledger once every object of the revision is written. */
export function withWritten(ledger: Ledger, written: Written[]): Ledger {
  const known = entriesById(ledger);
  const entries = written.flatMap(({ change: { item, action } }): Entry[] => {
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
  context: Inspection,
  attempt: Attempt,
  intents: Intent[],
  revision: number,
): Promise<Written[]> {
  const { site, targetNamespace } = context;
  const homeless = intents.some(({ item, change }) => item.ref.namespace === targetNamespace && !change);
  const declared = intents.some(
    ({ item: { ref } }) => groupKindOf(ref) === 'Namespace' && ref.name === targetNamespace,
  );
  if (homeless && !declared) await ensureNamespace(site, attempt, targetNamespace);

  const written: Written[] = [];
  for (const stage of inStages(intents, ({ item }) => item.ref)) {
    const before = entriesById(attempt.ledger);
    const changes = await forEach(stage, async ({ item, change }) => change ?? inspectLate(context, item, before));
    const late = changes.map((change) => ({ item: change.item, change }));
    if (!isDeepStrictEqual(withIntents(attempt.ledger, late, revision).entries, attempt.ledger.entries)) {
      await attempt.update((ledger) => withIntents(ledger, late, revision));
    }
    written.push(
      ...(await forEach(changes, (change) => commit(context, attempt, change, before.get(idOf(change.item.ref))))),
    );
  }
  return written;
}

/** Writes a change, deciding again if the object has moved since it was inspected. */
export function commit(
  context: Inspection,
  attempt: Attempt,
  first: Change,
  entry: Entry | undefined,
): Promise<Written> {
  let known: Change | undefined = first;
  return retryingConflicts(async () => {
    const change = known ?? (await inspectLive(context, first.item, entry));
    known = undefined;
    return { change, live: await write(context, attempt, change) };
  }).catch((error: unknown) => {
    throw faultOf(error, first.item, context.secrets);
  });
}

async function inspectLate(context: Inspection, given: Item, entries: Map<string, Entry>): Promise<Change> {
  const item = await rediscover(context.site, given, context.targetNamespace);
  if (!isServed(item)) throw unknownKind(item);
  for (let tries = 0; ; tries++) {
    try {
      return await inspectLive(context, item, entries.get(idOf(item.ref)));
    } catch (error) {
      const delay = item.definedBy && hasCode(error, 400, 404, 422, 500) ? SCHEMA_DELAYS_MS[tries] : undefined;
      if (delay === undefined) throw faultOf(error, item, context.secrets);
      await sleep(delay);
    }
  }
}
