import { LRUCache } from 'lru-cache';
import type { Drift } from '../../api/activities.js';
import { isDefinite } from '../../api/fault.js';
import { describe, idOf, type KubeObject } from '../../api/object.js';
import { hasCode } from '../../kube/errors.js';
import { faultFromApiError } from '../../kube/faults.js';
import { digestOf } from '../../kube/json.js';
import { pathOf } from '../../kube/paths.js';
import type { Attempt } from '../../records/attempt.js';
import { entriesById, type InventoryEntry } from '../../records/ledger.js';
import { planChange, type ApplyContext, type Change, type ServedObject } from '../objects/change.js';
import type { DesiredObject } from '../objects/desired.js';
import { contentOf, listFields } from '../objects/difference.js';
import { isWhollyIgnored } from '../objects/ignore.js';
import { inStages } from '../objects/order.js';
import { lastEditor } from '../objects/ownership.js';
import { faultOf, isServed, readAndPlanChange } from '../objects/preflight.js';
import { commit } from '../objects/stages.js';
import { ensureNamespace } from '../objects/write.js';
import { mapConcurrently } from '../target.js';

export interface DriftCheck extends ApplyContext {
  /** Identifies the manifests and the ignore rules that objects are compared with. */
  desiredDigest: string;
  /** While a change is half applied, only missing objects can be told from its writes. */
  missingOnly: boolean;
  mayRepair(object: string): boolean;
}

export interface CheckedObject {
  item: DesiredObject;
  live?: KubeObject;
  drift?: Drift;
  /** Its conversion webhook is down. That is ill health, where any other failed read is doubt. */
  unreadable?: string;
}

/** Finds and repairs drift. It remembers what it has found clean, so an object that has not changed costs one read. */
export class DriftDetector {
  readonly #clean = new LRUCache<string, { resourceVersion?: string; content: string }>({ max: 100_000 });

  async check(context: DriftCheck, attempt: Attempt, items: DesiredObject[]): Promise<CheckedObject[]> {
    const entries = entriesById(attempt.ledger);
    const found = await mapConcurrently(items, async (item): Promise<CheckedObject> => {
      if (!isServed(item)) return { item };
      try {
        return { item, live: await context.target.client.get(pathOf(item.resource, item.ref)) };
      } catch (error) {
        if (!hasCode(error, 500) || !error.status.message?.includes('conversion webhook'))
          throw faultOf(error, item, context.secrets);
        return { item, unreadable: faultFromApiError(error, item.ref, context.secrets).message };
      }
    });
    const results = found.filter(({ unreadable }) => unreadable);
    for (const stage of inStages(
      found.filter(({ unreadable }) => !unreadable),
      ({ item }) => item.ref,
    )) {
      results.push(
        ...(await mapConcurrently(stage, (one) =>
          this.#examine(context, attempt, one, entries.get(idOf(one.item.ref))),
        )),
      );
    }
    return results;
  }

  /** An object as an apply returned it is clean, even if a webhook would change it differently next time. */
  markClean({ desiredDigest }: Pick<DriftCheck, 'desiredDigest'>, live: KubeObject): void {
    const { uid = '', resourceVersion } = live.metadata;
    this.#clean.set(desiredDigest + uid, { resourceVersion, content: digestOf(contentOf(live)) });
  }

  #isClean({ desiredDigest }: DriftCheck, live: KubeObject): boolean {
    const known = this.#clean.get(desiredDigest + (live.metadata.uid ?? ''));
    if (!known) return false;
    return known.resourceVersion === live.metadata.resourceVersion || known.content === digestOf(contentOf(live));
  }

  async #examine(
    context: DriftCheck,
    attempt: Attempt,
    { item, live }: CheckedObject,
    entry: InventoryEntry | undefined,
  ): Promise<CheckedObject> {
    const { drift: policy } = context.target.policy;
    if (policy.mode === 'Disabled' || isWhollyIgnored(policy.ignore, item.ref)) return { item, live };
    const object = describe(item.ref);
    if (!isServed(item)) return { item, drift: { object, action: 'Left', detail: 'its kind is no longer served' } };
    if (live && (context.missingOnly || live.metadata.deletionTimestamp || this.#isClean(context, live)))
      return { item, live };

    try {
      const change = await this.#inspect(context, item, entry, live);
      if (change.action === 'none') {
        if (change.live) this.markClean(context, change.live);
        return { item, live: change.live };
      }
      const detail = detailOf(change);
      if (policy.mode === 'Report' || !context.mayRepair(object))
        return { item, live, drift: { object, action: 'Left', detail } };
      if (!live && item.ref.namespace === context.targetNamespace) {
        await ensureNamespace(context.target, attempt, context.targetNamespace);
      }
      const repaired = await commit(context, attempt, change, entry);
      if (repaired.live) this.markClean(context, repaired.live);
      return { item, live: repaired.live, drift: { object, action: 'Repaired', detail } };
    } catch (error) {
      const fault = faultOf(error, item, context.secrets);
      if (!isDefinite(fault)) throw fault;
      const detail = fault.message.replace(object, '').replace(/^:? /, '').replace(/\.$/, '');
      return { item, live, drift: { object, action: 'Refused', detail } };
    }
  }

  async #inspect(
    context: DriftCheck,
    item: ServedObject,
    entry: InventoryEntry | undefined,
    live: KubeObject | undefined,
  ): Promise<Change> {
    try {
      return await planChange(context, item, entry, live);
    } catch (error) {
      if (!hasCode(error, 409)) throw error;
      return readAndPlanChange(context, item, entry);
    }
  }
}

function detailOf({ live, fields }: Change): string {
  if (!live) return 'it was deleted';
  const editor = lastEditor(live);
  return `${listFields(fields)} changed${editor ? `, last edited by ${editor}` : ''}`;
}
