{{- if (.Values.access.oidc).issuer }}
{{- if not .Values.access.enabled }}
{{- fail "access.oidc needs access.enabled: with it off, nobody is asked to sign in" }}
{{- end }}
# The collectors fill it with the sessions' key and the sign-outs. Whoever reads it can be any user.
apiVersion: v1
kind: Secret
metadata:
  {{- include "kiln.metadata" (list . "sessions") | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "kiln.metadata" (list . "sessions") | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [secrets], resourceNames: [kiln-sessions], verbs: [list, watch, patch]}
{{- $collector := list (dict "kind" "ServiceAccount" "name" "kiln-collector" "namespace" .Release.Namespace) }}
{{- include "kiln.grant" (dict "root" . "name" "kiln-sessions" "namespace" .Release.Namespace "roleKind" "Role" "role" "kiln-sessions" "subjects" $collector) }}
{{- end }}
