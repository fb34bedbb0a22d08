import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseDuration } from '../../api/duration.js';
import { GROUP } from '../../api/names.js';
import type { StarterHealth } from '../../api/starter-health.js';
import type { IntegrationContext } from '../../kinds/index.js';
import { hasCode, ignoring } from '../../kube/errors.js';
import { digestOf } from '../../kube/json.js';
import { pathOf } from '../../kube/paths.js';
import { Operands, type Operand } from './operands.js';
import { CLUSTER_OPERATORS, type ClusterOperator } from './resource.js';
import { rollUp } from './roll-up.js';
import { ReleaseTracker } from './starters.js';

/** This setting is an annotation on the ClusterOperator, so that all starters use the same value. */
const DEGRADED_AFTER_ANNOTATION = `${GROUP}/degraded-after`;
const DEFAULT_DEGRADED_AFTER = '2m';
/** The reporter polls, because conditions change as time passes even without an event. An idle poll is one read. */
const POLL_MS = 2000;

export interface ReporterOptions extends IntegrationContext {
  name: string;
  starterHealth: StarterHealth;
  release?: string;
  ownVersion: string;
}

/** Keeps one ClusterOperator's status up to date. Several may run: each writes only changes, by compare-and-swap. */
export class Reporter {
  readonly #id = randomUUID();
  readonly #release: ReleaseTracker;
  #operands?: Operands;
  /** The resource version that this reporter last wrote, or found correct. */
  #syncedVersion?: string;
  /** The last line logged on each topic. */
  readonly #lastLogged = new Map<string, string>();

  constructor(private readonly options: ReporterOptions) {
    this.#release = new ReleaseTracker(options.release);
  }

  async run(signal: AbortSignal): Promise<void> {
    const management = this.options.management.with({ signal });
    const stopped = () => signal.aborted;
    while (!stopped()) {
      try {
        await this.#sync(management);
      } catch (error) {
        if (!stopped() && !hasCode(error, 409)) {
          this.#logChange('sync', 'warn', `Could not report to the ClusterOperator, and will retry: ${String(error)}`);
        }
      }
      await sleep(POLL_MS, undefined, { signal }).catch(() => undefined);
    }
    this.#operands?.stop();
  }

  async #sync(management: ReporterOptions['management']): Promise<void> {
    const { name, clusters } = this.options;
    let object = await management.get<ClusterOperator>(pathOf(CLUSTER_OPERATORS, { name }));
    if (!object && (await clusters.connections.management().discovery.find(CLUSTER_OPERATORS))) {
      // The API server ignores the status of an object that is being created, so the status is written afterwards.
      const body = {
        apiVersion: CLUSTER_OPERATORS.apiVersion,
        kind: CLUSTER_OPERATORS.kind,
        metadata: { name },
        spec: {},
      };
      object = await management.request({ method: 'POST', path: pathOf(CLUSTER_OPERATORS), body }).catch(ignoring(404));
    }
    if (!object) {
      this.#logChange('sync', 'info', 'Waiting for the cluster to serve ClusterOperators.');
      return;
    }
    await this.#report(management, object);
    this.#logChange('sync', 'info', 'Reporting to the ClusterOperator.');
  }

  async #report(management: ReporterOptions['management'], object: ClusterOperator): Promise<void> {
    const { namespace, starterHealth, ownVersion } = this.options;
    const operands = (this.#operands ??= new Operands(this.options));
    const { metadata, status: stored = {} } = object;
    const clock = { now: Date.now(), degradedAfter: this.#degradedAfter(object) };
    const starter = { id: this.#id, starterHealth, addonsUnreadable: operands.unreadable };
    const release = this.#release.next(stored, !starterHealth.temporalDown, clock);
    const statusFor = (listed?: Operand[]) =>
      rollUp({ namespace, operands: listed, starter, release, ownVersion }, stored, clock);
    const isStored = (status: object) => digestOf(status) === digestOf(stored);

    const cached = operands.cached();
    let status = statusFor(cached);
    // Another starter wrote the status, perhaps from a newer cache. List the Addons before overwriting it.
    if (cached && !isStored(status) && metadata.resourceVersion !== this.#syncedVersion) {
      status = statusFor(await operands.fresh());
      if (isStored(status)) return;
    }
    const path = `${pathOf(CLUSTER_OPERATORS, metadata)}/status`;
    const latest = isStored(status)
      ? object
      : await management.request({ method: 'PUT', path, body: { ...object, status } });
    this.#syncedVersion = latest.metadata.resourceVersion;
  }

  #degradedAfter({ metadata }: ClusterOperator): number {
    const given = metadata.annotations?.[DEGRADED_AFTER_ANNOTATION] ?? DEFAULT_DEGRADED_AFTER;
    if (parseDuration(given) > 0) return parseDuration(given);
    const cause = `${JSON.stringify(given)} is not a positive duration, so ${DEFAULT_DEGRADED_AFTER} applies`;
    this.#logChange(
      'degradedAfter',
      'warn',
      `The ClusterOperator's annotation ${DEGRADED_AFTER_ANNOTATION}: ${cause}.`,
    );
    return parseDuration(DEFAULT_DEGRADED_AFTER);
  }

  #logChange(topic: string, level: 'info' | 'warn', message: string): void {
    if (this.#lastLogged.get(topic) !== message)
      this.options.log[level]({ clusterOperator: this.options.name }, message);
    this.#lastLogged.set(topic, message);
  }
}
