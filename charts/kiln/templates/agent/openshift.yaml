{{- if include "kiln.onOpenShift" . }}
{{- $capabilities := include "kiln.agentCapabilities" . | fromJsonArray }}
{{- $seccomp := .Values.agent.seccompProfile | default dict }}
{{- $profiles := dict "RuntimeDefault" "runtime/default" "Localhost" (print "localhost/" $seccomp.localhostProfile) }}
# What the agent's pod asks for. Kiln's other pods fit OpenShift's own restricted-v2.
apiVersion: security.openshift.io/v1
kind: SecurityContextConstraints
metadata:
  {{- include "kiln.clusterMetadata" (list . "agent") | nindent 2 }}
allowHostPID: true
allowHostDirVolumePlugin: true
allowHostIPC: false
allowHostNetwork: false
allowHostPorts: false
allowPrivilegedContainer: false
allowPrivilegeEscalation: {{ has "SYS_ADMIN" $capabilities }}
allowedCapabilities: {{ toJson $capabilities }}
defaultAddCapabilities: []
requiredDropCapabilities: [ALL]
priority: 0
readOnlyRootFilesystem: true
runAsUser: {type: RunAsAny}
fsGroup: {type: RunAsAny}
supplementalGroups: {type: RunAsAny}
seLinuxContext: {type: RunAsAny}
seccompProfiles: [{{ get $profiles (toString $seccomp.type) | default "unconfined" | quote }}]
volumes: [emptyDir, hostPath, projected]
{{- end }}
