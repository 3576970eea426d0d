apiVersion: v1
kind: Service
metadata: {{- include "pgweave.metadata" . | nindent 2 }}
  annotations: {{- toYaml .Values.service.annotations | nindent 4 }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "pgweave.selector" . | nindent 4 }}
  ports:
    - {name: postgresql, port: {{ .Values.service.port }}, targetPort: postgresql}
---
# Metrics need no password, so they stay off a Service that may face the outside.
apiVersion: v1
kind: Service
metadata:
  name: {{ include "pgweave.name" . }}-metrics
  labels: {{- include "pgweave.labels" . | nindent 4 }}
    app.kubernetes.io/component: metrics
spec:
  clusterIP: None
  selector: {{- include "pgweave.selector" . | nindent 4 }}
  ports:
    - {name: http, port: 9433, targetPort: http}
