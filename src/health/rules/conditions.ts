// The rules for kinds that report their health in conditions.

import { conditionOf, conditionsOf, hasStaleStatus } from '../fields.js';
import { failing, healthy, unobserved, waiting, type Rule } from '../verdict.js';
import { quoteCondition } from '../wording.js';

/** The conventions that most controllers share. Many kinds never get a status, so silence is healthy. */
export const judgeByConvention: Rule = (live) => {
  const conditions = conditionsOf(live);
  const fresh = conditions.filter(({ stale }) => !stale);
  if (hasStaleStatus(live) || (conditions.length > 0 && fresh.length === 0)) return unobserved();

  const raised = (type: string) => fresh.find((condition) => condition.type === type && condition.status === 'True');
  const stalled = raised('Stalled');
  if (stalled) return failing('Stalled', quoteCondition(stalled));
  const reconciling = raised('Reconciling');
  if (reconciling) return waiting(quoteCondition(reconciling));

  const summary = conditionOf(live, 'Ready') ?? conditionOf(live, 'Available');
  if (summary?.stale) return unobserved();
  return !summary || summary.status === 'True' ? healthy() : waiting(quoteCondition(summary));
};

export const judgeDefinition: Rule = (live) => {
  const names = conditionOf(live, 'NamesAccepted');
  if (names?.status === 'False') return failing('NamesNotAccepted', quoteCondition(names));
  const established = conditionOf(live, 'Established');
  if (established?.status === 'True') return healthy();
  if (established?.status === 'False' && established.reason !== 'Installing') {
    return failing('NotEstablished', quoteCondition(established));
  }
  return waiting('it is not established yet');
};

/** It is unavailable whenever its pods are starting, so they decide whether that is a failure. */
export const judgeApiService: Rule = (live) => {
  const available = conditionOf(live, 'Available');
  if (available?.status === 'True') return healthy();
  // A failed discovery check quotes whichever address and error it met last.
  return waiting(available ? quoteCondition({ ...available, message: '' }) : 'it is not available yet');
};

export const noteAutoscaler: Rule = (live) => {
  const obstacle = conditionsOf(live).find(
    ({ type, status }) => ['AbleToScale', 'ScalingActive'].includes(type) && status === 'False',
  );
  return healthy(obstacle && quoteCondition({ ...obstacle, message: '' }));
};
