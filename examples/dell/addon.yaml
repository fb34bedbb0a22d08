# A stand-in for a Dell driver, with the retry timings of Dell's operator. See docs/dell.md.
apiVersion: fitout.dev/v1alpha1
kind: Addon
metadata:
  name: powermax
  namespace: fitout-system
spec:
  version: v2.7.0
  targetNamespace: powermax
  source:
    configMap: { name: powermax-manifests }
  values:
    DRIVER_IMAGE: registry.example/csi-powermax:${VERSION}
    PROXY_IMAGE: registry.example/csipowermax-reverseproxy:v2.6.0
    CONTROLLER_REPLICAS: 2
    PROXY_REPLICAS: 1
    # Changing this value restarts every pod.
    RESTART: '0'
  # Nine waits, from 5 seconds up to 10 minutes, come to about half an hour.
  retry: { interval: 5s, maxInterval: 10m, maxRetries: 9 }
  health: { timeout: 30m }
