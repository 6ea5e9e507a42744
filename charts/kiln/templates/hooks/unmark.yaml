{{- /* After the delete, not before: a running controller would put the marks back. */ -}}
{{- $args := list "unmark" (print "--namespace=" .Release.Namespace) }}
{{- $rule := dict "apiGroups" (list "") "resources" (list "pods") "verbs" (list "list" "patch") }}
{{ include "kiln.hookJob" (dict "root" . "name" "unmark" "events" "post-delete" "args" $args "rules" (list $rule)) }}
