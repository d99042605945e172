#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Debian's node-exporter, Prometheus and promtool, on the files that the packages ship.

# shellcheck source=selftests/lib/fleet.sh
. "$(dirname "$0")/../lib/fleet.sh"

require_fleet

is_exported()
{
	on node0 "busybox wget -qO- http://127.0.0.1:9100/metrics" >"$SCRATCH/exported" &&
		grep -q "$1" "$SCRATCH/exported"
}

exporter()
{
	on node0 ip link set lo up
	follow monitoring.rst Prometheus
	undo node0 "systemctl disable --now prometheus-node-exporter smartio-metrics.timer"
	offer_on node0 "$FIRST"
	borrow "$FIRST"
	wait_for 120 is_exported '^smartio_loans{role="lender",state="active"} 1'
	grep -x 'node_textfile_scrape_error 0' "$SCRATCH/exported"
	grep '^smartio_loans{role="borrower"' "$SCRATCH/exported"
}

well_formed()
{
	rename node0 "$ODD_NAME"
	offer_on node0 "$FIRST"
	offer_on node1 "$FIRST"
	undo node1 "smartio-borrow return -- ${ODD_NAME@Q}/$FIRST"
	on node1 "smartio-borrow -- ${ODD_NAME@Q}/$FIRST"
	on node1 "set -o pipefail; smartio-lend metrics | promtool check metrics &&
		smartio-borrow metrics | promtool check metrics"
}

# Each name in the rules must be one that the tools print, or the rule could never fire.
rules()
{
	local name

	offer_on node0 "$FIRST"
	on node0 smartio-lend metrics >"$SCRATCH/metrics"
	for name in $(on node0 "grep -o 'expr: .*' /usr/share/smartio/alerts.yml" |
		grep -o '\bsmartio_[a-z_]*' | grep -vx smartio_lend); do
		grep -q "^${name}[{ ]" "$SCRATCH/metrics" || fail "no tool prints $name"
	done
	feed node0 "cat >/tmp/alerts_test.yml && promtool test rules /tmp/alerts_test.yml" \
		<"$HELPERS/alerts_test.yml"
}

is_firing()
{
	on node0 "busybox wget -qO- http://127.0.0.1:9090/api/v1/alerts" |
		jq -e ".data.alerts | any(.labels.alertname == \"$1\")" >/dev/null
}

alert()
{
	undo node0 "systemctl stop prometheus prometheus-node-exporter smartio-metrics.timer"
	feed node0 "cat >/etc/prometheus/prometheus.yml" <<-'END'
		global: {scrape_interval: 15s, scrape_timeout: 15s, evaluation_interval: 5s}
		rule_files: [/usr/share/smartio/alerts.yml]
		scrape_configs:
		  - {job_name: node, params: {"collect[]": [textfile]}, static_configs: [{targets: ["127.0.0.1:9100"]}]}
	END
	undo_here wait_for_links
	undo_here cluster mend node0 node2
	cluster cut node0 node2
	on node0 systemctl start prometheus prometheus-node-exporter smartio-metrics.timer
	wait_for 300 is_firing SmartioLinkDown
}

scenario "the manual's timer feeds node-exporter" exporter
scenario "promtool accepts both tools' text, whatever a peer is called" well_formed
scenario "each alert fires on its cause, and none in good times" rules
scenario "Prometheus raises an alert for a pulled cable" alert
scenario "the manual's look into the journal" follow monitoring.rst "Who had a device"
finish
