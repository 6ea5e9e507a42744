{{- /* Helm installs crds/ once, and never updates it. */ -}}
{{- $files := .Files.Glob "crds/*.yaml" }}
{{- $args := list "apply-crds" }}
{{- $names := list }}
{{- range $path, $_ := $files }}
{{- $args = append $args (print "/config/" (base $path)) }}
{{- $names = append $names ($.Files.Get $path | fromYaml).metadata.name }}
{{- end }}
{{- $rule := dict "apiGroups" (list "apiextensions.k8s.io") "resources" (list "customresourcedefinitions") "resourceNames" $names "verbs" (list "get" "create" "patch") }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "kiln.metadata" (list . "update-crds") | nindent 2 }}
  {{- include "kiln.hook" (list "pre-upgrade" 0) | nindent 2 }}
data:
  {{- $files.AsConfig | nindent 2 }}
---
{{ include "kiln.hookJob" (dict "root" . "name" "update-crds" "events" "pre-upgrade" "args" $args "rules" (list $rule) "configMap" "kiln-update-crds") }}
