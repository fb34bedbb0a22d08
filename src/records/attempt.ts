import { SUPERSEDED } from '../api/activities.js';
import { outage, type Fault } from '../api/fault.js';
import type { Ledger } from './ledger.js';
import type { Records } from './secrets.js';

/** A write to the target may begin only if the ledger's epoch was verified within this time. */
const LEASE_MS = 2000;

/** Stops a step whose task is out of date. The workflow then reads the addon and decides again. */
export function superseded(why: string): Fault {
  return outage(SUPERSEDED, `The step was out of date: ${why}.`);
}

/**
 * One run of an activity that may change the target, with fencing. Temporal may start a second run while a worker that
 * it has given up on is still writing. So a run raises the ledger's epoch before its first change, and stops once it
 * finds that someone else has raised it again.
 */
export class Attempt {
  #ledger: Ledger;
  #claimed = false;
  #verifiedAt = Date.now();
  #verifying?: Promise<void>;

  constructor(
    readonly records: Records,
    ledger: Ledger,
    private readonly signal: AbortSignal,
  ) {
    this.#ledger = ledger;
  }

  get ledger(): Ledger {
    return this.#ledger;
  }

  /** Writes a change to the ledger. It throws `superseded` if another attempt has begun. */
  async update(change: (ledger: Ledger) => Ledger): Promise<void> {
    this.signal.throwIfAborted();
    const { uid, epoch } = this.#ledger;
    this.#ledger = await this.records.updateLedger(uid, (stored) => {
      if (stored.epoch !== epoch) throw superseded('another attempt has begun');
      return { ...change(stored), epoch: this.#claimed ? epoch : epoch + 1 };
    });
    this.#claimed = true;
    this.#verifiedAt = Date.now();
  }

  /**
   * Call this before each write to the target. It throws if the activity was cancelled or another attempt has begun.
   */
  async checkFence(): Promise<void> {
    this.signal.throwIfAborted();
    if (this.#claimed && Date.now() - this.#verifiedAt < LEASE_MS) return;
    this.#verifying ??= this.#verifyEpoch().finally(() => (this.#verifying = undefined));
    await this.#verifying;
  }

  async #verifyEpoch(): Promise<void> {
    if (!this.#claimed) return this.update((ledger) => ledger);
    const { epoch } = await this.records.readLedger(this.#ledger.uid);
    if (epoch !== this.#ledger.epoch) throw superseded('another attempt has begun');
    this.#verifiedAt = Date.now();
  }
}
