apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "kiln.metadata" (list . "collector") | nindent 2 }}
