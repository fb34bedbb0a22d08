# Make the Secret first:
#   kubectl -n fitout-system create secret generic edge-1-kubeconfig --from-file=value=edge-1.kubeconfig
apiVersion: fitout.dev/v1alpha1
kind: TargetCluster
metadata:
  name: edge-1
  namespace: fitout-system
  labels:
    fleet: demo
    stage: canary
spec:
  kubeconfigSecretRef:
    name: edge-1-kubeconfig
  values:
    region: eu-west
