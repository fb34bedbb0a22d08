import { setTimeout as sleep } from 'node:timers/promises';
import { refusal } from '../api/fault.js';
import { FIELD_MANAGER } from '../api/names.js';
import { describe, groupKindOf, type KubeObject } from '../api/object.js';
import { hasCode, ignoring } from '../kube/errors.js';
import { explained } from '../kube/explain.js';
import { NAMESPACES, pathOf } from '../kube/paths.js';
import type { Attempt } from './attempt.js';
import { awaitEstablished } from './definitions.js';
import type { Change, Inspection } from './inspect.js';
import { CRD } from './order.js';
import { deleteObject, serverSideApply } from './requests.js';
import type { Site } from './site.js';

const VANISH_TIMEOUT_MS = 20_000;

/** Makes one change, and returns the object as it then is. A 409 means that it changed since it was inspected. */
export async function write({ site }: Inspection, attempt: Attempt, change: Change): Promise<KubeObject | undefined> {
  const { resource, ref } = change.item;
  const written = change.action === 'none' ? change.live : await send(site, attempt, change);
  return written && groupKindOf(ref) === CRD ? awaitEstablished(site, resource, written) : written;
}

async function send(site: Site, attempt: Attempt, change: Change): Promise<KubeObject> {
  const { item, action, live, managedFields, fieldManager } = change;
  let { object } = change;
  await attempt.guard();
  if (live && action === 'recreate') {
    await deleteObject(site, item.resource, live);
    await awaitGone(site, change, live);
    await attempt.guard();
  } else if (live && managedFields) {
    const metadata = { resourceVersion: live.metadata.resourceVersion, managedFields };
    const { resourceVersion } = (await site.client.patch(pathOf(item.resource, item.ref), { metadata })).metadata;
    if (object.metadata.resourceVersion) object = { ...object, metadata: { ...object.metadata, resourceVersion } };
  }
  // An apply that creates ignores the version, and one that finds an object fails on it. So if another addon has
  // created the object since it was inspected, it is not taken from that addon.
  if (action !== 'update') object = { ...object, metadata: { ...object.metadata, resourceVersion: '1' } };
  return serverSideApply(site, item.resource, object, { fieldManager });
}

async function awaitGone({ client }: Site, { item }: Change, old: KubeObject): Promise<void> {
  const deadline = Date.now() + VANISH_TIMEOUT_MS;
  while ((await client.get(pathOf(item.resource, item.ref)))?.metadata.uid === old.metadata.uid) {
    if (Date.now() > deadline) {
      throw refusal('RecreateBlocked', `${describe(item.ref)} was deleted to be made again, but a finalizer holds it.`);
    }
    await sleep(200);
  }
}

/** The target namespace is made if it is missing, but not owned: it is never labelled, repaired or removed. */
export async function ensureNamespace({ client }: Site, attempt: Attempt, name: string): Promise<void> {
  try {
    await client.request({ path: pathOf(NAMESPACES, { name }) });
  } catch (error) {
    // An identity that may not read it can still use it.
    if (hasCode(error, 403)) return;
    if (!hasCode(error, 404)) return explained({ kind: 'Namespace', name })(error);
    await attempt.guard();
    const body = { apiVersion: 'v1', kind: 'Namespace', metadata: { name } };
    await client
      .request({ method: 'POST', path: pathOf(NAMESPACES), query: { fieldManager: FIELD_MANAGER }, body })
      .catch(ignoring(409))
      .catch(explained({ kind: 'Namespace', name }));
  }
}
