{{- if .Values.serviceMonitor.enabled }}
{{- range $name, $port := dict "agent" 7071 "controller" 7072 }}
apiVersion: v1
kind: Service
metadata:
  {{- include "kiln.metadata" (list $ $name) | nindent 2 }}
spec:
  clusterIP: None
  # An agent that cannot sample is not Ready, and its metrics say why.
  publishNotReadyAddresses: true
  selector:
    {{- include "kiln.selector" (list $ $name) | nindent 4 }}
  ports:
    - {name: http, port: {{ $port }}, targetPort: http}
---
{{- end }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  namespace: {{ quote .Release.Namespace }}
  name: kiln
  labels:
    {{- mergeOverwrite (include "kiln.labels" (list . "monitoring") | fromYaml) .Values.serviceMonitor.labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: kiln}
  endpoints:
    - {port: http, path: /metrics, interval: {{ quote .Values.serviceMonitor.interval }}}
    {{- with .Values.tls.secret }}
    - port: https
      scheme: https
      path: /metrics
      interval: {{ quote $.Values.serviceMonitor.interval }}
      tlsConfig:
        serverName: kiln-collector.{{ $.Release.Namespace }}.svc
        {{- if $.Values.tls.caKey }}
        ca: {secret: {name: {{ quote . }}, key: {{ quote $.Values.tls.caKey }}}}
        {{- end }}
    {{- end }}
{{- end }}
