# One image holds all the programs. `make image` builds it under this name.
image:
  # Where the nodes pull it from.
  repository: localhost/kiln
  # Its tag.
  tag: dev
  # Never, for an image that was loaded onto the nodes.
  pullPolicy: IfNotPresent
# For every pod, hooks included: [{name: registry-login}].
imagePullSecrets: []

# The label `cluster` of every profile.
clusterName: ""

# No policy, capture or annotation gets more samples a second than this.
maxFrequency: 999

# No policy or capture reaches a pod outside these namespaces.
namespaces:
  # Empty is every namespace.
  include: []
  # Exclusion wins.
  exclude: []

# The ProfilingPolicy named "default". Disable it to profile only what your own policies select.
policy:
  # Whether to install it.
  enabled: true
  # Samples a second.
  frequency: 49
  # Any of cpu, wall and offcpu.
  types: [cpu]
  # Pod labels to copy to the profiles.
  podLabels: []

agent:
  # docs/install.md#privileges says what each is for.
  capabilities: [BPF, PERFMON, SYS_PTRACE, DAC_READ_SEARCH, CHECKPOINT_RESTORE, SYSLOG]
  # Adds SYS_ADMIN, SYS_RESOURCE and SETPCAP, which the agent gives up as it starts. Debian, Ubuntu,
  # CRI-O and Linux 5.10 need them. false adds none. With true, SYS_ADMIN stays if it stands in for
  # a missing capability.
  sysAdmin: auto
  # Also profile the node itself: the kubelet, the runtime, other units and kernel threads. Only
  # those who may read every namespace see it.
  profileNode: false
  # Unwind by frame pointers alone.
  framePointers: false
  # Read user stacks even on the kernels that can freeze when a profiler does.
  allowFreezingKernel: false
  # Servers that hold debug files for stripped binaries.
  debuginfodUrls: []
  # It must allow bpf and perf_event_open.
  seccompProfile: {type: RuntimeDefault}
  # Only nodes with SELinux heed it. Use null if their policy has no such type.
  seLinuxOptions: {type: spc_t}
  resources:
    # The container's requests.
    requests: {cpu: 20m, memory: 96Mi}
    # The container's limits.
    limits: {memory: 512Mi}
  # The pods' tolerations. The agent runs on every node, whatever its taints.
  tolerations: [{operator: Exists}]
  # The pods' node selector.
  nodeSelector: {}
  # The pods' affinity.
  affinity: {}
  # The pods' priority class.
  priorityClassName: ""
  # More annotations for the pods.
  podAnnotations: {}
  # More labels for the pods.
  podLabels: {}
  # More flags for the program.
  extraArgs: []
  # More environment variables, as in a container.
  extraEnv: []

controller:
  # One leads, and the others stand by.
  replicas: 1
  # Whether profiled pods get the label kiln.dev/target=true, for your own selectors. With auto they
  # do, except in a new installation on Cilium; docs/policies.md#the-label-and-cilium says why.
  labelPods: auto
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
    # The HTTP interface with no credentials in it, such as https://clickhouse.db.svc:8443. Empty
    # uses the embedded store.
    url: ""
    # Made if it is missing.
    database: kiln
    # The name of ClickHouse's own cluster, if it has shards or replicas.
    cluster: ""
    # docs/scaling.md#connecting lists the rights that it needs.
    user: default
    # A Secret of yours with the password, which may change at any time.
    secret: ""
    # The Secret's key for the password.
    passwordKey: password
    # The Secret's key for the user's name, if it holds that too.
    userKey: ""
    # A Secret of yours with the authority's certificate. Empty trusts the system's authorities.
    caSecret: ""
    # That Secret's key.
    caKey: ca.crt
    # A storage policy of ClickHouse's for old data; see docs/scaling.md#object-storage.
    storagePolicy: ""
    # With storagePolicy: a day moves to its last volume this long after its end. Empty leaves that
    # to the policy.
    moveAfter: 2d
    # Runs a Job that copies the embedded store's volume into ClickHouse.
    migrate: false
  # How long profiles are kept; at least 1h.
  retention: 14d
  # Old data is thinned, and then deleted, to stay within this size. Empty is 80% of
  # persistence.size. Refused with ClickHouse.
  retentionSize: ""
  # A namespace's series, past which the label at fault is dropped; see docs/reference/limits.md.
  maxSeries: 50000
  # Scrapes /debug/pprof where a policy or an annotation asks. It lets the collector list pods.
  scrape: true
  # Gives an SDK's pushes the labels of its pod. It lets the collector list pods; scrape implies it.
  watchPods: true
  persistence:
    # If false, profiles last only as long as the pod.
    enabled: true
    # Empty is the cluster's default class.
    storageClass: ""
    # The volume's size.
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
  # A team may also have users, write: false, capture: false and policies: false.
  teams: []
  # Adds ProfilingPolicies to Kubernetes' own roles: view may read them, and edit and admin write them.
  aggregateRoles: true
  # With ClickHouse, lets teams port-forward to every pod in Kiln's namespace, as RBAC cannot single
  # out a Deployment's. The plugin needs that where the API server cannot reach pods.
  teamsForwardToAnyPod: false
  staticTokens:
    # A Secret of yours, which may come later. The key NAME holds the tokens of the user kiln:NAME.
    secret: kiln-tokens
    # For example [{name: grafana, read: ["*"]}, {name: sdk, write: [shop]}].
    users: []
  # People sign in to the UI with an OpenID Connect provider, and RBAC decides what they see.
  oidc:
    # The provider, such as https://login.example.com. Empty turns sign-in off.
    issuer: ""
    # Kiln's client there. Its redirect URI is the UI's address, such as https://kiln.example.com/.
    clientId: ""
    # A Secret of yours with that client's secret, if it has one.
    secret: ""
    # The key in that Secret.
    secretKey: client-secret
    # A Secret with the authority of the provider's certificate. Empty trusts the system's.
    caSecret: ""
    # The key in that Secret.
    caKey: ca.crt
    # Names the user. This and the next four are the API server's --oidc flags: give them its values.
    usernameClaim: sub
    # Empty is ISSUER#, or none for the claim email. "-" is none.
    usernamePrefix: ""
    # Lists the user's groups. Empty gives users no groups.
    groupsClaim: ""
    # Goes before each group's name.
    groupsPrefix: ""
    # Only those with these claims may sign in, such as {hd: example.com}.
    requiredClaims: {}
    # With the claim email, accept an address of which the provider does not say that it is verified.
    trustEmail: false
    # Empty asks for email, profile, groups and offline_access, where the provider has them.
    scopes: []
    # Added to the provider's sign-in address, such as {access_type: offline}.
    parameters: {}
    # The longest time from one sign-in to the next.
    sessionLifetime: 12h
  # Other sites whose pages may use the API and live streams, such as https://dash.example.com.
  allowedOrigins: []

tls:
  # A kubernetes.io/tls Secret for kiln-collector.NAMESPACE.svc. Empty serves plain HTTP.
  secret: ""
  # The Secret's key for the authority's certificate. Empty trusts the system's authorities.
  caKey: ca.crt

# Exposes the collector: the web UI, the API and live streams.
ingress:
  # The ingress controller must pass WebSockets.
  enabled: false
  # Empty is the cluster's default class.
  className: ""
  # The public name.
  host: ""
  # A Secret with the host's certificate.
  tlsSecret: ""
  # For the Ingress.
  annotations: {}

# Has the Prometheus Operator scrape the three daemons.
serviceMonitor:
  # Needs the operator's CRDs.
  enabled: false
  # Between scrapes.
  interval: 30s
  # Labels by which your Prometheus selects the ServiceMonitor.
  labels: {}

# Only Kiln's own pods, and the NetworkPolicyPeers listed here, may connect to Kiln.
networkPolicy:
  # Unless collectorFrom has the API server, the plugin then falls back to a port-forward.
  enabled: false
  # To the collector: an ingress controller, Grafana, SDKs, the API server's addresses.
  collectorFrom: []
  # To all three daemons: Prometheus.
  metricsFrom: []
  # Lets the collector's scrapes into other namespaces, whether or not `enabled` is set:
  # [{namespace: shop, ports: [6060]}]. List only namespaces that deny ingress by default; in any
  # other, this policy would cut pods off from their clients.
  scrapeInto: []
