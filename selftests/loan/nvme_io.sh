#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Verified I/O on a borrowed NVMe drive, with no software of the lender in its path.

# shellcheck source=selftests/lib/drive.sh
. "$(dirname "$0")/../lib/drive.sh"

# One job on each of two CPUs, and so on each of two queues.
verified_fio()
{
	on "$BORROWER" "$FIO --filename=$DISK --verify=crc32c --verify_fatal=1 --numjobs=2 \
		--cpus_allowed=0-1 --cpus_allowed_policy=split --offset_increment=16m \
		--name=small --rw=randwrite --bs=4k --size=2m --iodepth=32 \
		--name=mixed --stonewall --rw=randwrite --bsrange=512-256k --size=8m --iodepth=8 \
		--name=large --stonewall --rw=write --bs=4m --size=16m --iodepth=2" >"$SCRATCH/fio"

	# Six jobs without an error, each of which read back what it wrote.
	assert_eq "$(awk -F';' '$5 == 0 && $6 > 0 && $6 == $47' "$SCRATCH/fio" | wc -l)" 6
}

lender_counters()
{
	local ntb

	ntb=$(link_of "$LENDER" "$BORROWER_NAME" .ntb)
	echo "messages $(link_of "$LENDER" "$BORROWER_NAME" '[.messages_sent, .messages_received]')"
	echo "NTB interrupts $(interrupts "$LENDER" "$ntb")"
	echo "device interrupts $(interrupts "$LENDER" "smartio_lender|$DEVICE")"
	on "$LENDER" "test ! -e $PCI/devices/$DEVICE/msi_irqs"
}

heartbeats_above()
{
	(($(link_of "$LENDER" "$BORROWER_NAME" .heartbeats_received) > $1))
}

io_bypasses_the_lender()
{
	local before heartbeats queue
	local -A start

	borrow_drive
	before=$(lender_counters)
	heartbeats=$(link_of "$LENDER" "$BORROWER_NAME" .heartbeats_received)
	for queue in 1 2; do
		start[$queue]=$(interrupts "$BORROWER" "$SHADOW.*q$queue\$")
	done

	verified_fio

	echo "$before"
	assert_eq "$(lender_counters)" "$before"
	wait_for 5 heartbeats_above "$heartbeats"
	for queue in 1 2; do
		(($(interrupts "$BORROWER" "$SHADOW.*q$queue\$") > ${start[$queue]}))
	done

	# The counters are not simply stuck: a config access moves them.
	on "$BORROWER" setpci -s "$SHADOW" COMMAND
	[[ $(lender_counters | head -n 1) != "$(head -n 1 <<<"$before")" ]]
	[[ $(lender_counters | sed -n 2p) != "$(sed -n 2p <<<"$before")" ]]
}

data_is_on_the_lenders_drive()
{
	local sum

	borrow_drive
	round_trip "$BORROWER" "$DISK" 4
	sum=$(on "$BORROWER" 'sha256sum </tmp/pattern')
	on "$BORROWER" smartio-borrow return "$SHADOW"
	on "$LENDER" smartio-lend stop "$DEVICE"
	assert_eq "$(on "$LENDER" "dd if=$(disk_of "$LENDER" "$DEVICE") bs=1M count=4 \
		iflag=direct status=none | sha256sum")" "$sum"
}

# The emulated link's own count of what crossed it.
dma_crosses_the_link()
{
	local filter='.[] | select(.from == "node0" and .to == "node1")' before after

	emulated || skip "only the emulated NTB counts its traffic"
	borrow_drive
	before=$(cluster stats --json | jq -c "$filter")
	round_trip "$BORROWER" "$DISK" 4
	after=$(cluster stats --json | jq -c "$filter")
	jq -ne --argjson a "$after" --argjson b "$before" \
		'$a.dma_bytes - $b.dma_bytes >= 8 * 1048576 and $a.msis > $b.msis'
}

# Not for a kernel with lockdep, which objects to this for local drives too.
reset_under_io()
{
	borrow_drive
	start_io "$BORROWER" "$DISK"
	on "$BORROWER" "echo 1 >$PCI/devices/$SHADOW/reset"
	io_goes_on "$BORROWER" "$DISK"
	stop_io "$BORROWER"
}

reset_between_users()
{
	lend "$DEVICE"
	SHADOW=$(borrow "$DEVICE" "--driver none")
	assert_eq "$(first_vector "$BORROWER" "$SHADOW" =0)" 00000000
	on "$BORROWER" "setpci -s $SHADOW COMMAND=4:4"
	assert_eq $((0x$(on "$LENDER" setpci -s "$DEVICE" COMMAND) & 4)) 4
	on "$BORROWER" smartio-borrow return "$SHADOW"

	assert_eq $((0x$(on "$LENDER" setpci -s "$DEVICE" COMMAND) & 4)) 0
	SHADOW=$(borrow "$DEVICE" "--driver none")
	assert_eq "$(first_vector "$BORROWER" "$SHADOW")" 00000001
}

main scenario "verified fio on two queues costs the lender no interrupt and no message" \
	io_bypasses_the_lender
main scenario "what the borrower wrote is on the lender's drive" data_is_on_the_lenders_drive
scenario "the data and the MSIs cross the NTB" dma_crosses_the_link
scenario "function level reset under I/O" reset_under_io
main scenario "the device is reset between users" reset_between_users
finish
