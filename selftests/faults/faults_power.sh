#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A node that leaves under I/O, or loses power or is reset at each moment of a loan.

# shellcheck source=selftests/lib/fault.sh
. "$(dirname "$0")/../lib/fault.sh"

# The next kernel is given no root, and loads no driver. On Arm the older call needs /proc/kcore.
kexec_under_io()
{
	feed "$1" "cat >/tmp/image && kexec $(is_x86 "$1" || echo -s) -l /tmp/image \
		--append 'quiet rootwait root=/dev/none'" <"$(path_for "$1" image)"
	survives kexec "$1" under_io
}

for node in "$LENDER" "$BORROWER"; do
	scenario "$node panics under I/O" survives panic "$node" under_io
	scenario "$node shuts down under I/O" survives halt "$node" under_io
	scenario "$node kexecs under I/O" kexec_under_io "$node"
done
main at under_io kill "$LENDER"
at under_io kill "$BORROWER"
for node in "$LENDER" "$BORROWER"; do
	at_other_moments kill "$node"
	at under_io reboot "$node"
	at_other_moments reboot "$node"
done
show_times
finish
