{{- /* profiles.kiln.dev is no stored resource: it is the name that the collector asks RBAC about. */ -}}
{{- range $name, $verb := dict "reader" "get" "writer" "create" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "kiln.clusterMetadata" (list $ $name) | nindent 2 }}
rules:
  - {apiGroups: [kiln.dev], resources: [profiles], verbs: [{{ $verb }}]}
{{- end }}
{{- range $name, $role := dict "policy-viewer" (list "view" "get, list, watch") "policy-editor" (list "edit" "get, list, watch, create, update, patch, delete, deletecollection") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "kiln.clusterMetadata" (list $ $name) | nindent 2 }}
    {{- if $.Values.access.aggregateRoles }}
    rbac.authorization.k8s.io/aggregate-to-{{ first $role }}: "true"
    {{- end }}
rules:
  - {apiGroups: [kiln.dev], resources: [profilingpolicies], verbs: [{{ last $role }}]}
{{- end }}
---
# The plugin's default account. Whoever may get its token may read and write every profile.
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "kiln.metadata" (list . "user") | nindent 2 }}
automountServiceAccountToken: false
{{- $account := list (dict "kind" "ServiceAccount" "name" "kiln-user" "namespace" .Release.Namespace) }}
{{- range list "reader" "writer" }}
{{- include "kiln.grant" (dict "root" $ "name" (print "kiln-user-" .) "role" (print "kiln-" .) "subjects" $account) }}
{{- end }}
