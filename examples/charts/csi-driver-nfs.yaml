# The tests run this chart from a local repository. The address below has not been fetched.
apiVersion: fitout.dev/v1alpha1
kind: Addon
metadata:
  name: csi-driver-nfs
  namespace: fitout-system
spec:
  version: 4.13.4
  targetNamespace: kube-system
  source:
    helm:
      repository: https://raw.githubusercontent.com/kubernetes-csi/csi-driver-nfs/master/charts
      chart: csi-driver-nfs
