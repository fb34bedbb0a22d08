import { KubeClient } from '../../kube/client.js';
import { Discovery } from '../../kube/discovery.js';
import { ApiError } from '../../kube/errors.js';
import type { ApiRequest } from '../../kube/http/transport.js';
import { discoveryDocument, type Capabilities } from './capabilities.js';
import type { RenderCluster } from './existing-release.js';

const OFFLINE_VERSION = '1.34.0';

/**
 * The kinds that Kubernetes 1.34 serves by default and that appear in manifests. A star marks the cluster-scoped ones.
 */
const KINDS = {
  v1: 'ConfigMap Endpoints LimitRange *Namespace *Node *PersistentVolume PersistentVolumeClaim Pod PodTemplate ReplicationController ResourceQuota Secret Service ServiceAccount',
  'admissionregistration.k8s.io/v1':
    '*MutatingWebhookConfiguration *ValidatingAdmissionPolicy *ValidatingAdmissionPolicyBinding *ValidatingWebhookConfiguration',
  'apiextensions.k8s.io/v1': '*CustomResourceDefinition',
  'apiregistration.k8s.io/v1': '*APIService',
  'apps/v1': 'ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet',
  'autoscaling/v1': 'HorizontalPodAutoscaler',
  'autoscaling/v2': 'HorizontalPodAutoscaler',
  'batch/v1': 'CronJob Job',
  'certificates.k8s.io/v1': '*CertificateSigningRequest',
  'coordination.k8s.io/v1': 'Lease',
  'discovery.k8s.io/v1': 'EndpointSlice',
  'flowcontrol.apiserver.k8s.io/v1': '*FlowSchema *PriorityLevelConfiguration',
  'networking.k8s.io/v1': 'Ingress *IngressClass *IPAddress NetworkPolicy *ServiceCIDR',
  'node.k8s.io/v1': '*RuntimeClass',
  'policy/v1': 'PodDisruptionBudget',
  'rbac.authorization.k8s.io/v1': '*ClusterRole *ClusterRoleBinding Role RoleBinding',
  'resource.k8s.io/v1': '*DeviceClass ResourceClaim ResourceClaimTemplate *ResourceSlice',
  'scheduling.k8s.io/v1': '*PriorityClass',
  'storage.k8s.io/v1': '*CSIDriver *CSINode CSIStorageCapacity *StorageClass *VolumeAttachment *VolumeAttributesClass',
};

/** A client that opens no connection. It answers discovery from `KINDS`, and every other request with a 404. */
class OfflineClient extends KubeClient {
  constructor(private readonly capabilities: Capabilities) {
    super({ name: 'the offline cluster', credentials: () => Promise.reject(new Error('There is no server.')) });
  }

  override with(): KubeClient {
    return this;
  }

  override request<T>({ path }: ApiRequest): Promise<T> {
    const document = discoveryDocument(this.capabilities, path);
    return document ? Promise.resolve(document as T) : Promise.reject(new ApiError(404, undefined));
  }
}

/**
 * An empty cluster of the given Kubernetes version, for rendering without a real one, as `fitout render --offline`
 * does.
 */
export function offlineCluster(version = OFFLINE_VERSION): RenderCluster {
  const [major = '', minor = '', patch = '0'] = version.replace(/^v/, '').split('.');
  const apis = Object.entries(KINDS).map(([apiVersion, kinds]) => {
    const resources = kinds.split(' ').map((entry) => {
      const kind = entry.replace('*', '');
      const plural = `${kind.toLowerCase().replace(/y$/, 'ie').replace(/ss$/, 'sse').replace(/ts$/, 't')}s`;
      return { name: plural, kind, namespaced: kind === entry };
    });
    return [apiVersion, resources] as const;
  });
  const client = new OfflineClient({
    version: { major, minor, gitVersion: `v${major}.${minor}.${patch}` },
    apis: Object.fromEntries(apis),
  });
  return { client, discovery: new Discovery(client) };
}
