import { setTimeout as sleep } from 'node:timers/promises';
import { refOf, type KubeObject } from '../api/object.js';
import type { KubeClient } from '../kube/client.js';
import { Discovery } from '../kube/discovery.js';
import { rethrowAsFault } from '../kube/faults.js';
import { pathOf } from '../kube/paths.js';

const DISCOVERY_TIMEOUT_MS = 30_000;

/** Applies objects in order with server-side apply. It waits for each kind to be served, since its CRD may be new. */
export async function applyObjects(client: KubeClient, objects: KubeObject[]): Promise<void> {
  const discovery = new Discovery(client);
  for (const object of objects) {
    const deadline = Date.now() + DISCOVERY_TIMEOUT_MS;
    let resource;
    while (!(resource = await discovery.find(object))) {
      if (Date.now() > deadline)
        throw new Error(`${client.name} does not serve ${object.kind} in ${object.apiVersion}`);
      await sleep(50);
    }
    await client
      .request({
        method: 'PATCH',
        path: pathOf(resource, object.metadata),
        query: { fieldManager: 'sandbox', force: true, fieldValidation: 'Strict' },
        contentType: 'application/apply-patch+yaml',
        body: object,
      })
      .catch(rethrowAsFault(refOf(object)));
  }
}
