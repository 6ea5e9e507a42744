# Rendered from charts/kiln by `make manifests`. Change the chart, not this file.
apiVersion: v1
kind: Namespace
metadata:
  name: kiln
  labels: {pod-security.kubernetes.io/enforce: privileged} # for the agent
---
# Source: kiln/templates/access/roles.yaml
# The plugin's default account. Whoever may get its token may read and write every profile.
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: "kiln"
  name: kiln-user
  labels:
    app.kubernetes.io/name: kiln
    app.kubernetes.io/component: user
    app.kubernetes.io/instance: "kiln"
    app.kubernetes.io/version: "0.1.0"
automountServiceAccountToken: false
---
# Source: kiln/templates/agent/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: "kiln"
  name: kiln-agent
  labels:
    app.kubernetes.io/name: kiln
    app.kubernetes.io/component: agent
    app.kubernetes.io/instance: "kiln"
    app.kubernetes.io/version: "0.1.0"
---
# Source: kiln/templates/collector/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: "kiln"
  name: kiln-collector
  labels:
    app.kubernetes.io/name: kiln
    app.kubernetes.io/component: collector
    app.kubernetes.io/instance: "kiln"
    app.kubernetes.io/version: "0.1.0"
---
# Source: kiln/templates/controller/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: "kiln"
  name: kiln-controller
  labels:
    app.kubernetes.io/name: kiln
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: "kiln"
    app.kubernetes.io/version: "0.1.0"
---
# Source: kiln/templates/access/roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kiln-reader
  labels:
    app.kubernetes.io/name: kiln
    app.kubernetes.io/component: reader
    app.kubernetes.io/instance: "kiln"
    app.kubernetes.io/version: "0.1.0"
rules:
  - {apiGroups: [kiln.dev], resources: [profiles], verbs: [get]}
---
# Source: kiln/templates/access/roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kiln-writer
  labels:
    app.kubernetes.io/name: kiln
    app.kubernetes.io/component: writer
    app.kubernetes.io/instance: "kiln"
    app.kubernetes.io/version: "0.1.0"
rules:
  - {apiGroups: [kiln.dev], resources: [profiles], verbs: [create]}
---
# Source: kiln/templates/access/roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kiln-policy-editor
  labels:
    app.kubernetes.io/name: kiln
    app.kubernetes.io/component: policy-editor
    app.kubernetes.io/instance: "kiln"
    app.kubernetes.io/version: "0.1.0"
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - {apiGroups: [kiln.dev], resources: [profilingpolicies], verbs: [get, list, watch, create, update, patch, delete, deletecollection]}
---
# Source: kiln/templates/access/roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kiln-policy-viewer
  labels:
    app.kubernetes.io/name: kiln
    app.kubernetes.io/component: policy-viewer
    app.kubernetes.io/instance: "kiln"
    app.kubernetes.io/version: "0.1.0"
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - {apiGroups: [kiln.dev], resources: [profilingpolicies], verbs: [get, list, watch]}
---
# Source: kiln/templates/agent/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kiln-agent
  labels:
    app.kubernetes.io/name: kiln
    app.kubernetes.io/component: agent
    app.kubernetes.io/instance: "kiln"
    app.kubernetes.io/version: "0.1.0"
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  - {apiGroups: [kiln.dev], resources: [profiles/agent], verbs: [create]}
---
# Source: kiln/templates/collector/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kiln-collector
  labels:
    app.kubernetes.io/name: kiln
    app.kubernetes.io/component: collector
    app.kubernetes.io/instance: "kiln"
    app.kubernetes.io/version: "0.1.0"
rules:
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
  # To know in which namespaces a caller is worth a review.
  - {apiGroups: [rbac.authorization.k8s.io], resources: [rolebindings], verbs: [list, watch]}
---
# Source: kiln/templates/collector/scrape.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kiln-collector-scrape
  labels:
    app.kubernetes.io/name: kiln
    app.kubernetes.io/component: collector
    app.kubernetes.io/instance: "kiln"
    app.kubernetes.io/version: "0.1.0"
rules:
  # To find the endpoints that the controller has marked, and the pod that a push comes from.
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
---
# Source: kiln/templates/controller/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kiln-controller
  labels:
    app.kubernetes.io/name: kiln
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: "kiln"
    app.kubernetes.io/version: "0.1.0"
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list, watch, patch]}
  - {apiGroups: [""], resources: [services, namespaces, nodes], verbs: [list, watch]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  - {apiGroups: [apps], resources: [replicasets], verbs: [list, watch]}
  - {apiGroups: [batch], resources: [jobs], verbs: [list, watch]}
  - {apiGroups: [kiln.dev], resources: [profilingpolicies], verbs: [list, watch]}
  - {apiGroups: [kiln.dev], resources: [profilecaptures], verbs: [list, watch, delete]}
  - apiGroups: [kiln.dev]
    resources: [profilingpolicies/status, profilecaptures/status]
    verbs: [patch]
---
# Source: kiln/templates/access/roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "kiln-user-reader"
  labels:
    app.kubernetes.io/name: kiln
    app.kubernetes.io/component: access
    app.kubernetes.io/instance: "kiln"
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "kiln-reader"}
subjects: [{"kind":"ServiceAccount","name":"kiln-user","namespace":"kiln"}]
---
# Source: kiln/templates/access/roles.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: "kiln-user-writer"
  labels:
    app.kubernetes.io/name: kiln
    app.kubernetes.io/component: access
    app.kubernetes.io/instance: "kiln"
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "kiln-writer"}
subjects: [{"kind":"ServiceAccount","name":"kiln-user","namespace":"kiln"}]
---
# Source: kiln/templates/agent/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kiln-agent
  labels:
    app.kubernetes.io/name: kiln
    app.kubernetes.io/component: agent
    app.kubernetes.io/instance: "kiln"
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kiln-agent}
subjects:
  - {kind: ServiceAccount, name: kiln-agent, namespace: "kiln"}
---
# Source: kiln/templates/collector/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kiln-collector
  labels:
    app.kubernetes.io/name: kiln
    app.kubernetes.io/component: collector
    app.kubernetes.io/instance: "kiln"
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kiln-collector}
subjects:
  - {kind: ServiceAccount, name: kiln-collector, namespace: "kiln"}
---
# Source: kiln/templates/collector/scrape.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kiln-collector-scrape
  labels:
    app.kubernetes.io/name: kiln
    app.kubernetes.io/component: collector
    app.kubernetes.io/instance: "kiln"
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kiln-collector-scrape}
subjects:
  - {kind: ServiceAccount, name: kiln-collector, namespace: "kiln"}
---
# Source: kiln/templates/controller/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kiln-controller
  labels:
    app.kubernetes.io/name: kiln
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: "kiln"
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kiln-controller}
subjects:
  - {kind: ServiceAccount, name: kiln-controller, namespace: "kiln"}
---
# Source: kiln/templates/controller/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  namespace: "kiln"
  name: kiln-controller
  labels:
    app.kubernetes.io/name: kiln
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: "kiln"
    app.kubernetes.io/version: "0.1.0"
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
---
# Source: kiln/templates/controller/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  namespace: "kiln"
  name: kiln-controller
  labels:
    app.kubernetes.io/name: kiln
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: "kiln"
    app.kubernetes.io/version: "0.1.0"
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: kiln-controller}
subjects:
  - {kind: ServiceAccount, name: kiln-controller, namespace: "kiln"}
---
# Source: kiln/templates/collector/service.yaml
apiVersion: v1
kind: Service
metadata:
  namespace: "kiln"
  name: kiln-collector
  labels:
    app.kubernetes.io/name: kiln
    app.kubernetes.io/component: collector
    app.kubernetes.io/instance: "kiln"
    app.kubernetes.io/version: "0.1.0"
spec:
  selector:
    app.kubernetes.io/name: kiln
    app.kubernetes.io/component: collector
  ports:
    # The plugin, and most ingress controllers, learn of TLS from this.
    - {name: http, appProtocol: http, port: 7070, targetPort: http}
---
# Source: kiln/templates/agent/daemonset.yaml
apiVersion: apps/v1
kind: DaemonSet
metadata:
  namespace: "kiln"
  name: kiln-agent
  labels:
    app.kubernetes.io/name: kiln
    app.kubernetes.io/component: agent
    app.kubernetes.io/instance: "kiln"
    app.kubernetes.io/version: "0.1.0"
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: kiln
      app.kubernetes.io/component: agent
  updateStrategy:
    rollingUpdate: {maxUnavailable: 25%}
  template:
    metadata:
      labels:
        app.kubernetes.io/component: agent
        app.kubernetes.io/instance: kiln
        app.kubernetes.io/name: kiln
        app.kubernetes.io/version: 0.1.0
    spec:
      serviceAccountName: kiln-agent
      hostPID: true
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
      - operator: Exists
      containers:
        - name: agent
          image: "localhost/kiln:dev"
          imagePullPolicy: IfNotPresent
          terminationMessagePolicy: FallbackToLogsOnError
          command: [kiln-agent]
          args:
            - --node=$(NODE_NAME)
            - --collector=http://kiln-collector.kiln.svc:7070
            - --token-file=/var/run/kiln/token
            - --listen=:7071
            - --cgroup-root=/host/cgroup
            - --frequency=49
            - --max-frequency=999
            - --drop-sys-admin
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
          ports:
            - {name: http, containerPort: 7071}
          startupProbe:
            httpGet: {path: /healthz, port: http, scheme: HTTP}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: http, scheme: HTTP}
            periodSeconds: 20
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: http, scheme: HTTP}
            periodSeconds: 3
            timeoutSeconds: 5
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 20m
              memory: 96Mi
          securityContext:
            # Kubernetes gives added capabilities only to root.
            runAsUser: 0
            runAsGroup: 0
            # Kubernetes wants this with SYS_ADMIN. The agent sets no_new_privs itself.
            allowPrivilegeEscalation: true
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add: ["BPF","PERFMON","SYS_PTRACE","DAC_READ_SEARCH","CHECKPOINT_RESTORE","SYSLOG","SYS_ADMIN","SYS_RESOURCE","SETPCAP"]
            seccompProfile: {"type":"RuntimeDefault"}
            # The default profile forbids reading another container's /proc entries.
            appArmorProfile: {type: Unconfined}
            seLinuxOptions: {"type":"spc_t"}
          volumeMounts:
            - {name: cgroup, mountPath: /host/cgroup, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            - {name: collector-client, mountPath: /var/run/kiln, readOnly: true}
      volumes:
        - {name: cgroup, hostPath: {path: /sys/fs/cgroup, type: Directory}}
        - {name: tmp, emptyDir: {}}
        - name: collector-client
          projected:
            sources:
              - serviceAccountToken: {audience: kiln, expirationSeconds: 86400, path: token}
---
# Source: kiln/templates/controller/deployment.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  namespace: "kiln"
  name: kiln-controller
  labels:
    app.kubernetes.io/name: kiln
    app.kubernetes.io/component: controller
    app.kubernetes.io/instance: "kiln"
    app.kubernetes.io/version: "0.1.0"
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: kiln
      app.kubernetes.io/component: controller
  template:
    metadata:
      labels:
        app.kubernetes.io/component: controller
        app.kubernetes.io/instance: kiln
        app.kubernetes.io/name: kiln
        app.kubernetes.io/version: 0.1.0
    spec:
      serviceAccountName: kiln-controller
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: controller
          image: "localhost/kiln:dev"
          imagePullPolicy: IfNotPresent
          terminationMessagePolicy: FallbackToLogsOnError
          command: [kiln-controller]
          args:
            - --namespace=kiln
            - --listen=:7072
            - --max-frequency=999
          ports:
            - {name: http, containerPort: 7072}
          startupProbe:
            httpGet: {path: /healthz, port: http, scheme: HTTP}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: http, scheme: HTTP}
            periodSeconds: 20
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: http, scheme: HTTP}
            periodSeconds: 3
            timeoutSeconds: 5
          resources:
            limits:
              memory: 256Mi
            requests:
              cpu: 10m
              memory: 32Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
---
# Source: kiln/templates/collector/workload.yaml
apiVersion: apps/v1
kind: StatefulSet
metadata:
  namespace: "kiln"
  name: kiln-collector
  labels:
    app.kubernetes.io/name: kiln
    app.kubernetes.io/component: collector
    app.kubernetes.io/instance: "kiln"
    app.kubernetes.io/version: "0.1.0"
spec:
  replicas: 1
  serviceName: kiln-collector
  # With OrderedReady, an upgrade would never replace a pod that cannot start.
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app.kubernetes.io/name: kiln
      app.kubernetes.io/component: collector
  template:
    metadata:
      labels:
        app.kubernetes.io/component: collector
        app.kubernetes.io/instance: kiln
        app.kubernetes.io/name: kiln
        app.kubernetes.io/version: 0.1.0
    spec:
      serviceAccountName: kiln-collector
      enableServiceLinks: false
      nodeSelector:
        kubernetes.io/os: linux
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: collector
          image: "localhost/kiln:dev"
          imagePullPolicy: IfNotPresent
          terminationMessagePolicy: FallbackToLogsOnError
          command: [kiln-collector]
          args:
            - --listen=:7070
            - --data-dir=/var/lib/kiln
            - --retention-size=8192Mi
            - --kube-auth
            - --static-tokens=/etc/kiln/tokens
            - --scrape
            - --retention=14d
            - --max-series=50000
            - --memory-limit=$(MEMORY_LIMIT)
          env:
            # In bytes, however the limit is written.
            - {name: MEMORY_LIMIT, valueFrom: {resourceFieldRef: {resource: limits.memory}}}
          ports:
            - {name: http, containerPort: 7070}
          startupProbe:
            httpGet: {path: /healthz, port: http, scheme: HTTP}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /healthz, port: http, scheme: HTTP}
            periodSeconds: 20
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: http, scheme: HTTP}
            periodSeconds: 3
            timeoutSeconds: 5
          resources:
            limits:
              memory: 1Gi
            requests:
              cpu: 50m
              memory: 128Mi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/kiln}
            - {name: tmp, mountPath: /tmp}
            - {name: tokens, mountPath: /etc/kiln/tokens, readOnly: true}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: tokens, secret: {secretName: "kiln-tokens", optional: true}}
  # These cannot change, so they carry no version. The claim outlives the release.
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
---
# Source: kiln/templates/policy.yaml
apiVersion: kiln.dev/v1alpha1
kind: ProfilingPolicy
metadata:
  namespace: "kiln"
  name: default
  labels:
    app.kubernetes.io/name: kiln
    app.kubernetes.io/component: policy
    app.kubernetes.io/instance: "kiln"
    app.kubernetes.io/version: "0.1.0"
spec:
  namespaceSelector: {}
  frequency: 49
  types: ["cpu"]
