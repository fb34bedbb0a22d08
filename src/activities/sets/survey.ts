import type { Notice } from '../../api/activities.js';
import { ADDON_SETS, type AddonSetStatus, type ClusterFailure } from '../../api/addon-set.js';
import { Fault } from '../../api/fault.js';
import { UNINSTALL_FINALIZER, workflowIdOf, type AddonRef } from '../../api/names.js';
import type { KubeObject } from '../../api/object.js';
import type { Plan, Survey } from '../../api/set-activities.js';
import type { SetRecord } from '../../fleet/model.js';
import { childrenOf, decide } from '../../fleet/plan.js';
import { withoutUnused } from '../../fleet/revision.js';
import type { SetStore } from '../../fleet/store.js';
import { writeStatus } from '../../kinds/status-writer.js';
import { publishEvent } from '../../kube/events.js';
import { pathOf } from '../../kube/paths.js';
import { basisOf, findSet, keyOfSet, storeOf, type SetEnvironment } from './environment.js';
import { situationOf, type Look } from './situation.js';

const WARNINGS = ['Halted', 'RollingBack', 'RolledBack'];

export async function surveySet(
  env: SetEnvironment,
  ref: AddonRef,
  notices: Notice[],
  refused: ClusterFailure[],
): Promise<Survey | null> {
  const store = storeOf(env, ref);
  const set = await findSet(env, ref);
  const { finalizers = [], deletionTimestamp } = set?.metadata ?? {};
  const guarded = finalizers.includes(UNINSTALL_FINALIZER);
  // A set whose finalizer was taken off leaves its Addons, and the snapshots that they read.
  if (!set || (deletionTimestamp && !guarded)) return store.trim().then(() => null);
  if (!guarded) await setFinalizers(env, set, [...finalizers, UNINSTALL_FINALIZER]);
  for (const notice of notices) await announce(env, ref, set, notice);

  const plan = await settle(env, ref, { set, store, refused }).catch((error: unknown) => {
    if (!(error instanceof Fault) || error.faultClass === 'outage') throw error;
    return unplannable(ref, set, error);
  });
  if (!plan) {
    await env.snapshots.deleteAllBut(keyOfSet(ref), new Set());
    await store.trim();
    await setFinalizers(
      env,
      set,
      finalizers.filter((name) => name !== UNINSTALL_FINALIZER),
    );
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
  look: Omit<Look, 'record' | 'fresh'>,
): Promise<Plan | undefined> {
  const { set, store } = look;
  const { generation = 0, deletionTimestamp } = set.metadata;
  const heading = { generation, workflowId: workflowIdOf(ref), deleting: deletionTimestamp !== undefined };
  const record = await store.read();
  const lagging = await situationOf(env, { ...look, record, fresh: false });
  const guess = decide(lagging, heading);
  const finished = heading.deleting && childrenOf(lagging).length === 0;
  // A missing ConfigMap is news that a lagging mirror could have made up.
  const alarming = lagging.invalid && (set.status as Partial<AddonSetStatus> | undefined)?.phase !== 'Halted';
  const harmless = 'status' in guess && (heading.deleting || guess.moves.every(({ type }) => type !== 'remove'));
  if (lagging.record === record && harmless && !finished && !alarming) return guess;

  let situation = await situationOf(env, { ...look, record, fresh: true });
  if (heading.deleting && childrenOf(situation).length === 0) return undefined;
  for (;;) {
    const decision = decide(situation, heading);
    if ('record' in decision) {
      situation = { ...situation, record: decision.record };
    } else {
      if (situation.record !== record)
        await save(env, ref, store, { before: record, after: withoutUnused(situation.record, childrenOf(situation)) });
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

/** For a spec or a record that cannot be read. Nothing is written but the status. */
function unplannable(ref: AddonRef, set: KubeObject, { reason, message }: Fault): Plan {
  const observedGeneration = set.metadata.generation ?? 0;
  const conditions = Object.entries({ Ready: 'False', Progressing: 'False', Stalled: 'True' } as const).map(
    ([type, status]) => ({
      type,
      status,
      reason,
      message,
      observedGeneration,
    }),
  );
  const status = {
    reason,
    message,
    observedGeneration,
    workflowId: workflowIdOf(ref),
    waves: [],
    failures: [],
    conditions,
  };
  return { status: { phase: 'Halted', ...status }, moves: [] };
}

async function report(env: SetEnvironment, ref: AddonRef, set: KubeObject, status: AddonSetStatus): Promise<void> {
  const stored = set.status as Partial<AddonSetStatus> | undefined;
  await writeStatus(env.home, ADDON_SETS, set, status);
  if ((['phase', 'reason', 'wave', 'revision'] as const).every((field) => stored?.[field] === status[field])) return;
  const type = WARNINGS.includes(status.phase) ? 'Warning' : 'Normal';
  await announce(env, ref, set, {
    type,
    reason: status.reason,
    message: `${status.phase}: ${status.message}`,
    at: Date.now(),
  });
}

async function announce({ home, log }: SetEnvironment, ref: AddonRef, set: KubeObject, notice: Notice): Promise<void> {
  const fields = { addonSet: workflowIdOf(ref), reason: notice.reason };
  log[notice.type === 'Warning' ? 'warn' : 'info'](fields, notice.message);
  await publishEvent(home, set, notice).catch((error: unknown) =>
    log.debug({ ...fields, err: error }, 'The event could not be published.'),
  );
}

async function setFinalizers({ home }: SetEnvironment, { metadata }: KubeObject, finalizers: string[]): Promise<void> {
  await home.patch(pathOf(ADDON_SETS, metadata), {
    metadata: { resourceVersion: metadata.resourceVersion, finalizers },
  });
}
