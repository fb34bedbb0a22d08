// The built-in addons' ClusterRole rules. docs/tke.md explains why they are needed.
import type { PolicyRule } from './values.js';

const READ = ['get', 'list', 'watch'];
const MANAGE = [...READ, 'create', 'update', 'delete'];
const CRDS = ['customresourcedefinitions'];

const allow = (group: string, resources: string[], verbs: string[]): PolicyRule => ({
  apiGroups: [group],
  resources,
  verbs,
});

const ownDefinition = (name: string): PolicyRule => ({
  ...allow('apiextensions.k8s.io', CRDS, ['get', 'update']),
  resourceNames: [name],
});

/** csi-operator has neither `escalate` nor `bind`, so it must hold every permission that it grants to a driver. */
export const CSI_OPERATOR_RULES: PolicyRule[] = [
  // What csi-operator needs itself.
  allow('storage.tkestack.io', ['csis'], [...READ, 'update']),
  allow('storage.tkestack.io', ['csis/status'], ['update', 'patch']),
  ownDefinition('csis.storage.tkestack.io'),
  allow('apps', ['deployments', 'daemonsets'], MANAGE),
  allow('', ['secrets', 'serviceaccounts', 'configmaps'], MANAGE),
  allow('rbac.authorization.k8s.io', ['clusterroles', 'clusterrolebindings'], MANAGE),
  allow('storage.k8s.io', ['storageclasses'], [...READ, 'create', 'delete']),
  allow('', ['events'], ['list', 'watch', 'create', 'update', 'patch']),
  // What it grants to drivers.
  allow('', ['endpoints'], MANAGE),
  allow('coordination.k8s.io', ['leases'], MANAGE),
  allow('', ['persistentvolumes'], [...MANAGE, 'patch']),
  allow('', ['persistentvolumeclaims'], [...READ, 'update']),
  allow('', ['persistentvolumeclaims/status'], ['update', 'patch']),
  allow('', ['nodes'], [...READ, 'update', 'patch']),
  allow('', ['namespaces'], ['get', 'list']),
  allow('storage.k8s.io', ['volumeattachments', 'csinodes'], [...READ, 'update']),
  allow('storage.k8s.io', ['csidrivers'], ['create', 'delete']),
  allow('csi.storage.k8s.io', ['csinodeinfos'], READ),
  allow('snapshot.storage.k8s.io', ['volumesnapshotclasses'], READ),
  allow('snapshot.storage.k8s.io', ['volumesnapshots'], [...READ, 'update']),
  allow('snapshot.storage.k8s.io', ['volumesnapshotcontents'], MANAGE),
  allow('apiextensions.k8s.io', CRDS, ['list', 'watch', 'create', 'delete']),
];

export const LOG_AGENT_RULES: PolicyRule[] = [
  allow('tke.cloud.tencent.com', ['logcollectors'], READ),
  // RBAC cannot restrict `create` to one resource name.
  allow('apiextensions.k8s.io', CRDS, ['create']),
  ownDefinition('logcollectors.tke.cloud.tencent.com'),
  allow('', ['pods', 'namespaces', 'nodes'], READ),
  allow('apps', ['deployments', 'replicasets', 'daemonsets', 'statefulsets'], READ),
  allow('batch', ['jobs', 'cronjobs'], READ),
];
