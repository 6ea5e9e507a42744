{{/* A binding. Takes a dict: root, name, namespace (empty for the cluster), role, subjects, and
     roleKind if that is not ClusterRole. */}}
{{- define "kiln.grant" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ if not .namespace }}Cluster{{ end }}RoleBinding
metadata:
  name: {{ quote .name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "kiln.labels" (list .root "access") | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ .roleKind | default "ClusterRole" }}, name: {{ quote .role }}}
subjects: {{ toJson .subjects }}
{{- end }}

{{/* The subjects for a dict's users and groups, as JSON under "subjects". */}}
{{- define "kiln.people" -}}
{{- $subjects := list }}
{{- range $kind, $names := dict "User" .users "Group" .groups }}
{{- range $names }}
{{- $subjects = append $subjects (dict "apiGroup" "rbac.authorization.k8s.io" "kind" $kind "name" .) }}
{{- end }}
{{- end }}
{{- dict "subjects" $subjects | toJson }}
{{- end }}
