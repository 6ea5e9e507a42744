{{- if .Values.collector.clickhouse.url }}
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "kiln.metadata" (list . "collector") | nindent 2 }}
spec:
  maxUnavailable: 1
  # A collector that cannot start must not hold up a drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "kiln.selector" (list . "collector") | nindent 6 }}
{{- end }}
