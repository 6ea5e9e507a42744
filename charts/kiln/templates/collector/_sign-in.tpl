{{/* The collector's flags for access.oidc. Takes $. */}}
{{- define "kiln.signInFlags" -}}
{{- $oidc := .Values.access.oidc -}}
- {{ print "--oidc-issuer=" $oidc.issuer | quote }}
- {{ print "--oidc-client-id=" (required "access.oidc.issuer needs access.oidc.clientId" $oidc.clientId) | quote }}
- --oidc-session-secret={{ .Release.Namespace }}/kiln-sessions
{{- $texts := dict "username-claim" $oidc.usernameClaim "username-prefix" $oidc.usernamePrefix "groups-claim" $oidc.groupsClaim "groups-prefix" $oidc.groupsPrefix "scopes" (join "," $oidc.scopes) "session-lifetime" $oidc.sessionLifetime }}
{{- range $flag, $text := $texts }}
{{- with $text }}
- {{ print "--oidc-" $flag "=" . | quote }}
{{- end }}
{{- end }}
{{- range $flag, $pairs := dict "required-claim" $oidc.requiredClaims "parameter" $oidc.parameters }}
{{- range $name, $value := $pairs }}
- {{ print "--oidc-" $flag "=" $name "=" $value | quote }}
{{- end }}
{{- end }}
{{- if $oidc.trustEmail }}
- --oidc-trust-email
{{- end }}
{{- if $oidc.secret }}
- --oidc-client-secret-file=/etc/kiln/oidc/client-secret
{{- end }}
{{- if $oidc.caSecret }}
- --oidc-ca-file=/etc/kiln/oidc/ca.crt
{{- end }}
{{- end }}
