import type { KubeClient } from '../../kube/client.js';
import { ANNOTATION_PREFIX, readAnnotations } from './annotations.js';
import { isKubeletUp, isUnreachable } from './node-status.js';
import { isTerminal, type Node, type Pod, type PodStatus } from './objects.js';
import { stepPod, type PodRuntime } from './pod-lifecycle.js';
import { fingerprint, orphanedStatus, unreachableStatus } from './pod-status.js';

interface PodRecord {
  runtime?: PodRuntime;
  /** The fingerprint of the status that the simulator last left the pod with. */
  reported?: string;
  /** The fingerprint of a write that has had no answer, and so may have been stored. */
  unconfirmed?: string;
  /** The pod's images and sandbox annotations when its status was last reported. */
  inputs?: string;
}

/** Writes pods' statuses and finishes their deletion, for the kubelets of all nodes. It runs no containers. */
export class SimulatedKubelet {
  /** By uid. */
  readonly #records = new Map<string, PodRecord>();

  constructor(private readonly client: KubeClient) {}

  /** Brings a pod up to date, and returns when to do so again. `node` is unset if the pod's node is not known. */
  async sync(pod: Pod, node: Node | undefined): Promise<number> {
    const record = this.#records.get(pod.metadata.uid) ?? {};
    this.#records.set(pod.metadata.uid, record);
    if (!node) {
      await this.#collectOrphan(pod);
    } else if (isUnreachable(node)) {
      const status = unreachableStatus(pod, Date.now());
      if (status !== pod.status) await this.#report(pod, record, status);
    } else if (isKubeletUp(node)) {
      return pod.metadata.deletionTimestamp ? this.#terminate(pod, record) : this.#run(pod, record);
    }
    return Infinity;
  }

  forget(uid: string): void {
    this.#records.delete(uid);
  }

  async #run(pod: Pod, record: PodRecord): Promise<number> {
    if (isPatchedByHand(pod, record)) return Infinity;
    const { status, runtime, nextAt } = stepPod(pod, record.runtime, Date.now());
    await this.#report(pod, record, status);
    // The runtime moves on only once its status is stored, so that a failed write skips no state.
    record.runtime = runtime;
    return nextAt;
  }

  async #terminate(pod: Pod, record: PodRecord): Promise<number> {
    const { status, runtime, nextAt } = stepPod(pod, record.runtime, Date.now());
    record.runtime = runtime;
    if (!isTerminal(status.phase)) return nextAt;
    // A pod that stops at once goes without a last status, which saves a write. A finalizer's owner, such as the Job
    // controller, does need to see how the pod ended.
    if (pod.metadata.finalizers?.length || readAnnotations(pod).settings.stopDelay) {
      await this.#report(pod, record, status);
    }
    await this.#forceDelete(pod);
    return Infinity;
  }

  /** Deletes a pod whose node has gone. It asks the API server first, as the node may be too new for the cache. */
  async #collectOrphan(pod: Pod): Promise<void> {
    if (await this.client.get(`/api/v1/nodes/${pod.spec.nodeName ?? ''}`)) return;
    if (!isTerminal(pod.status.phase)) await this.#writeStatus(pod, orphanedStatus(pod, Date.now()));
    await this.#forceDelete(pod);
  }

  /** Writes a status unless the pod has it, and notes it as the simulator's own. */
  async #report(pod: Pod, record: PodRecord, status: PodStatus): Promise<void> {
    const wanted = fingerprint(status);
    if (wanted !== fingerprint(pod.status)) {
      record.unconfirmed = wanted;
      await this.#writeStatus(pod, status);
    }
    Object.assign(record, { reported: wanted, unconfirmed: undefined, inputs: inputsOf(pod) });
  }

  /** A compare-and-swap, so that a stale view never overwrites someone else's status. */
  async #writeStatus(pod: Pod, status: PodStatus): Promise<void> {
    await this.client.request({
      method: 'PATCH',
      path: `${pathOf(pod)}/status`,
      contentType: 'application/merge-patch+json',
      body: { metadata: { resourceVersion: pod.metadata.resourceVersion }, status },
    });
  }

  async #forceDelete(pod: Pod): Promise<void> {
    const { uid, deletionGracePeriodSeconds } = pod.metadata;
    if (deletionGracePeriodSeconds === 0) return;
    const body = { gracePeriodSeconds: 0, preconditions: { uid } };
    await this.client.request({ method: 'DELETE', path: pathOf(pod), body });
  }
}

/** Whether someone else wrote the pod's status. It then stays until the pod's images or sandbox annotations change. */
function isPatchedByHand(pod: Pod, { reported, unconfirmed, inputs }: PodRecord): boolean {
  return inputs === inputsOf(pod) && ![reported, unconfirmed].includes(fingerprint(pod.status));
}

function inputsOf({ metadata, spec }: Pod): string {
  return JSON.stringify([
    Object.entries(metadata.annotations ?? {}).filter(([key]) => key.startsWith(ANNOTATION_PREFIX)),
    [...(spec.initContainers ?? []), ...spec.containers].map(({ image }) => image),
  ]);
}

function pathOf({ metadata }: Pod): string {
  return `/api/v1/namespaces/${metadata.namespace}/pods/${metadata.name}`;
}
