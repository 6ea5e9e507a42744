{{/* Not empty if the cluster runs Cilium, where a label is part of a pod's security identity. */}}
{{- define "kiln.hasCilium" -}}
{{- if .Capabilities.APIVersions.Has "cilium.io/v2" }}true{{ end }}
{{- end }}

{{/* Not empty if the controller labels pods. An upgrade never stops that unasked: a policy of the
user's may select the label. */}}
{{- define "kiln.labelsPods" -}}
{{- $wanted := .Values.controller.labelPods }}
{{- if kindIs "bool" $wanted }}
{{- if $wanted }}true{{ end }}
{{- else if not (include "kiln.hasCilium" .) }}true
{{- else }}
{{- with lookup "apps/v1" "Deployment" .Release.Namespace "kiln-controller" }}
{{- if not (toJson .spec.template.spec.containers | contains "\"--no-label\"") }}true{{ end }}
{{- end }}
{{- end }}
{{- end }}
