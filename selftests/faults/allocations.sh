#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Each allocation on the lend and borrow paths fails in turn. It needs the debug kernel.

# shellcheck source=selftests/lib/fault.sh
. "$(dirname "$0")/../lib/fault.sh"
provokes unanswered-reads

# fail_each COMMAND VENDOR:DEVICE NODE MODULE
fail_each()
{
	local address

	address=$(find_device "$2")
	undo "$LENDER" "echo $address >$PCI/drivers_probe"
	on "$LENDER" "cd $PCI/devices/$address && { [ ! -e driver ] || echo $address >driver/unbind; }"
	undo "$LENDER" "smartio-lend stop $address --force"
	case $1 in
	borrow | lease) lend "$address" ;;
	join) lend "$address" "share $address" ;;
	erase) lend "$address" "$address --erase --force" ;;
	esac
	undo "$3" "echo 0 | tee /sys/kernel/debug/fail*/probability"
	python3 -B "$HELPERS/fail_each.py" "$1" "$address" "$3" "$4" | tee "$SCRATCH/log"
	sed -n "s/^result:/$1, $4 on $3:/p" "$SCRATCH/log" | grep -v ': 0 ' >>"$SCRATCH/counts"
}

# It has everything that takes memory: several BARs, a ROM, INTx and MSI-X.
NIC=8086:10d3

# The borrower starts the link afresh, and must not blame the lender for that.
no_memory_for_an_offer()
{
	local position

	position=$(log_position "$BORROWER")
	fail_each lend "$NIC" "$BORROWER" smartio_borrower
	logged "$BORROWER" "$position" "dropping $LENDER: out of memory"
	logged "$BORROWER" "$position" "is down: this node dropped the peer"
}

scenario "lend and stop, on the lender" fail_each lend $NIC "$LENDER" smartio_lender
scenario "lend and stop, on the borrower" no_memory_for_an_offer
for module in smartio_lender ntb_map; do
	scenario "borrow and return, in the lender's $module" fail_each borrow $NIC "$LENDER" $module
done
for module in smartio_borrower ntb_map; do
	scenario "borrow and return, in the borrower's $module" \
		fail_each borrow $NIC "$BORROWER" $module
done

# A small device, since a lease's loan is like any other.
scenario "a lease, on the lender" fail_each lease "$EDU" "$LENDER" smartio_lender
scenario "a lease, on the borrower" fail_each lease "$EDU" "$BORROWER" smartio_borrower

for module in smartio_lender smartio_nvme_admin; do
	scenario "a drive that is not erased is not lent, in $module" \
		fail_each erase "$NVME" "$LENDER" $module
done

for node in "$LENDER" "$BORROWER"; do
	on "$node" modprobe smartio_nvme
	at_exit "on $node rmmod smartio_nvme"
done
scenario "share and stop" fail_each share $NVME "$LENDER" smartio_nvme
scenario "join and leave, in the manager" fail_each join $NVME "$LENDER" smartio_nvme
for module in smartio_nvme smartio_borrower; do
	scenario "join and leave, in the client's $module" fail_each join $NVME "$BORROWER" $module
done
note <"$SCRATCH/counts"
finish
