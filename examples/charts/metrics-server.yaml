# The tests run this chart from a local repository. The address below has not been fetched.
apiVersion: fitout.dev/v1alpha1
kind: Addon
metadata:
  name: metrics-server
  namespace: fitout-system
spec:
  version: 3.13.1
  targetNamespace: kube-system
  source:
    helm:
      repository: https://kubernetes-sigs.github.io/metrics-server
      chart: metrics-server
  values:
    replicas: 2
