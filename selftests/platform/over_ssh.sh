#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What an owner of hardware runs, over ssh from one emulated node to the other.
# The two need a pair of NICs.

# shellcheck source=selftests/lib/device.sh
. "$(dirname "$0")/../lib/device.sh"
# shellcheck source=selftests/lib/findings.sh
. "$(dirname "$0")/../lib/findings.sh"
require_emulated

declare -A IP=([$LENDER]=192.0.2.1 [$BORROWER]=192.0.2.2)

# No key leaves the nodes, whose files are in memory. The tools go where packages put them.
start_servers()
{
	local node key

	key=$(on "$LENDER" "mount -t tmpfs -o mode=700 none /root/.ssh 2>/dev/null ||
		mkdir -m 700 /root/.ssh
		ssh-keygen -qt ed25519 -N '' -f /root/.ssh/id_ed25519 && cat /root/.ssh/id_ed25519.pub")
	on "$BORROWER" "mount -t tmpfs -o mode=700 none /root/.ssh 2>/dev/null || mkdir -m 700 /root/.ssh"
	for node in "$LENDER" "$BORROWER"; do
		feed "$node" "cat >/root/.ssh/authorized_keys &&
			built=\$(dirname \$(command -v smartio-lend)) && ln -sf \$built/* /usr/bin/ &&
			ln -sf \$built/../lib/libsmartio.so.* /usr/lib/ &&
			ip link set lo up && ip link set eth0 up && ip address add ${IP[$node]}/24 dev eth0 &&
			dropbearkey -t ed25519 -f /tmp/host.key | grep ^ssh- >/tmp/host.pub &&
			dropbear -s -r /tmp/host.key -p ${IP[$node]}:22" <<<"$key"
		echo "${IP[$node]} $(on "$node" cat /tmp/host.pub)" |
			feed "$LENDER" "cat >>/root/.ssh/known_hosts"
	done
	wait_for 30 on "$LENDER" ssh -o BatchMode=yes "${IP[$BORROWER]}" true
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
