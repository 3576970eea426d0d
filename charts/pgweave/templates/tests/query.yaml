apiVersion: v1
kind: Pod
metadata:
  name: {{ include "pgweave.name" . }}-test
  labels:
    app.kubernetes.io/name: pgweave-test
    app.kubernetes.io/instance: {{ quote .Release.Name }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  securityContext: {{- toYaml .Values.podSecurityContext | nindent 4 }}
  imagePullSecrets: {{- toYaml .Values.image.pullSecrets | nindent 4 }}
  containers:
    - name: query
      image: {{ quote .Values.test.image }}
      command: [psql]
      args: [--no-psqlrc, --command, "SELECT srvname, count(ftrelid) AS tables FROM pg_foreign_server s LEFT JOIN pg_foreign_table ON ftserver = s.oid GROUP BY 1 ORDER BY 1"]
      env:
        - {name: PGHOST, value: {{ include "pgweave.name" . }}}
        - {name: PGPORT, value: {{ quote .Values.service.port }}}
        - {name: PGUSER, value: pgweave}
        - {name: PGSSLMODE, value: require}
        - name: PGPASSWORD
          valueFrom: {secretKeyRef: {{ include "pgweave.adminSecret" . }}}
      securityContext: {{- toYaml .Values.securityContext | nindent 8 }}
