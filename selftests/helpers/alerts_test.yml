# SPDX-License-Identifier: GPL-2.0
# For promtool. All is well for 20 minutes, and then nothing is.
rule_files: [/usr/share/smartio/alerts.yml]
evaluation_interval: 1m
tests:
  - interval: 1m
    input_series:
      - {series: 'smartio_link_up', values: 1x20 0x20}
      - {series: 'smartio_link_connections_total', values: 1x20 1+1x20}
      - {series: 'smartio_window_size_bytes', values: 100x40}
      - {series: 'smartio_window_used_bytes', values: 50x20 95x20}
      - {series: 'smartio_loans{state="suspended"}', values: 0x20 1x20}
      - {series: 'smartio_loans{state="lost"}', values: 0x20 1x20}
      - {series: 'smartio_offer_quarantined', values: 0x20 1x20}
      - {series: 'smartio_iommu_faults_total', values: 3x20 3+1x20}
      - {series: 'smartio_offer_waiting_jobs', values: 0x20 1x1500}
      - {series: 'smartio_offer_draining', values: 0x20 1x1500}
      - {series: 'node_textfile_mtime_seconds{file="/x/smartio_lend.prom"}', values: 0+60x20 1200x20}
    promql_expr_test:
      - expr: ALERTS
        eval_time: 20m
        exp_samples: []
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 35m
        exp_samples:
          - {labels: '{alertname="SmartioLinkDown"}', value: 1}
          - {labels: '{alertname="SmartioLinkFlapping"}', value: 1}
          - {labels: '{alertname="SmartioWindowNearlyFull"}', value: 1}
          - {labels: '{alertname="SmartioLoanSuspended"}', value: 1}
          - {labels: '{alertname="SmartioLoanLost"}', value: 1}
          - {labels: '{alertname="SmartioDeviceQuarantined"}', value: 1}
          - {labels: '{alertname="SmartioIommuFaults"}', value: 1}
          - {labels: '{alertname="SmartioMetricsStale"}', value: 1}
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 25h
        exp_samples:
          - {labels: '{alertname="SmartioJobsWaiting"}', value: 1}
          - {labels: '{alertname="SmartioStillDrained"}', value: 1}
