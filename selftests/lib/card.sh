# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# For tests of the described cards, on top of outage.sh.

# shellcheck source=selftests/lib/outage.sh
. "$(dirname "${BASH_SOURCE[0]}")/outage.sh"

# shellcheck disable=SC2034
readonly H200=10de:2335 RADEON=1002:73bf ARC=8086:56a0 CONNECTX=15b3:1021

# card ADDRESS FILE [TEXT]: give card_test on the borrower a command.
card()
{
	ON_TIMEOUT=3000 edu "$BORROWER" "$@"
}

# take_card VENDOR:DEVICE [LEND_OPTIONS [BORROW_OPTIONS]]: sets HOME_ADDRESS and SHADOW.
take_card()
{
	HOME_ADDRESS=$(find_device "$1")
	take "$HOME_ADDRESS" "${2:-}" "--driver card_test ${3:-}"
}

# bind_here NODE ADDRESS DRIVER, unbind_here NODE ADDRESS: for a node's own device.
bind_here()
{
	undo_here unbind_here "$1" "$2"
	on "$1" "echo $3 >$PCI/devices/$2/driver_override && echo $2 >$PCI/drivers_probe"
}

unbind_here()
{
	on "$1" "cd $PCI/devices/$2 && { [ ! -e driver ] || echo $2 >driver/unbind; } &&
		echo >driver_override"
}

# ntb_carries NODE PEER PAYLOAD DEVCAP2: its size as Device Control has it, and its abilities.
ntb_carries()
{
	undo_here ntb_fault "$1" "$2" devctl 0
	undo_here ntb_fault "$1" "$2" devcap2 0
	ntb_fault "$1" "$2" devctl $(($3 << 5))
	ntb_fault "$1" "$2" devcap2 $(($4))
}

# capable_ntbs VENDOR:DEVICE: both NTBs carry what that card and its root port do.
capable_ntbs()
{
	local devctl

	devctl=0x$(on "$LENDER" setpci -s "$(find_device "$1")" CAP_EXP+8.w)
	ntb_carries "$LENDER" "$BORROWER" $((devctl >> 5 & 7)) 0x10380
	ntb_carries "$BORROWER" "$LENDER" $((devctl >> 5 & 7)) 0x10380
}

# window_mib: how much of the borrower's window towards the lender is in use.
window_mib()
{
	link_of "$BORROWER" "$LENDER" '.window_used / 1048576 | floor'
}

window_at_most()
{
	(($(window_mib) <= $1))
}
