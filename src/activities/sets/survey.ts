import type { EventRecord } from '../../api/activities.js';
import { ADDON_SETS, type AddonSetStatus, type ClusterFailure } from '../../api/addon-set.js';
import { isDefinite } from '../../api/fault.js';
import { workflowIdOf, type AddonRef } from '../../api/names.js';
import type { KubeObject } from '../../api/object.js';
import type { SetPlan, VersionedSetPlan } from '../../api/set-activities.js';
import { childrenOf } from '../../fleet/members.js';
import type { SetRecord } from '../../fleet/model.js';
import { decide } from '../../fleet/plan.js';
import { withoutUnused } from '../../fleet/revision.js';
import { unplannableStatus, type Heading } from '../../fleet/status.js';
import type { SetStore } from '../../fleet/store.js';
import { writeStatus } from '../../kinds/status-writer.js';
import { emitEvent } from '../environment.js';
import { hasFinalizer, writeFinalizer } from '../finalizer.js';
import { basisOf, findSet, keyOfSet, storeOf, type SetEnvironment } from './environment.js';
import { situationOf, type Look } from './situation.js';

const WARNINGS = ['Halted', 'RollingBack', 'RolledBack'];

export async function surveySet(
  env: SetEnvironment,
  ref: AddonRef,
  notices: EventRecord[],
  refused: ClusterFailure[],
): Promise<VersionedSetPlan | null> {
  const store = storeOf(env, ref);
  const set = await findSet(env, ref);
  // A set whose finalizer was taken off leaves its Addons, and the snapshots that they read.
  if (!set || (set.metadata.deletionTimestamp && !hasFinalizer({ object: set }))) return store.trim().then(() => null);
  const sets = { client: env.management, resource: ADDON_SETS };
  await writeFinalizer(sets, set.metadata, true);
  for (const notice of notices) await emitEvent(env, { ref, object: set }, notice);

  const { generation = 0, deletionTimestamp } = set.metadata;
  const heading = { generation, workflowId: workflowIdOf(ref), deleting: deletionTimestamp !== undefined };
  const plan = await settle(env, ref, heading, { set, store, refused }).catch((error: unknown): SetPlan => {
    if (!isDefinite(error)) throw error;
    return { status: unplannableStatus(heading, error), moves: [] };
  });
  if (!plan) {
    await env.snapshots.deleteAllBut(keyOfSet(ref), new Set());
    await store.trim();
    await writeFinalizer(sets, set.metadata, false);
    return null;
  }
  await report(env, ref, set, plan.status);
  return { ...plan, basis: basisOf(set, store) };
}

/**
 * Records each step that the rollout has made, until there is a plan. What cannot be taken back, such as opening the
 * next wave or letting a cluster go, is decided again from fresh lists. `undefined` once a deleted set has no Addon left.
 */
async function settle(
  env: SetEnvironment,
  ref: AddonRef,
  heading: Heading,
  look: Omit<Look, 'record' | 'fresh'>,
): Promise<SetPlan | undefined> {
  const { set, store } = look;
  const record = await store.read();
  const lagging = await situationOf(env, { ...look, record, fresh: false });
  const guess = decide(lagging, heading);
  const finished = heading.deleting && childrenOf(lagging).length === 0;
  // A missing ConfigMap is news that a lagging mirror could have made up.
  const alarming = lagging.invalid && (set.status as Partial<AddonSetStatus> | undefined)?.phase !== 'Halted';
  const harmless = 'status' in guess && (heading.deleting || guess.moves.every(({ type }) => type !== 'remove'));
  if (lagging.record === record && harmless && !finished && !alarming) return guess;

  let input = await situationOf(env, { ...look, record, fresh: true });
  if (heading.deleting && childrenOf(input).length === 0) return undefined;
  for (;;) {
    const decision = decide(input, heading);
    if ('record' in decision) {
      input = { ...input, record: decision.record };
    } else {
      if (input.record !== record)
        await save(env, ref, store, { before: record, after: withoutUnused(input.record, childrenOf(input)) });
      return decision;
    }
  }
}

async function save(
  env: SetEnvironment,
  ref: AddonRef,
  store: SetStore,
  { before, after }: Record<'before' | 'after', SetRecord>,
): Promise<void> {
  await store.write(after);
  if (Object.keys(before.revisions).every((id) => id in after.revisions)) return;
  await store.trim(after);
  const needed = Object.values(after.revisions).flatMap(({ data }) => Object.values(data));
  await env.snapshots.deleteAllBut(keyOfSet(ref), new Set(needed));
}

async function report(env: SetEnvironment, ref: AddonRef, set: KubeObject, status: AddonSetStatus): Promise<void> {
  const stored = set.status as Partial<AddonSetStatus> | undefined;
  await writeStatus(env.management, ADDON_SETS, set, status);
  if ((['phase', 'reason', 'wave', 'revision'] as const).every((field) => stored?.[field] === status[field])) return;
  const type = WARNINGS.includes(status.phase) ? 'Warning' : 'Normal';
  await emitEvent(
    env,
    { ref, object: set },
    { type, reason: status.reason, message: `${status.phase}: ${status.message}` },
  );
}
