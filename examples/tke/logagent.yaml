# Needs "fitout run --tke". Outside TKEStack it also needs "fitout crds --tke" and a TargetCluster named edge-1.
apiVersion: logagent.tkestack.io/v1
kind: LogAgent
metadata:
  name: lc-edge-1
  annotations:
    # A DaemonSet on many nodes needs longer than the default 5m to roll.
    fitout.dev/health-timeout: 30m
spec:
  clusterName: edge-1
  version: v1.0.0
