# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# KVM guests inside $BORROWER, under Debian's own QEMU and kernel, on top of fault.sh.
# A guest NAME has the files /tmp/NAME.* there.

# shellcheck source=selftests/lib/fault.sh
. "$(dirname "${BASH_SOURCE[0]}")/fault.sh"

# The guests' modules come from node2, since the borrower may run another kernel than they.
guest_initramfs()
{
	# shellcheck disable=SC2016
	feed node2 'set -e; cd "$(mktemp -d)"
		mkdir bin dev proc sys tmp; cat >init; chmod +x init
		cp /bin/busybox bin; ln -s busybox bin/sh
		modprobe -a --show-depends nvme igbvf | awk "!seen[\$2]++ { print \$2 }" |
		while read -r path; do
			name=$(basename "$path" .xz); xz -dcf "$path" >"$name"; echo "$name"
		done >modules
		find . | busybox cpio -o -H newc' <"$HELPERS/guest_init"
}

prepare_guests()
{
	on "$BORROWER" "test -e /tmp/initramfs" && return
	on "$BORROWER" modprobe -a kvm_amd vfio_iommu_type1
	feed "$BORROWER" "cat >/tmp/vmlinuz" <"$(cluster path image)"
	guest_initramfs >"$SCRATCH/initramfs"
	feed "$BORROWER" "cat >/tmp/initramfs" <"$SCRATCH/initramfs"
}

# qemu_line NAME MEMORY ADDRESS...
qemu_line()
{
	local at=/tmp/$1 address index=0

	printf '%s ' /usr/bin/qemu-system-x86_64 -nodefaults -display none -accel kvm \
		-machine q35,sata=off,smbus=off -global ICH9-LPC.acpi-pci-hotplug-with-bridge-support=off \
		-cpu host,erms=off,fsrm=off -m "$2" -kernel /tmp/vmlinuz -initrd /tmp/initramfs \
		-append "'console=ttyS0 quiet mem=192M mitigations=off no_timer_check nokaslr'" \
		-serial "file:$at.console" -serial "pipe:$at.shell" -monitor "pipe:$at.monitor" \
		-device pcie-root-port,id=spare,chassis=1
	for address in "${@:3}"; do
		printf '%s ' -device "vfio-pci,id=dev$((index++)),host=$address,romfile="
	done
}

fresh_files()
{
	prepare_guests
	on "$BORROWER" "cd /tmp && rm -f $1.* && mkfifo $1.shell.in $1.monitor.in &&
		touch $1.shell.out $1.monitor.out"
}

# start_guest NAME ADDRESS...: it is still booting afterwards.
start_guest()
{
	fresh_files "$1"
	background "$BORROWER" "$(qemu_line "$1" 256 "${@:2}") 2>/tmp/$1.log" >"$SCRATCH/$1.pid"
}

guest_runs()
{
	on "$BORROWER" "grep -qs '^State:.[^Z]' /proc/$(<"$SCRATCH/$1.pid")/status"
}

# until_shown NAME FILE PATTERN [COUNT]: in the node, where polling is cheaper.
until_shown()
{
	ON_TIMEOUT=400 on "$BORROWER" "until [ \$(grep -ac '$3' /tmp/$1.$2) -ge ${4:-1} ]; do
			grep -qs '^State:.[^Z]' /proc/$(<"$SCRATCH/$1.pid")/status || exit; sleep 0.5
		done" || { on "$BORROWER" "tail -n 30 /tmp/$1.log /tmp/$1.console" >&2; return 1; }
}

# has_booted NAME [TIMES]
has_booted()
{
	until_shown "$1" shell.out "guest is ready" "${2:-1}"
}

# in_guest NAME COMMAND_LINE: with its output and its status.
in_guest()
{
	local tag=$EPOCHREALTIME

	echo "$tag ${2//$'\n'/ }" | tr -d '\t' | feed "$BORROWER" "cat 1<>/tmp/$1.shell.in"
	until_shown "$1" shell.out "end $tag [0-9]" || return
	on "$BORROWER" "cat /tmp/$1.shell.out" | awk -v tag="$tag" '
		$1 == "end" && $2 "" == tag { status = $3; shown = 0 }
		shown
		$1 == "begin" && $2 "" == tag { shown = 1 }
		END { exit status }'
}

guest_monitor()
{
	on "$BORROWER" "echo '$2' 1<>/tmp/$1.monitor.in"
}

# end_guest NAME SIGNAL
end_guest()
{
	on "$BORROWER" kill "-$2" "$(<"$SCRATCH/$1.pid")"
	wait_for 60 not guest_runs "$1" 2>/dev/null
}

guest_sum()
{
	in_guest "$1" "until [ -b /dev/nvme0n1 ]; do sleep 1; done;
		dd if=/dev/nvme0n1 bs=256k count=1 iflag=direct status=none | md5sum"
}

# guest_round_trip NAME: prints the checksum of what its nvme driver wrote and read back.
guest_round_trip()
{
	local sum

	sum=$(in_guest "$1" "until [ -b /dev/nvme0n1 ]; do sleep 1; done;
		dd if=/dev/urandom of=/tmp/data bs=256k count=1 iflag=fullblock status=none &&
		dd if=/tmp/data of=/dev/nvme0n1 bs=256k oflag=direct conv=fsync status=none &&
		md5sum </tmp/data")
	assert_match "$sum" '^[0-9a-f]{32} '
	assert_eq "$(guest_sum "$1")" "$sum"
	echo "$sum"
}
