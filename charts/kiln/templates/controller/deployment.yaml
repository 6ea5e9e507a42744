{{- $component := list . "controller" }}
{{- $controller := .Values.controller }}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "kiln.metadata" $component | nindent 2 }}
spec:
  replicas: {{ $controller.replicas }}
  selector:
    matchLabels:
      {{- include "kiln.selector" $component | nindent 6 }}
  template:
    metadata:
      {{- include "kiln.podMetadata" $component | nindent 6 }}
    spec:
      serviceAccountName: kiln-controller
      {{- include "kiln.placement" $component | nindent 6 }}
      {{- include "kiln.restrictedPod" . | nindent 6 }}
      containers:
        - name: controller
          {{- include "kiln.image" . | nindent 10 }}
          command: [kiln-controller]
          args:
            - --namespace={{ .Release.Namespace }}
            - --listen=:7072
            - --max-frequency={{ .Values.maxFrequency }}
            {{- if not (include "kiln.labelsPods" .) }}
            - --no-label
            {{- end }}
            {{- range $verb, $names := .Values.namespaces }}
            {{- if $names }}
            - --{{ $verb }}-namespaces={{ join "," $names }}
            {{- end }}
            {{- end }}
            {{- with .Values.clusterName }}
            - {{ print "--cluster-name=" . | quote }}
            {{- end }}
            {{- range $controller.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- with $controller.extraEnv }}
          env: {{ toJson . }}
          {{- end }}
          {{- include "kiln.serving" (list 7072 "http") | nindent 10 }}
          resources:
            {{- toYaml $controller.resources | nindent 12 }}
          {{- include "kiln.restrictedContainer" . | nindent 10 }}
