# One image holds all the programs. `make image` builds it under this name.
image:
  repository: localhost/kiln
  tag: dev
  pullPolicy: IfNotPresent
# For example [{name: registry-login}].
imagePullSecrets: []

# The label `cluster` of every profile.
clusterName: ""

# No policy, capture or annotation gets more samples a second than this.
maxFrequency: 999

# No policy or capture reaches a pod outside these namespaces.
namespaces:
  # Empty is every namespace.
  include: []
  exclude: []

# The ProfilingPolicy named "default". Disable it to profile only what your own policies select.
policy:
  enabled: true
  frequency: 49
  # Any of cpu, wall and offcpu.
  types: [cpu]
  # Pod labels to copy to the profiles.
  podLabels: []

agent:
  capabilities: [BPF, PERFMON, SYS_PTRACE, DAC_READ_SEARCH, CHECKPOINT_RESTORE, SYSLOG]
  # Adds SYS_ADMIN, which kernels with kernel.perf_event_paranoid above 2 demand.
  sysAdmin: false
  # Unwind by frame pointers alone.
  framePointers: false
  # Read user stacks even on the kernels that can freeze when a profiler does.
  allowFreezingKernel: false
  # Servers that hold debug files for stripped binaries.
  debuginfodUrls: []
  seccompProfile: {type: RuntimeDefault}
  seLinuxOptions: {}
  resources:
    requests: {cpu: 20m, memory: 96Mi}
    limits: {memory: 512Mi}
  # Every node, whatever its taints.
  tolerations: [{operator: Exists}]
  nodeSelector: {}
  affinity: {}
  priorityClassName: ""
  podAnnotations: {}
  podLabels: {}
  extraArgs: []
  extraEnv: []

controller:
  # One leads, and the others stand by.
  replicas: 1
  resources:
    requests: {cpu: 10m, memory: 32Mi}
    limits: {memory: 256Mi}
  tolerations: []
  nodeSelector: {}
  affinity: {}
  priorityClassName: ""
  podAnnotations: {}
  podLabels: {}
  extraArgs: []
  extraEnv: []

collector:
  # More than one needs ClickHouse.
  replicas: 1
  # With a URL, the collectors keep nothing themselves, and run as a Deployment with no volume.
  clickhouse:
    # The HTTP interface, such as https://clickhouse.db.svc:8443. Empty uses the embedded store.
    url: ""
    database: kiln
    # The name of ClickHouse's own cluster, if it has shards or replicas.
    cluster: ""
    user: default
    # A Secret of yours with the password and, if userKey is set, the user's name.
    secret: ""
    passwordKey: password
    userKey: ""
    # A Secret of yours with the authority's certificate. Empty trusts the system's authorities.
    caSecret: ""
    caKey: ca.crt
    # Runs a Job that copies the embedded store's volume into ClickHouse.
    migrate: false
  retention: 14d
  # The oldest data goes first past this size. Empty is 80% of persistence.size.
  retentionSize: ""
  # Scrapes /debug/pprof where a policy or an annotation asks. It lets the collector list pods.
  scrape: true
  # Gives an SDK's pushes the labels of its pod. It lets the collector list pods; scrape implies it.
  watchPods: true
  persistence:
    # If false, profiles last only as long as the pod.
    enabled: true
    # Empty is the cluster's default class.
    storageClass: ""
    size: 10Gi
  resources:
    requests: {cpu: 50m, memory: 128Mi}
    limits: {memory: 1Gi}
  tolerations: []
  nodeSelector: {}
  affinity: {}
  priorityClassName: ""
  podAnnotations: {}
  podLabels: {}
  extraArgs: []
  extraEnv: []

# Who may read and write which namespace's profiles; docs/access.md explains it.
access:
  # If false, anyone who can reach the collector may do everything.
  enabled: true
  # For example [{name: shop, namespaces: [shop, shop-staging], groups: [shop-developers]}].
  # A team may also have users, write: false and capture: false.
  teams: []
  # With ClickHouse, lets teams port-forward to every pod in Kiln's namespace, as RBAC cannot single
  # out a Deployment's. The plugin needs that where the API server cannot reach pods.
  teamsForwardToAnyPod: false
  staticTokens:
    # A Secret of yours, which may come later. The key NAME holds the tokens of the user kiln:NAME.
    secret: kiln-tokens
    # For example [{name: grafana, read: ["*"]}, {name: sdk, write: [shop]}].
    users: []
  # Other sites whose pages may use the API and live streams, such as https://dash.example.com.
  allowedOrigins: []

tls:
  # A kubernetes.io/tls Secret for kiln-collector.NAMESPACE.svc. Empty serves plain HTTP.
  secret: ""
  # The Secret's key for the authority's certificate. Empty trusts the system's authorities.
  caKey: ca.crt

# Exposes the collector: the web UI, the API and live streams.
ingress:
  enabled: false
  className: ""
  host: ""
  # A Secret with the host's certificate.
  tlsSecret: ""
  annotations: {}

# Has the Prometheus Operator scrape the three daemons.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}

# Only Kiln's own pods, and the NetworkPolicyPeers listed here, may connect to Kiln.
networkPolicy:
  enabled: false
  # To the collector: an ingress controller, Grafana, SDKs, the API server's addresses.
  collectorFrom: []
  # To all three daemons: Prometheus.
  metricsFrom: []
  # Lets the collector's scrapes into other namespaces, whether or not `enabled` is set:
  # [{namespace: shop, ports: [6060]}]. List only namespaces that deny ingress by default; in any
  # other, this policy would cut the profiled pods off from their clients.
  scrapeInto: []
