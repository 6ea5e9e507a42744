{{- if .Values.ingress.enabled }}
{{- $host := required "ingress.enabled needs ingress.host, such as kiln.example.com" .Values.ingress.host }}
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "kiln.metadata" (list . "collector") | nindent 2 }}
  {{- $backend := ternary dict (dict "nginx.ingress.kubernetes.io/backend-protocol" "HTTPS") (empty .Values.tls.secret) }}
  {{- with mergeOverwrite $backend .Values.ingress.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with .Values.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- with .Values.ingress.tlsSecret }}
  tls:
    - {hosts: [{{ quote $host }}], secretName: {{ quote . }}}
  {{- end }}
  rules:
    - host: {{ quote $host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: kiln-collector, port: {name: {{ include "kiln.scheme" . }}}}
{{- end }}
