{{- if .Values.rbac.create }}
# What the operator needs in every namespace: to see its resources, and to report on them.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fitout
  labels: {{- include "fitout.labels" . | nindent 4 }}
rules:
  - apiGroups: [fitout.dev]
    resources: [addons, addonsets, targetclusters]
    verbs: [get, list, watch]
  - apiGroups: [fitout.dev]
    resources: [addons/status, addonsets/status, targetclusters/status]
    verbs: [patch]
  # Kubeconfigs, values and manifests. One watch spans all namespaces, and RBAC cannot limit it to metadata.
  - apiGroups: ['']
    resources: [secrets, configmaps]
    verbs: [get, list, watch]
  - apiGroups: ['']
    resources: [events]
    verbs: [create]
  # For `fitout doctor`, run in a pod.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames: [addons.fitout.dev, addonsets.fitout.dev, targetclusters.fitout.dev]
    verbs: [get]
  {{- if .Values.tke.enabled }}
  # TKEStack's two kinds, with their finalizers and status.
  - apiGroups: [platform.tkestack.io, logagent.tkestack.io]
    resources: [csioperators, logagents]
    verbs: [get, list, watch, patch]
  - apiGroups: [platform.tkestack.io, logagent.tkestack.io]
    resources: [csioperators/status, logagents/status]
    verbs: [patch]
  # The way to their clusters, and the storage settings.
  - apiGroups: [platform.tkestack.io]
    resources: [clusters, clustercredentials, configmaps]
    verbs: [get, list, watch]
  {{- end }}
  {{- if .Values.hypershift.enabled }}
  # Placement settings for pods beside a hosted control plane.
  - apiGroups: [hypershift.openshift.io]
    resources: [hostedcontrolplanes]
    verbs: [get, list, watch]
  {{- end }}
  {{- with .Values.clusterOperator.name }}
  # RBAC cannot limit a create to one name.
  - apiGroups: [config.openshift.io]
    resources: [clusteroperators]
    verbs: [create]
  - apiGroups: [config.openshift.io]
    resources: [clusteroperators]
    resourceNames: [{{ quote . }}]
    verbs: [get]
  - apiGroups: [config.openshift.io]
    resources: [clusteroperators/status]
    resourceNames: [{{ quote . }}]
    verbs: [update]
  {{- end }}
  {{- with .Values.rbac.extraRules }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fitout
  labels: {{- include "fitout.labels" . | nindent 4 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fitout }
{{ include "fitout.subjects" . }}
{{- if eq .Values.rbac.mode "admin" }}
{{- if .Values.rbac.namespaces }}{{ fail "rbac.namespaces limits nothing unless rbac.mode is restricted." }}{{ end }}
---
# Addons bring CRDs, ClusterRoles and privileged pods. Whoever may create those is an administrator by any name.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: fitout-cluster-admin
  labels: {{- include "fitout.labels" . | nindent 4 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin }
{{ include "fitout.subjects" . }}
{{- else }}
---
# What the operator needs in each namespace that holds Addons or AddonSets.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: fitout-namespace
  labels: {{- include "fitout.labels" . | nindent 4 }}
rules:
  # Finalizers, the spec edits that signals ask for, and the Addons of a set.
  - apiGroups: [fitout.dev]
    resources: [addons]
    verbs: [create, update, patch, delete]
  - apiGroups: [fitout.dev]
    resources: [addonsets]
    verbs: [patch]
  # Ledgers, rendered revisions, and a set's record and snapshots.
  - apiGroups: ['']
    resources: [secrets]
    verbs: [create, update, patch, delete]
  - apiGroups: ['']
    resources: [configmaps]
    verbs: [create, delete]
  # An Addon's serviceAccountName.
  - apiGroups: ['']
    resources: [serviceaccounts]
    verbs: [impersonate]
{{- range prepend .Values.rbac.namespaces .Release.Namespace | uniq }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: fitout
  namespace: {{ quote . }}
  labels: {{- include "fitout.labels" $ | nindent 4 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: fitout-namespace }
{{ include "fitout.subjects" $ }}
{{- end }}
{{- end }}
{{- end }}
