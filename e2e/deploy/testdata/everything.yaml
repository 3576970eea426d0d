catalog:
  urlSecret: {name: given, key: catalog}
sources:
  crm:
    user: postgres
    passwordSecret: {name: given, key: crm-password}
    writable: true
  vault:
    urlSecret: {name: given, key: vault-url}
roles:
  ann@example.com:
    passwordSecret: {name: given, key: ann}
    read: [vault]
    write: [crm]
    connectionLimit: 1000000
  team: {}
initSQL: |
  CREATE VIEW answer AS SELECT n * 6 AS n FROM crm.t;
  GRANT SELECT ON answer TO PUBLIC;
tls: {secretName: given}
flags: {max-connections: 1000000, log-format: text}
spill: {kind: ephemeral, size: 500Mi}
copies: {kind: ephemeral, size: 1Ti, storageClass: fast}
autoscaling: {enabled: true}
networkPolicy:
  enabled: true
  egress: [{to: [{podSelector: {}}]}]
serviceMonitor: {enabled: true, labels: {release: prometheus}}
image: {pullSecrets: [{name: registry}]}
nodeSelector: {pool: data}
serviceAccountName: reader
podLabels: {team: data}
extraEnv: [{name: TZ, value: UTC}]
alerts: {enabled: true}
dashboard: {enabled: true}
