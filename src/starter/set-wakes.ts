// Which changes to a set's Addons wake the set, and how often.
import type { StoredAddon } from '../kinds/dependencies.js';
import { digestOf } from '../kube/json.js';

const PLANNED_CONDITIONS = ['Ready', 'Available', 'Degraded'];
const INTERVAL_MS = 1000;

/**
 * A digest of what the planner reads from an Addon, which is `childOf` in `fleet/children.ts`. It leaves out pod names
 * and counts, the history and the time at which probation ends, which change without changing the plan.
 */
export function memberDigest({ metadata, status = {} }: StoredAddon): string {
  const { uid, generation, deletionTimestamp, labels, annotations } = metadata;
  const { observedGeneration, phase, reason, message, conditions = [], workloads = [] } = status;
  return digestOf({
    metadata: { uid, generation, deletionTimestamp, labels, annotations },
    status: { observedGeneration, phase, reason, message },
    conditions: conditions.filter(({ type }) => PLANNED_CONDITIONS.includes(type)),
    wantsPods: workloads.map(({ desired }) => desired > 0),
    onProbation: 'probationUntil' in status,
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
