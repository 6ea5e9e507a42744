{{- if .Values.policy.enabled }}
{{- $expressions := list }}
{{- range $operator, $names := dict "In" .Values.policy.namespaces.include "NotIn" .Values.policy.namespaces.exclude }}
{{- if $names }}
{{- $expressions = append $expressions (dict "key" "kubernetes.io/metadata.name" "operator" $operator "values" $names) }}
{{- end }}
{{- end }}
apiVersion: kiln.dev/v1alpha1
kind: ProfilingPolicy
metadata:
  namespace: {{ quote .Release.Namespace }}
  name: default
  labels:
    {{- include "kiln.labels" (list . "policy") | nindent 4 }}
spec:
  namespaceSelector: {{ empty $expressions | ternary dict (dict "matchExpressions" $expressions) | toJson }}
  frequency: {{ .Values.policy.frequency }}
  types: {{ toJson .Values.policy.types }}
  {{- with .Values.policy.podLabels }}
  podLabels: {{ toJson . }}
  {{- end }}
{{- end }}
