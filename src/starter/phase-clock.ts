/** From a second to a day: an install takes seconds, and a rollout may wait hours for an approval. */
export const DURATION_BUCKETS = [1, 2.5, 5, 10, 30, 60, 120, 300, 900, 3600, 4 * 3600, 24 * 3600];

/** What a starter has seen of a resource's phases. A time is absent if it was before the starter looked. */
export interface Seen {
  phase: string;
  phaseSince?: number;
  /** When the change that is under way began. */
  changeSince?: number;
}

export interface Course {
  /** The phases that begin a change. */
  starts: readonly string[];
  ends: readonly string[];
}

export interface Tick {
  seen: Seen;
  /** How long the phase that just ended lasted, and the change that just ended. In seconds. */
  phaseTook?: number;
  changeTook?: number;
}

/** Takes in one sighting. Nothing is timed whose beginning was missed, so a restart skews no histogram. Pure. */
export function tick(before: Seen | undefined, phase: string, { starts, ends }: Course, now: number): Tick {
  if (!before) return { seen: { phase } };
  if (before.phase === phase) return { seen: before };
  const since = (time: number | undefined) => (time === undefined ? undefined : (now - time) / 1000);
  const phaseTook = since(before.phaseSince);
  if (ends.includes(phase))
    return { seen: { phase, phaseSince: now }, phaseTook, changeTook: since(before.changeSince) };
  const changeSince = before.changeSince ?? (starts.includes(phase) ? now : undefined);
  return { seen: { phase, phaseSince: now, changeSince }, phaseTook };
}
