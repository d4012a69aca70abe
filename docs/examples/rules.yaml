# Prometheus rules for lockstat serve. The thresholds are starting points.
groups:
  - name: lockstat
    rules:
      # How many tasks wait for each lock, on average.
      - record: class:lockstat_waiting:rate5m
        expr: sum by (instance, class) (rate(lockstat_wait_seconds_sum[5m]))
      # How many CPUs are lost to traced spinning.
      - record: instance:lockstat_spinning:rate5m
        expr: sum by (instance) (rate(lockstat_spin_seconds_total[5m]))
      - record: class:lockstat_wait_seconds:p99_5m
        expr: histogram_quantile(0.99, sum by (instance, class, le) (rate(lockstat_wait_seconds_bucket[5m])))

      - alert: KernelLockSpinning
        expr: instance:lockstat_spinning:rate5m > 2
        for: 10m
        annotations:
          summary: '{{ $labels.instance }} loses {{ $value | humanize }} CPUs to spinning for kernel locks'
      - alert: KernelLockStuck
        expr: lockstat_open_wait_seconds{type!~"user-.*|file-lock|sysv-sem"} / lockstat_open_waits > 30
        annotations:
          summary: 'Tasks on {{ $labels.instance }} have waited {{ $value | humanizeDuration }} for {{ $labels.class }}'
      - alert: LockstatLosesWaits
        expr: >
          sum by (instance) (rate(lockstat_failures_total[15m]))
          > 0.05 * sum by (instance) (rate(lockstat_wait_seconds_count[15m]))
        for: 30m
        annotations:
          summary: 'lockstat on {{ $labels.instance }} does not fully record over 5% of the waits; raise -M'
