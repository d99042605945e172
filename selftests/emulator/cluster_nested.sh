#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The emulator under a node that runs guests.  If it lost a timer interrupt, the
# node would sleep through its heartbeats, and its lenders take it for dead.

# shellcheck source=selftests/lib/base.sh
. "$(dirname "$0")/../lib/base.sh"
NODES=()

timer_survives_guest_entries()
{
	local status=0 verdicts=([3]="all taken" [5]="one lost" [7]="the guest failed")

	"${CC:-cc}" -m32 -c -o "$SCRATCH/timer.o" "$HELPERS/nested_timer.S"
	ld -m elf_i386 -n -Ttext 0x100000 -o "$SCRATCH/timer" "$SCRATCH/timer.o"
	"$(cluster path qemu)" -nodefaults -no-reboot -display none -accel tcg -machine q35 \
		-cpu max -L /usr/share/seabios -L /usr/share/qemu -kernel "$SCRATCH/timer" \
		-device isa-debug-exit,iobase=0xf4 || status=$?
	assert_eq "${verdicts[status]:-status $status}" "all taken"
}

check "no timer interrupt is lost as a guest is entered" timer_survives_guest_entries
finish
