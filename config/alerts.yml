# Prometheus alert rules for scatterd: docs/reference/http.md. They expect the scrape job to be named scatterd.
groups:
  - name: scatterd
    rules:
      - alert: ScatterdDown
        expr: up{job="scatterd"} == 0
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} does not answer."}
      - alert: ScatterdUnhealthy
        expr: scatterd_healthy == 0
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} cannot write, or its device failed; /healthz says why."}
      # A shard misses the frames that the others have.
      - alert: ScatterdLosesFrames
        expr: |
          increase(scatterd_frames_total{state=~"corrupt|shed|refused"}[5m]) > 0
          or (increase(scatterd_frames_total{state="missing"}[5m]) > 0 and on (instance) scatterd_sharded == 0)
        labels: {severity: critical}
        annotations: {summary: "{{ $labels.instance }} has {{ $labels.state }} frames."}
      - alert: ScatterdSeriesFlawed
        expr: increase(scatterd_verdicts_total{verdict=~"bad_monitors|missing_values|left_out"}[5m]) > 0
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} has closed a series with {{ $labels.verdict }}."}
      - alert: ScatterdRestarted
        expr: resets(scatterd_uptime_seconds[10m]) > 0
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} has restarted; an open series is now in two files."}
      - alert: ScatterdOutputStalls
        expr: |
          scatterd_queue_length{queue=~"writer|pusher"} > 1
          and on (instance) increase(scatterd_frames_total{state="done"}[1m]) == 0
        for: 1m
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} waits for its {{ $labels.queue }}."}
      - alert: ScatterdBadMessages
        expr: increase(scatterd_bad_messages_total[5m]) > 0
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} gets messages that it cannot read; check the protocol."}
      - alert: ScatterdReloadRefused
        expr: scatterd_config_refused == 1
        labels: {severity: warning}
        annotations: {summary: "{{ $labels.instance }} runs on its former config; /stats says why."}
