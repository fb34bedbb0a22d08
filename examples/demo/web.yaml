# The simplest Addon: manifests inline, with the version and a value filled in.
apiVersion: fitout.dev/v1alpha1
kind: Addon
metadata:
  name: web
  namespace: fitout-system
spec:
  version: 1.27.0
  targetNamespace: web
  values:
    REPLICAS: 2
  health:
    timeout: 20s
  source:
    inline: |
      apiVersion: apps/v1
      kind: Deployment
      metadata:
        name: web
      spec:
        replicas: ${REPLICAS}
        selector:
          matchLabels: { app: web }
        template:
          metadata:
            labels: { app: web }
          spec:
            containers:
              - name: nginx
                image: nginx:${VERSION}
      ---
      apiVersion: v1
      kind: Service
      metadata:
        name: web
      spec:
        selector: { app: web }
        ports:
          - port: 80
