# Prometheus alert rules for Throughline; see docs/monitoring.md.
# They expect a job whose name starts with "throughline". Give each install a job of its own.
groups:
  - name: throughline-install
    rules:
      - alert: ThroughlineDown
        expr: max by (job) (up{job=~"throughline.*"}) == 0 or absent(up{job=~"throughline.*"})
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: Throughline cannot be scraped, so no other rule can fire.
          action: >-
            Open /readyz, which names what is down. If that is 200, compare the scrape's token with
            THROUGHLINE_METRICS_TOKEN.

      - alert: ThroughlinePartSilent
        expr: max by (job, part) (throughline_pulse_age_seconds) > 60
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.part }} gives no sign of life."
          action: >-
            Run "throughline doctor". If beat is silent, start it first, since it asks the workers for their
            signs. Otherwise check Redis, and that a worker takes this queue.

      - alert: ThroughlineQueueBehind
        expr: max by (job, queue) (throughline_queue_age_seconds{queue!="turns_over_cap"}) > 60
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Work in {{ $labels.queue }} has waited for {{ $value | humanizeDuration }}."
          action: If the workers' cores are busy, add worker processes. If not, check the load on the database.

      - alert: ThroughlineTurnsOverCap
        expr: max by (job) (throughline_queue_age_seconds{queue="turns_over_cap"}) > 60
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A tenant's turns wait for its cap on running turns.
          action: >-
            Find it with topk(3, throughline_turns_running). Raise its max_running_turns, unless its model
            is slow or it is being flooded.

  - name: throughline-health
    rules:
      - alert: ThroughlineChannelFailing
        expr: max by (job, tenant, name) (throughline_health{kind="channel", state="failing"})
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: "Channel {{ $labels.name }} of {{ $labels.tenant }} cannot receive or send."
          action: Open the channel in the admin, which says why and what to do. Then press "Check connection".

      - alert: ThroughlineModelFailing
        expr: >-
          max by (job, tenant, kind, name) (throughline_health{kind=~"agent|model", state="failing"})
          unless on (job, tenant) throughline_tenant_suspended
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The {{ $labels.kind }} {{ $labels.name }} of {{ $labels.tenant }} is failing."
          action: >-
            Open it in the admin, which says why and what to do. Then press "Check connection", since it
            counts as failing until a call works.

      - alert: ThroughlineIntegrationFailing
        expr: >-
          max by (job, tenant, kind, name) (throughline_health{kind=~"mcp_server|webhook", state="failing"})
          unless on (job, tenant) throughline_tenant_suspended
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.kind }} {{ $labels.name }} of {{ $labels.tenant }} is failing."
          action: >-
            The bot still answers, but lacks those tools or cannot push its events. The page of the agent or
            the webhook in the admin says why.

      - alert: ThroughlineFallbackInUse
        expr: max by (job, tenant, model) (throughline_fallback_turns_recent) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.tenant }} is being answered by its fallback {{ $labels.model }}."
          action: Open one of its latest turns in the admin, which says why the first choice did not answer.

  # A failure is counted for five minutes, so a rule that waited as long would miss every short burst.
  - name: throughline-traffic
    rules:
      - alert: ThroughlineTurnsFailing
        expr: >-
          sum by (job, instance, tenant) (throughline_tenant_turns_recent{status="failed"}) >= 3
          and
          sum by (job, instance, tenant) (throughline_tenant_turns_recent{status="failed"})
          / sum by (job, instance, tenant) (throughline_tenant_turns_recent) > 0.1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Over a tenth of the turns of {{ $labels.tenant }} fail."
          action: >-
            The label "cause" of throughline_tenant_turns_recent says how. A failed turn's page in the admin
            has the error.

      - alert: ThroughlineAnswersSlow
        expr: max by (job, tenant) (throughline_answer_seconds{quantile="0.5"}) > 60
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "Half the answers of {{ $labels.tenant }} take {{ $value | humanizeDuration }} or longer."
          action: >-
            Compare throughline_model_call_seconds and throughline_delivery_seconds for this tenant. If both
            are low, the time goes to tools, approvals or a queue.

      - alert: ThroughlineDeliveriesFailing
        expr: >-
          sum by (job, instance, tenant, platform) (throughline_deliveries_recent{state="failed"}) >= 3
          and
          sum by (job, instance, tenant, platform) (throughline_deliveries_recent{state="failed"})
          / sum by (job, instance, tenant, platform) (throughline_deliveries_recent) > 0.1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.platform }} refuses over a tenth of what {{ $labels.tenant }} sends."
          action: Open Deliveries in the admin and filter by "failed". Remove the cause, then retry them there.

      - alert: ThroughlineDeliveriesStuck
        expr: >-
          max by (job, tenant, platform) (throughline_delivery_failures{state="pending"}) >= 5
          unless on (job, tenant) throughline_tenant_suspended
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} deliveries of {{ $labels.tenant }} to {{ $labels.platform }} are being retried."
          action: The channel's log in the admin shows whether the platform is down or limits the bot's rate.

  - name: throughline-budgets
    rules:
      - alert: ThroughlineBudgetLow
        expr: >-
          max by (job, tenant, set_by, limit) (throughline_budget_used_ratio) >= 0.8 < 1
          unless on (job, tenant) throughline_tenant_suspended
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.tenant }} has used {{ $value | humanizePercentage }} of its {{ $labels.limit }}."
          action: "See Usage in the admin for where it went. The {{ $labels.set_by }} can raise the limit."

      - alert: ThroughlineBudgetSpent
        expr: >-
          max by (job, tenant, set_by, limit) (throughline_budget_used_ratio) >= 1
          unless on (job, tenant) throughline_tenant_suspended
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.tenant }} has used up its {{ $labels.limit }}, so its bots do not answer."
          action: "The {{ $labels.set_by }} can raise the limit under Budgets. Otherwise it ends with the period."

      - alert: ThroughlineAgentUnpriced
        expr: >-
          max by (job, tenant, name) (throughline_agent_unpriced)
          unless on (job, tenant) throughline_tenant_suspended
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Agent {{ $labels.name }} of {{ $labels.tenant }} is stopped, since its prices are unknown."
          action: Set its input and output prices, or remove the tenant's limit in money.
