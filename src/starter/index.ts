import { setTimeout as sleep } from 'node:timers/promises';
import { Gauge, type Registry } from 'prom-client';
import { workflowLogField } from '../api/log.js';
import type { StarterHealth } from '../api/starter-health.js';
import type { Watch } from '../kube/watch/watch.js';
import { WorkQueue } from '../kube/watch/work-queue.js';
import { watchAddonMetrics } from './addon-metrics.js';
import { AddonWatcher, type AddonWatcherOptions } from './addons.js';
import { ClusterWatcher, type ClusterWatcherOptions } from './clusters.js';
import { ResyncLimiter } from './resync-limiter.js';
import { watchSetMetrics } from './set-metrics.js';
import { SetWatcher } from './sets.js';
import { Temporal, type TemporalOptions } from './temporal.js';
import { troubleOf } from './trouble.js';

export interface StarterOptions
  extends Omit<AddonWatcherOptions, 'wake' | 'recheck'>, ClusterWatcherOptions, TemporalOptions {
  /** Kept up to date for whoever reports the operator's health. */
  vitals: StarterHealth;
  /** How often every workflow is woken regardless, which also revives one that someone has terminated. */
  resyncMs: number;
  /** Without it, no statuses are watched for metrics. */
  registry?: Registry;
}

const TEMPORAL_POLL = { whenUpMs: 5000, whenDownMs: 1000 };
/** A wake-up for a run that is closing is queued again after this long, until the next run has begun. */
const CLOSING_POLL_MS = 250;

/** Runs until the signal aborts. It only ever says "look again", so any number of starters may run. */
export async function runStarter(options: StarterOptions, signal: AbortSignal): Promise<void> {
  const { log, resyncMs, vitals } = options;
  const temporal = new Temporal(options);
  let up = false;
  let lastAdvice: string | undefined;

  const wakes: WorkQueue = new WorkQueue({
    concurrency: 16,
    debounceMs: 5,
    async work(id) {
      if (!up) throw new Error('Temporal is not ready');
      const slash = id.indexOf('/');
      const ref = { kind: id.slice(0, slash), key: id.slice(slash + 1) };
      if (await temporal.isClosing(ref)) setTimeout(() => wakes.add(id), CLOSING_POLL_MS).unref();
      else await temporal.wake(ref, addons.hasRequest(id) || sets.hasRequest(id) ? 'request' : 'wake');
      vitals.failingWakes.delete(id);
    },
    onError(addon, error, failures) {
      if (!vitals.failingWakes.has(addon)) vitals.failingWakes.set(addon, Date.now());
      if (up && failures === 1)
        log.warn(
          { ...workflowLogField(addon), cause: troubleOf(error).cause },
          'Could not wake a workflow, and will retry.',
        );
    },
  });
  const rounds = new ResyncLimiter((id) => wakes.add(id));
  const wake = (id: string) => {
    rounds.drop(id);
    wakes.add(id);
  };
  const addons = new AddonWatcher({ ...options, wake, recheck: (id) => rounds.add(id) });
  const sets = new SetWatcher({ ...options, wake });
  const ids = () => [...sets.ids(), ...addons.ids()];
  const clusters = new ClusterWatcher(options);
  const metrics = options.registry ? watchMetrics(options, options.registry) : [];

  // A slice at a time, so that a large fleet is not woken all at once.
  const SLICES = 60;
  let tick = 0;
  const resync = setInterval(() => {
    tick = (tick + 1) % SLICES;
    for (const [index, id] of ids().entries()) if (index % SLICES === tick) rounds.add(id);
  }, resyncMs / SLICES);

  while (!signal.aborted) {
    try {
      const unseen = await temporal.prepare();
      if (!up) log.info({}, 'The starter is connected to Temporal.');
      up = true;
      lastAdvice = undefined;
      vitals.temporalDown = undefined;
      if (unseen) for (const id of ids()) rounds.add(id);
    } catch (error) {
      const { cause, advice } = troubleOf(error);
      if (advice !== lastAdvice) log.warn({ cause, advice }, 'The starter is waiting for Temporal.');
      lastAdvice = advice;
      up = false;
      vitals.temporalDown = { since: vitals.temporalDown?.since ?? Date.now(), cause };
    }
    await sleep(up ? TEMPORAL_POLL.whenUpMs : TEMPORAL_POLL.whenDownMs, undefined, { signal }).catch(() => undefined);
  }
  clearInterval(resync);
  for (const part of [addons, sets, clusters, rounds, wakes, ...metrics]) part.stop();
}

function watchMetrics(options: StarterOptions, registry: Registry): Watch[] {
  new Gauge({
    name: 'fitout_failing_wakes',
    help: 'Workflows that this starter is failing to wake.',
    registers: [registry],
    collect() {
      this.set(options.vitals.failingWakes.size);
    },
  });
  return [
    ...watchAddonMetrics(options.kinds, registry, options),
    watchSetMetrics(options.management, registry, options),
  ];
}
