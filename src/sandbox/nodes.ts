import type { KubeObject } from '../api/object.js';
import type { KubeClient } from '../kube/client.js';
import { ignoring, retryingConflicts } from '../kube/errors.js';

const NOT_READY_TAINT = 'node.kubernetes.io/not-ready';
const ROOM = { cpu: '4000', memory: '16Ti', 'ephemeral-storage': '100Ti', pods: '5000' };

/** Makes sure that `node-1` to `node-<count>` exist and take pods. Nodes that exist keep what was done to them. */
export async function registerNodes(client: KubeClient, count: number): Promise<void> {
  const { gitVersion } = await client.request<{ gitVersion: string }>({ path: '/version' });
  for (let number = 1; number <= count; number++) {
    const name = `node-${number}`;
    await client.request({ method: 'POST', path: '/api/v1/nodes', body: node(name, gitVersion) }).catch(ignoring(409));
    await retryingConflicts(() => removeNotReadyTaint(client, name));
  }
}

/** The API server taints every new node, and the controller that would undo that also demands heartbeats. */
async function removeNotReadyTaint(client: KubeClient, name: string): Promise<void> {
  const path = `/api/v1/nodes/${name}`;
  const { metadata, spec } = await client.request<KubeObject & { spec: { taints?: { key: string }[] } }>({ path });
  if (!spec.taints?.some(({ key }) => key === NOT_READY_TAINT)) return;
  await client.request({
    method: 'PATCH',
    path,
    contentType: 'application/merge-patch+json',
    body: {
      metadata: { resourceVersion: metadata.resourceVersion },
      spec: { taints: spec.taints.filter(({ key }) => key !== NOT_READY_TAINT) },
    },
  });
}

/** It has no address, so the API server has nowhere to dial for logs, exec or a proxy. */
function node(name: string, kubeletVersion: string): KubeObject {
  const now = new Date().toISOString();
  const condition = (type: string, status: string, reason: string) => ({
    type,
    status,
    reason,
    lastHeartbeatTime: now,
    lastTransitionTime: now,
  });
  return {
    apiVersion: 'v1',
    kind: 'Node',
    metadata: {
      name,
      labels: {
        'kubernetes.io/hostname': name,
        'kubernetes.io/os': 'linux',
        'kubernetes.io/arch': 'amd64',
        'beta.kubernetes.io/os': 'linux',
        'beta.kubernetes.io/arch': 'amd64',
      },
    },
    status: {
      capacity: ROOM,
      allocatable: ROOM,
      conditions: [
        condition('MemoryPressure', 'False', 'KubeletHasSufficientMemory'),
        condition('DiskPressure', 'False', 'KubeletHasNoDiskPressure'),
        condition('PIDPressure', 'False', 'KubeletHasSufficientPID'),
        condition('Ready', 'True', 'KubeletReady'),
      ],
      nodeInfo: {
        operatingSystem: 'linux',
        architecture: 'amd64',
        kubeletVersion,
        osImage: 'Simulated',
        containerRuntimeVersion: 'simulated://0',
      },
    },
  };
}
