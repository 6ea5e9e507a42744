{{/* What the collector and the migration need to reach ClickHouse. Each takes $. */}}

{{- define "kiln.clickhouseFlags" -}}
{{- $clickhouse := .Values.collector.clickhouse -}}
- {{ print "--clickhouse=" $clickhouse.url | quote }}
- {{ print "--clickhouse-database=" $clickhouse.database | quote }}
{{- with $clickhouse.cluster }}
- {{ print "--clickhouse-cluster=" . | quote }}
{{- end }}
{{- with $clickhouse.storagePolicy }}
- {{ print "--clickhouse-storage-policy=" . | quote }}
{{- with $clickhouse.moveAfter }}
- {{ print "--clickhouse-move-after=" . | quote }}
{{- end }}
{{- end }}
{{- if and $clickhouse.secret $clickhouse.userKey }}
- --clickhouse-user=$(CLICKHOUSE_USER)
{{- else }}
- {{ print "--clickhouse-user=" $clickhouse.user | quote }}
{{- end }}
{{- if $clickhouse.secret }}
- --clickhouse-password-file=/etc/kiln/clickhouse/password
{{- end }}
{{- if $clickhouse.caSecret }}
- --clickhouse-ca-file=/etc/kiln/clickhouse/ca.crt
{{- end }}
{{- end }}

{{/* JSON, with the list under "env". */}}
{{- define "kiln.clickhouseEnv" -}}
{{- $clickhouse := .Values.collector.clickhouse -}}
{{- $env := list -}}
{{- if and $clickhouse.secret $clickhouse.userKey -}}
{{- $from := dict "secretKeyRef" (dict "name" $clickhouse.secret "key" $clickhouse.userKey) -}}
{{- $env = append $env (dict "name" "CLICKHOUSE_USER" "valueFrom" $from) -}}
{{- end -}}
{{- dict "env" (concat $env .Values.collector.extraEnv | default list) | toJson -}}
{{- end }}

{{- define "kiln.clickhouseMount" -}}
- {name: clickhouse, mountPath: /etc/kiln/clickhouse, readOnly: true}
{{- end }}

{{- define "kiln.clickhouseVolume" -}}
{{- $clickhouse := .Values.collector.clickhouse -}}
{{- $files := dict "password" (list $clickhouse.secret $clickhouse.passwordKey) "ca.crt" (list $clickhouse.caSecret $clickhouse.caKey) -}}
{{- include "kiln.secretsVolume" (list "clickhouse" $files) -}}
{{- end }}
