{{- /* `helm test`: a pod burns CPU until the collector has its profile, which takes all three daemons. */ -}}
{{- $component := list . "test" }}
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
  automountServiceAccountToken: false
  {{- include "kiln.placement" (list . "agent") | nindent 2 }}
  {{- include "kiln.restrictedPod" . | nindent 2 }}
  containers:
    - name: test
      {{- include "kiln.image" . | nindent 6 }}
      command:
        - bash
        - -c
        - |
          start=$(date -u +%FT%TZ)
          while ((SECONDS < 120)); do
            timeout 1 bash -c 'while :; do :; done'
            kiln top '{pod="kiln-test"}' -n {{ .Release.Namespace }} --from "$start" --limit 5 \
              --collector http://kiln-collector.{{ .Release.Namespace }}.svc:7070 && exit
          done
          echo "This pod's profile never arrived. Run: kubectl kiln status"
          exit 1
      resources:
        requests: {cpu: 50m, memory: 32Mi}
        limits: {memory: 128Mi}
      {{- include "kiln.restrictedContainer" . | nindent 6 }}
