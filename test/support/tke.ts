import { expect } from 'vitest';
import { tkeDefinitions } from '../../src/integrations/index.js';
import { AddonHandle } from './addon.js';
import { configMap, secret } from './objects.js';
import { eventually, query } from './wait.js';

const PLATFORM = 'platform.tkestack.io/v1';
export const CSI_OPERATOR = { apiVersion: PLATFORM, kind: 'CSIOperator' };
export const LOG_AGENT = { apiVersion: 'logagent.tkestack.io/v1', kind: 'LogAgent' };
export const CLUSTER = { apiVersion: PLATFORM, kind: 'Cluster' };
export const CREDENTIAL = { apiVersion: PLATFORM, kind: 'ClusterCredential' };
export const PLATFORM_CONFIG = { apiVersion: PLATFORM, kind: 'ConfigMap' };

export const REGISTRY = 'registry.example.com/library';
export const CEPH = { type: 'Ceph', monitors: 'ceph.example.com:6789', adminKey: 'first-ceph-key' };

/** Creates the CSIOperator CRD, the Secret `storage-config` with Ceph's settings, and an empty `fitout-builtins`. */
export function prepareForTke({ management }) {
  const [csiCrd] = tkeDefinitions();
  const inOperatorNamespace = { namespace: 'fitout-system' };
  return management.apply(
    csiCrd,
    secret('storage-config', CEPH, inOperatorNamespace),
    configMap('fitout-builtins', {}, inOperatorNamespace),
  );
}

/** Accessors for a CSIOperator, what it installs, and the built-in addons' default values. */
export function tkeAccessors(rig) {
  return {
    csiOperator: (name) => new TkeHandle(rig, rig.management, CSI_OPERATOR, name),
    deployment: () => rig.management.get('Deployment', 'kube-system/csi-operator'),
    setDefaults: (data) => rig.management.patch('ConfigMap', 'fitout-system/fitout-builtins', { data }),
    async storedKeys() {
      const { data } = await rig.management.get('Secret', 'kube-system/csi-operator-storage');
      return Object.values(data).map((value) => atob(value));
    },
  };
}

/** A CRD that stands in for one of the kinds that TKEStack's platform API serves. */
export function platformCrd({ kind }) {
  const plural = `${kind.toLowerCase()}s`;
  const properties = { clusterName: { type: 'string' } };
  const openAPIV3Schema = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true, properties };
  const selectableFields = [{ jsonPath: '.clusterName' }];
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.platform.tkestack.io` },
    spec: {
      group: 'platform.tkestack.io',
      scope: 'Cluster',
      names: { kind, plural },
      versions: [{ name: 'v1', served: true, storage: true, selectableFields, schema: { openAPIV3Schema } }],
    },
  };
}

/** A CSIOperator or a LogAgent, on the API server that holds it. */
export class TkeHandle extends AddonHandle {
  constructor(rig, kube, type, name) {
    super(rig, name);
    Object.assign(this, { kube, type, key: name, kind: type.kind });
  }

  async create(spec, annotations) {
    await this.kube.apply({ ...this.type, metadata: { name: this.name, annotations }, spec });
    return this;
  }

  get() {
    return this.kube.get(this.type, this.name);
  }

  patch(spec) {
    return this.kube.patch(this.type, this.name, { spec });
  }

  annotate(annotations) {
    return this.kube.patch(this.type, this.name, { metadata: { annotations } });
  }

  delete() {
    return this.kube.delete(this.type, this.name);
  }

  /** Waits for a phase, and a status that matches. An absent `reason` is matched as an empty one. */
  reaches(phase, expected = {}) {
    return eventually(async () => {
      const status = await this.status();
      expect({ reason: '', ...status }, `${status.phase}: ${status.reason}\n`).toMatchObject({ phase, ...expected });
      return status;
    });
  }

  /** The workflow's status, which has more fields than the resource's. */
  workflowStatus() {
    return query(this.workflow);
  }

  /** Waits until this revision runs, and the resource says so. */
  async runs(revision, expected) {
    await eventually(async () => expect(await this.workflowStatus()).toMatchObject({ phase: 'Running', revision }));
    return this.reaches('Running', { reason: '', ...expected });
  }

  async events() {
    const fieldSelector = `involvedObject.kind=${this.type.kind},involvedObject.name=${this.name}`;
    return this.rig.management.list('Event', 'default', { fieldSelector });
  }
}

function legacy(kind, name, pod, spec) {
  const metadata = { name, namespace: 'kube-system' };
  const labels = { app: `${name}-controller` };
  const common = {
    priorityClassName: 'system-cluster-critical',
    serviceAccountName: name,
    tolerations: [{ key: 'node-role.kubernetes.io/master', effect: 'NoSchedule' }],
  };
  const template = { metadata: { labels }, spec: { ...common, ...pod } };
  return [
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata },
    {
      apiVersion: 'rbac.authorization.k8s.io/v1',
      kind: 'ClusterRoleBinding',
      metadata: { name: `${name}-role-binding` },
      roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: 'cluster-admin' },
      subjects: [{ kind: 'ServiceAccount', ...metadata }],
    },
    {
      apiVersion: 'apps/v1',
      kind,
      metadata: { ...metadata, labels },
      spec: { ...spec, selector: { matchLabels: labels }, template },
    },
  ];
}

/** What TKEStack's controller leaves on a cluster for a CSIOperator with Ceph. */
export function legacyCsiOperator(registry, { monitors, adminKey }) {
  const args = [
    ...['--leader-election=true', '--kubelet-root-dir=/var/lib/kubelet', `--registry-domain=${registry}`],
    ...['--logtostderr=true', '--v=5'],
    ...[`--ceph-monitors=${monitors}`, '--ceph-admin-id=admin', `--ceph-admin-key=${adminKey}`],
  ];
  const resources = { requests: { cpu: '200m', memory: '256M' } };
  const containers = [{ name: 'csi-operator', image: `${registry}/csi-operator:v1.0.2`, args, resources }];
  return legacy('Deployment', 'csi-operator', { containers }, { replicas: 1 });
}

/** What TKEStack's controller leaves on a cluster for a LogAgent. */
export function legacyLogAgent(registry) {
  const paths = {
    sock: '/var/run/docker.sock',
    rootfs: '/',
    varlogpods: '/var/log/pods',
    varlogcontainers: '/var/log/containers',
    varlibdockercontainers: '/var/lib/docker/containers',
    datadocker: '/data/docker',
    optdocker: '/opt/docker',
    tdagent: '/tmp/ccs-log-collector',
    localtime: '/etc/localtime',
  };
  const mountPaths = { ...paths, rootfs: '/rootfs', tdagent: '/var/log/td-agent' };
  const container = (name, image, mounts, mountPropagation) => ({
    name,
    image: `${registry}/${image}:v1.2.0`,
    securityContext: { privileged: name === 'logagent', capabilities: { add: ['SYS_ADMIN'] } },
    resources: { limits: { cpu: '500m', memory: '512M' }, requests: { cpu: '300m', memory: '250M' } },
    env: [
      { name: 'HOST_ROOTFS', value: '/rootfs' },
      { name: 'K8S_NODE_NAME', valueFrom: { fieldRef: { fieldPath: 'spec.nodeName' } } },
    ],
    volumeMounts: mounts.map((volume) => ({ name: volume, mountPath: mountPaths[volume], mountPropagation })),
  });
  const pod = {
    hostNetwork: true,
    dnsPolicy: 'ClusterFirstWithHostNet',
    containers: [
      container('logagent', 'log-agent', Object.keys(paths), 'HostToContainer'),
      container('file', 'log-file', ['sock', 'rootfs', 'localtime']),
    ],
    volumes: Object.entries(paths).map(([name, path]) => ({ name, hostPath: { path } })),
  };
  return legacy('DaemonSet', 'logagent', pod, { updateStrategy: { type: 'RollingUpdate' } });
}
