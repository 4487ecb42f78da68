# For `promtool test rules`: a is a plain daemon that loses a frame and a monitor, and stalls, and b a healthy shard.
rule_files: [../../config/alerts.yml]
tests:
  - interval: 30s
    input_series:
      - {series: 'scatterd_frames_total{instance="a", state="missing"}', values: 0x3 1x9}
      - {series: 'scatterd_frames_total{instance="b", state="missing"}', values: 0+50x12}
      - {series: 'scatterd_frames_total{instance="a", state="done"}', values: 7x12}
      - {series: 'scatterd_frames_total{instance="b", state="done"}', values: 0+50x12}
      - {series: 'scatterd_queue_length{instance="a", queue="writer"}', values: 0x3 200x9}
      - {series: 'scatterd_queue_length{instance="b", queue="writer"}', values: 200x12}
      - {series: 'scatterd_verdicts_total{instance="a", verdict="bad_monitors"}', values: 0x3 1x9}
      - {series: 'scatterd_verdicts_total{instance="b", verdict="part"}', values: 0x3 1x9}
      - {series: 'scatterd_sharded{instance="a"}', values: 0x12}
      - {series: 'scatterd_sharded{instance="b"}', values: 1x12}
    promql_expr_test:
      - {expr: ALERTS, eval_time: 1m, exp_samples: []}
      - expr: count by (alertname, instance) (ALERTS{alertstate="firing"})
        eval_time: 5m
        exp_samples:
          - {labels: '{alertname="ScatterdLosesFrames", instance="a"}', value: 1}
          - {labels: '{alertname="ScatterdSeriesFlawed", instance="a"}', value: 1}
          - {labels: '{alertname="ScatterdOutputStalls", instance="a"}', value: 1}
