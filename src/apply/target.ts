import pLimit from 'p-limit';
import type { AddonSpec } from '../api/addon.js';
import { outage } from '../api/fault.js';
import type { KubeClient } from '../kube/client.js';
import type { Connection } from '../kube/connections.js';
import { hasCode } from '../kube/errors.js';
import { rethrowAsFault } from '../kube/faults.js';
import { NAMESPACES, pathOf } from '../kube/paths.js';

/** One addon's place on one cluster, and the policies that hold there. */
export interface ApplyTarget extends Connection {
  /** The value of its owner label. */
  owner: string;
  policy: Pick<AddonSpec, 'adoption' | 'drift' | 'upgrade' | 'health'>;
}

/** What tells a cluster from one that was rebuilt under its name. `undefined` if this identity may not read it. */
export async function readClusterUid(client: KubeClient): Promise<string | undefined> {
  const name = 'kube-system';
  try {
    return (await client.request({ path: pathOf(NAMESPACES, { name }) })).metadata.uid;
  } catch (error) {
    if (hasCode(error, 403)) return undefined;
    // Whatever says this would say the same of every object, and they would all seem to be gone.
    if (hasCode(error, 404))
      throw outage('ClusterUnreachable', `Cannot reach ${client.name}: it has no ${name} namespace.`);
    return rethrowAsFault({ kind: 'Namespace', name })(error);
  }
}

const REQUESTS_AT_ONCE = 8;

/**
 * Works through the items a few at a time. After a failure it starts no more, waits for those under way so that no
 * write outlives the call, and throws the failure of the earliest item.
 */
export async function mapConcurrently<T, R>(items: T[], work: (item: T) => Promise<R>): Promise<R[]> {
  const limit = pLimit(REQUESTS_AT_ONCE);
  let failure: { error: unknown } | undefined;
  const run = async (item: T) => {
    if (failure) throw failure.error;
    return work(item).catch((error: unknown) => {
      failure ??= { error };
      throw error;
    });
  };
  const results = await Promise.allSettled(items.map((item) => limit(run, item)));
  return results.map((result) => {
    if (result.status === 'rejected') throw result.reason;
    return result.value;
  });
}
