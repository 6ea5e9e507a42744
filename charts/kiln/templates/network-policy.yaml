{{- if .Values.networkPolicy.enabled }}
{{- $policy := .Values.networkPolicy }}
{{- $ownPods := dict "podSelector" (dict "matchLabels" (dict "app.kubernetes.io/name" "kiln")) }}
{{- range $name := list "agent" "controller" "collector" }}
{{- $peers := concat (list $ownPods) $policy.metricsFrom (ternary $policy.collectorFrom list (eq $name "collector")) }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "kiln.metadata" (list $ $name) | nindent 2 }}
spec:
  podSelector:
    matchLabels:
      {{- include "kiln.selector" (list $ $name) | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: http}]
      from:
        {{- toYaml $peers | nindent 8 }}
{{- end }}
{{- end }}
