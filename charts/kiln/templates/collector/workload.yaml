{{- $component := list . "collector" }}
{{- $collector := .Values.collector }}
{{- $tokens := and .Values.access.enabled .Values.access.staticTokens.secret }}
{{- $signIn := (.Values.access.oidc).issuer }}
{{- $stateless := not (empty $collector.clickhouse.url) }}
{{- if and (not $stateless) (gt (int $collector.replicas) 1) }}
{{- fail "collector.replicas above 1 needs collector.clickhouse.url: the embedded store has one writer" }}
{{- end }}
{{- if and $stateless $collector.retentionSize }}
{{- fail "collector.retentionSize is for the embedded store: with collector.clickhouse.url, set it to \"\"" }}
{{- end }}
{{- $seconds := 0 }}
{{- range regexFindAll "[0-9]+[smhdw]" $collector.retention -1 }}
{{- $unit := get (dict "s" 1 "m" 60 "h" 3600 "d" 86400 "w" 604800) (regexFind "[a-z]" .) }}
{{- $seconds = add $seconds (mul (regexFind "[0-9]+" . | atoi) $unit) }}
{{- end }}
{{- if lt (int $seconds) 3600 }}
{{- fail "collector.retention must be at least 1h; m is minutes" }}
{{- end }}
{{- $size := include "kiln.retentionSize" . }}
{{- if and (not $stateless) (hasSuffix "Mi" $size) (lt (trimSuffix "Mi" $size | atoi) 64) }}
{{- fail "collector.retentionSize, which by default is 80% of persistence.size, must be at least 64Mi" }}
{{- end }}
apiVersion: apps/v1
kind: {{ ternary "Deployment" "StatefulSet" $stateless }}
metadata:
  {{- include "kiln.metadata" $component | nindent 2 }}
spec:
  replicas: {{ $collector.replicas }}
  {{- if $stateless }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  {{- else }}
  serviceName: kiln-collector
  # With OrderedReady, an upgrade would never replace a pod that cannot start.
  podManagementPolicy: Parallel
  {{- end }}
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
      {{- if $stateless }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "kiln.selector" $component | nindent 14 }}
      {{- end }}
      containers:
        - name: collector
          {{- include "kiln.image" . | nindent 10 }}
          command: [kiln-collector]
          args:
            - --listen=:7070
            {{- if $stateless }}
            {{- include "kiln.clickhouseFlags" . | nindent 12 }}
            - --peer-address=$(POD_IP)
            - --peer-balance
            - {{ print "--peer-group=" .Values.clusterName "/" .Release.Namespace | quote }}
            {{- if .Values.access.enabled }}
            - --peer-token-file=/var/run/kiln/token
            {{- end }}
            {{- if .Values.tls.secret }}
            - --peer-server-name=kiln-collector.{{ .Release.Namespace }}.svc
            {{- if .Values.tls.caKey }}
            - --peer-ca-file=/var/run/kiln/ca.crt
            {{- end }}
            {{- end }}
            {{- else }}
            - --data-dir=/var/lib/kiln
            - --retention-size={{ include "kiln.retentionSize" . }}
            {{- end }}
            - {{ ternary "--kube-auth" "--no-auth" .Values.access.enabled }}
            {{- if $tokens }}
            - --static-tokens=/etc/kiln/tokens
            {{- end }}
            {{- if $signIn }}
            {{- include "kiln.signInFlags" . | nindent 12 }}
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
            {{- else if $collector.watchPods }}
            - --watch-pods
            {{- end }}
            - --retention={{ $collector.retention }}
            {{- with $collector.maxSeries }}
            - --max-series={{ int . }}
            {{- end }}
            {{- if (($collector.resources).limits).memory }}
            - --memory-limit=$(MEMORY_LIMIT)
            {{- end }}
            {{- range $collector.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            # In bytes, however the limit is written.
            - {name: MEMORY_LIMIT, valueFrom: {resourceFieldRef: {resource: limits.memory}}}
            {{- if $stateless }}
            - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
            {{- end }}
            {{- range ternary (include "kiln.clickhouseEnv" . | fromJson).env $collector.extraEnv $stateless }}
            - {{ toJson . }}
            {{- end }}
          {{- include "kiln.serving" (list 7070 (include "kiln.scheme" .)) | nindent 10 }}
          resources:
            {{- toYaml $collector.resources | nindent 12 }}
          {{- include "kiln.restrictedContainer" . | nindent 10 }}
          volumeMounts:
            {{- if $stateless }}
            {{- include "kiln.clickhouseMount" . | nindent 12 }}
            {{- include "kiln.clientMount" . | nindent 12 }}
            {{- else }}
            - {name: data, mountPath: /var/lib/kiln}
            {{- end }}
            - {name: tmp, mountPath: /tmp}
            {{- if $tokens }}
            - {name: tokens, mountPath: /etc/kiln/tokens, readOnly: true}
            {{- end }}
            {{- if $signIn }}
            - {name: oidc, mountPath: /etc/kiln/oidc, readOnly: true}
            {{- end }}
            {{- if .Values.tls.secret }}
            - {name: tls, mountPath: /etc/kiln/tls, readOnly: true}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- with $tokens }}
        - {name: tokens, secret: {secretName: {{ quote . }}, optional: true}}
        {{- end }}
        {{- if $signIn }}
        {{- $oidc := .Values.access.oidc }}
        {{- $files := dict "client-secret" (list $oidc.secret $oidc.secretKey) "ca.crt" (list $oidc.caSecret $oidc.caKey) }}
        {{- include "kiln.secretsVolume" (list "oidc" $files) | nindent 8 }}
        {{- end }}
        {{- with .Values.tls.secret }}
        - {name: tls, secret: {secretName: {{ quote . }}}}
        {{- end }}
        {{- if $stateless }}
        {{- include "kiln.clickhouseVolume" . | nindent 8 }}
        {{- include "kiln.clientVolume" . | nindent 8 }}
        {{- else if not $collector.persistence.enabled }}
        - {name: data, emptyDir: {sizeLimit: {{ $collector.persistence.size }}}}
        {{- end }}
  {{- if and $collector.persistence.enabled (not $stateless) }}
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
