import { ADDONS } from '../../api/addon.js';
import type { ClusterFailure } from '../../api/addon-set.js';
import { isDefinite } from '../../api/fault.js';
import { FIELD_MANAGER, WAVE_LABEL, type AddonRef } from '../../api/names.js';
import type { KubeObject } from '../../api/object.js';
import type { Move } from '../../api/set-activities.js';
import { mapConcurrently } from '../../apply/target.js';
import { childSpec } from '../../fleet/child-spec.js';
import { childOf, nextStamp, setOf, specDigestOf, stampedAddon } from '../../fleet/children.js';
import type { SetRecord } from '../../fleet/model.js';
import type { SetKey } from '../../fleet/snapshots.js';
import type { SetStore } from '../../fleet/store.js';
import { ignoring, retryingConflicts } from '../../kube/errors.js';
import { rethrowAsFault } from '../../kube/faults.js';
import { pathOf } from '../../kube/paths.js';
import { superseded } from '../../records/attempt.js';
import { basisOf, findSet, keyOfSet, storeOf, type SetEnvironment } from './environment.js';

interface Mover {
  env: SetEnvironment;
  key: SetKey;
  store: SetStore;
  record: SetRecord;
}

/** Each move is one write that carries its own stamp, so a crash leaves every cluster either moved or not. */
export async function moveClusters(
  env: SetEnvironment,
  ref: AddonRef,
  { basis, moves }: { basis: string; moves: Move[] },
  signal: AbortSignal,
): Promise<ClusterFailure[]> {
  const store = storeOf(env, ref);
  const [set, record] = await Promise.all([findSet(env, ref), store.read()]);
  if (!set || basisOf(set, store) !== basis) throw superseded('the set or its rollout has changed');
  const key = keyOfSet(ref);
  const refused = await mapConcurrently(moves, async (move) => {
    signal.throwIfAborted();
    const about = { kind: ADDONS.kind, namespace: key.namespace, name: move.addon };
    try {
      await retryingConflicts(() => make({ env, key, store, record }, move)).catch(rethrowAsFault(about));
      return [];
    } catch (error) {
      if (!isDefinite(error)) throw error;
      return [{ cluster: move.cluster, reason: error.reason, message: error.message }];
    }
  });
  return refused.flat();
}

async function make(mover: Mover, move: Move): Promise<void> {
  const { env, key } = mover;
  const path = pathOf(ADDONS, { namespace: key.namespace, name: move.addon });
  const live = await env.management.get(path);
  if (live) env.addons.put(live);
  if (live && setOf(live) !== key.name) return;
  if ('revision' in move) return write(mover, move, live);
  if (!live) return;

  const { uid, resourceVersion } = live.metadata;
  if (move.type === 'relabel') {
    env.addons.put(await env.management.patch(path, { metadata: { uid, labels: { [WAVE_LABEL]: move.wave } } }));
    return;
  }
  // The policy is in place before the deletion that it governs.
  if (move.orphan)
    await env.management
      .patch(path, { metadata: { resourceVersion }, spec: { deletionPolicy: 'Orphan' } })
      .catch(ignoring(404));
  const deleted = await env.management
    .request({ method: 'DELETE', path, body: { preconditions: { uid } } })
    .catch(ignoring(404));
  if (deleted?.kind === ADDONS.kind) env.addons.put(deleted);
}

async function write(
  { env, key, store, record }: Mover,
  move: Extract<Move, { revision: string }>,
  live: KubeObject | undefined,
): Promise<void> {
  const { rollout, revisions } = record;
  const stored = revisions[move.revision];
  const template = stored && (await store.template(stored.template));
  const cluster = (await env.targetClusters.read(key.namespace)).get(move.cluster);
  const child = live && childOf(live);
  if (!rollout || !stored || !template || !cluster || child?.deleting) return;
  if (child ? move.type === 'join' : move.type === 'return') return;

  const spec = childSpec(template, stored, key.name, cluster);
  const stamp = nextStamp(move, child, { revisions, rollout }, Date.now());
  const done = (['revision', 'rollout', 'attempt'] as const).every((field) => child?.stamp?.[field] === stamp[field]);
  if (done && child?.specDigest === specDigestOf(spec)) return;
  // A failed Addon would otherwise stay failed if only a policy, such as its health timeout, has changed.
  const body = stampedAddon(key, move, { spec, stamp, retry: child?.standing === 'failed' }, live);
  const path = pathOf(ADDONS, live ? body.metadata : { namespace: key.namespace });
  env.addons.put(
    await env.management.request({ method: live ? 'PUT' : 'POST', path, query: { fieldManager: FIELD_MANAGER }, body }),
  );
}
