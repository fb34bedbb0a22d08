import { LRUCache } from 'lru-cache';
import type { Drift } from '../../api/activities.js';
import { isDefinite } from '../../api/fault.js';
import { describe, idOf, type KubeObject } from '../../api/object.js';
import { hasCode } from '../../kube/errors.js';
import { faultFromApiError } from '../../kube/faults.js';
import { digestOf } from '../../kube/json.js';
import { pathOf } from '../../kube/paths.js';
import { entriesById, type Attempt, type InventoryEntry, type Ledger } from '../../records/index.js';
import type { DesiredObject } from '../objects/desired.js';
import { contentOf, listFields } from '../objects/difference.js';
import { isObjectIgnored } from '../objects/ignore.js';
import { inStages } from '../objects/order.js';
import { lastEditor } from '../objects/ownership.js';
import { planChange, type ApplyContext, type PlannedChange, type ServedObject } from '../objects/plan-change.js';
import { faultForObject, isServed, readAndPlanChange } from '../objects/preflight.js';
import { writeWithRetry } from '../objects/stages.js';
import { ensureNamespace } from '../objects/write.js';
import { mapConcurrently, type ApplyTarget } from '../target.js';

export interface DriftCheck extends ApplyContext {
  /** From `desiredDigestOf`. */
  desiredDigest: string;
  /**
   * While a change is half applied, a changed object may be that change's own write. So only missing objects are drift.
   */
  missingOnly: boolean;
  mayRepair(object: string): boolean;
}

/** Identifies what objects are compared with: the revision's manifests and the ignore rules. */
export function desiredDigestOf(target: ApplyTarget, { shelves }: Ledger, revision: number, keepCrds: boolean): string {
  return digestOf([target.owner, shelves[revision]?.content, target.policy.drift.ignore, keepCrds]);
}

export interface CheckedObject {
  desired: DesiredObject;
  live?: KubeObject;
  drift?: Drift;
  /**
   * Why the object cannot be read, if its conversion webhook is down. That makes the addon unhealthy. Any other failed
   * read fails the whole check.
   */
  unreadable?: string;
}

/**
 * Finds and repairs drift. It remembers the objects that it found clean, so one that has not changed needs no dry run.
 */
export class DriftDetector {
  readonly #clean = new LRUCache<string, { resourceVersion?: string; content: string }>({ max: 100_000 });

  async check(context: DriftCheck, attempt: Attempt, objects: DesiredObject[]): Promise<CheckedObject[]> {
    const entries = entriesById(attempt.ledger);
    const read = await mapConcurrently(objects, async (desired): Promise<CheckedObject> => {
      if (!isServed(desired)) return { desired };
      try {
        return { desired, live: await context.target.client.get(pathOf(desired.resource, desired.ref)) };
      } catch (error) {
        if (!hasCode(error, 500) || !error.status.message?.includes('conversion webhook'))
          throw faultForObject(error, desired, context.secrets);
        return { desired, unreadable: faultFromApiError(error, desired.ref, context.secrets).message };
      }
    });
    const results = read.filter(({ unreadable }) => unreadable);
    for (const stage of inStages(
      read.filter(({ unreadable }) => !unreadable),
      ({ desired }) => desired.ref,
    )) {
      results.push(
        ...(await mapConcurrently(stage, (object) =>
          this.#repairIfDrifted(context, attempt, object, entries.get(idOf(object.desired.ref))),
        )),
      );
    }
    return results;
  }

  /**
   * Remembers that the object has no drift. An apply's result is clean even if a webhook would mutate it differently
   * next time.
   */
  markClean({ desiredDigest }: Pick<DriftCheck, 'desiredDigest'>, live: KubeObject): void {
    const { uid = '', resourceVersion } = live.metadata;
    this.#clean.set(desiredDigest + uid, { resourceVersion, content: digestOf(contentOf(live)) });
  }

  #isClean({ desiredDigest }: DriftCheck, live: KubeObject): boolean {
    const known = this.#clean.get(desiredDigest + (live.metadata.uid ?? ''));
    if (!known) return false;
    return known.resourceVersion === live.metadata.resourceVersion || known.content === digestOf(contentOf(live));
  }

  async #repairIfDrifted(
    context: DriftCheck,
    attempt: Attempt,
    { desired, live }: CheckedObject,
    entry: InventoryEntry | undefined,
  ): Promise<CheckedObject> {
    const { drift: policy } = context.target.policy;
    if (policy.mode === 'Disabled' || isObjectIgnored(policy.ignore, desired.ref)) return { desired, live };
    const object = describe(desired.ref);
    if (!isServed(desired))
      return { desired, drift: { object, action: 'Left', detail: 'its kind is no longer served' } };
    if (live && (context.missingOnly || live.metadata.deletionTimestamp || this.#isClean(context, live)))
      return { desired, live };

    try {
      const change = await this.#planRepair(context, desired, entry, live);
      if (change.action === 'none') {
        if (change.live) this.markClean(context, change.live);
        return { desired, live: change.live };
      }
      const detail = detailOf(change);
      if (policy.mode === 'Report' || !context.mayRepair(object))
        return { desired, live, drift: { object, action: 'Left', detail } };
      if (!live && desired.ref.namespace === context.targetNamespace) {
        await ensureNamespace(context.target, attempt, context.targetNamespace);
      }
      const repaired = await writeWithRetry(context, attempt, change, entry);
      if (repaired.live) this.markClean(context, repaired.live);
      return { desired, live: repaired.live, drift: { object, action: 'Repaired', detail } };
    } catch (error) {
      const fault = faultForObject(error, desired, context.secrets);
      if (!isDefinite(fault)) throw fault;
      const detail = fault.message.replace(object, '').replace(/^:? /, '').replace(/\.$/, '');
      return { desired, live, drift: { object, action: 'Refused', detail } };
    }
  }

  async #planRepair(
    context: DriftCheck,
    desired: ServedObject,
    entry: InventoryEntry | undefined,
    live: KubeObject | undefined,
  ): Promise<PlannedChange> {
    try {
      return await planChange(context, desired, entry, live);
    } catch (error) {
      if (!hasCode(error, 409)) throw error;
      return readAndPlanChange(context, desired, entry);
    }
  }
}

function detailOf({ live, fields }: PlannedChange): string {
  if (!live) return 'it was deleted';
  const editor = lastEditor(live);
  return `${listFields(fields)} changed${editor ? `, last edited by ${editor}` : ''}`;
}
