{{- with .Values.networkPolicy }}
{{- if .enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "pgweave.metadata" $ | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "pgweave.selector" $ | nindent 6 }}
  policyTypes: [Ingress{{ if .egress }}, Egress{{ end }}]
  ingress:
    - ports: [{port: postgresql}]
      from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: pgweave-test, app.kubernetes.io/instance: {{ quote $.Release.Name }}}
        {{- with .clients }}{{ toYaml . | nindent 8 }}{{ end }}
    {{- with .monitoring }}
    - ports: [{port: http}]
      from: {{- toYaml . | nindent 8 }}
    {{- end }}
  {{- with .egress }}
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- end }}
