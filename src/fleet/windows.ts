import { Cron } from 'croner';
import type { Window } from '../api/addon-set.js';
import { parseDuration } from '../api/duration.js';
import { invalid } from '../api/fault.js';

/** `now` if a window is open or there are none, and otherwise when the next one opens. Throws an `invalid` fault. */
export function nextOpening(windows: Window[], now: number): number {
  const openings = windows.map(({ schedule, duration, timeZone }, index) => {
    const refuse = (field: string, why: string) =>
      invalid('InvalidSpec', `spec.rollout.windows[${index}].${field} ${why}.`);
    try {
      new Intl.DateTimeFormat('en', { timeZone });
    } catch {
      throw refuse('timeZone', 'is not an IANA time zone, such as Europe/Berlin');
    }
    let opening;
    try {
      if (schedule.trim().split(/\s+/).length !== 5) throw new SyntaxError();
      opening = new Cron(schedule, { timezone: timeZone }).nextRun(new Date(now - parseDuration(duration)));
    } catch {
      throw refuse('schedule', 'is not a cron expression of five fields, such as "0 2 * * 1-5"');
    }
    if (!opening) throw refuse('schedule', 'never opens');
    return Math.max(opening.getTime(), now);
  });
  return openings.length > 0 ? Math.min(...openings) : now;
}
