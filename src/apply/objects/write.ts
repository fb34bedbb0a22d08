import { setTimeout as sleep } from 'node:timers/promises';
import { refusal } from '../../api/fault.js';
import { FIELD_MANAGER } from '../../api/names.js';
import { describe, groupKindOf, type KubeObject } from '../../api/object.js';
import { hasCode, ignoring } from '../../kube/errors.js';
import { rethrowAsFault } from '../../kube/faults.js';
import { NAMESPACES, pathOf } from '../../kube/paths.js';
import type { Attempt } from '../../records/attempt.js';
import type { ApplyTarget } from '../target.js';
import type { ApplyContext, Change } from './change.js';
import { awaitEstablished } from './crds.js';
import { CRD } from './order.js';
import { deleteObject, serverSideApply } from './requests.js';

const VANISH_TIMEOUT_MS = 20_000;

/** Makes one change, and returns the object as it then is. A 409 means that it changed since it was inspected. */
export async function write(
  { target }: ApplyContext,
  attempt: Attempt,
  change: Change,
): Promise<KubeObject | undefined> {
  const { resource, ref } = change.item;
  const written = change.action === 'none' ? change.live : await send(target, attempt, change);
  return written && groupKindOf(ref) === CRD ? awaitEstablished(target, resource, written) : written;
}

async function send(target: ApplyTarget, attempt: Attempt, change: Change): Promise<KubeObject> {
  const { item, action, live, managedFields, fieldManager } = change;
  let { object } = change;
  await attempt.guard();
  if (live && action === 'recreate') {
    await deleteObject(target, item.resource, live);
    await awaitGone(target, change, live);
    await attempt.guard();
  } else if (live && managedFields) {
    const metadata = { resourceVersion: live.metadata.resourceVersion, managedFields };
    const { resourceVersion } = (await target.client.patch(pathOf(item.resource, item.ref), { metadata })).metadata;
    if (object.metadata.resourceVersion) object = { ...object, metadata: { ...object.metadata, resourceVersion } };
  }
  // An apply that creates ignores the version, and one that finds an object fails on it. So if another addon has
  // created the object since it was inspected, it is not taken from that addon.
  if (action !== 'update') object = { ...object, metadata: { ...object.metadata, resourceVersion: '1' } };
  return serverSideApply(target, item.resource, object, { fieldManager });
}

async function awaitGone({ client }: ApplyTarget, { item }: Change, old: KubeObject): Promise<void> {
  const deadline = Date.now() + VANISH_TIMEOUT_MS;
  while ((await client.get(pathOf(item.resource, item.ref)))?.metadata.uid === old.metadata.uid) {
    if (Date.now() > deadline) {
      throw refusal('RecreateBlocked', `${describe(item.ref)} was deleted to be made again, but a finalizer holds it.`);
    }
    await sleep(200);
  }
}

/** The target namespace is made if it is missing, but not owned: it is never labelled, repaired or removed. */
export async function ensureNamespace({ client }: ApplyTarget, attempt: Attempt, name: string): Promise<void> {
  try {
    await client.request({ path: pathOf(NAMESPACES, { name }) });
  } catch (error) {
    // An identity that may not read it can still use it.
    if (hasCode(error, 403)) return;
    if (!hasCode(error, 404)) return rethrowAsFault({ kind: 'Namespace', name })(error);
    await attempt.guard();
    const body = { apiVersion: 'v1', kind: 'Namespace', metadata: { name } };
    await client
      .request({ method: 'POST', path: pathOf(NAMESPACES), query: { fieldManager: FIELD_MANAGER }, body })
      .catch(ignoring(409))
      .catch(rethrowAsFault({ kind: 'Namespace', name }));
  }
}
