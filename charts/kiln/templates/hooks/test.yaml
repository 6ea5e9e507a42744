{{- /* `helm test`: a pod burns CPU until the collector has its profile, which takes all three daemons. */ -}}
{{- $component := list . "test" }}
{{- $namespace := .Release.Namespace }}
{{- $collector := include "kiln.clientFlags" . | replace "\n" " " }}
{{- $included := has $namespace (.Values.namespaces.include | default (list $namespace)) }}
apiVersion: kiln.dev/v1alpha1
kind: ProfilingPolicy
metadata:
  {{- include "kiln.metadata" $component | nindent 2 }}
  {{- include "kiln.hook" (list "test" 0) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "kiln.selector" $component | nindent 6 }}
---
apiVersion: v1
kind: Pod
metadata:
  {{- include "kiln.metadata" $component | nindent 2 }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-weight: "1"
    # The pod stays, for `helm test --logs`.
    helm.sh/hook-delete-policy: before-hook-creation
spec:
  restartPolicy: Never
  serviceAccountName: kiln-user
  automountServiceAccountToken: false
  volumes:
    {{- include "kiln.clientVolume" . | nindent 4 }}
  {{- include "kiln.placement" (list . "agent") | nindent 2 }}
  {{- include "kiln.restrictedPod" . | nindent 2 }}
  containers:
    - name: test
      {{- include "kiln.image" . | nindent 6 }}
      command:
        - bash
        - -c
        - |
          {{- if or (not $included) (has $namespace .Values.namespaces.exclude) }}
          echo "Namespace {{ $namespace }} is not profiled, so this only asks for the status."
          kiln status {{ $collector }}
          {{- else }}
          start=$(date -u +%FT%TZ)
          while ((SECONDS < 120)); do
            timeout 1 bash -c 'while :; do :; done'
            kiln top '{pod="kiln-test"}' -n {{ $namespace }} --from "$start" --limit 5 \
              {{ $collector }} && exit
          done
          echo "This pod's profile never arrived. Run: kubectl kiln status"
          exit 1
          {{- end }}
      volumeMounts:
        {{- include "kiln.clientMount" . | nindent 8 }}
      resources:
        requests: {cpu: 50m, memory: 32Mi}
        limits: {memory: 128Mi}
      {{- include "kiln.restrictedContainer" . | nindent 6 }}
