import { Counter, Histogram, type Registry } from 'prom-client';
import type { CheckResult, RemoteActivities } from '../../api/activities.js';
import { wrapActivities } from '../activity-wrapper.js';

const CHECKS: string[] = ['checkHealth', 'checkUp'] satisfies (keyof RemoteActivities)[];

/** Counts and times the activities. No label names an addon, and reasons are a fixed vocabulary. */
export function withMetrics(activities: object, registry: Registry): object {
  const registers = [registry];
  const durations = new Histogram({
    name: 'fitout_activity_duration_seconds',
    help: 'How long activities took, whatever their outcome.',
    labelNames: ['activity'],
    buckets: [0.01, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300],
    registers,
  });
  const faults = new Counter({
    name: 'fitout_activity_faults_total',
    help: 'Activities that ended in a fault, by its class (invalid, refusal or outage) and reason.',
    labelNames: ['activity', 'class', 'reason'],
    registers,
  });
  const drift = new Counter({
    name: 'fitout_drift_total',
    help: 'Drifted objects that health checks found, by what was done about them.',
    labelNames: ['action'],
    registers,
  });
  for (const action of ['Repaired', 'Refused', 'Left']) drift.inc({ action }, 0);

  return wrapActivities(activities, (activity, name) => async (...args) => {
    const stop = durations.startTimer({ activity: name });
    const outcome = await activity(...args).finally(stop);
    if ('fault' in outcome)
      faults.inc({ activity: name, class: outcome.fault.faultClass, reason: outcome.fault.reason });
    else if (CHECKS.includes(name))
      for (const { action } of (outcome.value as CheckResult).drift) drift.inc({ action });
    return outcome;
  });
}
