{{- $component := list . "collector" }}
{{- $collector := .Values.collector }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  {{- include "kiln.metadata" $component | nindent 2 }}
spec:
  serviceName: kiln-collector
  replicas: 1
  # With OrderedReady, an upgrade would never replace a pod that cannot start.
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      {{- include "kiln.selector" $component | nindent 6 }}
  template:
    metadata:
      {{- include "kiln.podMetadata" $component | nindent 6 }}
    spec:
      serviceAccountName: kiln-collector
      {{- include "kiln.placement" $component | nindent 6 }}
      {{- include "kiln.restrictedPod" . | nindent 6 }}
      containers:
        - name: collector
          {{- include "kiln.image" . | nindent 10 }}
          command: [kiln-collector]
          args:
            - --listen=0.0.0.0:7070
            - --data-dir=/var/lib/kiln
            - --no-auth
            - --retention={{ $collector.retention }}
            - --retention-size={{ include "kiln.retentionSize" . }}
            {{- range $collector.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- with $collector.extraEnv }}
          env: {{ toJson . }}
          {{- end }}
          {{- include "kiln.serving" 7070 | nindent 10 }}
          resources:
            {{- toYaml $collector.resources | nindent 12 }}
          {{- include "kiln.restrictedContainer" . | nindent 10 }}
          volumeMounts:
            - {name: data, mountPath: /var/lib/kiln}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- if not $collector.persistence.enabled }}
        - {name: data, emptyDir: {sizeLimit: {{ $collector.persistence.size }}}}
        {{- end }}
  {{- if $collector.persistence.enabled }}
  # These cannot change, so they carry no version. The claim outlives the release.
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $collector.persistence.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ $collector.persistence.size }}}
  {{- end }}
