apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "kiln.metadata" (list . "collector") | nindent 2 }}
{{- if .Values.access.enabled }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "kiln.clusterMetadata" (list . "collector") | nindent 2 }}
rules:
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
  # To know in which namespaces a caller is worth a review.
  - {apiGroups: [rbac.authorization.k8s.io], resources: [rolebindings], verbs: [list, watch]}
  {{- if .Values.collector.clickhouse.url }}
  # To ask the other collectors for their last seconds.
  - {apiGroups: [kiln.dev], resources: [profiles], verbs: [get]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "kiln.clusterMetadata" (list . "collector") | nindent 2 }}
{{ include "kiln.binding" (list . "ClusterRole" "collector") }}
{{- end }}
