# SPDX-License-Identifier: GPL-2.0
groups:
  - name: smartio
    rules:
      - alert: SmartioLinkDown
        expr: smartio_link_up == 0
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: The link on {{ $labels.ntb }} is not up; see smartio-borrow links
      - alert: SmartioLinkFlapping
        expr: increase(smartio_link_connections_total[30m]) > 3
        labels: {severity: warning}
        annotations:
          summary: The link on {{ $labels.ntb }} keeps failing; check its cable
      - alert: SmartioWindowNearlyFull
        expr: smartio_window_used_bytes / smartio_window_size_bytes > 0.9
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The window of {{ $labels.ntb }} is nearly full; return a device or enlarge it
      - alert: SmartioLoanSuspended
        expr: smartio_loans{state="suspended"} > 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: A loan waits for its link or its peer, and ends after its reconnect time-out
      - alert: SmartioLoanLost
        expr: smartio_loans{state="lost"} > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A driver holds on to a device that is gone; see smartio-borrow list
      - alert: SmartioDeviceQuarantined
        expr: smartio_offer_quarantined == 1
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: The reset or erasure of {{ $labels.address }} failed; see smartio-lend list --json
      - alert: SmartioIommuFaults
        expr: increase(smartio_iommu_faults_total[10m]) > 0
        labels: {severity: warning}
        annotations:
          summary: A device or a peer has reached for memory that is not its own; see dmesg
      - alert: SmartioJobsWaiting
        expr: smartio_offer_waiting_jobs > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: Jobs have been waiting for {{ $labels.address }} for an hour
      - alert: SmartioStillDrained
        expr: smartio_offer_draining == 1
        for: 1d
        labels: {severity: info}
        annotations:
          summary: Nobody has run smartio-lend resume for {{ $labels.address }}
      - alert: SmartioMetricsStale
        expr: time() - node_textfile_mtime_seconds{file=~".*smartio_lend.prom"} > 300
        labels: {severity: warning}
        annotations:
          summary: The metrics are old; see systemctl status smartio-metrics
