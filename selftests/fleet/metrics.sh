#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The metrics follow what happens.

# shellcheck source=selftests/lib/fleet.sh
. "$(dirname "$0")/../lib/fleet.sh"

# value NODE TOOL SERIES_PATTERN
value()
{
	on "$1" "smartio-$2 metrics" | grep "^smartio_$3" | cut -d' ' -f2
}

loans_and_links()
{
	local resets used

	offer_on node0 "$FIRST"
	resets=$(value node0 lend offer_resets_total)
	used=$(value node1 borrow 'window_used_bytes.*node0')
	borrow "$FIRST"
	(($(value node1 borrow 'window_used_bytes.*node0') > used))
	assert_eq "$(value node0 lend 'loans{' | xargs)" "1 0 0"
	assert_eq "$(value node1 borrow 'loans{' | xargs)" "1 0 0"
	start node2 job "node0/$FIRST --wait 300"
	waits node2 job
	assert_eq "$(value node0 lend offer_waiting_jobs) $(value node2 borrow device_waiting_jobs)" "1 1"

	undo_here cluster mend node0 node1
	cluster cut node0 node1
	wait_for 30 gives 1 value node0 lend 'loans{role="lender",state="suspended"}'
	wait_for 30 gives 1 value node1 borrow 'loans{role="borrower",state="suspended"}'
	assert_eq "$(value node0 lend link_up | xargs)" "0 1"
	cluster mend node0 node1
	wait_for 60 gives 1 value node1 borrow 'loans{role="borrower",state="active"}'
	assert_eq "$(value node0 lend offer_suspensions) $(value node1 borrow device_suspensions)" "1 1"
	(($(value node0 lend offer_resets_total) > resets))

	on node1 smartio-borrow return "node0/$FIRST"
	has node2 job
	assert_eq "$(value node0 lend offer_loans_total)" 2
	end node2 job
	assert_eq "$(value node0 lend 'offers{state="offered"}')" 1
	not on node0 "smartio-lend metrics --loans-only | grep -e link_ -e iommu"
}

exceeds()
{
	(($(value node0 lend iommu_faults_total) > $1))
}

# A drive fetches a command from an admin queue that has not been mapped.
iommu_faults()
{
	local before bar

	before=$(value node0 lend iommu_faults_total)
	on node0 "echo 'DMAR: [DMA Read NO_PASID] Request device [01:00.0] fault addr 0' >/dev/kmsg"
	assert_eq "$(value node0 lend iommu_faults_total)" "$before"

	undo node0 "echo 1 >$PCI/devices/$SECOND/reset; echo $SECOND >$PCI/drivers_probe"
	on node0 "echo $SECOND >$PCI/drivers/nvme/unbind && setpci -s $SECOND COMMAND=6"
	bar=$(on node0 "head -n 1 $PCI/devices/$SECOND/resource" | cut -d' ' -f1)
	on node0 "put() { busybox devmem \$(($bar + \$1)) 32 \$2; }
		put 0x14 0; put 0x24 0x10001; put 0x28 0x10000; put 0x2c 0; put 0x30 0x20000; put 0x34 0
		put 0x14 0x460001; put 0x1000 1"
	wait_for 30 exceeds "$before"

	# It neither counts a fault twice, nor needs root once it is counted.
	before=$(value node0 lend iommu_faults_total)
	assert_eq "$(on node0 "$(as_nobody) smartio-borrow metrics" | sed -n 's/^smartio_iommu.* //p')" "$before"
}

main scenario "links, window space, loans, suspensions, resets and waiting jobs" loans_and_links
scenario "IOMMU faults, and not a program's words about one" iommu_faults
finish
