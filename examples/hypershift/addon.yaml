# A CSI driver's operator beside the hosted control plane in clusters-demo. See docs/hypershift.md.
apiVersion: fitout.dev/v1alpha1
kind: TargetCluster
metadata:
  name: demo
  namespace: fitout-system
spec:
  kubeconfigSecretRef: { namespace: clusters-demo, name: admin-kubeconfig, key: kubeconfig }
---
apiVersion: fitout.dev/v1alpha1
kind: Addon
metadata:
  name: demo-disk
  namespace: fitout-system
spec:
  version: 4.16.0
  hypershift:
    controlPlaneNamespace: clusters-demo
    guestCluster: demo
    conditionPrefix: Disk
  values:
    # These images can be set in the workers' environment instead.
    OPERATOR_IMAGE: registry.example/disk-csi-driver-operator:${VERSION}
    DRIVER_IMAGE: registry.example/disk-csi-driver:${VERSION}
  source:
    inline: |
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: disk-csi-driver-operator
        namespace: ${CONTROLPLANE_NAMESPACE}
        annotations:
          config.openshift.io/inject-proxy: operator
      spec:
        selector:
          matchLabels: { name: disk-csi-driver-operator }
        template:
          metadata:
            labels: { name: disk-csi-driver-operator }
          spec:
            containers:
              - name: operator
                image: ${OPERATOR_IMAGE}
                args: [start, '-v=${LOG_LEVEL}']
                env:
                  - name: DRIVER_IMAGE
                    value: ${DRIVER_IMAGE}
