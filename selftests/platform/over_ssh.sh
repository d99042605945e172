#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What an owner of hardware runs, over ssh from one emulated node to the other.
# The two need a pair of NICs.

# shellcheck source=selftests/lib/device.sh
. "$(dirname "$0")/../lib/device.sh"
# shellcheck source=selftests/lib/findings.sh
. "$(dirname "$0")/../lib/findings.sh"
# shellcheck source=selftests/lib/ssh.sh
. "$SELFTESTS/lib/ssh.sh"
require_emulated

declare -A IP=([$LENDER]=192.0.2.1 [$BORROWER]=192.0.2.2)

start_servers()
{
	local node

	for node in "$LENDER" "$BORROWER"; do
		on "$node" "ip link set lo up && ip link set eth0 up && ip address add ${IP[$node]}/24 dev eth0"
		serve_ssh "$LENDER" "$node" "${IP[$node]}"
	done
}

qualifies()
{
	lend "$DEVICE"
	ON_TIMEOUT=60 on "$LENDER" ssh "${IP[$BORROWER]}" smartio-borrow qualify "$LENDER_NAME" --json |
		jq .findings >"$SCRATCH/report"
	keep_findings 0
	found ok device-rate 1b36:0010
}

benchmarks()
{
	ON_TIMEOUT=900 on "$LENDER" "$SELFTESTS/bench/bench --ssh ${IP[$LENDER]} ${IP[$BORROWER]} \
		$DEVICE --lender-ip ${IP[$LENDER]} --rounds 1 --output /tmp/bench"
	on "$LENDER" cat /tmp/bench/performance.json |
		jq -e '.emulated and .failed == {} and
		       (["register", "nvme", "borrow"] - [.rows[].measure] == [])'
}

always check "ssh reaches both nodes" start_servers
scenario "qualify" qualifies
scenario "bench --ssh" benchmarks
finish
