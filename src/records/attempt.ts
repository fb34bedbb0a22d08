import { SUPERSEDED } from '../api/activities.js';
import { outage, type Fault } from '../api/fault.js';
import type { Ledger } from './ledger.js';
import type { Records } from './secrets.js';

/** How old the last sight of the ledger may be when a write to the target begins. */
const LEASE_MS = 2000;

export function superseded(why: string): Fault {
  return outage(SUPERSEDED, `The step was out of date: ${why}.`);
}

/**
 * One try at changing a target. Temporal may start another while a worker that it has given up on is still going, so
 * the first change takes a new epoch in the ledger, and an attempt that finds a newer epoch there stops.
 */
export class Attempt {
  #ledger: Ledger;
  #claimed = false;
  #seenAt = Date.now();
  #looking?: Promise<void>;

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

  async update(change: (ledger: Ledger) => Ledger): Promise<void> {
    this.signal.throwIfAborted();
    const { uid, epoch } = this.#ledger;
    this.#ledger = await this.records.updateLedger(uid, (stored) => {
      if (stored.epoch !== epoch) throw superseded('another attempt has begun');
      return { ...change(stored), epoch: this.#claimed ? epoch : epoch + 1 };
    });
    this.#claimed = true;
    this.#seenAt = Date.now();
  }

  /** Call before each write to the target. */
  async guard(): Promise<void> {
    this.signal.throwIfAborted();
    if (this.#claimed && Date.now() - this.#seenAt < LEASE_MS) return;
    this.#looking ??= this.#look().finally(() => (this.#looking = undefined));
    await this.#looking;
  }

  async #look(): Promise<void> {
    if (!this.#claimed) return this.update((ledger) => ledger);
    const { epoch } = await this.records.readLedger(this.#ledger.uid);
    if (epoch !== this.#ledger.epoch) throw superseded('another attempt has begun');
    this.#seenAt = Date.now();
  }
}
