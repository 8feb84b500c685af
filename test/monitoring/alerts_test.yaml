# For `promtool test rules`. Each alert is silent at first, and then fires only for the series in trouble.
rule_files: [rules.yaml]
evaluation_interval: 1m
tests:
- name: a breaker that is open in one pod and probes in between, and not one that opened once or idles half-open
  interval: 1m
  input_series:
  - series: breakwater_breaker_state{namespace="shop", pod="a", policy="checkout", dependency="bad"}
    values: 2 2 1 2 2 1 2 2
  - series: breakwater_breaker_state{namespace="shop", pod="b", policy="checkout", dependency="bad"}
    values: 0x7
  - series: breakwater_breaker_state{namespace="shop", pod="a", policy="checkout", dependency="fine"}
    values: 0 2 0x5
  - series: breakwater_breaker_state{namespace="shop", pod="a", policy="checkout", dependency="idle"}
    values: 2 1x6
  alert_rule_test:
  - {alertname: BreakwaterBreakerOpen, eval_time: 4m}
  - alertname: BreakwaterBreakerOpen
    eval_time: 6m
    exp_alerts:
    - exp_labels: {namespace: shop, policy: checkout, dependency: bad, severity: warning}
      exp_annotations:
        summary: 'shop/checkout: a breaker for bad is open'
        runbook_url: https://github.com/breakwater-dev/breakwater/blob/main/docs/monitoring.md#breakwaterbreakeropen

- name: a method and an address that stay open while others work, and not a route that recovered or is half-open
  interval: 1m
  input_series:
  - series: breakwater_breaker_state{namespace="shop", pod="a", policy="checkout", dependency="bad"}
    values: 1x7
  - series: breakwater_breakers_tripped{namespace="shop", pod="a", policy="checkout", dependency="bad", operation="/shop.Catalog/Get", state="Open"}
    values: 1x7
  - series: breakwater_breakers_tripped{namespace="shop", pod="a", policy="checkout", dependency="bad", operation="recovered", state="Open"}
    values: 1 1 stale
  - series: breakwater_breakers_tripped{namespace="shop", pod="a", policy="checkout", dependency="bad", operation="patchy", state="HalfOpen"}
    values: 1x7
  - series: breakwater_breaker_state{namespace="shop", pod="a", policy="checkout", dependency="headless"}
    values: 1x7
  - series: breakwater_breakers_tripped{namespace="shop", pod="a", policy="checkout", dependency="headless", state="Open"}
    values: 1x7
  alert_rule_test:
  - {alertname: BreakwaterBreakerOpen, eval_time: 4m}
  - alertname: BreakwaterBreakerOpen
    eval_time: 6m
    exp_alerts:
    - exp_labels: {namespace: shop, policy: checkout, dependency: bad, operation: /shop.Catalog/Get, severity: warning}
      exp_annotations:
        summary: 'shop/checkout: a breaker for /shop.Catalog/Get of bad is open'
        runbook_url: https://github.com/breakwater-dev/breakwater/blob/main/docs/monitoring.md#breakwaterbreakeropen
    - exp_labels: {namespace: shop, policy: checkout, dependency: headless, severity: warning}
      exp_annotations:
        summary: 'shop/checkout: a breaker for headless is open'
        runbook_url: https://github.com/breakwater-dev/breakwater/blob/main/docs/monitoring.md#breakwaterbreakeropen

- name: a route that is all that one pod calls, once and by its name
  interval: 1m
  input_series:
  - series: breakwater_breaker_state{namespace="shop", pod="a", policy="checkout", dependency="bad"}
    values: 2x7
  - series: breakwater_breakers_tripped{namespace="shop", pod="a", policy="checkout", dependency="bad", operation="report", state="Open"}
    values: 1x7
  - series: breakwater_breaker_state{namespace="shop", pod="b", policy="checkout", dependency="bad"}
    values: 1x7
  - series: breakwater_breakers_tripped{namespace="shop", pod="b", policy="checkout", dependency="bad", operation="report", state="Open"}
    values: 1x7
  alert_rule_test:
  - alertname: BreakwaterBreakerOpen
    eval_time: 6m
    exp_alerts:
    - exp_labels: {namespace: shop, policy: checkout, dependency: bad, operation: report, severity: warning}
      exp_annotations:
        summary: 'shop/checkout: a breaker for report of bad is open'
        runbook_url: https://github.com/breakwater-dev/breakwater/blob/main/docs/monitoring.md#breakwaterbreakeropen

- name: a route that stays half-open but for short openings, and a dependency that does, and not a short spell or an idle breaker
  interval: 1m
  input_series:
  - series: breakwater_breaker_state{namespace="shop", pod="a", policy="checkout", dependency="bad"}
    values: 1x20
  - series: breakwater_breakers_tripped{namespace="shop", pod="a", policy="checkout", dependency="bad", operation="search", state="HalfOpen"}
    values: 1x6 stale 1x6 stale 1x4
  - series: breakwater_breakers_tripped{namespace="shop", pod="a", policy="checkout", dependency="bad", operation="search", state="Open"}
    values: _x7 1 stale _x6 1 stale
  - series: breakwater_calls_total{namespace="shop", pod="a", policy="checkout", dependency="bad", outcome="failure"}
    values: 0+50x20
  - series: breakwater_breaker_state{namespace="shop", pod="a", policy="checkout", dependency="overloaded"}
    values: 1x20
  - series: breakwater_calls_total{namespace="shop", pod="a", policy="checkout", dependency="overloaded", outcome="rejected"}
    values: 0+50x20
  - series: breakwater_breaker_state{namespace="shop", pod="a", policy="checkout", dependency="fine"}
    values: 1x5 0x15
  - series: breakwater_breakers_tripped{namespace="shop", pod="a", policy="checkout", dependency="fine", state="HalfOpen"}
    values: 1x5 stale
  - series: breakwater_calls_total{namespace="shop", pod="a", policy="checkout", dependency="fine", outcome="failure"}
    values: 0+50x20
  - series: breakwater_breaker_state{namespace="shop", pod="a", policy="checkout", dependency="idle"}
    values: 2 1x20
  - series: breakwater_calls_total{namespace="shop", pod="a", policy="checkout", dependency="idle", outcome="failure"}
    values: 0 5x20
  alert_rule_test:
  - {alertname: BreakwaterBreakerHalfOpen, eval_time: 14m}
  - {alertname: BreakwaterBreakerOpen, eval_time: 9m}
  - {alertname: BreakwaterBreakerOpen, eval_time: 18m}
  - alertname: BreakwaterBreakerHalfOpen
    eval_time: 18m
    exp_alerts:
    - exp_labels: {namespace: shop, policy: checkout, dependency: bad, operation: search, severity: warning}
      exp_annotations:
        summary: 'shop/checkout: a breaker for search of bad stays half-open, and calls fail'
        runbook_url: https://github.com/breakwater-dev/breakwater/blob/main/docs/monitoring.md#breakwaterbreakerhalfopen
    - exp_labels: {namespace: shop, policy: checkout, dependency: overloaded, severity: warning}
      exp_annotations:
        summary: 'shop/checkout: a breaker for overloaded stays half-open, and calls fail'
        runbook_url: https://github.com/breakwater-dev/breakwater/blob/main/docs/monitoring.md#breakwaterbreakerhalfopen

- name: a route that stays open, which is not also called half-open
  interval: 1m
  input_series:
  - series: breakwater_breaker_state{namespace="shop", pod="a", policy="checkout", dependency="bad"}
    values: 1x20 0x10
  - series: breakwater_breakers_tripped{namespace="shop", pod="a", policy="checkout", dependency="bad", operation="report", state="Open"}
    values: 1x20 stale
  - series: breakwater_calls_total{namespace="shop", pod="a", policy="checkout", dependency="bad", outcome="rejected"}
    values: 0+50x20 1000x10
  alert_rule_test:
  - alertname: BreakwaterBreakerOpen
    eval_time: 18m
    exp_alerts:
    - exp_labels: {namespace: shop, policy: checkout, dependency: bad, operation: report, severity: warning}
      exp_annotations:
        summary: 'shop/checkout: a breaker for report of bad is open'
        runbook_url: https://github.com/breakwater-dev/breakwater/blob/main/docs/monitoring.md#breakwaterbreakeropen
  - {alertname: BreakwaterBreakerHalfOpen, eval_time: 18m}
  - {alertname: BreakwaterBreakerHalfOpen, eval_time: 22m}
  - {alertname: BreakwaterBreakerHalfOpen, eval_time: 25m}

- name: breakers that open and close again and again, and not one whose probes keep failing or that only goes half-open
  interval: 1m
  input_series:
  - series: breakwater_breaker_transitions_total{namespace="shop", pod="a", policy="checkout", dependency="bad", to="Open"}
    values: 1+1x30
  - series: breakwater_breaker_transitions_total{namespace="shop", pod="a", policy="checkout", dependency="bad", to="Closed"}
    values: 1+1x30
  - series: breakwater_breaker_transitions_total{namespace="shop", pod="a", policy="checkout", dependency="partly", operation="search", to="Open"}
    values: 1 1 1 2 2 2 3 3 3 4 4 4 5 5 5 6 6 6 7 7 7
  - series: breakwater_breaker_transitions_total{namespace="shop", pod="a", policy="checkout", dependency="partly", operation="search", to="Closed"}
    values: 0 1 1 1 2 2 2 3 3 3 4 4 4 5 5 5 6 6 6 7 7
  - series: breakwater_breakers_tripped{namespace="shop", pod="a", policy="checkout", dependency="partly", operation="search", state="Open"}
    values: 1 stale _ 1 stale _ 1 stale _ 1 stale _ 1 stale _ 1 stale _ 1 stale
  - series: breakwater_breaker_transitions_total{namespace="shop", pod="a", policy="checkout", dependency="dead", to="Open"}
    values: 1+2x30
  - series: breakwater_breaker_transitions_total{namespace="shop", pod="a", policy="checkout", dependency="patchy", to="HalfOpen"}
    values: 1+1x30
  - series: breakwater_breaker_transitions_total{namespace="shop", pod="a", policy="checkout", dependency="patchy", to="Closed"}
    values: 1+1x30
  alert_rule_test:
  - {alertname: BreakwaterBreakerFlapping, eval_time: 5m}
  - alertname: BreakwaterBreakerFlapping
    eval_time: 19m
    exp_alerts:
    - exp_labels: {namespace: shop, policy: checkout, dependency: bad, severity: warning}
      exp_annotations:
        summary: 'shop/checkout: a breaker for bad keeps closing and opening'
        runbook_url: https://github.com/breakwater-dev/breakwater/blob/main/docs/monitoring.md#breakwaterbreakerflapping
    - exp_labels: {namespace: shop, policy: checkout, dependency: partly, operation: search, severity: warning}
      exp_annotations:
        summary: 'shop/checkout: a breaker for search of partly keeps closing and opening'
        runbook_url: https://github.com/breakwater-dev/breakwater/blob/main/docs/monitoring.md#breakwaterbreakerflapping

- name: no flapping where each of two outages opens and closes many operations, or where routes each have one
  interval: 1m
  input_series:
  - series: breakwater_breaker_transitions_total{namespace="shop", pod="a", policy="checkout", dependency="many", to="Open"}
    values: 1 1 150 200x6 390 400x20
  - series: breakwater_breaker_transitions_total{namespace="shop", pod="a", policy="checkout", dependency="many", to="Closed"}
    values: 1 1 1 180 200x6 380 400x20
  - series: breakwater_breakers_tripped{namespace="shop", pod="a", policy="checkout", dependency="many", state="Open"}
    values: _ _ 149 20 stale _x5 190 20 stale
  - series: breakwater_breaker_transitions_total{namespace="shop", pod="a", policy="checkout", dependency="routes", operation="a", to="Open"}
    values: 1x1 2x25
  - series: breakwater_breaker_transitions_total{namespace="shop", pod="a", policy="checkout", dependency="routes", operation="a", to="Closed"}
    values: 1x1 2x25
  - series: breakwater_breaker_transitions_total{namespace="shop", pod="a", policy="checkout", dependency="routes", operation="b", to="Open"}
    values: 1x3 2x25
  - series: breakwater_breaker_transitions_total{namespace="shop", pod="a", policy="checkout", dependency="routes", operation="b", to="Closed"}
    values: 1x3 2x25
  - series: breakwater_breaker_transitions_total{namespace="shop", pod="a", policy="checkout", dependency="routes", operation="c", to="Open"}
    values: 1x5 2x25
  - series: breakwater_breaker_transitions_total{namespace="shop", pod="a", policy="checkout", dependency="routes", operation="c", to="Closed"}
    values: 1x5 2x25
  - series: breakwater_breaker_transitions_total{namespace="shop", pod="a", policy="checkout", dependency="routes", operation="d", to="Open"}
    values: 1x7 2x25
  - series: breakwater_breaker_transitions_total{namespace="shop", pod="a", policy="checkout", dependency="routes", operation="d", to="Closed"}
    values: 1x7 2x25
  alert_rule_test:
  - {alertname: BreakwaterBreakerFlapping, eval_time: 10m}
  - {alertname: BreakwaterBreakerFlapping, eval_time: 15m}
  - {alertname: BreakwaterBreakerFlapping, eval_time: 18m}
  - {alertname: BreakwaterBreakerFlapping, eval_time: 22m}

- name: no flapping during or after an outage in which an address is refused for a minute at a time
  interval: 1m
  input_series:
  - series: breakwater_breaker_state{namespace="shop", pod="a", policy="checkout", dependency="dead"}
    values: 2x20 0x20
  - series: breakwater_breakers_tripped{namespace="shop", pod="a", policy="checkout", dependency="dead", state="Open"}
    values: 1x20 stale
  - series: breakwater_breaker_transitions_total{namespace="shop", pod="a", policy="checkout", dependency="dead", to="Open"}
    values: 1+1x20 21x20
  - series: breakwater_breaker_transitions_total{namespace="shop", pod="a", policy="checkout", dependency="dead", to="Closed"}
    values: 0+1x21 21x20
  alert_rule_test:
  - alertname: BreakwaterBreakerOpen
    eval_time: 15m
    exp_alerts:
    - exp_labels: {namespace: shop, policy: checkout, dependency: dead, severity: warning}
      exp_annotations:
        summary: 'shop/checkout: a breaker for dead is open'
        runbook_url: https://github.com/breakwater-dev/breakwater/blob/main/docs/monitoring.md#breakwaterbreakeropen
  - {alertname: BreakwaterBreakerFlapping, eval_time: 15m}
  - {alertname: BreakwaterBreakerFlapping, eval_time: 22m}
  - {alertname: BreakwaterBreakerFlapping, eval_time: 27m}
  - {alertname: BreakwaterBreakerFlapping, eval_time: 30m}

- name: a bulkhead that rejects over 1%, and not the breaker's rejections
  interval: 1m
  input_series:
  - series: breakwater_calls_total{namespace="shop", pod="a", policy="checkout", dependency="bad"}
    values: 0+1000x30
  - series: breakwater_calls_total{namespace="shop", pod="a", policy="checkout", dependency="fine"}
    values: 0+1000x30
  - series: breakwater_rejections_total{namespace="shop", pod="a", policy="checkout", dependency="bad", error="bulkhead-full"}
    values: 0+20x30
  - series: breakwater_rejections_total{namespace="shop", pod="a", policy="checkout", dependency="fine", error="bulkhead-full"}
    values: 0+9x30
  - series: breakwater_rejections_total{namespace="shop", pod="a", policy="checkout", dependency="fine", error="circuit-open"}
    values: 0+500x30
  alert_rule_test:
  - {alertname: BreakwaterBulkheadRejecting, eval_time: 4m}
  - alertname: BreakwaterBulkheadRejecting
    eval_time: 10m
    exp_alerts:
    - exp_labels: {namespace: shop, policy: checkout, dependency: bad, severity: warning}
      exp_annotations:
        summary: 'shop/checkout: the bulkhead rejects 2% of calls to bad'
        runbook_url: https://github.com/breakwater-dev/breakwater/blob/main/docs/monitoring.md#breakwaterbulkheadrejecting

- name: a budget that stays spent, and not a burst or other skipped retries
  interval: 1m
  input_series:
  - series: breakwater_retries_skipped_total{namespace="shop", pod="a", policy="checkout", dependency="bad", reason="budget"}
    values: 0+5x30
  - series: breakwater_retries_skipped_total{namespace="shop", pod="a", policy="checkout", dependency="fine", reason="budget"}
    values: 0x8 500x20
  - series: breakwater_retries_skipped_total{namespace="shop", pod="a", policy="checkout", dependency="fine", reason="not-idempotent"}
    values: 0+50x30
  alert_rule_test:
  - {alertname: BreakwaterRetryBudgetSpent, eval_time: 9m}
  - alertname: BreakwaterRetryBudgetSpent
    eval_time: 12m
    exp_alerts:
    - exp_labels: {namespace: shop, policy: checkout, dependency: bad, severity: warning}
      exp_annotations:
        summary: 'shop/checkout: the retry budget for bad is spent'
        runbook_url: https://github.com/breakwater-dev/breakwater/blob/main/docs/monitoring.md#breakwaterretrybudgetspent

- name: timeouts of any kind that add up to over 5%
  interval: 1m
  input_series:
  - series: breakwater_calls_total{namespace="shop", pod="a", policy="checkout", dependency="bad"}
    values: 0+1000x30
  - series: breakwater_calls_total{namespace="shop", pod="a", policy="checkout", dependency="fine"}
    values: 0+1000x30
  - series: breakwater_timeouts_total{namespace="shop", pod="a", policy="checkout", dependency="bad", timeout="response"}
    values: 0+40x30
  - series: breakwater_timeouts_total{namespace="shop", pod="a", policy="checkout", dependency="bad", timeout="total"}
    values: 0+40x30
  - series: breakwater_timeouts_total{namespace="shop", pod="a", policy="checkout", dependency="fine", timeout="response"}
    values: 0+40x30
  alert_rule_test:
  - {alertname: BreakwaterTimeoutRateHigh, eval_time: 4m}
  - alertname: BreakwaterTimeoutRateHigh
    eval_time: 10m
    exp_alerts:
    - exp_labels: {namespace: shop, policy: checkout, dependency: bad, severity: warning}
      exp_annotations:
        summary: 'shop/checkout: timeouts amount to 8% of calls to bad'
        runbook_url: https://github.com/breakwater-dev/breakwater/blob/main/docs/monitoring.md#breakwatertimeoutratehigh

- name: fallbacks that answer over 5%
  interval: 1m
  input_series:
  - series: breakwater_calls_total{namespace="shop", pod="a", policy="checkout", dependency="bad"}
    values: 0+1000x30
  - series: breakwater_calls_total{namespace="shop", pod="a", policy="checkout", dependency="fine"}
    values: 0+1000x30
  - series: breakwater_fallbacks_total{namespace="shop", pod="a", policy="checkout", dependency="bad", kind="cache"}
    values: 0+250x30
  - series: breakwater_fallbacks_total{namespace="shop", pod="a", policy="checkout", dependency="fine", kind="static"}
    values: 0+40x30
  alert_rule_test:
  - {alertname: BreakwaterFallbackRateHigh, eval_time: 9m}
  - alertname: BreakwaterFallbackRateHigh
    eval_time: 15m
    exp_alerts:
    - exp_labels: {namespace: shop, policy: checkout, dependency: bad, severity: warning}
      exp_annotations:
        summary: 'shop/checkout: a fallback answers 25% of calls to bad'
        runbook_url: https://github.com/breakwater-dev/breakwater/blob/main/docs/monitoring.md#breakwaterfallbackratehigh

- name: a queue that cannot store in one pod, and not one whose broker restarted
  interval: 1m
  input_series:
  - series: breakwater_queue_available{namespace="shop", pod="a", policy="checkout", dependency="bad"}
    values: 0x7
  - series: breakwater_queue_available{namespace="shop", pod="b", policy="checkout", dependency="bad"}
    values: 1x7
  - series: breakwater_queue_available{namespace="shop", pod="a", policy="checkout", dependency="fine"}
    values: 1 0 0 1x4
  alert_rule_test:
  - {alertname: BreakwaterQueueCannotStore, eval_time: 4m}
  - alertname: BreakwaterQueueCannotStore
    eval_time: 6m
    exp_alerts:
    - exp_labels: {namespace: shop, policy: checkout, dependency: bad, severity: warning}
      exp_annotations:
        summary: 'shop/checkout: the queue for bad cannot store writes'
        runbook_url: https://github.com/breakwater-dev/breakwater/blob/main/docs/monitoring.md#breakwaterqueuecannotstore

- name: dead letters, counted once for all pods, and not pending writes
  interval: 1m
  input_series:
  - series: breakwater_queue_messages{namespace="shop", pod="a", policy="checkout", dependency="bad", stream="dead"}
    values: 0 0 3x3
  - series: breakwater_queue_messages{namespace="shop", pod="b", policy="checkout", dependency="bad", stream="dead"}
    values: 0 0 3x3
  - series: breakwater_queue_messages{namespace="shop", pod="a", policy="checkout", dependency="fine", stream="pending"}
    values: 9x5
  alert_rule_test:
  - {alertname: BreakwaterQueueDeadLetters, eval_time: 2m}
  - alertname: BreakwaterQueueDeadLetters
    eval_time: 4m
    exp_alerts:
    - exp_labels: {namespace: shop, policy: checkout, dependency: bad, severity: warning}
      exp_annotations:
        summary: 'shop/checkout: 3 accepted writes to bad are dead letters'
        runbook_url: https://github.com/breakwater-dev/breakwater/blob/main/docs/monitoring.md#breakwaterqueuedeadletters

- name: a policy that is not enforced for one reason after another, and not one that was meant to be so
  interval: 1m
  input_series:
  - series: breakwater_operator_policy_enforced{namespace="shop", policy="checkout", reason="PodsNeedRestart"}
    values: 0x8 stale
  - series: breakwater_operator_policy_enforced{namespace="shop", policy="checkout", reason="AgentUnreachable"}
    values: _x9 0x20
  - series: breakwater_operator_policy_enforced{namespace="shop", policy="fine", reason="Enforced"}
    values: 1x30
  - series: breakwater_operator_policy_enforced{namespace="shop", policy="trial", reason="Observing"}
    values: 0x30
  - series: breakwater_operator_policy_enforced{namespace="shop", policy="batch", reason="NoPods"}
    values: 0x30
  - series: breakwater_operator_policy_enforced{namespace="shop", policy="held", reason="Overridden"}
    values: 0x30
  alert_rule_test:
  - {alertname: BreakwaterPolicyNotEnforced, eval_time: 14m}
  - alertname: BreakwaterPolicyNotEnforced
    eval_time: 16m
    exp_alerts:
    - exp_labels: {namespace: shop, policy: checkout, severity: warning}
      exp_annotations:
        summary: 'shop/checkout is not fully enforced'
        runbook_url: https://github.com/breakwater-dev/breakwater/blob/main/docs/monitoring.md#breakwaterpolicynotenforced
