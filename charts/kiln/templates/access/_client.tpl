{{/* What a pod of Kiln's needs to talk to the collector. Each takes $. */}}

{{- define "kiln.scheme" -}}
{{ if .Values.tls.secret }}https{{ else }}http{{ end }}
{{- end }}

{{/* Flags that the agent and the plugin share, one a line. */}}
{{- define "kiln.clientFlags" -}}
--collector={{ include "kiln.scheme" . }}://kiln-collector.{{ .Release.Namespace }}.svc:7070
{{- if .Values.access.enabled }}
--token-file=/var/run/kiln/token
{{- end }}
{{- if and .Values.tls.secret .Values.tls.caKey }}
--ca-file=/var/run/kiln/ca.crt
{{- end }}
{{- end }}

{{- define "kiln.clientMount" -}}
- {name: collector-client, mountPath: /var/run/kiln, readOnly: true}
{{- end }}

{{/* A stream ends with its token, so that lasts a day. It also ends with its pod. */}}
{{- define "kiln.clientVolume" -}}
- name: collector-client
  projected:
    sources:
      - serviceAccountToken: {audience: kiln, expirationSeconds: 86400, path: token}
      {{- if and .Values.tls.secret .Values.tls.caKey }}
      - secret:
          name: {{ quote .Values.tls.secret }}
          items: [{key: {{ quote .Values.tls.caKey }}, path: ca.crt}]
      {{- end }}
{{- end }}
