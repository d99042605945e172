#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A node that leaves under I/O, or loses power or is reset at each moment of a loan.

# shellcheck source=selftests/fault_lib.sh
. "$(dirname "$0")/fault_lib.sh"

# The next kernel is given no root, and loads no driver.
kexec_under_io()
{
	feed "$1" "cat >/tmp/image && kexec -l /tmp/image --append 'quiet rootwait root=/dev/none'" \
		<"$(cluster path --kernel "$(kernel_of "$1")" image)"
	survives kexec "$1" under_io
}

for node in "$LENDER" "$BORROWER"; do
	scenario "$node panics under I/O" survives panic "$node" under_io
	scenario "$node shuts down under I/O" survives halt "$node" under_io
	scenario "$node kexecs under I/O" kexec_under_io "$node"
done
for fault in kill reboot; do
	each_moment $fault "$LENDER"
	each_moment $fault "$BORROWER"
done
show_times
finish
