# Example Prometheus rules for `queuety-worker work --listen`. Fit the thresholds to your site.
# They expect the workers of one site to be scraped as the job queuety-worker. For several sites, give the targets a label site.
groups:
  - name: queuety-worker
    rules:
      - alert: QueuetyWorkerDown
        expr: up{job="queuety-worker"} == 0 or absent(up{job="queuety-worker"})
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "The worker {{ $labels.instance }} cannot be scraped. Check the service, the token and --listen-hosts."

      - alert: QueuetyDatabaseUnreachable
        expr: queuety_worker_database_up == 0 or queuety_worker_database_metrics_up == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "The worker {{ $labels.instance }} cannot use the database. Its log has the cause."

      - alert: QueuetySiteDoesNotBoot
        expr: queuety_worker_php_up == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "The worker {{ $labels.instance }} cannot start PHP. Its log has the cause."

      # Each worker of a queue reports the same queue_ and limit_ figures, so take their max and not their sum.
      - alert: QueuetyJobsWait
        expr: max by (site, queue) (queuety_worker_queue_oldest_due_seconds unless queuety_worker_queue_paused == 1) > 300
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "A job of {{ $labels.queue }} has been due for {{ $value | humanizeDuration }}. `queuety-worker inspect ID` says why."

      - alert: QueuetyQueueLeftPaused
        expr: max by (site, queue) (queuety_worker_queue_paused) == 1
        for: 6h
        labels: { severity: warning }
        annotations:
          summary: "The queue {{ $labels.queue }} has been paused for six hours."

      - alert: QueuetyJobsFail
        expr: |
          sum by (site, handler) (rate(queuety_worker_handler_attempts_total{outcome=~"retried|buried"}[10m]))
            / sum by (site, handler) (rate(queuety_worker_handler_attempts_total[10m])) > 0.1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of the attempts of {{ $labels.handler }} fail."

      - alert: QueuetyJobsBuried
        expr: sum by (site, queue) (increase(queuety_worker_attempts_total{outcome="buried"}[15m])) > 0
        labels: { severity: warning }
        annotations:
          summary: "Jobs of {{ $labels.queue }} were buried. See `queuety-worker list --status=buried`."

      # The hook_ gauges are the same in each worker too. Each is absent while it would be zero.
      - alert: QueuetyHookWaits
        expr: max by (site, kind, hook) (queuety_worker_hook_oldest_due_seconds unless queuety_worker_hook_paused) > 600
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "An {{ $labels.kind }} of {{ $labels.hook }} has been due for {{ $value | humanizeDuration }}. `queuety-worker hook list` says why."

      - alert: QueuetyHookLeftPaused
        expr: max by (site, hook) (queuety_worker_hook_paused)
        for: 6h
        labels: { severity: warning }
        annotations:
          summary: "The hook {{ $labels.hook }} has been paused for six hours."

      # This one catches a hook that runs seldom, such as a backup, and the next one that runs often.
      - alert: QueuetyHookFailed
        expr: max by (site, kind, hook) (queuety_worker_hook_last_run_failed)
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "The last {{ $labels.kind }} of {{ $labels.hook }} failed. See `queuety-worker hook log --failed`."

      - alert: QueuetyHookRunsFail
        expr: |
          sum by (site, hook) (rate(queuety_worker_hook_runs_total{outcome="failed"}[10m]))
            / sum by (site, hook) (rate(queuety_worker_hook_runs_total[10m])) > 0.1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value | humanizePercentage }} of the runs of {{ $labels.hook }} fail."

      # Give it the name of a hook that must succeed each day.
      - alert: QueuetyBackupMissed
        expr: time() - max by (site, hook) (queuety_worker_hook_last_success_timestamp_seconds{hook="my_daily_backup"}) > 26 * 3600
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.hook }} last succeeded {{ $value | humanizeDuration }} ago."

      - alert: QueuetySlotsFull
        expr: avg_over_time(queuety_worker_busy_slots[10m]) / queuety_worker_slots > 0.9
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "The slots of {{ $labels.instance }} are nearly always busy. Raise --workers, or add a worker."

      - alert: QueuetyPHPKeepsDying
        expr: increase(queuety_worker_php_restarts_total{reason="fault"}[15m]) > 10
        labels: { severity: warning }
        annotations:
          summary: "PHP processes of {{ $labels.instance }} keep dying or timing out."

      - alert: QueuetyWorkerErrors
        expr: rate(queuety_worker_errors_total[5m]) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The worker {{ $labels.instance }} keeps failing at its own work. Its log has the cause."

      - alert: QueuetyLimitFull
        expr: max by (site, handler) (queuety_worker_limit_used_places - queuety_worker_limit_places) >= 0
        for: 1h
        labels: { severity: info }
        annotations:
          summary: "The rate limit of {{ $labels.handler }} has had no free place for an hour."
