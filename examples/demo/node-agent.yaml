# Manifests in a ConfigMap, one key for each file. Editing the ConfigMap is an upgrade.
apiVersion: v1
kind: ConfigMap
metadata:
  name: node-agent
  namespace: fitout-system
data:
  account.yaml: |
    apiVersion: v1
    kind: ServiceAccount
    metadata:
      name: node-agent
  daemon-set.yaml: |
    apiVersion: apps/v1
    kind: DaemonSet
    metadata:
      name: node-agent
    spec:
      selector:
        matchLabels: { app: node-agent }
      template:
        metadata:
          labels: { app: node-agent }
        spec:
          serviceAccountName: node-agent
          containers:
            - name: agent
              image: busybox:${VERSION}
              command: [sh, -c, 'while true; do echo "${HOSTNAME} is up"; sleep 60; done']
---
apiVersion: fitout.dev/v1alpha1
kind: Addon
metadata:
  name: node-agent
  namespace: fitout-system
spec:
  version: 1.36.1
  source:
    configMap:
      name: node-agent
  dependsOn:
    - name: web
