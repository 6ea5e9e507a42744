{{- $component := list . "agent" }}
{{- $agent := .Values.agent }}
{{- $capabilities := include "kiln.agentCapabilities" . | fromJsonArray }}
{{- $hasAppArmorField := semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version }}
{{- $podMetadata := include "kiln.podMetadata" $component | fromYaml }}
{{- if not $hasAppArmorField }}
{{- $_ := merge $podMetadata (dict "annotations" (dict "container.apparmor.security.beta.kubernetes.io/agent" "unconfined")) }}
{{- end }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "kiln.metadata" $component | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "kiln.selector" $component | nindent 6 }}
  updateStrategy:
    rollingUpdate: {maxUnavailable: 25%}
  template:
    metadata:
      {{- toYaml $podMetadata | nindent 6 }}
    spec:
      serviceAccountName: kiln-agent
      hostPID: true
      {{- include "kiln.placement" $component | nindent 6 }}
      containers:
        - name: agent
          {{- include "kiln.image" . | nindent 10 }}
          command: [kiln-agent]
          args:
            - --node=$(NODE_NAME)
            {{- range include "kiln.clientFlags" . | splitList "\n" }}
            - {{ . }}
            {{- end }}
            - --listen=:7071
            - --cgroup-root=/host/cgroup
            - --frequency={{ min .Values.policy.frequency .Values.maxFrequency }}
            - --max-frequency={{ .Values.maxFrequency }}
            {{- if and (eq (toString $agent.sysAdmin) "auto") (not (has "SYS_ADMIN" $agent.capabilities)) }}
            - --drop-sys-admin
            {{- end }}
            {{- if $agent.profileNode }}
            - --profile-node
            - {{ print "--cluster-name=" .Values.clusterName | quote }}
            {{- end }}
            {{- if $agent.framePointers }}
            - --frame-pointers
            {{- end }}
            {{- if $agent.allowFreezingKernel }}
            - --allow-freezing-kernel
            {{- end }}
            {{- with $agent.debuginfodUrls }}
            - {{ join " " . | print "--debuginfod-urls=" | quote }}
            {{- end }}
            {{- range $agent.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
            {{- range $agent.extraEnv }}
            - {{ toJson . }}
            {{- end }}
          {{- include "kiln.serving" (list 7071 "http") | nindent 10 }}
          resources:
            {{- toYaml $agent.resources | nindent 12 }}
          securityContext:
            # Kubernetes gives added capabilities only to root.
            runAsUser: 0
            runAsGroup: 0
            # Kubernetes wants this with SYS_ADMIN. The agent sets no_new_privs itself.
            allowPrivilegeEscalation: {{ has "SYS_ADMIN" $capabilities }}
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add: {{ toJson $capabilities }}
            seccompProfile: {{ toJson $agent.seccompProfile }}
            {{- if $hasAppArmorField }}
            # The default profile forbids reading another container's /proc entries.
            appArmorProfile: {type: Unconfined}
            {{- end }}
            {{- with $agent.seLinuxOptions }}
            seLinuxOptions: {{ toJson . }}
            {{- end }}
          volumeMounts:
            - {name: cgroup, mountPath: /host/cgroup, readOnly: true}
            - {name: tmp, mountPath: /tmp}
            {{- include "kiln.clientMount" . | nindent 12 }}
      volumes:
        - {name: cgroup, hostPath: {path: /sys/fs/cgroup, type: Directory}}
        - {name: tmp, emptyDir: {}}
        {{- include "kiln.clientVolume" . | nindent 8 }}
