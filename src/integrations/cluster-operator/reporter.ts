import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseDuration } from '../../api/duration.js';
import { GROUP } from '../../api/names.js';
import type { StarterHealth } from '../../api/starter-health.js';
import type { IntegrationContext } from '../../kinds/integration.js';
import { hasCode, ignoring } from '../../kube/errors.js';
import { digestOf } from '../../kube/json.js';
import { pathOf } from '../../kube/paths.js';
import { Operands, type Operand } from './operands.js';
import { Release } from './release.js';
import { CLUSTER_OPERATORS, type ClusterOperator } from './resource.js';
import { rollUp } from './roll-up.js';

/** On the ClusterOperator, where every starter reads the same value. */
const PATIENCE_ANNOTATION = `${GROUP}/degraded-after`;
const DEFAULT_PATIENCE = '2m';
/** A timer and not a watch, since time alone changes the verdict. A turn in which nothing changed is one read. */
const TURN_MS = 2000;

export interface ReporterOptions extends IntegrationContext {
  name: string;
  vitals: StarterHealth;
  release?: string;
  ownVersion: string;
}

/** Keeps one ClusterOperator true. Any number may run: each writes by compare-and-swap, and only a change. */
export class Reporter {
  readonly #id = randomUUID();
  readonly #release: Release;
  #operands?: Operands;
  /** The resource version that this reporter last wrote or agreed with. */
  #agreed?: string;
  /** The last line logged on each topic. */
  readonly #said = new Map<string, string>();

  constructor(private readonly options: ReporterOptions) {
    this.#release = new Release(options.release);
  }

  async run(signal: AbortSignal): Promise<void> {
    const management = this.options.management.with({ signal });
    const stopped = () => signal.aborted;
    while (!stopped()) {
      try {
        await this.#turn(management);
      } catch (error) {
        if (!stopped() && !hasCode(error, 409)) {
          this.#say('turn', 'warn', `Could not report to the ClusterOperator, and will retry: ${String(error)}`);
        }
      }
      await sleep(TURN_MS, undefined, { signal }).catch(() => undefined);
    }
    this.#operands?.stop();
  }

  async #turn(management: ReporterOptions['management']): Promise<void> {
    const { name, clusters } = this.options;
    let object = await management.get<ClusterOperator>(pathOf(CLUSTER_OPERATORS, { name }));
    if (!object && (await clusters.connections.management().discovery.find(CLUSTER_OPERATORS))) {
      // The server drops a status that is sent with a new object, so that follows in a write of its own.
      const body = {
        apiVersion: CLUSTER_OPERATORS.apiVersion,
        kind: CLUSTER_OPERATORS.kind,
        metadata: { name },
        spec: {},
      };
      object = await management.request({ method: 'POST', path: pathOf(CLUSTER_OPERATORS), body }).catch(ignoring(404));
    }
    if (!object) {
      this.#say('turn', 'info', 'Waiting for the cluster to serve ClusterOperators.');
      return;
    }
    await this.#report(management, object);
    this.#say('turn', 'info', 'Reporting to the ClusterOperator.');
  }

  async #report(management: ReporterOptions['management'], object: ClusterOperator): Promise<void> {
    const { namespace, vitals, ownVersion } = this.options;
    const operands = (this.#operands ??= new Operands(this.options));
    const { metadata, status: stored = {} } = object;
    const clock = { now: Date.now(), patience: this.#patience(object) };
    const self = { id: this.#id, vitals, addonsUnreadable: operands.unreadable };
    const release = this.#release.next(stored, !vitals.temporalDown, clock);
    const statusFor = (seen?: Operand[]) =>
      rollUp({ namespace, operands: seen, self, release, ownVersion }, stored, clock);
    const isStored = (status: object) => digestOf(status) === digestOf(stored);

    const cached = operands.cached();
    let status = statusFor(cached);
    // Another starter wrote last, and its watch may be ahead of ours.
    if (cached && !isStored(status) && metadata.resourceVersion !== this.#agreed) {
      status = statusFor(await operands.fresh());
      if (isStored(status)) return;
    }
    const path = `${pathOf(CLUSTER_OPERATORS, metadata)}/status`;
    const latest = isStored(status)
      ? object
      : await management.request({ method: 'PUT', path, body: { ...object, status } });
    this.#agreed = latest.metadata.resourceVersion;
  }

  #patience({ metadata }: ClusterOperator): number {
    const given = metadata.annotations?.[PATIENCE_ANNOTATION] ?? DEFAULT_PATIENCE;
    if (parseDuration(given) > 0) return parseDuration(given);
    const cause = `${JSON.stringify(given)} is not a positive duration, so ${DEFAULT_PATIENCE} applies`;
    this.#say('patience', 'warn', `The ClusterOperator's annotation ${PATIENCE_ANNOTATION}: ${cause}.`);
    return parseDuration(DEFAULT_PATIENCE);
  }

  #say(topic: string, level: 'info' | 'warn', message: string): void {
    if (this.#said.get(topic) !== message) this.options.log[level]({ clusterOperator: this.options.name }, message);
    this.#said.set(topic, message);
  }
}
