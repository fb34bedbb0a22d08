# This example is untested: its chart has been neither fetched nor run.
apiVersion: fitout.dev/v1alpha1
kind: Addon
metadata:
  name: kube-prometheus-stack
  namespace: fitout-system
spec:
  version: 75.0.0
  targetNamespace: monitoring
  source:
    helm:
      repository: https://prometheus-community.github.io/helm-charts
      chart: kube-prometheus-stack
  health:
    timeout: 10m
