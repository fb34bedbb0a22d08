import { Counter, Gauge, Histogram, type Registry } from 'prom-client';
import { keyOf, workflowIdOf } from '../api/names.js';
import type { KubeObject } from '../api/object.js';
import { PHASES, type AddonStatus } from '../api/status.js';
import type { Kind } from '../kinds/kind.js';
import { pathOf } from '../kube/paths.js';
import { byKey, loggedWatch, type Watch, type WatchSettings } from '../kube/watch/watch.js';
import { DURATION_BUCKETS, tick, type Seen } from './phase-clock.js';

/** The phase of a resource that no worker has reported on. */
const UNKNOWN = 'Unknown';
const COURSE = { starts: ['Initializing', 'Upgrading'], ends: ['Running', 'Failed', 'InvalidConfig', 'Terminating'] };

interface Row {
  kind: string;
  cluster: string;
  seen: Seen;
  installed: boolean;
  retryCount: number;
  problems: string[];
}

/** Metrics from the addons' statuses. Only an addon with a problem has series of its own. */
export function watchAddonMetrics(kinds: Kind[], registry: Registry, settings: WatchSettings): Watch[] {
  const rows = new Map<string, Row>();
  const names = kinds.map(({ name }) => name);
  registerGauges(registry, names, rows);
  const record = recorderOf(registry, names);

  return kinds.map((kind) =>
    loggedWatch(kind.client, settings, {
      path: pathOf(kind.resource),
      ...byKey(({ metadata }) => workflowIdOf({ kind: kind.name, key: keyOf(metadata) }), {
        set: (id, object) => rows.set(id, record(rows.get(id), kind, object)),
        delete: (id) => rows.delete(id),
      }),
    }),
  );
}

function registerGauges(registry: Registry, kinds: string[], rows: Map<string, Row>): void {
  new Gauge({
    name: 'fitout_addons',
    help: 'Addons in each phase.',
    labelNames: ['kind', 'phase'],
    registers: [registry],
    collect() {
      for (const kind of kinds) for (const phase of [...PHASES, UNKNOWN]) this.set({ kind, phase }, 0);
      for (const { kind, seen } of rows.values()) this.inc({ kind, phase: seen.phase });
    },
  });
  new Gauge({
    name: 'fitout_addon_problem',
    help: '1 for each problem that an addon has. Healthy addons have no series.',
    labelNames: ['addon', 'target_cluster', 'problem'],
    registers: [registry],
    collect() {
      this.reset();
      for (const [addon, { cluster, problems }] of rows)
        for (const problem of problems) this.set({ addon, target_cluster: cluster, problem }, 1);
    },
  });
}

function recorderOf(registry: Registry, kinds: string[]) {
  const timed = { registers: [registry], buckets: DURATION_BUCKETS };
  const phases = new Histogram({
    name: 'fitout_addon_phase_duration_seconds',
    help: 'How long addons stayed in a phase, counted when they leave it.',
    labelNames: ['kind', 'phase'],
    ...timed,
  });
  const changes = new Histogram({
    name: 'fitout_addon_change_duration_seconds',
    help: 'How long installs and upgrades took, by the phase that they ended in.',
    labelNames: ['kind', 'change', 'result'],
    ...timed,
  });
  const retries = new Counter({
    name: 'fitout_addon_retries_total',
    help: 'Retries that refusals have cost.',
    labelNames: ['kind'],
    registers: [registry],
  });
  // Prometheus sees no increase in a series that is born with a count.
  for (const kind of kinds) {
    retries.inc({ kind }, 0);
    for (const change of ['install', 'upgrade'])
      for (const result of ['Running', 'Failed']) changes.zero({ kind, change, result });
  }

  return (before: Row | undefined, adapter: Kind, object: KubeObject): Row => {
    const kind = adapter.name;
    const { spec, namespace } = adapter.interpret(object);
    const status = (object.status ?? {}) as Partial<AddonStatus>;
    const { retryCount = 0 } = status;
    const phase = PHASES.find((known) => known === status.phase) ?? UNKNOWN;
    const { seen, phaseTook, changeTook } = tick(before?.seen, phase, COURSE, Date.now());
    if (before) {
      const change = before.installed ? 'upgrade' : 'install';
      if (phaseTook !== undefined) phases.observe({ kind, phase: before.seen.phase }, phaseTook);
      if (changeTook !== undefined) changes.observe({ kind, change, result: phase }, changeTook);
      retries.inc({ kind }, Math.max(retryCount - before.retryCount, 0));
    }
    return {
      kind,
      cluster: spec.cluster ? keyOf({ namespace, name: spec.cluster }) : '(management)',
      seen,
      installed: Boolean(status.version),
      retryCount,
      problems: spec.suspend ? [] : problemsOf(status),
    };
  };
}

/** Of Unreachable, Failed and NotReady only the first that holds is given, so that one cause raises one alert. */
function problemsOf({ phase, reason, conditions }: Partial<AddonStatus>): string[] {
  if (reason === 'ClusterUnreachable') return ['Unreachable'];
  const holds = (wanted: string) => conditions?.some(({ type, status }) => type === wanted && status === 'True');
  const drifted = holds('Drifted') ? ['Drifted'] : [];
  if (phase === 'Failed' || phase === 'InvalidConfig') return ['Failed', ...drifted];
  // Some kinds report a phase and no conditions.
  const ready = holds('Ready') ?? phase === 'Running';
  return [...(holds('Degraded') ? ['Degraded'] : ready ? [] : ['NotReady']), ...drifted];
}
