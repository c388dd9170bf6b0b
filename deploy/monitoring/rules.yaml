# Prometheus rules for Ullage's /metrics. They expect a job named `ullage` with `honor_labels: true`.
groups:
  - name: ullage
    rules:
      - alert: UllageDown
        expr: up{job="ullage"} == 0
        for: 10m
        labels: { severity: critical }
        annotations:
          summary: Ullage does not answer, so it may not be collecting billing history.

      - alert: UllageCollectionStale
        expr: ullage_collector_stale == 1 and ullage_collector_active == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No recent snapshot of {{ $labels.cluster }}. Run `ullage doctor`.

      - alert: UllageCollectionLags
        # An API server replays about 75 s, so with the default interval short-lived pods are being missed.
        expr: ullage_collector_lag_seconds > 15 and ullage_collector_stale == 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: Snapshots of {{ $labels.cluster }} are late. Add workers, or see the log of its `ullage push`.

      - alert: UllageAgentsLost
        # Only where every node reported in the last day: a cluster without agents is no fault.
        expr: |
          ullage_cluster_reporting_nodes < ullage_cluster_nodes
          and min_over_time((ullage_cluster_nodes - ullage_cluster_reporting_nodes)[1d:5m]) == 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: Some nodes of {{ $labels.cluster }} have stopped reporting their exclusive CPUs.

      - alert: NamespaceNearQuota
        expr: |
          ullage_quota{type="reported_used"} / ignoring (type) (ullage_quota{type="hard"} > 0) > 0.9
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.namespace }} uses {{ $value | humanizePercentage }} of its {{ $labels.resource }} quota."

      - alert: QuotaStatusDisagrees
        expr: ullage_quota{type="reported_used"} != ignoring (type) ullage_quota{type="used"}
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: The status of quota {{ $labels.namespace }}/{{ $labels.resourcequota }} differs from its pods.
