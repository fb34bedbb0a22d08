# Installs one addon on every cluster labelled "fleet: demo", the canary first. A failure rolls every cluster back.
apiVersion: fitout.dev/v1alpha1
kind: AddonSet
metadata:
  name: driver
  namespace: fitout-system
spec:
  clusterSelector:
    matchLabels: { fleet: demo }
  rollout:
    onFailure: RollbackAll
    waves:
      - name: canary
        selector:
          matchLabels: { stage: canary }
        soak: 2s
      - name: staging
        selector:
          matchLabels: { stage: staging }
      - name: production
        selector:
          matchLabels: { stage: production }
  template:
    spec:
      version: 1.35.0
      targetNamespace: driver
      health:
        # Both are short so that the demo is quick.
        timeout: 15s
        probation: 2s
      source:
        inline: |
          apiVersion: apps/v1
          kind: Deployment
          metadata:
            name: driver
          spec:
            selector:
              matchLabels: { app: driver }
            template:
              metadata:
                labels: { app: driver }
              spec:
                # Each version needs nodes that support it, as a real driver may need a kernel module.
                nodeSelector:
                  example.com/supports-${VERSION}: "true"
                containers:
                  - name: driver
                    image: busybox:${VERSION}
                    command: [sleep, infinity]
