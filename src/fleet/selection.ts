import { LAST_WAVE, type AddonSetSpec, type LabelSelector, type Wave } from '../api/addon-set.js';

export function matches(
  { matchLabels = {}, matchExpressions = [] }: LabelSelector,
  labels: Record<string, string>,
): boolean {
  const valueOf = (key: string) => (Object.hasOwn(labels, key) ? labels[key] : undefined);
  return (
    Object.entries(matchLabels).every(([key, value]) => valueOf(key) === value) &&
    matchExpressions.every(({ key, operator, values = [] }) => {
      const value = valueOf(key);
      const holds = value !== undefined && (operator.endsWith('In') ? values.includes(value) : true);
      return holds === (operator === 'In' || operator === 'Exists');
    })
  );
}

/** The declared waves, and then the one for every other cluster. */
export function wavesOf({ rollout }: AddonSetSpec): Wave[] {
  return [...rollout.waves, { name: LAST_WAVE, selector: {}, maxConcurrent: 10, soak: '0s', approval: false }];
}

export function budgetOf({ rollout: { maxFailures } }: AddonSetSpec, clusters: number): number {
  return typeof maxFailures === 'number' ? maxFailures : Math.floor((parseInt(maxFailures) * clusters) / 100);
}
