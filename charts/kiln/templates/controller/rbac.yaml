apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "kiln.metadata" (list . "controller") | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "kiln.clusterMetadata" (list . "controller") | nindent 2 }}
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
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "kiln.clusterMetadata" (list . "controller") | nindent 2 }}
{{ include "kiln.binding" (list . "ClusterRole" "controller") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "kiln.metadata" (list . "controller") | nindent 2 }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "kiln.metadata" (list . "controller") | nindent 2 }}
{{ include "kiln.binding" (list . "Role" "controller") }}
