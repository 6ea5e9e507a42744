{{- if or .Values.collector.scrape .Values.collector.watchPods }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: kiln-collector-scrape
  labels:
    {{- include "kiln.labels" (list . "collector") | nindent 4 }}
rules:
  # To find the endpoints that the controller has marked, and the pod that a push comes from.
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: kiln-collector-scrape
  labels:
    {{- include "kiln.labels" (list . "collector") | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: kiln-collector-scrape}
subjects:
  - {kind: ServiceAccount, name: kiln-collector, namespace: {{ .Release.Namespace | quote }}}
{{- end }}
{{- if .Values.collector.scrape }}
{{- range .Values.networkPolicy.scrapeInto }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  namespace: {{ .namespace | quote }}
  name: kiln-scrape
  labels:
    {{- include "kiln.labels" (list $ "collector") | nindent 4 }}
spec:
  {{- if include "kiln.labelsPods" $ }}
  podSelector: {matchLabels: {kiln.dev/target: "true"}}
  {{- else }}
  podSelector: {}
  {{- end }}
  policyTypes: [Ingress]
  ingress:
    - ports:
        {{- range .ports }}
        - {port: {{ toJson . }}}
        {{- end }}
      from:
        - namespaceSelector:
            matchLabels: {kubernetes.io/metadata.name: {{ $.Release.Namespace | quote }}}
          podSelector:
            matchLabels:
              {{- include "kiln.selector" (list $ "collector") | nindent 14 }}
{{- end }}
{{- end }}
