import type { Outcome } from '../api/activities.js';
import type { AddonRef } from '../api/names.js';

/** The shape that all activities share: the first argument names the resource, and the result is an outcome. */
export type Activity = (ref: AddonRef & { cluster?: string }, ...rest: unknown[]) => Promise<Outcome<unknown>>;

/** Returns the activities under the same names, each passed through `wrap`. */
export function wrapActivities(activities: object, wrap: (activity: Activity, name: string) => Activity): object {
  return Object.fromEntries(
    Object.entries(activities as Record<string, Activity>).map(([name, activity]) => [name, wrap(activity, name)]),
  );
}
