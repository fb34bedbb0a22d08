import type { KubeClient } from '../../kube/client.js';
import { breaksNodeAt, updatedConditions, updatedTaints } from './node-status.js';
import type { Node, Pod } from './objects.js';

const CAPACITY = { cpu: '4000', memory: '16Ti', 'ephemeral-storage': '100Ti', pods: '5000' };

interface NodeWrite {
  subresource: '' | '/status';
  body: { metadata?: object; spec?: object; status?: object };
}

/**
 * Writes nodes' conditions and taints, for their kubelets and for the node lifecycle controller. The real controller
 * is not run, since it needs constant heartbeats from every node and takes most of a minute to notice a dead one.
 */
export class NodeController {
  constructor(
    private readonly client: KubeClient,
    private readonly kubeletVersion: string,
  ) {}

  /** Makes the node's next write, and returns when to look again. That write's watch event prompts the one after it. */
  async sync(node: Node, pods: Pod[]): Promise<number> {
    const now = Date.now();
    const write = this.#nextWrite(node, pods, now);
    if (write) {
      const { name, resourceVersion } = node.metadata;
      await this.client.request({
        method: 'PATCH',
        path: `/api/v1/nodes/${name}${write.subresource}`,
        contentType: 'application/merge-patch+json',
        body: { ...write.body, metadata: { ...write.body.metadata, resourceVersion } },
      });
    }
    const breaksAt = earliestBreak(pods);
    return breaksAt > now ? breaksAt : Infinity;
  }

  isUpToDate(node: Node, pods: Pod[]): boolean {
    return this.#nextWrite(node, pods, Date.now()) === undefined;
  }

  #nextWrite(node: Node, pods: Pod[], now: number): NodeWrite | undefined {
    const conditions = updatedConditions(node, earliestBreak(pods) <= now, now);
    if (!node.status.capacity) return this.#registration(node, conditions);
    if (conditions) return { subresource: '/status', body: { status: { conditions } } };
    const taints = updatedTaints(node, now);
    return taints && { subresource: '', body: { spec: { taints } } };
  }

  /** What a kubelet reports of a new node. It has no address, so the API server has nowhere to dial for logs or exec. */
  #registration({ metadata }: Node, conditions: Node['status']['conditions']): NodeWrite {
    const labels = {
      // A label's value holds 63 characters at most, and ends with a letter or a digit.
      'kubernetes.io/hostname': metadata.name.slice(0, 63).replace(/[-.]+$/, ''),
      'kubernetes.io/os': 'linux',
      'kubernetes.io/arch': 'amd64',
      'beta.kubernetes.io/os': 'linux',
      'beta.kubernetes.io/arch': 'amd64',
      ...metadata.labels,
    };
    const nodeInfo = {
      operatingSystem: 'linux',
      architecture: 'amd64',
      kubeletVersion: this.kubeletVersion,
      osImage: 'Simulated',
      containerRuntimeVersion: 'simulated://0',
    };
    const status = { capacity: CAPACITY, allocatable: CAPACITY, conditions, nodeInfo };
    return { subresource: '/status', body: { metadata: { labels }, status } };
  }
}

function earliestBreak(pods: Pod[]): number {
  return pods.reduce((earliest, pod) => Math.min(earliest, breaksNodeAt(pod)), Infinity);
}
