#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# An RDMA adapter's DMA to a GPU's memory. node1 borrows, and node0 and node2 have an H200 each.

# shellcheck source=selftests/lib/card.sh
. "$(dirname "$0")/../lib/card.sh"

# pair GPU_LENDER [LEND_OPTIONS]: sets GPU and ADAPTER.
pair()
{
	load_card "$BORROWER"
	LENDER=$1 LENDER_NAME=$1 take_card "$H200" "${2:-}"
	GPU=$SHADOW
	take_card "$CONNECTX"
	ADAPTER=$SHADOW
}

dma_from_node0()
{
	cluster stats --json | jq ".[] | select(.from == \"node0\" and .to == \"$1\") | .dma_bytes"
}

nothing_is_exported()
{
	[[ $(link_of node2 node0 .window_used) == 65536 ]]
}

whole_h200()
{
	pair node0
	assert_match "$(on "$BORROWER" lspci -v -s "$GPU" | xargs)" "size=16M.*size=256G.*size=32M"
	assert_eq "$(link_of node0 node1 '.window_used / 1048576 | floor')" $((262144 + 16 + 32 + 32))
	peek "$BORROWER" "$GPU" 2 0x3ffffffffc=0x600df00d 0
	assert_eq "$(peek node0 "$(find_device "$H200")" 2 0x3ffffffffc)" 600df00d
	card "$GPU" works
}

# at_scale GPU_LENDER MIB: in quadratic time, the last quarter would take 7 times the first.
# Three nodes on two cores make them differ by up to 3 times.
at_scale()
{
	local -a took
	local used

	pair "$1"
	used=$(window_mib)
	card "$ADAPTER" peer "$GPU 2 $2 r"
	read -ra took < <(on "$BORROWER" cat "$PCI/devices/$ADAPTER/peer")
	echo "each quarter of $2 MiB of $1 took, in microseconds: ${took[*]}" |
		tee -a "$SCRATCH/times"
	((took[3] < 4 * took[0]))
	card "$ADAPTER" peer check
	card "$ADAPTER" works
	assert_eq "$(window_mib)" "$used"

	# All at once, since the driver would take as long again to unmap them.
	ON_TIMEOUT=600 on "$LENDER" smartio-lend reclaim "$HOME_ADDRESS" --now
	wait_for 300 shadow_is_gone "$ADAPTER"
	wait_for 30 nothing_is_exported
}

# too_narrow PAYLOAD DEVCAP2 REASON: the link between the lenders, with all others wide.
too_narrow()
{
	local node

	for node in node0 node2; do
		ntb_carries "$node" node1 1 0x10380
		ntb_carries node1 "$node" 1 0x10380
	done
	ntb_carries node0 node2 1 0x10380
	ntb_carries node2 node0 "$1" "$2"
	pair node2
	on "$BORROWER" setpci -s "$ADAPTER" CAP_EXP+28.w=1000:1000
	mark_logs
	not card "$ADAPTER" peer "$GPU 2 1 rw"
	borrower_logs "$3"
	card "$ADAPTER" peer none

	on "$BORROWER" smartio-borrow return "$GPU"
	ntb_carries node2 node0 1 0x10380
	GPU=$(LENDER_NAME=node2 borrow "$(LENDER=node2 find_device "$H200")" "--driver card_test")
	card "$ADAPTER" peer "$GPU 2 1 rw"
	card "$ADAPTER" peer check
	card "$ADAPTER" peer none
}

# The GPU's loan began while the NTBs were narrow.
narrow_neighbour()
{
	load_card "$BORROWER"
	take_card "$H200"
	GPU=$SHADOW
	capable_ntbs "$CONNECTX"
	take_card "$CONNECTX"
	mark_logs
	not card "$SHADOW" peer "$GPU 2 1 rw"
	borrower_logs "payloads of 256 bytes, and the way to the target takes 128"
}

shadow_is_gone()
{
	not on "$BORROWER" test -e "$PCI/devices/$1" 2>/dev/null
}

# among_memory GPU_LENDER: routes come to lie in chunks, and chunks around routes.
among_memory()
{
	pair "$1"
	card "$ADAPTER" memory "whole 4096"
	card "$ADAPTER" memory "pieces 64"
	card "$ADAPTER" peer "$GPU 2 64 rw"
	card "$ADAPTER" memory "pieces 128"
	card "$ADAPTER" peer check
	card "$ADAPTER" memory read
	card "$ADAPTER" peer none
	card "$ADAPTER" memory write
}

# More than the link's backlog of messages holds.
many_outlast_a_cut()
{
	pair node2
	card "$ADAPTER" peer "$GPU 2 512 rw"
	suspend_all "$HOME_ADDRESS"
	mend_link
	wait_for 600 loan_is borrowed "$HOME_ADDRESS"
	card "$ADAPTER" peer check
	assert_eq "$(link_of node1 node2 .state)" up
}

# At 100 messages a second, a peer is dropped.
no_flood()
{
	local node limit=/sys/module/ntb_map/parameters/message_limit before

	pair node2
	before=$(links 'map(.connections)')
	for node in "${NODES[@]}"; do
		undo "$node" "echo 50000 >$limit"
		on "$node" "echo 100 >$limit"
	done
	card "$ADAPTER" peer "$GPU 2 128 r"
	card "$ADAPTER" peer none
	assert_eq "$(links 'map(.connections)')" "$before"
}

# read_window NODE PEER OFFSET: as that node's CPU finds it in the other's window.
read_window()
{
	peek "$1" "$(link_of "$1" "$2" .ntb)" 2 "$3"
}

# The section is the only range in that window, and its second piece alone is mapped.
only_the_pieces()
{
	local section=$((512 << 20)) at

	provokes unanswered-reads
	pair node2
	card "$ADAPTER" peer "$GPU 2 1 rw"
	peek "$BORROWER" "$GPU" 2 0=0x11111111 0x100000=0x22222222 0
	for at in $((2 << 20)) $section; do
		[[ $(read_window node0 node2 "$at") == 11111111 ]] || continue
		assert_eq "$(read_window node0 node2 $((at + 0x100000)))" ffffffff
		return
	done
	fail "the export was not found"
}

# p2pdma GPU_LENDER: it says yes, and the data goes straight there.
p2pdma()
{
	local before

	pair "$1"
	before=$(dma_from_node0 node2)
	card "$ADAPTER" p2pdma "$GPU 2"
	assert_eq $(($(dma_from_node0 node2) > before)) "$([[ $1 == node2 ]] && echo 1 || echo 0)"
}

# With their bus addresses, the two would reach nothing.
p2pdma_within_a_card()
{
	load_card "$BORROWER"
	take_card "$RADEON"
	bind_here "$BORROWER" "${SHADOW%.0}.1" card_test
	card "${SHADOW%.0}.1" p2pdma "$SHADOW 0"
}

p2pdma_by_the_borrower()
{
	local before

	pair node2
	undo_here cluster mend node0 node2
	cluster cut node0 node2
	wait_for 30 holds_no_link node2 node0
	before=$(dma_from_node0 node2)
	card "$ADAPTER" p2pdma "$GPU 2"
	card "$ADAPTER" peer "$GPU 2 1 rw"
	card "$ADAPTER" peer check
	assert_eq "$(dma_from_node0 node2)" "$before"

	# Its DMA would be lost while the target is away.
	undo_here cluster mend node1 node2
	cluster cut node1 node2
	wait_for 30 loan_is suspended "$HOME_ADDRESS"
	cluster mend node1 node2
	wait_for 60 loan_is borrowed "$HOME_ADDRESS"
	card "$ADAPTER" peer check
	cluster mend node0 node2
	wait_for 30 not holds_no_link node2 node0 2>/dev/null
}

holds_no_link()
{
	[[ $(link_of "$1" "$2" .state) != up ]]
}

# The emulated host bridge is on no list, so the kernel does not trust it with that.
p2pdma_to_the_borrowers_own()
{
	local own

	load_card "$BORROWER"
	take_card "$CONNECTX"
	own=$(LENDER=$BORROWER find_device "$CONNECTX")
	bind_here "$BORROWER" "$own" card_test
	assert_error 1 "cross-device" card "$SHADOW" p2pdma "$own 0"
}

scenario "an H200's BARs of 16 MiB, 256 GiB and 32 MiB take no more than that" whole_h200
scenario "pieces of a GPU lie among pieces of memory" among_memory node0
scenario "and those of another lender's" among_memory node2
scenario "the other lender reaches only what is mapped" only_the_pieces
scenario "a route is refused whose payloads would be malformed" \
	too_narrow 0 0x10380 "payloads of 256 bytes, and the way to the target takes 128"
scenario "or whose tags would be cut" too_narrow 1 0 "it uses 10-bit tags"
scenario "or whose target takes less than its source sends" narrow_neighbour
scenario "8192 pieces outlast a cut" many_outlast_a_cut
scenario "they do not count as a flood" no_flood
if [[ $(cluster_option ".kernels.$BORROWER") != stock ]]; then
	scenario "pci_p2pdma works between two loans of one lender" p2pdma node0
	scenario "and of two" p2pdma node2
	scenario "and between two functions of a card" p2pdma_within_a_card
	scenario "and by way of the borrower, if the lenders have no link" p2pdma_by_the_borrower
	scenario "it says no to a host bridge that it does not know" p2pdma_to_the_borrowers_own
fi
scenario "16 GiB are mapped in pieces of 64 KiB, in linear time" at_scale node0 16384
scenario "and 1 GiB of another lender's" at_scale node2 1024
[[ ! -e $SCRATCH/times ]] || note <"$SCRATCH/times"
finish
