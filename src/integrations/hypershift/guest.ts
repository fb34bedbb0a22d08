import { invalid } from '../../api/fault.js';
import type { IntegrationContext } from '../../kinds/index.js';
import type { KubeClient } from '../../kube/client.js';
import { hasCode, ignoring } from '../../kube/errors.js';
import { rethrowAsFault } from '../../kube/faults.js';
import { digestOf } from '../../kube/json.js';
import { pathOf, type Resource } from '../../kube/paths.js';
import { readerOf } from '../../kube/reader.js';
import { STORAGES, withEntries, type Storage } from './storage.js';
import type { Subscribe } from './subscriptions.js';

const KEY = { name: 'cluster' };

/** A connection to a guest cluster, and its Storage object as last read. */
export interface Guest {
  /** The Storage's name in error messages. */
  name: string;
  client: KubeClient;
  storage: Storage;
}

/**
 * Reads the guest's credentials and Storage, and subscribes to both. Throws an `invalid` fault if either is missing.
 */
export async function readGuest(
  context: IntegrationContext & { subscribe: Subscribe },
  cluster: string,
): Promise<Guest> {
  const { management, clusters, namespace, subscribe } = context;
  const reader = readerOf(management);
  const get = <T>(resource: Resource, key: { namespace?: string; name: string }) => {
    subscribe(clusters.connections.management(), resource, key);
    return reader.get<T>(resource, key);
  };
  const target = await clusters.find({ namespace, name: cluster }, { ...reader, get });
  subscribe(target, STORAGES, KEY);
  const name = `Storage "${KEY.name}" on guest ${cluster}`;
  const storage = await readerOf(target.client).get<Storage>(STORAGES, KEY);
  if (!storage) throw invalid('StorageNotFound', `${name} does not exist.`);
  return { name, client: target.client, storage };
}

/** Updates the Storage's status if it differs. It uses compare-and-swap, because other controllers share its lists. */
export async function writeGuestStatus(
  { client, storage }: Guest,
  change: Parameters<typeof withEntries>[1],
): Promise<void> {
  const { conditions = [], generations = [] } = storage.status ?? {};
  const status = withEntries({ conditions, generations }, change, new Date());
  if (digestOf(status) === digestOf({ conditions, generations })) return;
  const metadata = { resourceVersion: storage.metadata.resourceVersion };
  await client
    .patch(`${pathOf(STORAGES, KEY)}/status`, { metadata, status })
    .catch(ignoring(404))
    .catch((error: unknown) => {
      if (hasCode(error, 409)) throw error;
      rethrowAsFault({ kind: STORAGES.kind, ...KEY })(error);
    });
}
