#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Fuzz the handlers of every message in a running kernel, best the debug one. The lender
# has a drive and an edu device. $FUZZ is "FIRST_SEED ROUNDS".

# shellcheck source=selftests/lib/sharing.sh
. "$(dirname "$0")/../lib/sharing.sh"

[[ -z ${SMARTIO_MAIN-} ]] || : "${FUZZ:=1 1}"
read -r FIRST ROUNDS <<<"${FUZZ:-1 3}"
# Some types are accepted only in a state that a single round may not come by.
MISSES=$((ROUNDS < 3 ? 8 : 0))
FEED=/sys/kernel/debug/wire_feed
GADGET=$(find_device "$EDU")

# load_feed NODE PEER
load_feed()
{
	local name symbols=

	for name in sem clients peer_import_add peer_import_del; do
		symbols+=,0x$(on "$1" grep -wm 1 "ntb_map_$name" /proc/kallsyms | cut -d' ' -f1)
	done
	load_module "$1" wire_feed wire_feed "node=$2 symbols=${symbols#,}"
}

# fuzz NODE SEED COUNT SERVICE... [ADDRESS...]
fuzz()
{
	python3 "$HELPERS/wire_messages.py" make "${@:2}" | feed "$1" "cat >$FEED"
}

both_are_free()
{
	available && available "$GADGET" && holds offers 'all(.borrowers == [])'
}

# A new epoch ends all that the fuzzer has begun.
start_afresh()
{
	cluster cut "$LENDER" "$BORROWER"
	cluster mend "$LENDER" "$BORROWER"
	wait_for 30 link_is up
	on "$LENDER" smartio-lend reclaim "$GADGET" --now
	wait_for 90 both_are_free
}

as_lender()
{
	fuzz "$LENDER" "$1" 2500 lender nvme "$GADGET" "$DEVICE"
	fuzz "$LENDER" "$1" 100 trial
}

as_borrower()
{
	together "borrow $GADGET '--driver none --interrupts relayed'" "borrow $DEVICE"
	fuzz "$BORROWER" "$1" 500 borrower
	fuzz "$BORROWER" "$1" 200 nvme
}

# The lender hangs before it has described either loan.
as_waiting_borrower()
{
	cluster freeze "$LENDER"
	trap 'cluster thaw "$LENDER"' EXIT
	on "$BORROWER" "smartio-borrow $LENDER/$GADGET --driver none & smartio-borrow $REMOTE; wait" &
	wait_for 30 on "$BORROWER" "grep -qx 'loans 2' $FEED"
	fuzz "$BORROWER" "$1" 1000 borrower nvme
	cluster thaw "$LENDER"
	trap - EXIT
	wait $!
}

every_message()
{
	local seed round node

	ends_at_once
	be_patient "$BORROWER"
	on "$BORROWER" modprobe smartio_nvme
	share
	lend "$GADGET"
	load_feed "$LENDER" "$BORROWER"
	load_feed "$BORROWER" "$LENDER"
	for ((seed = FIRST; seed < FIRST + ROUNDS; seed++)); do
		for round in as_lender as_borrower as_waiting_borrower; do
			echo "seed $seed, $round"
			$round "$seed"
			start_afresh
		done
	done
	enlist "$BORROWER"
	round_trip "$BORROWER" "${DISKS[$BORROWER]}"
	on "$BORROWER" smartio-borrow return "$REMOTE"
	wait_for 30 nothing_is_held

	# Last, since what the peer seems to have imported stays taken until it reboots.
	fuzz "$LENDER" "$FIRST" 500 link
	for node in "$LENDER" "$BORROWER"; do
		on "$node" grep -v loans "$FEED"
	done | python3 "$HELPERS/wire_messages.py" judge "$MISSES" | tee "$SCRATCH/log"
}

main scenario "no message harms a node, and the fuzzer gets past the checks" every_message
[[ ! -e $SCRATCH/log ]] || sed -n 's/^result:/emulated:/p' "$SCRATCH/log" | note
finish
