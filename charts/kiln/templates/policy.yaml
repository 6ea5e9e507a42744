{{- if .Values.policy.enabled }}
apiVersion: kiln.dev/v1alpha1
kind: ProfilingPolicy
metadata:
  namespace: {{ quote .Release.Namespace }}
  name: default
  labels:
    {{- include "kiln.labels" (list . "policy") | nindent 4 }}
spec:
  namespaceSelector: {}
  frequency: {{ .Values.policy.frequency }}
  types: {{ toJson .Values.policy.types }}
  {{- with .Values.policy.podLabels }}
  podLabels: {{ toJson . }}
  {{- end }}
{{- end }}
