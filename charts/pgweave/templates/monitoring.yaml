{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "pgweave.name" . }}
  labels: {{- merge (include "pgweave.labels" . | fromYaml) .Values.serviceMonitor.labels | toYaml | nindent 4 }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {{- include "pgweave.selector" . | nindent 6 }}
      app.kubernetes.io/component: metrics
  endpoints:
    - {port: http, path: /metrics, interval: {{ quote .Values.serviceMonitor.interval }}}
{{- end }}
{{- if .Values.alerts.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "pgweave.name" . }}
  labels: {{- merge (include "pgweave.labels" . | fromYaml) .Values.alerts.labels | toYaml | nindent 4 }}
spec: {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "pgweave.name" . }}-dashboard
  labels: {{- merge (include "pgweave.labels" . | fromYaml) .Values.dashboard.labels | toYaml | nindent 4 }}
data:
  pgweave.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
