import { collectDefaultMetrics, Gauge, type Registry } from 'prom-client';
import type { Readiness } from '../readiness.js';

export function registerProcessMetrics(registry: Registry, readiness: Readiness): void {
  collectDefaultMetrics({ register: registry });
  // These are gauges named like counters, which Prometheus's linter rejects. Each has a twin without the suffix.
  for (const what of ['handles', 'requests', 'resources']) registry.removeSingleMetric(`nodejs_active_${what}_total`);
  new Gauge({
    name: 'fitout_ready',
    help: 'Whether each check of /readyz passes.',
    labelNames: ['check'],
    registers: [registry],
    collect() {
      for (const { name, ok } of readiness.results()) this.set({ check: name }, Number(ok));
    },
  });
}
