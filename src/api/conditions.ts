import type { Condition } from './status.js';

/** Gives each condition its `lastTransitionTime`, which changes only when the condition's status does. */
export function stampConditions(next: Condition[], previous: Condition[] | undefined, now: Date): Condition[] {
  const stamp = now.toISOString().replace(/\.\d+Z$/, 'Z');
  return next.map((condition) => {
    const same = previous?.find(({ type, status }) => type === condition.type && status === condition.status);
    return { ...condition, lastTransitionTime: same?.lastTransitionTime ?? stamp };
  });
}

export function isTrue(conditions: Condition[] | undefined, type: string): boolean {
  return conditions?.some((condition) => condition.type === type && condition.status === 'True') ?? false;
}
