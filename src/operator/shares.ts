import { SUPERSEDED, type RemoteActivities } from '../api/activities.js';
import { splitKey } from '../api/names.js';
import { wrapActivities } from './activity-wrapper.js';

/** Whether each activity that takes a slot talks to the addon's target. */
const ON_TARGET: Partial<Record<string, boolean>> = {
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
 * Lets at most `share` activities of one namespace work on one cluster at a time, so that a slow cluster cannot take
 * every slot. One that queued would hold a slot too, so the rest are turned away, and come back after a quiet backoff.
 */
export function withClusterShares(activities: object, share: number): object {
  const running = new Map<string, number>();
  const count = (cluster: string, change: number) => {
    const now = (running.get(cluster) ?? 0) + change;
    if (now > 0) running.set(cluster, now);
    else running.delete(cluster);
  };
  return wrapActivities(activities, (activity, name) => {
    if (!ON_TARGET[name]) return activity;
    return async (addon, ...rest) => {
      const cluster = `${splitKey(addon.key).namespace ?? ''}/${addon.cluster ?? ''}`;
      if ((running.get(cluster) ?? 0) >= share) {
        const message = `The worker already runs ${share} steps on this cluster, so this one waits its turn.`;
        return { fault: { faultClass: 'outage', reason: SUPERSEDED, message } };
      }
      count(cluster, 1);
      try {
        return await activity(addon, ...rest);
      } finally {
        count(cluster, -1);
      }
    };
  });
}
