{{- if include "pgweave.ownCatalog" . }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {{- include "pgweave.metadata" . | nindent 2 }}
  annotations:
    helm.sh/resource-policy: keep
spec: {{- include "pgweave.claim" .Values.catalog.persistence | nindent 2 }}
{{- end }}
{{- if eq .Values.copies.kind "persistent" }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ include "pgweave.name" . }}-copies
  labels: {{- include "pgweave.labels" . | nindent 4 }}
spec: {{- include "pgweave.claim" .Values.copies | nindent 2 }}
{{- end }}
