import type { Problem } from '../../api/fault.js';
import type { StarterHealth } from '../../api/starter-health.js';
import { isDegradedFor, type Complaint, type OperatorStatus } from './resource.js';

/** How long a complaint outlasts the starter that made it. It is renewed half-way. */
const LIFE_MS = 60_000;

/** What one starter knows of itself. */
export interface Self {
  id: string;
  vitals: StarterHealth;
  addonsUnreadable?: { since: number; cause: string };
}

export interface Clock {
  now: number;
  /** How long a trouble must last to count, in milliseconds. */
  patience: number;
}

/** The complaint that stands: another starter's while it lives, or else this one's own. Pure. */
export function complaintOf(self: Self, stored: OperatorStatus, { now, patience }: Clock): Complaint | undefined {
  const standing = stored.extension?.complaint;
  const left = standing ? Date.parse(standing.until) - now : 0;
  if (standing && standing.starter !== self.id && left > 0 && left <= 2 * LIFE_MS) return standing;

  // A restart resets this starter's clock, and must not clear a trouble that is still there.
  const trouble = troublesOf(self).find(
    ({ since, reason }) => now - since >= patience || isDegradedFor(stored, reason),
  );
  if (!trouble) return undefined;
  const until =
    standing?.starter === self.id && left > LIFE_MS / 2 ? standing.until : new Date(now + LIFE_MS).toISOString();
  return { starter: self.id, reason: trouble.reason, message: trouble.message, until };
}

/** Whatever is wrong now, however briefly, with the root cause first. */
export function troublesOf({ vitals, addonsUnreadable }: Self): (Problem & { since: number })[] {
  const { temporalDown, failingWakes } = vitals;
  const troubles = [];
  if (temporalDown) {
    const message = `A starter cannot reach Temporal, so addons are neither changed nor repaired: ${temporalDown.cause.slice(0, 300)}`;
    troubles.push({ reason: 'TemporalUnreachable', message, since: temporalDown.since });
  }
  if (addonsUnreadable) {
    const message = `A starter cannot read the Addons: ${addonsUnreadable.cause}`;
    troubles.push({ reason: 'AddonsUnreadable', message, since: addonsUnreadable.since });
  }
  const [oldest] = [...failingWakes].sort(([, a], [, b]) => a - b);
  if (oldest) {
    const message = `A starter keeps failing to wake workflows, ${oldest[0]} the longest. Its log gives the cause.`;
    troubles.push({ reason: 'SyncsFailing', message, since: oldest[1] });
  }
  return troubles;
}
