# What follows "spec:" is also a rule file for a plain Prometheus.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: breakwater
spec:
  groups:
  - name: breakwater
    rules:
    - alert: BreakwaterBreakerOpen
      # Takes a pod's operations and addresses, or else its dependency as a whole.
      # The look back covers the moments in which a failing breaker is not open.
      expr: |
        max by (namespace, policy, dependency, operation) (
          max_over_time(breakwater_breakers_tripped{state="Open"}[2m])
            or on (namespace, pod, policy, dependency) max_over_time(breakwater_breaker_state[2m]) == 2
        )
      for: 5m
      labels: {severity: warning}
      annotations:
        summary: '{{ $labels.namespace }}/{{ $labels.policy }}: a breaker for {{ with $labels.operation }}{{ . }} of {{ end }}{{ $labels.dependency }} is open'
        runbook_url: https://github.com/breakwater-dev/breakwater/blob/main/docs/monitoring.md#breakwaterbreakeropen

    - alert: BreakwaterBreakerHalfOpen
      # Counts Open too, so that a short opening does not restart the wait. It needs
      # failing calls, since a Classic breaker with no traffic stays half-open.
      expr: |
        max by (namespace, policy, dependency, operation) (
          (
            max_over_time(breakwater_breakers_tripped[2m])
              or on (namespace, pod, policy, dependency) max_over_time(breakwater_breaker_state[2m]) > 0
          )
            and on (namespace, pod, policy, dependency) rate(breakwater_calls_total{outcome=~"failure|rejected"}[5m]) > 0
        )
          unless on (namespace, policy, dependency, operation) ALERTS{alertname="BreakwaterBreakerOpen", alertstate="firing"}
      for: 15m
      labels: {severity: warning}
      annotations:
        summary: '{{ $labels.namespace }}/{{ $labels.policy }}: a breaker for {{ with $labels.operation }}{{ . }} of {{ end }}{{ $labels.dependency }} stays half-open, and calls fail'
        runbook_url: https://github.com/breakwater-dev/breakwater/blob/main/docs/monitoring.md#breakwaterbreakerhalfopen

    - alert: BreakwaterBreakerFlapping
      # Counts minutes and not transitions: many breakers may share a series, and one
      # outage opens and closes them all. A minute that ends with one open is no recovery.
      expr: |
        max by (namespace, policy, dependency, operation) (
          count_over_time((
            breakwater_breaker_transitions_total{to="Open"} > breakwater_breaker_transitions_total{to="Open"} offset 1m
          )[15m:1m]) > 3
            and ignoring (to)
          count_over_time((
            breakwater_breaker_transitions_total{to="Closed"} > breakwater_breaker_transitions_total{to="Closed"} offset 1m
              unless ignoring (to, state) breakwater_breakers_tripped{state="Open"}
          )[15m:1m]) > 3
        )
      for: 5m
      labels: {severity: warning}
      annotations:
        summary: '{{ $labels.namespace }}/{{ $labels.policy }}: a breaker for {{ with $labels.operation }}{{ . }} of {{ end }}{{ $labels.dependency }} keeps closing and opening'
        runbook_url: https://github.com/breakwater-dev/breakwater/blob/main/docs/monitoring.md#breakwaterbreakerflapping

    - alert: BreakwaterBulkheadRejecting
      expr: |
        sum by (namespace, policy, dependency) (rate(breakwater_rejections_total{error="bulkhead-full"}[5m]))
          / sum by (namespace, policy, dependency) (rate(breakwater_calls_total[5m]))
          > 0.01
      for: 5m
      labels: {severity: warning}
      annotations:
        summary: '{{ $labels.namespace }}/{{ $labels.policy }}: the bulkhead rejects {{ $value | humanizePercentage }} of calls to {{ $labels.dependency }}'
        runbook_url: https://github.com/breakwater-dev/breakwater/blob/main/docs/monitoring.md#breakwaterbulkheadrejecting

    - alert: BreakwaterRetryBudgetSpent
      expr: |
        sum by (namespace, policy, dependency) (rate(breakwater_retries_skipped_total{reason="budget"}[5m])) > 0
      for: 10m
      labels: {severity: warning}
      annotations:
        summary: '{{ $labels.namespace }}/{{ $labels.policy }}: the retry budget for {{ $labels.dependency }} is spent'
        runbook_url: https://github.com/breakwater-dev/breakwater/blob/main/docs/monitoring.md#breakwaterretrybudgetspent

    - alert: BreakwaterTimeoutRateHigh
      expr: |
        sum by (namespace, policy, dependency) (rate(breakwater_timeouts_total[5m]))
          / sum by (namespace, policy, dependency) (rate(breakwater_calls_total[5m]))
          > 0.05
      for: 5m
      labels: {severity: warning}
      annotations:
        summary: '{{ $labels.namespace }}/{{ $labels.policy }}: timeouts amount to {{ $value | humanizePercentage }} of calls to {{ $labels.dependency }}'
        runbook_url: https://github.com/breakwater-dev/breakwater/blob/main/docs/monitoring.md#breakwatertimeoutratehigh

    - alert: BreakwaterFallbackRateHigh
      expr: |
        sum by (namespace, policy, dependency) (rate(breakwater_fallbacks_total[5m]))
          / sum by (namespace, policy, dependency) (rate(breakwater_calls_total[5m]))
          > 0.05
      for: 10m
      labels: {severity: warning}
      annotations:
        summary: '{{ $labels.namespace }}/{{ $labels.policy }}: a fallback answers {{ $value | humanizePercentage }} of calls to {{ $labels.dependency }}'
        runbook_url: https://github.com/breakwater-dev/breakwater/blob/main/docs/monitoring.md#breakwaterfallbackratehigh

    - alert: BreakwaterQueueCannotStore
      expr: |
        min by (namespace, policy, dependency) (breakwater_queue_available) == 0
      for: 5m
      labels: {severity: warning}
      annotations:
        summary: '{{ $labels.namespace }}/{{ $labels.policy }}: the queue for {{ $labels.dependency }} cannot store writes'
        runbook_url: https://github.com/breakwater-dev/breakwater/blob/main/docs/monitoring.md#breakwaterqueuecannotstore

    - alert: BreakwaterQueueDeadLetters
      # Every agent reports the broker's one count.
      expr: |
        max by (namespace, policy, dependency) (breakwater_queue_messages{stream="dead"}) > 0
      for: 1m
      labels: {severity: warning}
      annotations:
        summary: '{{ $labels.namespace }}/{{ $labels.policy }}: {{ $value }} accepted writes to {{ $labels.dependency }} are dead letters'
        runbook_url: https://github.com/breakwater-dev/breakwater/blob/main/docs/monitoring.md#breakwaterqueuedeadletters

    - alert: BreakwaterPolicyNotEnforced
      # Leaves out what somebody chose: Observe mode, an override, a workload scaled to zero.
      expr: |
        min by (namespace, policy) (breakwater_operator_policy_enforced{reason!~"Observing|Overridden|NoPods"}) == 0
      for: 15m
      labels: {severity: warning}
      annotations:
        summary: '{{ $labels.namespace }}/{{ $labels.policy }} is not fully enforced'
        runbook_url: https://github.com/breakwater-dev/breakwater/blob/main/docs/monitoring.md#breakwaterpolicynotenforced
