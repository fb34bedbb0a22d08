import { setMaxListeners } from 'node:events';
import pLimit from 'p-limit';
import type { KubeClient } from '../kube/client.js';
import { hasCode } from '../kube/errors.js';
import { watchCollection, type Watch } from '../kube/watch.js';
import {
  creatingStatus,
  isSameWait,
  killedStatus,
  startDelayOf,
  startedStatus,
  type Pod,
  type PodStatus,
} from './pod-status.js';

const CONCURRENT_WRITES = 16;
const RETRY_MS = 500;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

interface Tracked {
  pod: Pod;
  /** The start delay counts from here, since the times in a pod are rounded to seconds. */
  firstSeen: number;
  /** Set while a sync is waiting for its turn; that sync will read the latest `pod`. */
  queued?: boolean;
  timer?: NodeJS.Timeout;
}

/**
 * Stands in for the kubelets of all nodes, and runs no containers. It writes a pod's status only while the pod is Pending
 * or being deleted, so a status that someone sets later stays.
 */
export class SimulatedKubelet {
  readonly #client: KubeClient;
  readonly #stopper = new AbortController();
  readonly #limit = pLimit(CONCURRENT_WRITES);
  /** The pods that need something, by uid. */
  readonly #pods = new Map<string, Tracked>();
  #watch?: Watch;

  constructor(client: KubeClient) {
    // Every request in flight listens to it, and Node warns of a leak at 11.
    setMaxListeners(0, this.#stopper.signal);
    this.#client = client.with({ signal: this.#stopper.signal });
  }

  /** Starts watching. It outlasts an outage by itself; calling this again afterwards only skips the backoff. */
  watch(): void {
    this.#watch?.stop();
    if (this.#stopper.signal.aborted) return;
    this.#watch = watchCollection<Pod>(this.#client, {
      path: '/api/v1/pods',
      fieldSelector: 'spec.nodeName!=',
      onList: (pods) => {
        const present = new Set(pods.map(({ metadata }) => metadata.uid));
        for (const uid of this.#pods.keys()) if (!present.has(uid)) this.#forget(uid);
        for (const pod of pods) this.#observe(pod);
      },
      onEvent: (type, pod) => (type === 'DELETED' ? this.#forget(pod.metadata.uid) : this.#observe(pod)),
    });
  }

  stop(): void {
    this.#stopper.abort();
    this.#watch?.stop();
    for (const uid of this.#pods.keys()) this.#forget(uid);
  }

  #observe(pod: Pod): void {
    const { uid, deletionTimestamp } = pod.metadata;
    if (pod.status.phase !== 'Pending' && !deletionTimestamp) {
      this.#forget(uid);
      return;
    }
    const tracked = this.#pods.get(uid) ?? { pod, firstSeen: Date.now() };
    tracked.pod = pod;
    this.#pods.set(uid, tracked);
    this.#enqueue(tracked);
  }

  #forget(uid: string): void {
    clearTimeout(this.#pods.get(uid)?.timer);
    this.#pods.delete(uid);
  }

  #isTracked(tracked: Tracked): boolean {
    return this.#pods.get(tracked.pod.metadata.uid) === tracked;
  }

  #enqueue(tracked: Tracked): void {
    if (tracked.queued) return;
    tracked.queued = true;
    void this.#limit(async () => {
      tracked.queued = false;
      if (!this.#isTracked(tracked)) return;
      try {
        await (tracked.pod.metadata.deletionTimestamp ? this.#remove(tracked.pod) : this.#start(tracked));
      } catch (error) {
        // The pod has changed or gone, and the watch is about to say so.
        if (!hasCode(error, 404, 409)) this.#enqueueLater(tracked, RETRY_MS);
      }
    });
  }

  #enqueueLater(tracked: Tracked, ms: number): void {
    clearTimeout(tracked.timer);
    if (!this.#isTracked(tracked)) return;
    tracked.timer = setTimeout(() => this.#enqueue(tracked), Math.min(ms, LONGEST_TIMER_MS));
  }

  async #start(tracked: Tracked): Promise<void> {
    const { pod, firstSeen } = tracked;
    const remaining = firstSeen + startDelayOf(pod) - Date.now();
    if (remaining > 0) this.#enqueueLater(tracked, remaining);
    const status = (remaining <= 0 ? startedStatus : creatingStatus)(pod, new Date().toISOString());
    if (!isSameWait(pod.status, status)) await this.#writeStatus(pod, status);
  }

  async #remove(pod: Pod): Promise<void> {
    const { uid, finalizers, deletionGracePeriodSeconds } = pod.metadata;
    // Whoever holds a finalizer, such as the Job controller, is waiting to see how the pod ended.
    if (finalizers?.length && ['Pending', 'Running'].includes(pod.status.phase)) {
      await this.#writeStatus(pod, killedStatus(pod, new Date().toISOString()));
    } else if (deletionGracePeriodSeconds !== 0) {
      const body = { gracePeriodSeconds: 0, preconditions: { uid } };
      await this.#client.request({ method: 'DELETE', path: pathOf(pod), body });
    }
  }

  /** A compare-and-swap, so that a stale view never overwrites someone else's status. */
  async #writeStatus(pod: Pod, status: PodStatus): Promise<void> {
    await this.#client.request({
      method: 'PATCH',
      path: `${pathOf(pod)}/status`,
      contentType: 'application/merge-patch+json',
      body: { metadata: { resourceVersion: pod.metadata.resourceVersion }, status },
    });
  }
}

function pathOf({ metadata }: Pod): string {
  return `/api/v1/namespaces/${metadata.namespace}/pods/${metadata.name}`;
}
