import { setMaxListeners } from 'node:events';
import type { KubeClient } from '../../kube/client.js';
import { Cache } from './cache.js';
import { SimulatedKubelet } from './kubelet.js';
import { NodeController } from './node-controller.js';
import { breaksNodeAt, isKubeletUp, isUnreachable, requestedState, type NodeState } from './node-status.js';
import { readyCondition, type Node, type Pod } from './objects.js';
import { WorkQueue } from './work-queue.js';

const CACHE_WAIT_MS = 20;

/** Watches a cluster's nodes and scheduled pods, and hands each change to the kubelet or the node controller. */
export class Simulator {
  readonly #stopper = new AbortController();
  readonly #kubelet: SimulatedKubelet;
  readonly #nodeController: NodeController;
  /** By uid. */
  readonly #pods: Cache<Pod>;
  /** By name. */
  readonly #nodes: Cache<Node>;
  readonly #podQueue = new WorkQueue((uid) => this.#syncPod(uid));
  readonly #nodeQueue = new WorkQueue((name) => this.#syncNode(name));

  constructor(connection: KubeClient, kubeletVersion: string) {
    // Every request in flight listens to the signal, and Node warns of a leak at 11.
    setMaxListeners(0, this.#stopper.signal);
    const client = connection.with({ signal: this.#stopper.signal });
    this.#kubelet = new SimulatedKubelet(client);
    this.#nodeController = new NodeController(client, kubeletVersion);
    this.#pods = new Cache<Pod>(client, {
      path: '/api/v1/pods',
      fieldSelector: 'spec.nodeName!=',
      keyOf: ({ metadata }) => metadata.uid,
      onChange: (uid, before, after) => {
        this.#podQueue.add(uid);
        for (const pod of [before, after]) {
          if (pod?.spec.nodeName && breaksNodeAt(pod) !== Infinity) this.#nodeQueue.add(pod.spec.nodeName);
        }
      },
    });
    this.#nodes = new Cache<Node>(client, {
      path: '/api/v1/nodes',
      keyOf: ({ metadata }) => metadata.name,
      onChange: (name, before, after) => {
        this.#nodeQueue.add(name);
        if (liveness(before) === liveness(after)) return;
        for (const { metadata } of this.#podsOn(name)) this.#podQueue.add(metadata.uid);
      },
    });
  }

  /** Starts watching. The watches outlast an outage by themselves; calling this again only skips their backoff. */
  watch(): void {
    if (this.stopped) return;
    this.#nodes.watch();
    this.#pods.watch();
  }

  stop(): void {
    this.#stopper.abort();
    for (const part of [this.#nodes, this.#pods, this.#nodeQueue, this.#podQueue]) part.stop();
  }

  get stopped(): boolean {
    return this.#stopper.signal.aborted;
  }

  /** Whether a node's conditions and taints show its annotation, and a dead node has no Ready pod left. */
  hasCaughtUp(name: string, state?: NodeState): boolean {
    const node = this.#nodes.get(name);
    if (!node || (state && requestedState(node) !== state)) return false;
    const pods = this.#podsOn(name);
    if (isUnreachable(node) && pods.some((pod) => readyCondition(pod)?.status === 'True')) return false;
    return this.#nodeController.isUpToDate(node, pods);
  }

  /** Whether a node has gone, and each of its pods has gone or is held only by a finalizer. */
  hasRemoved(name: string): boolean {
    const pods = this.#podsOn(name);
    return !this.#nodes.get(name) && pods.every(({ metadata }) => metadata.deletionGracePeriodSeconds === 0);
  }

  async #syncPod(uid: string): Promise<number> {
    if (!this.#nodes.synced) return Date.now() + CACHE_WAIT_MS;
    const pod = this.#pods.get(uid);
    if (pod) return this.#kubelet.sync(pod, this.#nodes.get(pod.spec.nodeName ?? ''));
    this.#kubelet.forget(uid);
    return Infinity;
  }

  async #syncNode(name: string): Promise<number> {
    if (!this.#pods.synced) return Date.now() + CACHE_WAIT_MS;
    const node = this.#nodes.get(name);
    return node ? this.#nodeController.sync(node, this.#podsOn(name)) : Infinity;
  }

  #podsOn(name: string): Pod[] {
    return this.#pods.list().filter(({ spec }) => spec.nodeName === name);
  }
}

/** All that a pod's sync reads of its node. */
function liveness(node: Node | undefined): string {
  if (!node) return 'absent';
  if (isUnreachable(node)) return 'unreachable';
  return isKubeletUp(node) ? 'up' : 'down';
}
