import type { Clock } from './complaints.js';
import type { OperatorStatus } from './resource.js';
import type { View } from './roll-up.js';

/** After a start, statuses still describe the last release until the workflows have looked at their inputs again. */
const SETTLE_MS = 30_000;
/** Longer than a rolling update. A starter that is still here by then has outlived its successor. */
const YIELD_MS = 5 * 60_000;

/** Decides which release a starter works towards while starters of two releases run side by side. */
export class Release {
  #announced = false;
  #yieldingSince?: number;
  #connectedSince?: number;

  constructor(private readonly own: string | undefined) {}

  /** A starter announces its release once. If another is announced after that, it is a newer starter's. */
  next(stored: OperatorStatus, connected: boolean, { now, patience }: Clock): View['release'] {
    if (this.own === undefined) return undefined;
    const announced = stored.extension?.release;
    this.#connectedSince = connected ? (this.#connectedSince ?? now) : undefined;
    this.#announced ||= announced === this.own;
    if (this.#announced && announced !== undefined && announced !== this.own) {
      this.#yieldingSince ??= now;
      if (now - this.#yieldingSince < YIELD_MS) return { version: announced, mayPublish: false };
    } else {
      this.#yieldingSince = undefined;
    }
    const settled = this.#connectedSince !== undefined && now - this.#connectedSince >= Math.min(SETTLE_MS, patience);
    return { version: this.own, mayPublish: settled };
  }
}
