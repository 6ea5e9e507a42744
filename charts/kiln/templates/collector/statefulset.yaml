{{- $component := list . "collector" }}
{{- $collector := .Values.collector }}
{{- $tokens := and .Values.access.enabled .Values.access.staticTokens.secret }}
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
            - {{ ternary "--kube-auth" "--no-auth" .Values.access.enabled }}
            {{- if $tokens }}
            - --static-tokens=/etc/kiln/tokens
            {{- end }}
            {{- range .Values.access.allowedOrigins }}
            - {{ print "--allow-origin=" . | quote }}
            {{- end }}
            {{- if .Values.tls.secret }}
            - --tls-cert-file=/etc/kiln/tls/tls.crt
            - --tls-key-file=/etc/kiln/tls/tls.key
            {{- end }}
            {{- if $collector.scrape }}
            - --scrape
            {{- end }}
            - --retention={{ $collector.retention }}
            - --retention-size={{ include "kiln.retentionSize" . }}
            {{- range $collector.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- with $collector.extraEnv }}
          env: {{ toJson . }}
          {{- end }}
          {{- include "kiln.serving" (list 7070 (include "kiln.scheme" .)) | nindent 10 }}
          resources:
            {{- toYaml $collector.resources | nindent 12 }}
          {{- include "kiln.restrictedContainer" . | nindent 10 }}
          volumeMounts:
            - {name: data, mountPath: /var/lib/kiln}
            - {name: tmp, mountPath: /tmp}
            {{- if $tokens }}
            - {name: tokens, mountPath: /etc/kiln/tokens, readOnly: true}
            {{- end }}
            {{- if .Values.tls.secret }}
            - {name: tls, mountPath: /etc/kiln/tls, readOnly: true}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- with $tokens }}
        - {name: tokens, secret: {secretName: {{ quote . }}, optional: true}}
        {{- end }}
        {{- with .Values.tls.secret }}
        - {name: tls, secret: {secretName: {{ quote . }}}}
        {{- end }}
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
