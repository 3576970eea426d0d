apiVersion: v1
kind: ConfigMap
metadata: {{- include "pgweave.metadata" . | nindent 2 }}
data:
  init.sql: |
    -- Made from the chart's values.
    {{- include "pgweave.init" . | trim | nindent 4 }}
{{- if not .Values.admin.passwordSecret }}
---
apiVersion: v1
kind: Secret
metadata: {{- include "pgweave.metadata" . | nindent 2 }}
data:
  {{- $old := lookup "v1" "Secret" .Release.Namespace (include "pgweave.name" .) }}
  password: {{ dig "data" "password" (randAlphaNum 32 | b64enc) $old | quote }}
{{- end }}
