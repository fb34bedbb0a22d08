# Default values for the built-in addons. The entry under `versions` shows how to add a build of your own.
apiVersion: v1
kind: ConfigMap
metadata:
  name: fitout-builtins
  namespace: fitout-system
data:
  csi-operator: |
    versions:
      v1.0.2-site.1: { csi-operator: 'csi-operator:v1.0.2-site.1' }
  logagent: |
    extraRules:
      - { apiGroups: [''], resources: [events], verbs: [create, patch] }
  # On the cluster edge-1 only, the agent gets the node access that TKEStack gave it, except for the writable mounts.
  logagent.edge-1: |
    dockerSocket: /var/run/docker.sock
    hostNetwork: true
    privileged: true
    stateDirectory: /tmp/ccs-log-collector
