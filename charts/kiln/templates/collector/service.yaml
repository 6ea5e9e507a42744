apiVersion: v1
kind: Service
metadata:
  {{- include "kiln.metadata" (list . "collector") | nindent 2 }}
spec:
  selector:
    {{- include "kiln.selector" (list . "collector") | nindent 4 }}
  ports:
    - {name: http, port: 7070, targetPort: http}
