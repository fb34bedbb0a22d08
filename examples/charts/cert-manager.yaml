# This example is untested: its chart has been neither fetched nor run.
apiVersion: fitout.dev/v1alpha1
kind: Addon
metadata:
  name: cert-manager
  namespace: fitout-system
spec:
  version: v1.18.2
  targetNamespace: cert-manager
  source:
    helm:
      repository: https://charts.jetstack.io
      chart: cert-manager
  values:
    crds:
      enabled: true
