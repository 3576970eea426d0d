groups:
  - name: pgweave
    rules:
      - alert: PgweaveDown
        # Any target that served pgweave's metrics in the last hour, whatever its job is called.
        expr: up == 0 and on (job, instance) last_over_time(pgweave_connections_limit[1h])
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: pgweave at {{ $labels.instance }} does not answer.
      - alert: PgweaveSourceFailing
        expr: rate(pgweave_source_errors_total[5m]) / rate(pgweave_source_queries_total[5m]) > 0.1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: More than a tenth of the queries to server {{ $labels.server }} fail.
      - alert: PgweaveSourceUnreachable
        expr: rate(pgweave_errors_by_class_total{class="08"}[5m]) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Statements keep failing with connection errors. Their messages name the source.
      - alert: PgweaveInternalErrors
        expr: increase(pgweave_errors_by_class_total{class="XX"}[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: A statement failed with an internal error. The log has its cause.
      - alert: PgweaveOutOfResources
        expr: rate(pgweave_errors_by_class_total{class="53"}[5m]) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Statements keep running out of memory, spill space or connections to a source.
      - alert: PgweaveQueueBackedUp
        expr: min_over_time(pgweave_heavy_queries_waiting[5m]) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Heavy queries have been waiting without a break. Add cores, memory or replicas.
      - alert: PgweaveConnectionsNearLimit
        expr: pgweave_connections / pgweave_connections_limit > 0.9
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: More than 90% of --max-connections are in use.
      - alert: PgweaveMemoryOverLimit
        expr: process_resident_memory_bytes / pgweave_memory_limit_bytes > 1.2
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The process holds more than 1.2 times --memory-limit, mapped files included.
      - alert: PgweaveSpillNearLimit
        expr: pgweave_spill_used_bytes / pgweave_spill_limit_bytes > 0.8
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: More than 80% of a share of --spill-limit is in use ({{ $labels.by }}).
