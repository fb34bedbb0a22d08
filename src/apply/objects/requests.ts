import { FIELD_MANAGER } from '../../api/names.js';
import type { KubeObject } from '../../api/object.js';
import { ignoring } from '../../kube/errors.js';
import { pathOf, type Resource } from '../../kube/paths.js';
import type { ApplyTarget } from '../target.js';

export function serverSideApply(
  { client }: ApplyTarget,
  resource: Resource,
  object: KubeObject,
  { dryRun = false, fieldManager = FIELD_MANAGER }: { dryRun?: boolean; fieldManager?: string } = {},
): Promise<KubeObject> {
  return client.request({
    method: 'PATCH',
    path: pathOf(resource, object.metadata),
    query: { fieldManager, force: true, fieldValidation: 'Strict', dryRun: dryRun ? 'All' : undefined },
    contentType: 'application/apply-patch+yaml',
    body: object,
  });
}

/** Has the server validate the object as if it were new. Validation comes before the check that the name is free. */
export async function validateAsNew({ client }: ApplyTarget, resource: Resource, object: KubeObject): Promise<void> {
  const path = pathOf(resource, { namespace: object.metadata.namespace });
  const query = { dryRun: 'All', fieldValidation: 'Strict' };
  await client.request({ method: 'POST', path, query, body: object }).catch(ignoring(409));
}

/**
 * Deletes the object with this uid, and never a later one of its name. The garbage collector deletes its dependents.
 */
export async function deleteObject(
  { client }: ApplyTarget,
  resource: Resource,
  { metadata }: KubeObject,
): Promise<void> {
  const body = { preconditions: { uid: metadata.uid }, propagationPolicy: 'Background' };
  await client.request({ method: 'DELETE', path: pathOf(resource, metadata), body }).catch(ignoring(404, 409));
}
