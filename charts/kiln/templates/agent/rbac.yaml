apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "kiln.metadata" (list . "agent") | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "kiln.clusterMetadata" (list . "agent") | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  - {apiGroups: [kiln.dev], resources: [profiles/agent], verbs: [create]}
  {{- if include "kiln.onOpenShift" . }}
  - {apiGroups: [security.openshift.io], resources: [securitycontextconstraints], resourceNames: [kiln-agent], verbs: [use]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "kiln.clusterMetadata" (list . "agent") | nindent 2 }}
{{ include "kiln.binding" (list . "ClusterRole" "agent") }}
