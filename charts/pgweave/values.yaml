# A secret is given as {name: a Secret in this namespace, key: its entry}.

image:
  # Build it from the Dockerfile, and push it to your registry.
  repository: pgweave
  # Empty for the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# More than one needs catalog.urlSecret.
replicas: 1

admin:
  # The password of the role pgweave. Without it, the chart makes a Secret.
  passwordSecret: {}

catalog:
  # The URL of a PostgreSQL database that the replicas share.
  urlSecret: {}
  # Without that URL, the catalog is on this claim, which outlasts the release.
  persistence:
    enabled: true
    size: 1Gi
    storageClass: ""

# Each becomes a server and a schema of its name.
#   shop:
#     url: mongodb://db1/shop        # without a password; or else urlSecret
#     user: reader
#     passwordSecret: {name: shop, key: password}
#     writable: false
#     options: {}                    # of the server
sources: {}

# These values decide what each role may do in the sources' schemas. Put finer grants into initSQL.
#   analyst:
#     passwordSecret: {name: people, key: analyst}   # without it, the role cannot log in
#     read: [shop]
#     write: []
#     connectionLimit: 20
roles: {}

# DDL that runs after the sources and the roles. It is in a ConfigMap, so write PASSWORD :'VARIABLE' and use extraEnv.
initSQL: ""

tls:
  # A Secret of the type kubernetes.io/tls. Without it, pgweave signs a certificate of its own.
  secretName: ""

# More flags, without their dashes, such as max-connections: 500.
flags:
  log-format: json

# pgweave's --memory-limit is 80% of the limit here.
resources:
  requests:
    cpu: "1"
    memory: 2Gi
  limits:
    memory: 2Gi

# The volume for sorts and joins that spill. emptyDir is on the node, and ephemeral is a claim that ends with its pod.
spill:
  kind: emptyDir
  size: 10Gi
  storageClass: ""

# The volume for accelerated copies and materialized views. The kind persistent keeps them over restarts, for one replica.
copies:
  kind: emptyDir
  size: 10Gi
  storageClass: ""

drain:
  # How long a stopping pod still takes logins, while the Service forgets it.
  delaySeconds: 5
  # How long its statements and transactions then have to finish.
  timeoutSeconds: 20

service:
  type: ClusterIP
  port: 5432
  annotations: {}

autoscaling:
  enabled: false
  minReplicas: 2
  maxReplicas: 6
  targetCPUPercent: 70

# With several replicas only, so that it never blocks the drain of a node.
disruptionBudget:
  enabled: true
  maxUnavailable: 1

networkPolicy:
  enabled: false
  # The peers that may connect, and those that may read metrics. The default is this namespace.
  clients:
    - podSelector: {}
  monitoring:
    - podSelector: {}
  # Rules for reaching the sources and the catalog. With any, all else but DNS is blocked.
  egress: []

# It needs the Prometheus Operator.
serviceMonitor:
  enabled: false
  interval: 30s
  labels: {}

# A PrometheusRule with files/alerts.yaml.
alerts:
  enabled: false
  labels: {}

# A ConfigMap with files/dashboard.json, for Grafana's sidecar.
dashboard:
  enabled: false
  labels:
    grafana_dashboard: "1"

# An image with psql, for helm test.
test:
  image: postgres:17-alpine

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile:
    type: RuntimeDefault

securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]

serviceAccountName: ""
podAnnotations: {}
podLabels: {}
nodeSelector: {}
tolerations: []
affinity: {}
extraEnv: []
extraVolumes: []
extraVolumeMounts: []
