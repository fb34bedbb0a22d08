import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import type { KubeClient } from '../../kube/client.js';
import { ApiError, ignoring } from '../../kube/errors.js';
import { NODE_STATE_ANNOTATION, type NodeState } from './node-status.js';
import type { Simulator } from './simulator.js';

const NODES = '/api/v1/nodes';
const CONCURRENT_REGISTRATIONS = 16;
const POLL_MS = 10;
const TIMEOUT_MS = 120_000;

/** Makes a cluster's nodes join, fail and leave. Each method resolves once the Node's conditions and taints show it. */
export class Nodes {
  constructor(
    private readonly client: KubeClient,
    private readonly simulator: Simulator,
  ) {}

  /** Adds a Ready node. */
  async add(name: string, { labels }: { labels?: Record<string, string> } = {}): Promise<void> {
    await this.#create(name, labels).catch(this.#refused('add', name));
    await this.#until(name, () => this.simulator.hasCaughtUp(name));
  }

  /** Stops the node's kubelet. The node's Ready condition turns Unknown, and those of its pods False. */
  kill(name: string): Promise<void> {
    return this.#setState(name, 'dead');
  }

  /** Turns the node's Ready condition False, while its kubelet goes on running pods. */
  notReady(name: string): Promise<void> {
    return this.#setState(name, 'not-ready');
  }

  /** Undoes `kill` or `notReady`. The node's pods catch up soon after. */
  revive(name: string): Promise<void> {
    return this.#setState(name, 'ready');
  }

  /** Deletes the node, and so its pods. */
  async remove(name: string): Promise<void> {
    await this.client.request({ method: 'DELETE', path: this.#path(name) }).catch(this.#refused('remove', name));
    await this.#until(name, () => this.simulator.hasRemoved(name));
  }

  /** Makes sure that `node-1` to `node-<count>` exist. Nodes that exist keep what was done to them. */
  async register(count: number): Promise<void> {
    const names = Array.from({ length: count }, (_, index) => `node-${index + 1}`);
    await pLimit(CONCURRENT_REGISTRATIONS).map(names, (name) => this.#create(name).catch(ignoring(409)));
    for (const name of names) await this.#until(name, () => this.simulator.hasCaughtUp(name));
  }

  #create(name: string, labels?: Record<string, string>): Promise<unknown> {
    return this.client.request({ method: 'POST', path: NODES, body: { metadata: { name, labels } } });
  }

  async #setState(name: string, state: NodeState): Promise<void> {
    const annotations = { [NODE_STATE_ANNOTATION]: state === 'ready' ? null : state };
    await this.client
      .request({
        method: 'PATCH',
        path: this.#path(name),
        contentType: 'application/merge-patch+json',
        body: { metadata: { annotations } },
      })
      .catch(this.#refused('change', name));
    await this.#until(name, () => this.simulator.hasCaughtUp(name, state));
  }

  #path(name: string): string {
    // Without a name the path would be that of the collection, and a DELETE would remove every node.
    if (!name) throw new TypeError(`${this.client.name}: a node's name must not be empty`);
    return `${NODES}/${encodeURIComponent(name)}`;
  }

  #refused(verb: string, name: string): (error: unknown) => never {
    return (error) => {
      if (!(error instanceof ApiError)) throw error;
      const cause = error.status.message ?? error.message;
      throw new Error(`${this.client.name}: cannot ${verb} node ${name}: ${cause}`, { cause: error });
    };
  }

  async #until(name: string, isDone: () => boolean): Promise<void> {
    const deadline = Date.now() + TIMEOUT_MS;
    while (!isDone()) {
      if (this.simulator.stopped) throw new Error(`${this.client.name} was stopped while node ${name} was changing`);
      if (Date.now() > deadline) {
        throw new Error(`${this.client.name}: node ${name} did not change within ${TIMEOUT_MS / 1000} seconds`);
      }
      await sleep(POLL_MS);
    }
  }
}
