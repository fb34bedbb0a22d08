import { refusal } from '../../api/fault.js';
import { OWNER_LABEL } from '../../api/names.js';
import { describe, groupKindOf, isRecord, type KubeObject } from '../../api/object.js';
import { HOOK_ANNOTATION } from '../../api/source.js';
import { jobOutcome } from '../../health/rules/jobs.js';
import { ignoring } from '../../kube/errors.js';
import { rethrowAsFault } from '../../kube/faults.js';
import { pathOf } from '../../kube/paths.js';
import type { Attempt } from '../../records/attempt.js';
import type { HookAttempt, HookOutcome, HookRecord } from '../../records/hook-runs.js';
import type { ServedObject } from '../objects/change.js';
import { awaitEstablished } from '../objects/crds.js';
import type { DesiredObject } from '../objects/desired.js';
import { isProtected } from '../objects/keep.js';
import { CRD, JOB } from '../objects/order.js';
import { deleteObject, serverSideApply } from '../objects/requests.js';
import type { ApplyTarget } from '../target.js';
import { deletePolicyOf } from './selection.js';

/** `OWNER/TOKEN`. A hook has no owner label: as under Helm, it is not watched, repaired, pruned or uninstalled. */
const RUN_ANNOTATION = 'fitout.dev/hook-run';

export function isOwnHook({ owner }: ApplyTarget, { metadata }: KubeObject): boolean {
  return metadata.annotations?.[RUN_ANNOTATION]?.startsWith(`${owner}/`) ?? false;
}

/** Any other hook has succeeded as soon as it exists. */
export function runsToCompletion(object: Pick<KubeObject, 'apiVersion' | 'kind'>): boolean {
  return [JOB, 'Pod'].includes(groupKindOf(object));
}

export function outcomeOfHook(live: KubeObject): HookOutcome | undefined {
  if (!runsToCompletion(live)) return 'Succeeded';
  const ended = live.kind === 'Pod' && isRecord(live.status) ? live.status.phase : jobOutcome(live);
  if (ended === 'Failed') return 'Failed';
  return ended === 'Complete' || ended === 'Succeeded' ? 'Succeeded' : undefined;
}

export function ttlOf({ ref, object: { spec } }: DesiredObject): number | undefined {
  const ttl = groupKindOf(ref) === JOB && isRecord(spec) ? spec.ttlSecondsAfterFinished : undefined;
  return typeof ttl === 'number' ? ttl : undefined;
}

/** This round's object, created if need be. `undefined` while an earlier one of its name is still being deleted. */
export async function ensureHook(
  target: ApplyTarget,
  attempt: Attempt,
  item: ServedObject,
  token: string,
): Promise<KubeObject | undefined> {
  const { resource, ref, object } = item;
  const path = pathOf(resource, ref);
  const live = await target.client.get(path);
  if (live && isOfRound(target, live, token)) return established(target, item, live);
  if (live) {
    assertReplaceable(target, item, live);
    // Helm would delete a hook's claim or namespace too, and the data with it.
    if (runsToCompletion(live) || (deletePolicyOf(object).beforeCreation && !isProtected(live))) {
      await attempt.guard();
      if (!live.metadata.deletionTimestamp) await deleteObject(target, resource, live);
      if (await target.client.get(path)) return undefined;
    }
  }
  const { [OWNER_LABEL]: owner, ...labels } = object.metadata.labels ?? {};
  const annotations = { ...object.metadata.annotations, [RUN_ANNOTATION]: `${target.owner}/${token}` };
  const held = ttlOf(item) !== undefined && {
    spec: { ...(object.spec as object), ttlSecondsAfterFinished: undefined },
  };
  await attempt.guard();
  const created = await serverSideApply(target, resource, {
    ...object,
    ...held,
    metadata: { ...object.metadata, labels, annotations },
  });
  return established(target, item, created);
}

/** Carries out the delete policies, last hook first. With `abandoned`, it also stops what is still running. */
export async function cleanUp(
  target: ApplyTarget,
  attempt: Attempt,
  { token, hooks }: HookAttempt,
  abandoned = false,
): Promise<void> {
  const clean = async (record: HookRecord) => {
    const resource = await target.discovery.findAnyVersion(record);
    const live = resource && (await target.client.get(pathOf(resource, record)));
    if (!live || !isOfRound(target, live, token)) return;
    const outcome = record.outcome ?? outcomeOfHook(live);
    const doomed = (abandoned && !outcomeOfHook(live)) || (outcome !== undefined && record.deleteOn.includes(outcome));
    await attempt.guard();
    // Helm never deletes a CRD.
    if (doomed && groupKindOf(live) !== CRD) await deleteObject(target, resource, live);
    else if (record.ttl !== undefined) {
      const patch = { spec: { ttlSecondsAfterFinished: record.ttl } };
      await target.client.patch(pathOf(resource, record), patch).catch(ignoring(404));
    }
  };
  for (const record of hooks.toReversed()) await clean(record).catch(rethrowAsFault(record));
}

function isOfRound({ owner }: ApplyTarget, live: KubeObject, token: string): boolean {
  return live.metadata.annotations?.[RUN_ANNOTATION] === `${owner}/${token}`;
}

function established(target: ApplyTarget, { ref, resource }: ServedObject, live: KubeObject): Promise<KubeObject> {
  return groupKindOf(ref) === CRD ? awaitEstablished(target, resource, live) : Promise.resolve(live);
}

/** Helm replaces whatever has a hook's name. Here that must be a hook itself, or the addon's own object. */
function assertReplaceable({ owner, policy }: ApplyTarget, { ref }: ServedObject, { metadata }: KubeObject): void {
  const holder = metadata.labels?.[OWNER_LABEL];
  if (holder !== undefined && holder !== owner) {
    throw refusal('OwnershipConflict', `${describe(ref)} is a hook of this chart, but belongs to the addon ${holder}.`);
  }
  if (holder === undefined && metadata.annotations?.[HOOK_ANNOTATION] === undefined && policy.adoption !== 'Always') {
    const advice = 'Delete it, or set spec.adoption to Always';
    throw refusal('AdoptionRefused', `${describe(ref)} exists and is no hook, but a hook would replace it. ${advice}.`);
  }
}
