# Values for prometheus-adapter's Helm chart, which give the workers' autoscaler its metric.
rules:
  external:
    - seriesQuery: ciphermill_queue_depth
      name: { as: ciphermill_backlog }
      resources:
        overrides:
          namespace: { resource: namespace }
      # The queue's depth, and the long jobs that are running, whose workers must stay. Every API
      # pod reports the same figures, hence `max`. No pod has a board, so its lanes are left out.
      metricsQuery: >-
        sum(max by (lane) (<<.Series>>{lane!~"fpga:.*",<<.LabelMatchers>>}))
        + sum(max by (lane) (ciphermill_open_jobs{status="running",lane=~".*:long",lane!~"fpga:.*",<<.LabelMatchers>>}))
