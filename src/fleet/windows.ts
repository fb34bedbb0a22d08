import { Cron } from 'croner';
import type { Window } from '../api/addon-set.js';
import { parseDuration } from '../api/duration.js';
import { invalid } from '../api/fault.js';

/**
 * Returns when the next maintenance window opens, or `now` if one is open or there are none. Throws an `invalid` fault
 * for a bad schedule or time zone.
 */
export function nextOpening(windows: Window[], now: number): number {
  const openings = windows.map(({ schedule, duration, timeZone }, index) => {
    const invalidField = (field: string, why: string) =>
      invalid('InvalidSpec', `spec.rollout.windows[${index}].${field} ${why}.`);
    try {
      new Intl.DateTimeFormat('en', { timeZone });
    } catch {
      throw invalidField('timeZone', 'is not an IANA time zone, such as Europe/Berlin');
    }
    let opening;
    try {
      if (schedule.trim().split(/\s+/).length !== 5) throw new SyntaxError();
      // Searching from one duration ago finds a window that is still open.
      opening = new Cron(schedule, { timezone: timeZone }).nextRun(new Date(now - parseDuration(duration)));
    } catch {
      throw invalidField('schedule', 'is not a cron expression of five fields, such as "0 2 * * 1-5"');
    }
    if (!opening) throw invalidField('schedule', 'never opens');
    return Math.max(opening.getTime(), now);
  });
  return openings.length > 0 ? Math.min(...openings) : now;
}
