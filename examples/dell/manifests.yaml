# The workloads of a Dell PowerMax installation: a controller, a plug-in on every node, and a reverse proxy.
# The images are stand-ins. For a real array, put Dell's manifests here, with their RBAC, sidecars and mounts.
apiVersion: v1
kind: ConfigMap
metadata:
  name: powermax-manifests
  namespace: fitout-system
data:
  driver.yaml: |
    apiVersion: storage.k8s.io/v1
    kind: CSIDriver
    metadata:
      name: csi-powermax.dellemc.com
    spec:
      attachRequired: true
      podInfoOnMount: true
  controller.yaml: |
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: powermax-controller
    spec:
      replicas: ${CONTROLLER_REPLICAS}
      selector:
        matchLabels: { app: powermax-controller }
      template:
        metadata:
          labels: { app: powermax-controller }
          annotations: { example.com/restart: '${RESTART}' }
        spec:
          containers:
            - name: driver
              image: ${DRIVER_IMAGE}
              env:
                - { name: X_CSI_MODE, value: controller }
  node.yaml: |
    apiVersion: apps/v1
    kind: DaemonSet
    metadata:
      name: powermax-node
    spec:
      selector:
        matchLabels: { app: powermax-node }
      template:
        metadata:
          labels: { app: powermax-node }
          annotations: { example.com/restart: '${RESTART}' }
        spec:
          containers:
            - name: driver
              image: ${DRIVER_IMAGE}
              env:
                - { name: X_CSI_MODE, value: node }
  proxy.yaml: |
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: powermax-reverseproxy
    spec:
      replicas: ${PROXY_REPLICAS}
      selector:
        matchLabels: { name: powermax-reverseproxy }
      template:
        metadata:
          labels: { name: powermax-reverseproxy }
          annotations: { example.com/restart: '${RESTART}' }
        spec:
          containers:
            - name: proxy
              image: ${PROXY_IMAGE}
    ---
    apiVersion: v1
    kind: Service
    metadata:
      name: powermax-reverseproxy
    spec:
      selector: { name: powermax-reverseproxy }
      ports:
        - port: 2222
