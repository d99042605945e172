#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What a shared drive's I/O costs the link: page lists, doorbells and interrupts.

# shellcheck source=selftests/lib/sharing.sh
. "$(dirname "$0")/../lib/sharing.sh"
require_emulated

# job OPTIONS: fio on the borrower's disk, with a checksum in each block.
job()
{
	on "$BORROWER" "$FIO --name=job --filename=${DISKS[$BORROWER]} --allow_file_create=0 \
		--offset=64m --verify=crc32c --verify_fatal=1 --thread $*" >"$SCRATCH/fio"
}

# spent FROM TO COUNTER COMMAND...: by how much that has grown meanwhile.
spent()
{
	local before

	before=$(counter "$1" "$2" "$3")
	"${@:4}" || return
	echo $(($(counter "$1" "$2" "$3") - before))
}

# Every length of list, and buffers that begin within a page.
lists_stay_with_the_drive()
{
	local load="--size=8m --bsrange=512-512k --iomem_align=512 --iodepth=8"

	share
	enlist "$BORROWER"
	job "$load --rw=write --do_verify=0"
	assert_eq "$(spent "$LENDER" "$BORROWER" dma_read_bytes job "$load --rw=write --verify_only")" 0
}

# More is under way than the manager has listed, while the drive is held up.
lists_of_its_own()
{
	local load="--size=128m --bs=512k --iodepth=200 --iodepth_batch=200 --rw=write" fetched

	share
	enlist "$BORROWER" "--queues 1 --dma-window 256M"
	job "$load --do_verify=0"
	fetched=$(spent "$LENDER" "$BORROWER" dma_read_bytes job "$load --verify_only")
	((fetched > 0)) || fail "no list was fetched from the borrower"
}

# Eight words for each command. Alone, each would ring twice. A few are merged.
batches()
{
	local ios=1024 writes

	share
	enlist "$BORROWER"
	writes=$(spent "$BORROWER" "$LENDER" posted_writes job "--size=$((4 * ios))k --bs=4k \
		--rw=randwrite --do_verify=0 --iodepth=32 --iodepth_batch=32 --iodepth_low=1 \
		--iodepth_batch_complete_min=32")
	((writes > 7 * ios && writes < 8 * ios + ios / 2)) || fail "$writes writes for $ios I/Os"
}

polled()
{
	local load="--size=2m --bs=4k --rw=randwrite --iodepth=4 --ioengine=io_uring" interrupts

	share
	enlist "$BORROWER" "--queues 1 --poll-queues 1"
	assert_eq "$(shared_loan "$BORROWER" '[.queues, .poll_queues]')" "[2,1]"
	assert_eq "$(queue_ids "$BORROWER" | wc -w)" 1
	assert_eq "$(spent "$LENDER" "$BORROWER" msis job "$load --hipri")" 0
	interrupts=$(spent "$LENDER" "$BORROWER" msis job "$load")
	((interrupts > 0)) || fail "plain I/O has had no interrupt"
}

polled_through_a_cut()
{
	share
	enlist "$BORROWER" "--queues 1 --poll-queues 1"
	start_io "$BORROWER" "${DISKS[$BORROWER]}" "--size=1m --ioengine=io_uring --hipri"
	undo_here cluster mend "$LENDER" "$BORROWER"
	provokes unanswered-reads
	cluster cut "$LENDER" "$BORROWER"
	wait_for 30 holds devices 'any(.state == "suspended")'
	cluster mend "$LENDER" "$BORROWER"
	goes_on "$BORROWER"
	stop_io "$BORROWER"
}

wrong_poll_queues()
{
	local borrow="smartio-borrow $REMOTE --poll-queues"

	lend "$DEVICE"
	assert_error 1 "not shared.*--poll-queues" on "$BORROWER" "$borrow 1"
	on "$LENDER" smartio-lend stop "$DEVICE"
	share
	assert_error 2 "--poll-queues 0: not a count" on "$BORROWER" "$borrow 0"
	assert_error 1 "at most [0-9]+ poll queues.*fewer --poll-queues" on "$BORROWER" "$borrow 300"
	assert_error 1 "each queue .* needs" on "$BORROWER" "$borrow 1 --dma-window 2M"
	is_available "$BORROWER"
}

main scenario "the drive fetches nothing across the link for reads of any size" \
	lists_stay_with_the_drive
scenario "beyond the manager's lists a client uses its own" lists_of_its_own
main scenario "a batch shares its doorbells" batches
main scenario "polled I/O takes no interrupt" polled
scenario "and outlasts a cut" polled_through_a_cut
main scenario "poll queues that cannot be had are refused with the remedy" wrong_poll_queues
finish
