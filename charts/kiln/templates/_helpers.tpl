{{/*
A cluster has one Kiln, and the plugin finds it by name, so no name depends on the release.
Helpers for one component take (list $ "COMPONENT").
*/}}

{{- define "kiln.selector" -}}
app.kubernetes.io/name: kiln
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "kiln.labels" -}}
{{- $root := first . -}}
{{ include "kiln.selector" . }}
app.kubernetes.io/instance: {{ $root.Release.Name | quote }}
app.kubernetes.io/version: {{ $root.Chart.AppVersion | quote }}
{{- end }}

{{- define "kiln.clusterMetadata" -}}
name: kiln-{{ last . }}
labels:
  {{- include "kiln.labels" . | nindent 2 }}
{{- end }}

{{- define "kiln.metadata" -}}
namespace: {{ (first .).Release.Namespace | quote }}
{{ include "kiln.clusterMetadata" . }}
{{- end }}

{{/* The body of a binding of the component's account to its role: (list $ "KIND" "COMPONENT"). */}}
{{- define "kiln.binding" -}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ index . 1 }}, name: kiln-{{ last . }}}
subjects:
  - {kind: ServiceAccount, name: kiln-{{ last . }}, namespace: {{ (first .).Release.Namespace | quote }}}
{{- end }}

{{- define "kiln.podMetadata" -}}
{{- $values := index (first .).Values (last .) -}}
labels:
  {{- mergeOverwrite (deepCopy $values.podLabels) (include "kiln.labels" . | fromYaml) | toYaml | nindent 2 }}
{{- with $values.podAnnotations }}
annotations:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}

{{/* Where the component's pods may run, and how they pull the image. */}}
{{- define "kiln.placement" -}}
{{- $root := first . -}}
{{- $values := index $root.Values (last .) -}}
enableServiceLinks: false
nodeSelector:
  {{- mergeOverwrite (dict "kubernetes.io/os" "linux") $values.nodeSelector | toYaml | nindent 2 }}
{{- range $key, $value := merge (pick $values "affinity" "tolerations" "priorityClassName") (pick $root.Values "imagePullSecrets") }}
{{- if $value }}
{{ dict $key $value | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{- define "kiln.image" -}}
image: "{{ .Values.image.repository }}:{{ include "kiln.tag" . }}"
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
{{- end }}

{{/* A values file gives a long numeric tag as a float, which would print with an exponent. */}}
{{- define "kiln.tag" -}}
{{- $tag := .Values.image.tag | default .Chart.AppVersion -}}
{{- kindIs "string" $tag | ternary $tag (int64 $tag) -}}
{{- end }}

{{/* A daemon's port and probes, given (list PORT SCHEME). */}}
{{- define "kiln.serving" -}}
{{- $scheme := upper (last .) -}}
ports:
  - {name: http, containerPort: {{ first . }}}
startupProbe:
  httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
  periodSeconds: 1
  timeoutSeconds: 5
  failureThreshold: 300
livenessProbe:
  httpGet: {path: /healthz, port: http, scheme: {{ $scheme }}}
  periodSeconds: 20
  timeoutSeconds: 10
readinessProbe:
  httpGet: {path: /readyz, port: http, scheme: {{ $scheme }}}
  periodSeconds: 3
  timeoutSeconds: 5
{{- end }}

{{/* Not empty on OpenShift, which gives pods their ids and refuses others. Takes $. */}}
{{- define "kiln.onOpenShift" -}}
{{ if .Capabilities.APIVersions.Has "security.openshift.io/v1" }}true{{ end }}
{{- end }}

{{/* What the agent starts with, as JSON. SETPCAP lets it drop the others from its bounding set. */}}
{{- define "kiln.agentCapabilities" -}}
{{- $toStart := ternary list (list "SYS_ADMIN" "SYS_RESOURCE" "SETPCAP") (not .Values.agent.sysAdmin) -}}
{{ concat .Values.agent.capabilities $toStart | uniq | toJson }}
{{- end }}

{{/* Together these two meet the `restricted` Pod Security level. */}}
{{- define "kiln.restrictedPod" -}}
securityContext:
  runAsNonRoot: true
  {{- if not (include "kiln.onOpenShift" .) }}
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  {{- end }}
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "kiln.restrictedContainer" -}}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* By default 80% of the volume: the rest is for the write-ahead log and the hour being written. */}}
{{- define "kiln.retentionSize" -}}
{{- $size := .Values.collector.persistence.size -}}
{{- $units := dict "M" 1000000 "G" 1000000000 "T" 1000000000000 "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776 -}}
{{- $bytes := mul (regexFind "^[0-9]+" $size) (get $units (regexFind "[A-Za-z]+$" $size)) -}}
{{- .Values.collector.retentionSize | default (printf "%dMi" (div (mul $bytes 8) 10485760)) -}}
{{- end }}

{{/* Takes a list: the volume's name, and a dict from each file's name to its Secret and key. A file
     with no Secret is left out. */}}
{{- define "kiln.secretsVolume" -}}
{{- $sources := list -}}
{{- range $path, $from := last . -}}
{{- if first $from -}}
{{- $sources = append $sources (dict "secret" (dict "name" (first $from) "items" (list (dict "key" (last $from) "path" $path)))) -}}
{{- end -}}
{{- end -}}
- {name: {{ first . }}, projected: {sources: {{ toJson $sources }}}}
{{- end }}
