import type { KubeObject } from '../../api/object.js';
import type { PolicyRule } from './values.js';

const RBAC = 'rbac.authorization.k8s.io';
const CONTROL_PLANE_TAINTS = ['node-role.kubernetes.io/master', 'node-role.kubernetes.io/control-plane'];

export interface Workload {
  kind: 'Deployment' | 'DaemonSet';
  name: string;
  namespace: string;
  rules: PolicyRule[];
  extraTolerations: object[];
  spec: object;
  podAnnotations?: Record<string, string>;
  pod: object;
}

/** Builds a workload with its RBAC. Names, labels and selector match TKEStack's, so that it is adopted in place. */
export function workloadObjects(workload: Workload): KubeObject[] {
  const { kind, name, namespace, rules, podAnnotations: annotations } = workload;
  const labels = { app: `${name}-controller` };
  const role = `${name}-role`;
  const tolerations = CONTROL_PLANE_TAINTS.map((key) => ({ key, effect: 'NoSchedule' }));
  return [
    { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name, namespace } },
    { apiVersion: `${RBAC}/v1`, kind: 'ClusterRole', metadata: { name: role }, rules },
    {
      apiVersion: `${RBAC}/v1`,
      kind: 'ClusterRoleBinding',
      metadata: { name: `${role}-binding` },
      roleRef: { apiGroup: RBAC, kind: 'ClusterRole', name: role },
      subjects: [{ kind: 'ServiceAccount', name, namespace }],
    },
    {
      apiVersion: 'apps/v1',
      kind,
      metadata: { name, namespace, labels },
      spec: {
        ...workload.spec,
        selector: { matchLabels: labels },
        template: {
          metadata: { labels, ...(annotations && { annotations }) },
          spec: {
            serviceAccountName: name,
            priorityClassName: 'system-cluster-critical',
            tolerations: [...tolerations, ...workload.extraTolerations],
            ...workload.pod,
          },
        },
      },
    },
  ];
}
