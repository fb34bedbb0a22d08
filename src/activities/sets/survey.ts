import type { EventRecord } from '../../api/activities.js';
import { ADDON_SETS, type AddonSetStatus, type ClusterFailure } from '../../api/addon-set.js';
import { isDefinite } from '../../api/fault.js';
import { workflowIdOf, type AddonRef } from '../../api/names.js';
import type { KubeObject } from '../../api/object.js';
import type { SetPlan, VersionedSetPlan } from '../../api/set-activities.js';
import {
  membersOf,
  planNextStep,
  unplannableStatus,
  withoutUnusedRevisions,
  type SetMetadata,
  type SetRecord,
  type SetStore,
} from '../../fleet/index.js';
import { writeStatus } from '../../kinds/index.js';
import { emitEvent } from '../events.js';
import { hasFinalizer, writeFinalizer } from '../finalizer.js';
import { basisOf, findSet, keyOfSet, storeOf, type SetContext } from './context.js';
import { readPlanInput, type PlanRequest } from './plan-input.js';

/** The phases whose events have the type Warning. */
const WARNING_PHASES = ['Halted', 'RollingBack', 'RolledBack'];

/**
 * Plans a set's next step, stores the rollout's progress, and writes the status and events. It writes no member.
 * Returns null once the set is gone, or has been deleted and has no member left; its records are then deleted too.
 */
export async function surveySet(
  context: SetContext,
  ref: AddonRef,
  notices: EventRecord[],
  refused: ClusterFailure[],
): Promise<VersionedSetPlan | null> {
  const store = storeOf(context, ref);
  const set = await findSet(context, ref);
  // If someone has removed the finalizer, the members stay, and so must the snapshots that they read.
  if (!set || (set.metadata.deletionTimestamp && !hasFinalizer({ object: set }))) return store.trim().then(() => null);
  const sets = { client: context.management, resource: ADDON_SETS };
  await writeFinalizer(sets, set.metadata, true);
  for (const notice of notices) await emitEvent(context, { ref, object: set }, notice);

  const { generation = 0, deletionTimestamp } = set.metadata;
  const setMetadata = { generation, workflowId: workflowIdOf(ref), deleting: deletionTimestamp !== undefined };
  const plan = await planAndRecord(context, ref, setMetadata, { set, store, refused }).catch(
    (error: unknown): SetPlan => {
      if (!isDefinite(error)) throw error;
      return { status: unplannableStatus(setMetadata, error), moves: [] };
    },
  );
  if (!plan) {
    await context.snapshots.deleteAllBut(keyOfSet(ref), new Set());
    await store.trim();
    await writeFinalizer(sets, set.metadata, false);
    return null;
  }
  await reportStatus(context, ref, set, plan.status);
  return { ...plan, basis: basisOf(set, store) };
}

/**
 * Runs the planner until it returns a plan, and stores the record if the rollout has advanced. Returns undefined once a
 * deleted set has no member left.
 *
 * The first try reads from informers, which may lag. Any step that cannot be taken back, such as opening the next wave
 * or removing a cluster's member, is planned again from fresh lists.
 */
async function planAndRecord(
  context: SetContext,
  ref: AddonRef,
  setMetadata: SetMetadata,
  request: Omit<PlanRequest, 'record' | 'fresh'>,
): Promise<SetPlan | undefined> {
  const { set, store } = request;
  const record = await store.read();
  const cached = await readPlanInput(context, { ...request, record, fresh: false });
  const cachedPlan = planNextStep(cached, setMetadata);
  const finished = setMetadata.deleting && membersOf(cached).length === 0;
  // A spec can seem invalid only because a lagging informer lacks a ConfigMap, so that is confirmed before halting.
  const newlyInvalid = cached.invalid && (set.status as Partial<AddonSetStatus> | undefined)?.phase !== 'Halted';
  const reversible =
    'status' in cachedPlan && (setMetadata.deleting || cachedPlan.moves.every(({ type }) => type !== 'remove'));
  if (cached.record === record && reversible && !finished && !newlyInvalid) return cachedPlan;

  let input = await readPlanInput(context, { ...request, record, fresh: true });
  if (setMetadata.deleting && membersOf(input).length === 0) return undefined;
  for (;;) {
    const decision = planNextStep(input, setMetadata);
    if ('record' in decision) {
      input = { ...input, record: decision.record };
    } else {
      if (input.record !== record)
        await saveRecord(context, ref, store, {
          before: record,
          after: withoutUnusedRevisions(input.record, membersOf(input)),
        });
      return decision;
    }
  }
}

/** Stores the record, and then deletes the templates and snapshots of the revisions that it has dropped. */
async function saveRecord(
  context: SetContext,
  ref: AddonRef,
  store: SetStore,
  { before, after }: Record<'before' | 'after', SetRecord>,
): Promise<void> {
  await store.write(after);
  if (Object.keys(before.revisions).every((id) => id in after.revisions)) return;
  await store.trim(after);
  const needed = Object.values(after.revisions).flatMap(({ data }) => Object.values(data));
  await context.snapshots.deleteAllBut(keyOfSet(ref), new Set(needed));
}

/** Writes the status, and publishes an event if the phase, reason, wave or revision has changed. */
async function reportStatus(
  context: SetContext,
  ref: AddonRef,
  set: KubeObject,
  status: AddonSetStatus,
): Promise<void> {
  const stored = set.status as Partial<AddonSetStatus> | undefined;
  await writeStatus(context.management, ADDON_SETS, set, status);
  if ((['phase', 'reason', 'wave', 'revision'] as const).every((field) => stored?.[field] === status[field])) return;
  const type = WARNING_PHASES.includes(status.phase) ? 'Warning' : 'Normal';
  await emitEvent(
    context,
    { ref, object: set },
    { type, reason: status.reason, message: `${status.phase}: ${status.message}` },
  );
}
