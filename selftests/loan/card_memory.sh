#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# DMA space that grows, in a window of 16 GiB. A loan starts with 256 MiB, and grows by 64.

# shellcheck source=selftests/lib/card.sh
. "$(dirname "$0")/../lib/card.sh"

readonly SLICE=256

mapped()
{
	on "$BORROWER" cat "$PCI/devices/$1/memory"
}

# maps HOW MIB [MASK_BITS]: with no option, and it is given back when it lies idle.
maps()
{
	load_card "$BORROWER" "dma_bits=${3:-52}"
	take_card "$CONNECTX"
	assert_eq "$(window_mib)" "$SLICE"
	card "$SHADOW" memory "$1 $2"
	card "$SHADOW" memory read
	card "$SHADOW" memory write
	(($(window_mib) >= $2 && $(window_mib) <= SLICE + $2 + 128))
	card "$SHADOW" memory none
	wait_for 20 window_at_most "$SLICE"
	card "$SHADOW" works
}

# After a mapping that was too large for 32 bits, all go to chunks. The one page that comes and
# goes has a chunk that is mostly empty, for longer than an idle one lasts.
steady_state()
{
	local -a counts

	load_card "$BORROWER"
	take_card "$CONNECTX"
	card "$SHADOW" memory "whole 4096"
	card "$SHADOW" memory none
	wait_for 20 window_at_most "$SLICE"
	mapfile -t counts < <(on "$BORROWER" "cd $PCI/devices/$SHADOW; echo write >memory
		smartio-borrow links --json | jq '.[].messages_sent'
		timeout 5 sh -ec 'while :; do echo write >memory; done'; echo \$?
		smartio-borrow links --json | jq '.[].messages_sent, .[].window_used / 1048576'")
	assert_eq "${counts[*]}" "${counts[0]} 124 ${counts[0]} $((SLICE + 64)).0625"
}

full_window()
{
	local first

	load_card "$BORROWER"
	take_card "$CONNECTX"
	first=$SHADOW
	take "$(find_device "$CONNECTX" 2)" "" "--driver card_test"
	mark_logs
	fill_window "$BORROWER" "$first"
	borrower_logs "needs more space for DMA: it needs 64 MiB of .* window, which has 65472 KiB free"
	(($(mapped "$first") >= 16384 - SLICE - 128))
	card "$first" memory read

	# The other takes over its empty chunks before they have lain idle.
	on "$BORROWER" "cd $PCI/devices; echo none >$first/memory && echo pieces 1024 >$SHADOW/memory"
	card "$SHADOW" memory read
	card "$first" works
}

# limited OPTION MIB
limited()
{
	load_card "$BORROWER"
	take_card "$CONNECTX" "" "--dma-window $1"
	assert_eq "$(loan .dma_window "$HOME_ADDRESS")" $(($2 << 20))
	(($(window_mib) <= SLICE))
	assert_error 1 "No space left" card "$SHADOW" memory "pieces $(($2 + 64))"
	assert_eq "$(mapped "$SHADOW")" $(($2 - ${3:-4}))
	card "$SHADOW" memory read
	card "$SHADOW" memory none
	card "$SHADOW" memory "pieces $(($2 / 2))"
}

outlasts_a_cut()
{
	load_card "$BORROWER"
	take_card "$CONNECTX"
	card "$SHADOW" memory "pieces 512"
	blip "$HOME_ADDRESS"
	card "$SHADOW" memory read
	card "$SHADOW" works
}

grows_in_an_outage()
{
	load_card "$BORROWER"
	take_card "$CONNECTX"
	suspend_all "$HOME_ADDRESS"
	card "$SHADOW" memory "pieces 512"
	resume_all "$HOME_ADDRESS"
	card "$SHADOW" memory read
}

# The card must not run on addresses that its lender has yet to map.
grows_while_the_lender_hangs()
{
	load_card "$BORROWER"
	take_card "$CONNECTX"
	mark_logs
	freeze "$LENDER"
	card "$SHADOW" memory "pieces 512"
	not card "$SHADOW" works
	wait_for 30 loan_is suspended "$HOME_ADDRESS"
	cluster thaw "$LENDER"
	wait_for 60 loan_is borrowed "$HOME_ADDRESS"
	card "$SHADOW" memory read
}

take_adapter()
{
	take_card "$CONNECTX"
	echo "$SHADOW"
}

# With one CPU each, neither node has one left to answer with.
grow_towards_each_other()
{
	local near far

	load_card "$LENDER"
	load_card "$BORROWER"
	take_card "$CONNECTX"
	near=$SHADOW
	far=$(swapped take_adapter)
	together "edu $BORROWER $near memory 'pieces 2048'" "edu $LENDER $far memory 'pieces 2048'"
	wait_for 60 loan_is borrowed "$HOME_ADDRESS"
	wait_for 60 swapped_holds 'all(.state == "borrowed")'
	card "$near" memory read
	edu "$LENDER" "$far" memory read
}

swapped_holds()
{
	BORROWER=$LENDER holds devices "$1"
}

main scenario "a driver maps a gigabyte under a spinlock, and gives it back" maps pieces 1024
scenario "or 15 GiB in one piece" maps whole 15360
scenario "or 512 MiB with a mask of 32 bits" maps pieces 512 32
main scenario "the steady state costs no message" steady_state
scenario "it gets all that the window has room for, and then another loan does" full_window
main scenario "--dma-window is a limit" limited 1G 1024
scenario "and so is a small one" limited 64M 64 8
main scenario "what has grown outlasts a cut" outlasts_a_cut
scenario "it grows during an outage" grows_in_an_outage
scenario "and while its lender hangs, which stops the card" grows_while_the_lender_hangs
scenario "two nodes grow towards each other" grow_towards_each_other
always check "no window space is left taken" wait_for 30 holds links 'all(.window_used == 65536)'
finish
