{{- $clickhouse := .Values.collector.clickhouse }}
{{- if $clickhouse.migrate }}
{{- if not $clickhouse.url }}
{{- fail "collector.clickhouse.migrate needs collector.clickhouse.url" }}
{{- end }}
{{- $component := list . "migrate" }}
apiVersion: batch/v1
kind: Job
metadata:
  namespace: {{ quote .Release.Namespace }}
  # A Job cannot be changed, so each upgrade makes a new one, which goes on where the last stopped.
  name: kiln-migrate-{{ .Release.Revision }}
  labels:
    {{- include "kiln.labels" $component | nindent 4 }}
spec:
  # The first tries may find the old collector still using the volume.
  backoffLimit: 10
  template:
    metadata:
      labels:
        {{- include "kiln.labels" $component | nindent 8 }}
    spec:
      restartPolicy: OnFailure
      automountServiceAccountToken: false
      {{- include "kiln.placement" (list . "collector") | nindent 6 }}
      {{- include "kiln.restrictedPod" . | nindent 6 }}
      containers:
        - name: migrate
          {{- include "kiln.image" . | nindent 10 }}
          command: [kiln-collector, migrate]
          args:
            - --data-dir=/var/lib/kiln
            {{- include "kiln.clickhouseFlags" . | nindent 12 }}
          env: {{ (include "kiln.clickhouseEnv" . | fromJson).env | toJson }}
          resources: {{ toJson .Values.collector.resources }}
          {{- include "kiln.restrictedContainer" . | nindent 10 }}
          volumeMounts:
            - {name: data, mountPath: /var/lib/kiln}
            - {name: tmp, mountPath: /tmp}
            {{- include "kiln.clickhouseMount" . | nindent 12 }}
      volumes:
        - {name: data, persistentVolumeClaim: {claimName: data-kiln-collector-0}}
        - {name: tmp, emptyDir: {}}
        {{- include "kiln.clickhouseVolume" . | nindent 8 }}
{{- end }}
