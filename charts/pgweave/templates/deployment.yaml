{{- include "pgweave.check" . }}
{{- $name := include "pgweave.name" . }}
{{- $sizes := dict "spill-limit" (list .Values.spill.size 90) "copy-limit" (list .Values.copies.size 90) }}
{{- with dig "limits" "memory" "" .Values.resources }}{{ $_ := set $sizes "memory-limit" (list . 80) }}{{ end }}
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "pgweave.metadata" . | nindent 2 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  strategy:
    {{- if and .Values.catalog.urlSecret (ne .Values.copies.kind "persistent") }}
    type: RollingUpdate
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
    {{- else }}
    type: Recreate
    {{- end }}
  selector:
    matchLabels: {{- include "pgweave.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "pgweave.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations: {{- merge (dict "checksum/init" (include "pgweave.init" . | sha256sum)) .Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      automountServiceAccountToken: false
      # A Service's variables, such as PGWEAVE_PORT, look like flags.
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ add .Values.drain.delaySeconds .Values.drain.timeoutSeconds 10 }}
      securityContext: {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $key, $value := merge (dict "imagePullSecrets" .Values.image.pullSecrets) (pick .Values "serviceAccountName" "nodeSelector" "tolerations" "affinity") }}
      {{- with $value }}
      {{ $key }}: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
      containers:
        - name: pgweave
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - --listen=:5433
            - --http=:9433
            - --data-dir=/var/lib/pgweave
            - --init=/etc/pgweave/config/init.sql
            - --drain-timeout={{ .Values.drain.timeoutSeconds }}s
            {{- if .Values.tls.secretName }}
            - --tls-cert=/etc/pgweave/tls/tls.crt
            - --tls-key=/etc/pgweave/tls/tls.key
            {{- end }}
            {{- range $flag, $size := $sizes }}
            {{- if not (hasKey $.Values.flags $flag) }}
            - --{{ $flag }}={{ include "pgweave.share" $size }}
            {{- end }}
            {{- end }}
            {{- range $flag, $value := .Values.flags }}
            - {{ print "--" $flag "=" (kindIs "float64" $value | ternary (int64 $value) $value) | quote }}
            {{- end }}
          env:
            - name: TMPDIR
              value: /var/lib/pgweave/spill
            - name: PGWEAVE_PASSWORD
              valueFrom: {secretKeyRef: {{ include "pgweave.adminSecret" . }}}
            {{- with .Values.catalog.urlSecret }}
            - name: PGWEAVE_CATALOG
              valueFrom: {secretKeyRef: {{ toJson . }}}
            {{- end }}
            {{- $sources := list }}
            {{- range $schema, $source := .Values.sources }}
            {{- if $source.urlSecret }}
            {{- $sources = append $sources (printf "%s=$(SOURCE_%s)" $schema (upper $schema)) }}
            - name: SOURCE_{{ upper $schema }}
              valueFrom: {secretKeyRef: {{ toJson $source.urlSecret }}}
            {{- else }}
            {{- $sources = append $sources (print $schema "=" (replace "$" "$$" $source.url)) }}
            {{- end }}
            {{- end }}
            - name: PGWEAVE_SOURCE
              value: {{ join " " $sources | quote }}
            {{- range $role, $settings := .Values.roles }}
            {{- with $settings.passwordSecret }}
            - name: {{ include "pgweave.passwordVariable" $role }}
              valueFrom: {secretKeyRef: {{ toJson . }}}
            {{- end }}
            {{- end }}
            {{- with .Values.extraEnv }}{{ toYaml . | nindent 12 }}{{ end }}
          ports:
            - {name: postgresql, containerPort: 5433}
            - {name: http, containerPort: 9433}
          startupProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 1
            failureThreshold: 120
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
            failureThreshold: 6
          {{- with .Values.drain.delaySeconds }}
          lifecycle:
            preStop:
              sleep: {seconds: {{ . }}}
          {{- end }}
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext: {{- toYaml .Values.securityContext | nindent 12 }}
          volumeMounts:
            - {name: data, mountPath: /var/lib/pgweave}
            - {name: spill, mountPath: /var/lib/pgweave/spill}
            - {name: copies, mountPath: /var/lib/pgweave/copies}
            - {name: config, mountPath: /etc/pgweave/config, readOnly: true}
            {{- if .Values.tls.secretName }}
            - {name: tls, mountPath: /etc/pgweave/tls, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}{{ toYaml . | nindent 12 }}{{ end }}
      volumes:
        - name: data
          {{- if include "pgweave.ownCatalog" . }}
          persistentVolumeClaim: {claimName: {{ $name }}}
          {{- else }}
          emptyDir: {}
          {{- end }}
        - name: spill
          {{- include "pgweave.scratch" .Values.spill | nindent 10 }}
        - name: copies
          {{- if eq .Values.copies.kind "persistent" }}
          persistentVolumeClaim: {claimName: {{ $name }}-copies}
          {{- else }}
          {{- include "pgweave.scratch" .Values.copies | nindent 10 }}
          {{- end }}
        - name: config
          projected:
            sources:
              - configMap: {name: {{ $name }}}
              {{- range $schema, $source := .Values.sources }}
              {{- with $source.passwordSecret }}
              - secret:
                  name: {{ quote .name }}
                  items: [{key: {{ quote .key }}, path: password-{{ $schema }}}]
              {{- end }}
              {{- end }}
        {{- with .Values.tls.secretName }}
        - name: tls
          projected:
            sources:
              - secret: {name: {{ quote . }}}
        {{- end }}
        {{- with .Values.extraVolumes }}{{ toYaml . | nindent 8 }}{{ end }}
