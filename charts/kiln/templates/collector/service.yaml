apiVersion: v1
kind: Service
metadata:
  {{- include "kiln.metadata" (list . "collector") | nindent 2 }}
spec:
  selector:
    {{- include "kiln.selector" (list . "collector") | nindent 4 }}
  ports:
    # The plugin, and most ingress controllers, learn of TLS from this.
    {{- $scheme := include "kiln.scheme" . }}
    - {name: {{ $scheme }}, appProtocol: {{ $scheme }}, port: 7070, targetPort: http}
