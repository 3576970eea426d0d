{{- define "pgweave.name" -}}
{{ ternary .Release.Name (print .Release.Name "-pgweave") (contains "pgweave" .Release.Name) | trunc 55 | trimSuffix "-" }}
{{- end }}

{{- define "pgweave.selector" -}}
app.kubernetes.io/name: pgweave
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "pgweave.labels" -}}
{{ include "pgweave.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "pgweave.metadata" -}}
name: {{ include "pgweave.name" . }}
labels: {{- include "pgweave.labels" . | nindent 2 }}
{{- end }}

{{/* Not empty if more than one replica may run. */}}
{{- define "pgweave.several" -}}
{{ if or .Values.autoscaling.enabled (gt (int .Values.replicas) 1) }}yes{{ end }}
{{- end }}

{{/* Not empty if the catalog is on a claim. */}}
{{- define "pgweave.ownCatalog" -}}
{{ if and .Values.catalog.persistence.enabled (not .Values.catalog.urlSecret) }}yes{{ end }}
{{- end }}

{{- define "pgweave.check" -}}
{{- if include "pgweave.several" . }}
  {{- if not .Values.catalog.urlSecret }}
    {{- fail "several replicas need a shared catalog: set catalog.urlSecret" }}
  {{- else if eq .Values.copies.kind "persistent" }}
    {{- fail "several replicas cannot share one claim: set copies.kind to ephemeral or emptyDir" }}
  {{- end }}
{{- end }}
{{- range $name, $role := .Values.roles }}
  {{- range concat (default list $role.read) (default list $role.write) }}
    {{- if not (hasKey $.Values.sources .) }}
      {{- fail (printf "the role %s names the source %s, which is not in sources" $name .) }}
    {{- end }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "pgweave.adminSecret" -}}
{{ .Values.admin.passwordSecret | default (dict "name" (include "pgweave.name" .) "key" "password") | toJson }}
{{- end }}

{{/* A percentage of a size, for a flag: (list "2Gi" 80). */}}
{{- define "pgweave.share" -}}
{{- $unit := get (dict "Mi" 1024 "Gi" 1048576 "Ti" 1073741824) (trunc -2 (first .)) -}}
{{ div (mul (regexFind "^[0-9]+" (first .)) $unit (last .)) 100 }}KiB
{{- end }}

{{- define "pgweave.claim" -}}
accessModes: [ReadWriteOnce]
{{- with .storageClass }}
storageClassName: {{ quote . }}
{{- end }}
resources:
  requests:
    storage: {{ .size }}
{{- end }}

{{- define "pgweave.scratch" -}}
{{- if eq .kind "ephemeral" -}}
ephemeral:
  volumeClaimTemplate:
    spec: {{- include "pgweave.claim" . | nindent 6 }}
{{- else -}}
emptyDir:
  sizeLimit: {{ .size }}
{{- end }}
{{- end }}

{{/* The variable that holds a role's password. Its digest tells ann-b from ann_b. */}}
{{- define "pgweave.passwordVariable" -}}
ROLE_{{ regexReplaceAll "\\W" . "_" | upper }}_{{ sha256sum . | trunc 6 | upper }}
{{- end }}
