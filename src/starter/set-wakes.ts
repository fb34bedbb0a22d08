// Which changes to a set's Addons wake the set, and how often.
import { childOf } from '../fleet/children.js';
import { isReady, type StoredAddon } from '../kinds/dependencies.js';
import { digestOf } from '../kube/json.js';

const PLANNED_CONDITIONS = ['Ready', 'Available', 'Degraded'];
const INTERVAL_MS = 1000;

/**
 * A digest of what the planner reads from an Addon, which is `childOf` in `fleet/children.ts`. It leaves out pod names
 * and counts, the history, the time at which probation ends, and a Ready Addon's message, which repeats that time.
 */
export function memberDigest(addon: StoredAddon): string {
  const { metadata, status = {} } = addon;
  const { uid, generation, deletionTimestamp, labels, annotations } = metadata;
  const { observedGeneration, phase, reason, conditions = [], workloads = [] } = status;
  const { probation, degraded } = childOf(addon);
  return digestOf({
    metadata: { uid, generation, deletionTimestamp, labels, annotations },
    status: { observedGeneration, phase, reason, probation, degraded },
    message: isReady(addon) ? undefined : status.message,
    conditions: conditions
      .filter(({ type }) => PLANNED_CONDITIONS.includes(type))
      .map((condition) => [condition.type, condition.status]),
    wantsPods: workloads.map(({ desired }) => desired > 0),
  });
}

/** Passes a set's first wake-up on at once, and merges those that follow into one a second. */
export class WakeThrottle {
  readonly #recent = new Map<string, { timer: NodeJS.Timeout; again: boolean }>();

  constructor(private readonly wake: (id: string) => void) {}

  add(id: string): void {
    const recent = this.#recent.get(id);
    if (recent) {
      recent.again = true;
      return;
    }
    this.#recent.set(id, { timer: setTimeout(() => this.#expire(id), INTERVAL_MS), again: false });
    this.wake(id);
  }

  stop(): void {
    for (const { timer } of this.#recent.values()) clearTimeout(timer);
  }

  #expire(id: string): void {
    const again = this.#recent.get(id)?.again;
    this.#recent.delete(id);
    if (again) this.add(id);
  }
}
