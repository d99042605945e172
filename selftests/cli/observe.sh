#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Tracepoints, counters, a shadow's origin, and what each way of ending does to a reservation.

# shellcheck source=selftests/lib/drive.sh
. "$(dirname "$0")/../lib/drive.sh"

TRACING=/sys/kernel/tracing

tracepoints()
{
	local node line events="$TRACING/events/{ntb_map,smartio_lender,smartio_borrower}/enable"

	for node in "$LENDER" "$BORROWER"; do
		undo "$node" "echo 0 | tee $events; echo >$TRACING/trace"
		on "$node" "echo 1 | tee $events"
	done
	lend "$DEVICE"
	borrow "$DEVICE" "--driver none"
	on "$BORROWER" smartio-borrow return "$REMOTE"
	undo "$BORROWER" "echo $BORROWER_NAME >/sys/module/ntb_map/parameters/node_name"
	on "$BORROWER" "echo renamed >/sys/module/ntb_map/parameters/node_name"
	wait_for 30 on "$LENDER" "grep -q 'node=renamed state=up' $TRACING/trace"

	on "$LENDER" cat "$TRACING"/trace >"$SCRATCH/trace"
	assert_eq "$(grep -oP "device=$DEVICE state=\K\w+" "$SCRATCH/trace" | xargs)" \
		"offered lent offered"
	on "$BORROWER" cat "$TRACING"/trace >>"$SCRATCH/trace"
	for line in "ntb_map_send: .* BORROW " "ntb_map_receive: .* SETTLED " \
		"config_access: device=$DEVICE read offset=0x4 size=2" \
		"loan_state: device=$REMOTE .* state=active" \
		"loan_state: device=$REMOTE .* state=gone"; do
		grep -m 1 -e "$line" "$SCRATCH/trace"
	done
}

counters()
{
	local accesses='.[0] | [.config_reads, .config_writes]' before

	wait_for 30 holds links ".[0] | .state == \"up\" and .connections > 1"
	lend "$DEVICE"
	SHADOW=$(borrow "$DEVICE" "--driver none")
	before=$(devices "$accesses")
	on "$BORROWER" setpci -s "$SHADOW" COMMAND COMMAND COMMAND=2
	assert_eq "$(devices "$accesses")" "$(jq -c '[.[0] + 2, .[1] + 1]' <<<"$before")"
	assert_eq "$(offers "$accesses")" "$(devices "$accesses")"
	on "$BORROWER" smartio-borrow return "$REMOTE"
	assert_eq "$(offers '.[0] | [.loans, .resets]')" "[1,2]"
}

origin()
{
	lend "$DEVICE"
	SHADOW=$(borrow "$DEVICE" "--driver none")
	assert_eq "$(on "$BORROWER" cat "$PCI/devices/$SHADOW/smartio_origin")" "$REMOTE"
	one_error 1 "already borrowed" "$BORROWER" "smartio-borrow $REMOTE"
	assert_error 1 busy on "$BORROWER" "echo other >/sys/module/ntb_map/parameters/node_name"
}

blip()
{
	cluster cut "$LENDER" "$BORROWER"
	wait_for 10 holds offers '.[0].state != "lent"'
	cluster mend "$LENDER" "$BORROWER"
	wait_for 30 holds devices '.[0].state == "available"'
}

offer_is()
{
	assert_eq "$(offers '.[0] | [.state] + .borrowers | join(" ")')" "$*"
}

reservation()
{
	ends_at_once
	emulated || skip "it cuts the link"
	lend "$DEVICE"
	borrow "$DEVICE" "--driver none"
	blip
	offer_is offered

	borrow "$DEVICE" "--driver none --persistent"
	blip
	offer_is reserved "$BORROWER_NAME"
	one_error 1 "reserved for $BORROWER_NAME" "$LENDER" "smartio-lend stop $DEVICE"

	# A borrow that fails leaves it, and a return ends it.
	one_error 1 "did not bind" "$BORROWER" "smartio-borrow $REMOTE --driver pcieport"
	offer_is reserved "$BORROWER_NAME"
	borrow "$DEVICE" "--driver none --persistent"
	on "$BORROWER" smartio-borrow return "$REMOTE"
	offer_is offered
}

# Each allocation's stack is traced, while both ends of a loan that has DMA mapped are fenced.
fences_need_no_memory()
{
	local node events="$TRACING/events/kmem/{kmalloc,kmem_cache_alloc,mm_page_alloc}/enable"
	local fences="slice_fence|lender_loan_end"

	borrow_drive
	assert_eq "$(on "$LENDER" "grep -cE ' ($fences)\s' /proc/kallsyms")" 2
	for node in "$LENDER" "$BORROWER"; do
		undo "$node" "echo 0 | tee $events $TRACING/options/stacktrace; echo >$TRACING/trace
			echo 1408 >$TRACING/buffer_size_kb"
		on "$node" "echo 16384 >$TRACING/buffer_size_kb
			echo 1 | tee $TRACING/options/stacktrace $events"
	done
	on "$LENDER" smartio-lend reclaim "$DEVICE" --now
	wait_for 60 holds devices '.[0].state == "available"'
	for node in "$LENDER" "$BORROWER"; do
		on "$node" "echo 0 | tee $events; grep -x 'overrun: 0' $TRACING/per_cpu/cpu0/stats"
		on "$node" "cat $TRACING/trace" >"$SCRATCH/trace"
		# The news of the end does take memory.
		grep -m 1 -wE "lender_announce|borrower_notify" "$SCRATCH/trace"
		not grep -wE -B 12 "$fences" "$SCRATCH/trace"
	done
}

scenario "tracepoints show messages and changes of state" tracepoints
scenario "both nodes count the same config accesses" counters
scenario "a shadow tells its origin, and its node keeps its name" origin
scenario "only the loss of a persistent loan reserves a device" reservation
main scenario "a fence allocates nothing" fences_need_no_memory
finish
