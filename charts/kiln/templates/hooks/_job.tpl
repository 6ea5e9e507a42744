{{/*
A hook that runs kiln-controller once, with an account that lasts only as long as it does.
Takes a dict: root, name, events, args, rules, and optionally configMap, which is mounted at /config.
*/}}
{{- define "kiln.hookJob" -}}
{{- $component := list .root .name -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "kiln.metadata" $component | nindent 2 }}
  {{- include "kiln.hook" (list .events 0) | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "kiln.clusterMetadata" $component | nindent 2 }}
  {{- include "kiln.hook" (list .events 0) | nindent 2 }}
rules: {{ toJson .rules }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "kiln.clusterMetadata" $component | nindent 2 }}
  {{- include "kiln.hook" (list .events 1) | nindent 2 }}
{{ include "kiln.binding" (list .root "ClusterRole" .name) }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- include "kiln.metadata" $component | nindent 2 }}
  {{- include "kiln.hook" (list .events 2) | nindent 2 }}
spec:
  backoffLimit: 2
  template:
    metadata:
      labels:
        {{- include "kiln.labels" $component | nindent 8 }}
      annotations: {kiln.dev/profile: "false"}
    spec:
      serviceAccountName: kiln-{{ .name }}
      restartPolicy: Never
      {{- include "kiln.placement" (list .root "controller") | nindent 6 }}
      {{- include "kiln.restrictedPod" .root | nindent 6 }}
      containers:
        - name: {{ .name }}
          {{- include "kiln.image" .root | nindent 10 }}
          command: [kiln-controller]
          args: {{ toJson .args }}
          resources: {{ toJson .root.Values.controller.resources }}
          {{- include "kiln.restrictedContainer" .root | nindent 10 }}
      {{- with .configMap }}
          volumeMounts: [{name: config, mountPath: /config, readOnly: true}]
      volumes: [{name: config, configMap: {name: {{ . }}}}]
      {{- end }}
{{- end }}

{{/* Takes (list EVENTS WEIGHT). What a failed hook made stays, for its logs. */}}
{{- define "kiln.hook" -}}
annotations:
  helm.sh/hook: {{ first . }}
  helm.sh/hook-weight: {{ last . | quote }}
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}
