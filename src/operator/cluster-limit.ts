import { SUPERSEDED, type RemoteActivities } from '../api/activities.js';
import { splitKey } from '../api/names.js';
import { wrapActivities } from './activity-wrapper.js';

/** Whether each of an addon's remote activities makes requests to its target cluster. */
const USES_TARGET: Partial<Record<string, boolean>> = {
  editSpec: false,
  applyInputs: true,
  restoreRevision: true,
  checkHealth: true,
  checkUp: true,
  prune: true,
  withdraw: true,
  uninstall: true,
} satisfies Record<keyof RemoteActivities, boolean>;

/**
 * Lets at most `limit` activities of one namespace work on one cluster at a time, so that a slow cluster cannot take
 * all the worker's slots. Further ones are not queued, because a queued activity would hold a slot too. They return a
 * Superseded outage, which the workflow retries after a backoff without reporting it.
 */
export function withClusterLimit(activities: object, limit: number): object {
  const running = new Map<string, number>();
  const adjust = (cluster: string, change: number) => {
    const count = (running.get(cluster) ?? 0) + change;
    if (count > 0) running.set(cluster, count);
    else running.delete(cluster);
  };
  return wrapActivities(activities, (activity, name) => {
    if (!USES_TARGET[name]) return activity;
    return async (addon, ...rest) => {
      const cluster = `${splitKey(addon.key).namespace ?? ''}/${addon.cluster ?? ''}`;
      if ((running.get(cluster) ?? 0) >= limit) {
        const message = `The worker already runs ${limit} steps on this cluster, so this one waits its turn.`;
        return { fault: { faultClass: 'outage', reason: SUPERSEDED, message } };
      }
      adjust(cluster, 1);
      try {
        return await activity(addon, ...rest);
      } finally {
        adjust(cluster, -1);
      }
    };
  });
}
