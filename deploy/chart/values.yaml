# docs/install.md walks through these. Only image.repository and temporal.address have to be set.

image:
  # No image is published. Build the Dockerfile and push it to a registry of your own.
  repository: ''
  # Defaults to the chart's appVersion.
  tag: ''
  # sha256:…, which wins over the tag.
  digest: ''
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

# Every Secret named in this file is in the release's namespace. Restart the pods after changing one.
temporal:
  # HOST:PORT of the frontend.
  address: ''
  # A Temporal namespace, which must exist.
  namespace: default
  taskQueue: fitout
  # Temporal UI as your browser reaches it, for the links that `fitout status` prints.
  uiUrl: ''
  # An API key switches TLS on.
  apiKeySecret: { name: '', key: apiKey }
  tls:
    # Any of the settings below also switches it on.
    enabled: false
    # The name in the server's certificate, if that is not the host of the address.
    serverName: ''
    # Who signed the server's certificate, if not a public authority.
    caSecret: { name: '', key: ca.crt }
    # For mTLS: a Secret with tls.crt and tls.key.
    clientSecret: { name: '' }

rbac:
  create: true
  # admin: Fitout is cluster-admin, and can install anything on this cluster.
  # restricted: it installs on TargetClusters, and on this cluster only as an Addon's serviceAccountName.
  mode: admin
  # In restricted mode, the namespaces besides the release's that may hold Addons and AddonSets. They must exist.
  namespaces: []
  # Further rules for the operator's ClusterRole.
  extraRules: []

serviceAccount:
  create: true
  name: fitout
  # Such as the one that gives credential commands a cloud identity.
  annotations: {}

crds:
  # They are upgraded with the release, and never deleted with it.
  install: true

# Watches Kubernetes and wakes workflows. While none runs, changes wait, but health timers go on.
starter:
  # Any number may run. null leaves it to an autoscaler.
  replicas: 1
  # How often every workflow is woken regardless. Empty means 30m.
  resync: ''
  resources:
    requests: { cpu: 100m, memory: 256Mi }
    limits: { memory: 1Gi }
  podDisruptionBudget: { enabled: true, maxUnavailable: 1 }
  extraArgs: []
  nodeSelector: {}
  tolerations: []
  affinity: {}
  # Empty spreads the pods over nodes where it can.
  topologySpreadConstraints: []

# Runs the workflows: renders, applies and checks health. Helm, Kustomize and git count towards its memory.
worker:
  replicas: 2
  # false refuses the Temporal signals that change anything. The command line still works.
  signalWrites: true
  resources:
    requests: { cpu: 250m, memory: 512Mi }
    limits: { memory: 2Gi }
  podDisruptionBudget: { enabled: true, maxUnavailable: 1 }
  extraArgs: []
  nodeSelector: {}
  tolerations: []
  affinity: {}
  topologySpreadConstraints: []

# debug, info, warn or error.
logLevel: info

# The credential commands that TargetClusters may use, by name: `plugins` in the --exec-plugins file.
# The programs must be in the image, or in one of extraVolumes.
execPlugins: {}

metrics:
  service:
    enabled: true
    annotations: {}
  # Needs the Prometheus Operator.
  serviceMonitor:
    enabled: false
    interval: 30s
    labels: {}

# TKEStack's CSIOperator and LogAgent. See docs/tke.md.
tke:
  enabled: false
  # Adds CRDs for both kinds. Leave it off on TKEStack, which serves them itself.
  crds: false
  # DOMAIN/NAMESPACE of the built-in addons' images. It also applies without `enabled`.
  registry: ''
  # For the API server that holds LogAgents, if that is not this cluster.
  logAgentKubeconfigSecret: { name: '', key: value }

# See docs/hypershift.md.
hypershift:
  # Lets Fitout read HostedControlPlanes, which it may anyway in admin mode.
  enabled: false
  # The workers' *_IMAGE variables, such as { DRIVER_IMAGE: … }.
  images: {}

# See docs/cluster-operator.md.
clusterOperator:
  # The OpenShift ClusterOperator to report to. Empty reports to none.
  name: ''
  releaseVersion: ''

# The rest applies to both the starter and the workers.

# A worker takes up to 25 seconds to drain.
terminationGracePeriodSeconds: 40
# /tmp, the only place that can be written. It holds checkouts and charts while they are rendered.
tmpSizeLimit: 4Gi
# The image runs as user 1000. None is named here, so that OpenShift can assign its own.
podSecurityContext:
  runAsNonRoot: true
  seccompProfile: { type: RuntimeDefault }
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
priorityClassName: ''
podAnnotations: {}
podLabels: {}
initContainers: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
