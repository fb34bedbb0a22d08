// The rules for kinds that report their health in conditions.

import { conditionOf, conditionsOf, hasStaleStatus } from '../fields.js';
import { failing, healthy, unobserved, waiting, type Rule } from '../object-health.js';
import { quoteCondition } from '../wording.js';

/**
 * The rule for kinds without one of their own. It reads the conditions that most controllers share: Stalled,
 * Reconciling, and Ready or Available. An object without them is healthy, because many kinds never get a status.
 */
export const judgeByConvention: Rule = (live) => {
  const conditions = conditionsOf(live);
  const current = conditions.filter(({ stale }) => !stale);
  if (hasStaleStatus(live) || (conditions.length > 0 && current.length === 0)) return unobserved();

  const findTrue = (type: string) =>
    current.find((condition) => condition.type === type && condition.status === 'True');
  const stalled = findTrue('Stalled');
  if (stalled) return failing('Stalled', quoteCondition(stalled));
  const reconciling = findTrue('Reconciling');
  if (reconciling) return waiting(quoteCondition(reconciling));

  const summary = conditionOf(live, 'Ready') ?? conditionOf(live, 'Available');
  if (summary?.stale) return unobserved();
  return !summary || summary.status === 'True' ? healthy() : waiting(quoteCondition(summary));
};

export const judgeCrd: Rule = (live) => {
  const names = conditionOf(live, 'NamesAccepted');
  if (names?.status === 'False') return failing('NamesNotAccepted', quoteCondition(names));
  const established = conditionOf(live, 'Established');
  if (established?.status === 'True') return healthy();
  if (established?.status === 'False' && established.reason !== 'Installing') {
    return failing('NotEstablished', quoteCondition(established));
  }
  return waiting('it is not established yet');
};

/**
 * An unavailable APIService is waiting, never failing. It is unavailable whenever its pods are starting, so the result
 * on their workload says whether something is wrong.
 */
export const judgeApiService: Rule = (live) => {
  const available = conditionOf(live, 'Available');
  if (available?.status === 'True') return healthy();
  // The condition's message is left out, because it quotes the last address and error, which change at every try.
  return waiting(available ? quoteCondition({ ...available, message: '' }) : 'it is not available yet');
};

/** A HorizontalPodAutoscaler is always healthy. If it cannot scale, the result's note says so. */
export const judgeAutoscaler: Rule = (live) => {
  const obstacle = conditionsOf(live).find(
    ({ type, status }) => ['AbleToScale', 'ScalingActive'].includes(type) && status === 'False',
  );
  return healthy(obstacle && quoteCondition({ ...obstacle, message: '' }));
};
