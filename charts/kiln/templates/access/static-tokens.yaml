{{- range $user := .Values.access.staticTokens.users }}
{{- $subjects := (include "kiln.people" (dict "users" (list (print "kiln:" $user.name))) | fromJson).subjects }}
{{- range $key, $role := dict "read" "reader" "write" "writer" }}
{{- range get $user $key | default list | uniq }}
{{- include "kiln.grant" (dict "root" $ "name" (printf "kiln-static-%s-%s" $user.name $role) "namespace" (trimAll "*" .) "role" (print "kiln-" $role) "subjects" $subjects) }}
{{- end }}
{{- end }}
{{- end }}
