import type { Outcome } from '../api/activities.js';
import type { AddonRef } from '../api/names.js';

/** What all activities have in common. */
export type Activity = (subject: AddonRef & { cluster?: string }, ...rest: unknown[]) => Promise<Outcome<unknown>>;

export function wrapActivities(activities: object, wrap: (activity: Activity, name: string) => Activity): object {
  return Object.fromEntries(
    Object.entries(activities as Record<string, Activity>).map(([name, activity]) => [name, wrap(activity, name)]),
  );
}
