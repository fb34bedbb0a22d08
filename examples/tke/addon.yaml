# The log agent as a plain Addon, on a management cluster that runs containerd. It does not need --tke.
apiVersion: fitout.dev/v1alpha1
kind: Addon
metadata:
  name: logagent
  namespace: fitout-system
spec:
  version: v1.0.0
  source:
    builtin: logagent
  values:
    logDirectories: []
    resources:
      logagent:
        requests: { cpu: 300m, memory: 500M }
        limits: { cpu: '1', memory: 1G }
