import { stampConditions } from '../api/conditions.js';
import type { KubeObject } from '../api/object.js';
import type { Condition } from '../api/status.js';
import type { KubeClient } from '../kube/client.js';
import { digestOf } from '../kube/json.js';
import { pathOf, type Resource } from '../kube/paths.js';

/**
 * Replaces the status of one of Fitout's own resources, unless it is the same already. The patch tests the uid, so it
 * cannot write to a new resource of the same name.
 */
export async function writeStatus(
  client: KubeClient,
  resource: Resource,
  object: KubeObject,
  status: { conditions: Condition[] },
): Promise<KubeObject> {
  const stored = object.status as { conditions?: Condition[] } | undefined;
  const value = { ...status, conditions: stampConditions(status.conditions, stored?.conditions, new Date()) };
  if (digestOf(value) === digestOf(stored)) return object;
  return client.request({
    method: 'PATCH',
    path: `${pathOf(resource, object.metadata)}/status`,
    contentType: 'application/json-patch+json',
    body: [
      { op: 'test', path: '/metadata/uid', value: object.metadata.uid },
      { op: 'add', path: '/status', value },
    ],
  });
}
