#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# How loans use the IOMMUs, on a borrower that could have many CPUs, and returning them together.

# shellcheck source=selftests/lib/sharing.sh
. "$(dirname "$0")/../lib/sharing.sh"
require_emulated

readonly LARGE_PAGES=/sys/module/smartio_borrower/parameters/large_pages

tables()
{
	on "$LENDER" "awk '/^SecPageTables/ { print \$2 }' /proc/meminfo"
}

# tables_for ADDRESS: the lender's page tables for a loan of it, in KiB.
tables_for()
{
	local before

	lend "$1"
	before=$(tables)
	borrow "$1" "--driver none" >/dev/null
	echo $(($(tables) - before))
}

# pages ADDRESS large|small
pages()
{
	local size

	size=$(tables_for "$1")
	assert_eq "$( ((size <= 48)) && echo large || echo small), $size KiB" "$2, $size KiB"
}

chosen_pages()
{
	undo "$BORROWER" "echo -1 >$LARGE_PAGES"
	on "$BORROWER" "echo 0 >$LARGE_PAGES"
	pages "$DEVICE" small
	on "$BORROWER" "echo 1 >$LARGE_PAGES"
	pages "$(find_device "$EDU")" large
}

# The IOMMU core takes the largest page that fits both addresses of a mapping.
huge_page()
{
	local trace=/sys/kernel/tracing/instances/pages iova phys

	lend "$DEVICE"
	undo "$LENDER" "rmdir $trace"
	on "$LENDER" "mkdir $trace && echo 1 >$trace/events/iommu/map/enable"
	round_trip "$BORROWER" "$(borrow "$DEVICE" --json | jq -er '.disks[0]')"
	read -r iova phys < <(on "$LENDER" cat "$trace/trace" |
		sed -nE "s/.*iova=(\w+) .*paddr=(\w+) size=$((1 << 30))$/\1 \2/p")
	assert_eq "$((iova % (1 << 30))) $((phys % (1 << 30)))" "0 0"
}

stays_lazy()
{
	assert_eq "$(on "$BORROWER" cat /sys/devices/system/cpu/possible)" 0-39
	lend "$DEVICE"
	assert_eq "$(on "$BORROWER" "cat $PCI/devices/$(borrow "$DEVICE")/iommu_group/type")" DMA-FQ
}

shared_stays_lazy()
{
	share
	enlist "$BORROWER"
	assert_eq "$(on "$BORROWER" "cat /sys/devices/platform/smartio-dma.*/iommu_group/type")" DMA-FQ
}

# A page that a queue maps by itself is in no flush queue, and no later I/O comes to push it out.
last_page_leaves_the_iotlb()
{
	local trace=/sys/kernel/tracing/instances/flushes

	share
	enlist "$BORROWER"
	undo "$BORROWER" "rmdir $trace"
	on "$BORROWER" "mkdir $trace && echo 1 >$trace/events/intel_iommu/cache_tag_flush_all/enable"
	on "$BORROWER" "dd if=${DISKS[$BORROWER]} of=/dev/null bs=4k count=1 iflag=direct status=none"
	wait_for 10 on "$BORROWER" grep -q cache_tag_flush_all "$trace/trace"
}

strict_with_a_word()
{
	local position

	lend "$DEVICE"
	position=$(log_position "$BORROWER")
	assert_eq "$(on "$BORROWER" \
		"cat $PCI/devices/$(borrow "$DEVICE" "--dma-window 64M")/iommu_group/type")" DMA
	logged "$BORROWER" "$position" "is strict; to be lazy on 40 CPUs it needs a DMA window of 1280 MiB"
}

together_or_not_at_all()
{
	local edu disk both

	edu=$(find_device "$EDU")
	both="$LENDER_NAME/$edu $REMOTE"
	lend "$DEVICE"
	lend "$edu"
	borrow "$edu" "--driver none" >/dev/null
	disk=$(borrow "$DEVICE" --json | jq -er '.disks[0]')

	assert_error 2 "nosuch0" on "$BORROWER" "smartio-borrow return $both nosuch0"
	assert_error 1 "--force" on "$BORROWER" "exec 3<$disk; smartio-borrow return $both 3<&-; exit"
	assert_eq "$(devices 'map(.state)')" '["borrowed","borrowed"]'
	on "$BORROWER" "smartio-borrow return $both $disk"
	assert_eq "$(devices 'map(.state)')" '["available","available"]'
}

all_main
scenario "a drive's lender maps it with large pages" pages "$DEVICE" large
scenario "a device that may want a route has small ones" pages "$(find_device "$EDU")" small
scenario "a slice of 1 GiB takes one page" huge_page
scenario "the operator can choose either" chosen_pages
scenario "a borrower with 40 CPUs invalidates lazily" stays_lazy
scenario "for a shared drive too" shared_stays_lazy
scenario "whose last page leaves the IOTLB all the same" last_page_leaves_the_iotlb
scenario "it says so if a small DMA window makes it strict" strict_with_a_word
scenario "several devices are returned together, or not at all" together_or_not_at_all
finish
