#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Two file systems and a TCP stream through random outages. STORM is "SEED FAULTS".

# shellcheck source=selftests/lib/outage.sh
. "$(dirname "$0")/../lib/outage.sh"
provokes unanswered-reads

read -r seed faults <<<"${STORM:-1 200}"

# The spare is no virtio device, since virtio-pci can oops if one vanishes in its probe.
storm()
{
	local type drive=0 spare
	local -A disks

	load_edu "$BORROWER"
	spare=$(find_device "$EDU")
	take "$spare"
	on "$BORROWER" smartio-borrow return "$SHADOW"
	start_stream 8086:10d3
	for type in ext4 xfs; do
		drive=$((drive + 1))
		take "$(find_device "$NVME" "$drive")"
		disks[$type]=$(disk_of "$BORROWER" "$SHADOW")
		start_files "$BORROWER" "${disks[$type]}" "$type"
	done

	undo_here cluster mend "$LENDER" "$BORROWER"
	python3 -B "$HELPERS/storm.py" "$seed" "$faults" "$spare" | tee "$SCRATCH/log"
	for type in ext4 xfs; do
		stop_files "$BORROWER" "${disks[$type]}" "$type"
	done
	stream_goes_on
}

scenario "ext4, XFS and TCP see no error through $faults cuts, flaps and stalls" storm
[[ ! -e $SCRATCH/log ]] || sed -n 's/^result:/emulated:/p' "$SCRATCH/log" | note
finish
