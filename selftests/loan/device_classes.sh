#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Devices of each class do the same work borrowed as they do at home.

# shellcheck source=selftests/lib/device.sh
. "$(dirname "$0")/../lib/device.sh"

# --- Disks

disk_at()
{
	wait_for 30 below "$1" "$2" block | sed 's|^|/dev/|; s|c[0-9]*n|n|'
}

checksum()
{
	on "$1" "dd if=$2 bs=1M count=2 iflag=direct status=none | sha256sum"
}

# disk NAME VENDOR:DEVICE: each side reads what the other wrote.
disk()
{
	local address disk sum traits

	address=$(find_device "$2")
	disk=$(disk_at "$LENDER" "$address")
	round_trip "$LENDER" "$disk" 2
	sum=$(on "$LENDER" 'sha256sum </tmp/pattern')
	traits=$(traits "$LENDER" "$address")

	take "$address"
	disk=$(disk_at "$BORROWER" "$SHADOW")
	assert_eq "$(checksum "$BORROWER" "$disk")" "$sum"
	round_trip "$BORROWER" "$disk" 2
	sum=$(on "$BORROWER" 'sha256sum </tmp/pattern')
	assert_eq "$(traits "$BORROWER" "$SHADOW")" "$traits"

	give_back "$address"
	assert_eq "$(checksum "$LENDER" "$(disk_at "$LENDER" "$address")")" "$sum"
	tested "$1" "$traits" "data verified both ways"
}

# --- Network

# nic_up NODE ADDRESS: sets NIC.
nic_up()
{
	NIC=$(wait_for 30 below "$1" "$2" net)
	on "$1" "ip addr add 192.0.2.2/24 dev $NIC && ip link set $NIC up"
	wait_for 30 on "$1" "ping -qc 1 -W 1 192.0.2.1" >&2
}

# Prints what is compared. Ping checks the data that comes back, and TCP its checksums.
nic_works()
{
	local direction

	nic_up "$@"
	on "$1" "ping -c 20 -i 0.01 -s 1400 -p a5c3 192.0.2.1" >"$SCRATCH/ping"
	grep -q " 0% packet loss" "$SCRATCH/ping"
	not grep "wrong data" "$SCRATCH/ping"
	# iperf3 stops counting once all is in the sender's buffers, so keep those small.
	for direction in "" -R; do
		on "$1" "iperf3 -c 192.0.2.1 -P 8 -n 4M -w 32K -J $direction" |
			jq -e '.error, (.end.sum_received.bytes | ., . > 1000000)' >&2
	done

	traits "$@"
	on "$1" "ethtool -S $NIC" | awk '/rx_queue_[0-9]+_packets/ && $2 { print "used", $1 }'
	[[ $NO_SELF_TEST ]] || on "$1" "ethtool -t $NIC offline || :"
	on "$1" "ip addr flush dev $NIC && ip link set $NIC down"
}

answers_pings()
{
	far_end "$1"
	take "$(find_device "$1")"
	nic_up "$BORROWER" "$SHADOW"
}

# nic NAME VENDOR:DEVICE QUEUES
nic()
{
	local address

	address=$(find_device "$2")
	far_end "$2"
	background "$LENDER" "$FAR iperf3 -s" >/dev/null
	# igb's self-test leaks one DMA mapping wherever it runs, which a debug kernel reports.
	NO_SELF_TEST=$([[ $2 != 8086:10c9 ]] || cluster_option '.kernels[] | select(. == "debug")')
	nic_works "$LENDER" "$address" >"$SCRATCH/local"
	take "$address"
	nic_works "$BORROWER" "$SHADOW" >"$SCRATCH/borrowed"

	# Some of the self-tests fail on the emulated 82574 wherever it is.
	cat "$SCRATCH/local"
	diff -u "$SCRATCH/local" "$SCRATCH/borrowed"
	[[ $NO_SELF_TEST ]] || grep -q "^Eeprom test.*[[:space:]]0$" "$SCRATCH/borrowed"
	assert_eq "$(grep -c ^used "$SCRATCH/borrowed")" "$3"
	tested "$1" "$(head -n 1 "$SCRATCH/borrowed")" \
		"ping, iperf3, ethtool self-test$([[ $3 == 0 ]] || echo ", $3 receive queues")"
}

# --- Graphics

# shows QEMU_ID FILE: the lender's screen dump of it has the test pattern's size and colours.
shows()
{
	cluster qmp "$LENDER" "$(jq -nc --arg id "$1" --arg file "$2" \
		'{execute: "screendump", arguments: {device: $id, filename: $file}}')" >/dev/null &&
		[[ $(head -n 2 "$2" | xargs) == "P6 ${WIDTH:-640} ${HEIGHT:-480}" ]] &&
		(($(tail -c $((640 * 480 * 3)) "$2" | od -An -v -tx1 -w3 | sort -u | wc -l) > 8))
}

# draws NODE ADDRESS MODULE QEMU_ID FILE
draws()
{
	local card connector pid

	card=$(wait_for 30 below "$1" "$2" drm)
	on "$1" test -c "/dev/dri/$card"
	connector=$(on "$1" "modetest -M $3 -c" | awk '$3 == "connected" && !seen++ { print $1 }')

	# It keeps the mode until it reads a line.
	on "$1" "rm -f /tmp/screen; mkfifo /tmp/screen"
	pid=$(background "$1" "modetest -M $3 -s $connector:${WIDTH:-640}x${HEIGHT:-480} 0<>/tmp/screen")
	wait_for 60 shows "$4" "$5"
	on "$1" "echo >/tmp/screen"
	wait_for 30 on "$1" "! grep -qs '^State:.[^Z]' /proc/$pid/status"
}

# gpu NAME VENDOR:DEVICE MODULE QEMU_ID
gpu()
{
	local address traits

	address=$(find_device "$2")
	draws "$LENDER" "$address" "$3" "$4" "$SCRATCH/local.ppm"
	traits=$(traits "$LENDER" "$address")
	# A kernel without a console would leave the picture there.
	WIDTH=800 HEIGHT=600 draws "$LENDER" "$address" "$3" "$4" "$SCRATCH/other.ppm"

	take "$address"
	not shows "$4" "$SCRATCH/borrowed.ppm"
	draws "$BORROWER" "$SHADOW" "$3" "$4" "$SCRATCH/borrowed.ppm"
	cmp "$SCRATCH/local.ppm" "$SCRATCH/borrowed.ppm"
	assert_eq "$(traits "$BORROWER" "$SHADOW")" "$traits"
	tested "$1" "$traits" "mode set; the same picture in the lender's screen dump"
}

# memory_type BAR RESOURCE_FILE: the type that the borrower's kernel grants a mapping of it.
memory_type()
{
	local device=$PCI/devices/$SHADOW start

	start=$(on "$BORROWER" "sed -n $(($1 + 1))p $device/resource" | cut -d' ' -f1)
	feed "$BORROWER" "python3 -S - $device/$2" <<-'END' |
		import mmap, sys
		resource = open(sys.argv[1], "r+b")
		mapping = mmap.mmap(resource.fileno(), 0)
		print(open("/sys/kernel/debug/x86/pat_memtype_list").read())
	END
		awk -v start="[mem $start" 'index($0, start) { print $NF }'
}

# Without the driver, which in Linux 6.12 asks for neither BAR write-combined.
frame_buffer_is_write_combined()
{
	take "$(find_device 1234:1111)" "" "--driver none"
	# Only x86 keeps a record of memory types, which an earlier mapping could spoil.
	if is_x86 "$BORROWER"; then
		assert_eq "$(memory_type 0 resource0_wc)" write-combining
		assert_eq "$(memory_type 2 resource2)" uncached-minus
	fi
	on "$BORROWER" test -e "$PCI/devices/$SHADOW/resource0_wc"
	not on "$BORROWER" test -e "$PCI/devices/$SHADOW/resource2_wc"
}

rom_of()
{
	on "$1" "cd $PCI/devices/$2 && echo 1 >rom && cat rom; echo 0 >rom" >"$3"
}

rom_is_readable()
{
	local address

	address=$(find_device "$1")
	rom_of "$LENDER" "$address" "$SCRATCH/local.rom"
	assert_eq "$(od -An -N2 -tx1 "$SCRATCH/local.rom")" " 55 aa"
	take "$address"
	rom_of "$BORROWER" "$SHADOW" "$SCRATCH/borrowed.rom"
	cmp "$SCRATCH/local.rom" "$SCRATCH/borrowed.rom"
}

# --- Many at once

eight_at_once()
{
	local id address disk children=() free
	local -A shadows

	free=$(links '.[0].window_free')
	far_end 8086:10c9
	for id in 1b36:0010 8086:2922 1b36:000d 1af4:1042 8086:10c9 8086:10d3 1234:1111 1af4:1050; do
		address=$(find_device "$id")
		take "$address"
		shadows[$id]=$SHADOW
	done
	assert_eq "$(devices 'map(select(.state == "borrowed")) | length')" 8
	assert_eq "$(links ".[0] | $free - .window_free")" $((8 * 256 << 20))
	assert_eq "$(links '.[0] | .window_free > .window_size / 2')" true

	for id in 1b36:0010 8086:2922 1b36:000d 1af4:1042; do
		disk=$(disk_at "$BORROWER" "${shadows[$id]}")
		on "$BORROWER" "$FIO --name=$id --filename=${disk//:/\\:} --rw=randwrite --bs=32k \
			--size=2m --iodepth=4 --verify=crc32c --verify_fatal=1" &
		children+=($!)
	done
	nic_up "$BORROWER" "${shadows[8086:10c9]}"
	draws "$BORROWER" "${shadows[1234:1111]}" bochs-drm dev9 "$SCRATCH/bochs.ppm"
	draws "$BORROWER" "${shadows[1af4:1050]}" virtio_gpu dev8 "$SCRATCH/virtio.ppm"
	for id in "${children[@]}"; do
		wait "$id"
	done

	# The other NIC has a cable of its own, whose far end is still on the lender.
	on "$LENDER" "ip link set $(below "$LENDER" "$(find_device 8086:10d3 2)" net) netns far"
	NIC=$(on "$LENDER" "$FAR ls /sys/bus/pci/devices/$(find_device 8086:10d3 2)/net")
	undo "$LENDER" "$FAR ip link set $NIC netns 1"
	on "$LENDER" "$FAR sh -c 'ip addr add 198.51.100.1/24 dev $NIC && ip link set $NIC up'"
	NIC=$(below "$BORROWER" "${shadows[8086:10d3]}" net)
	on "$BORROWER" "ip addr add 198.51.100.2/24 dev $NIC && ip link set $NIC up"
	wait_for 30 on "$BORROWER" "ping -qc 1 -W 1 198.51.100.1"
}

scenario "NVMe" disk NVMe 1b36:0010
main scenario "AHCI" disk AHCI 8086:2922
scenario "xHCI with a USB disk" disk "xHCI with a USB disk" 1b36:000d
scenario "virtio-blk" disk virtio-blk 1af4:1042
main scenario "a NIC carries traffic" answers_pings 8086:10d3
scenario "e1000e" nic "Intel 82574" 8086:10d3 0
scenario "igb" nic "Intel 82576" 8086:10c9 2
scenario "virtio-gpu" gpu virtio-gpu 1af4:1050 virtio_gpu dev8
main scenario "bochs-display" gpu bochs-display 1234:1111 bochs-drm dev9
scenario "a frame buffer is write-combined, and registers are uncached" \
	frame_buffer_is_write_combined
scenario "a display's expansion ROM" rom_is_readable 1234:1111
scenario "a NIC's expansion ROM" rom_is_readable 8086:10d3
scenario "eight devices work over one link at once" eight_at_once
finish
