# Needs "fitout run --tke". Outside TKEStack it also needs "fitout crds --tke" and a TargetCluster named edge-1.
apiVersion: platform.tkestack.io/v1
kind: CSIOperator
metadata:
  name: co-edge-1
spec:
  clusterName: edge-1
  version: v1.0.2
