#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What qualify says of a sound link, and of each flaw.

# shellcheck source=selftests/lib/outage.sh
. "$(dirname "$0")/../lib/outage.sh"
# shellcheck source=selftests/lib/findings.sh
. "$(dirname "$0")/../lib/findings.sh"
require_emulated

NTB=$(link_of "$BORROWER" "$LENDER_NAME" .ntb)
DRIVE=1b36:0010

# Writes, discards and the like that have reached the drive's medium.
changes()
{
	cluster qmp "$LENDER" '{"execute": "query-blockstats"}' |
		jq -e '.[] | select(.device == "dev0-disk").stats | .wr_operations + .unmap_operations'
}

sound_link()
{
	local before way name used

	lend "$DEVICE"
	before=$(changes) used=$(resources "$LENDER" "$BORROWER")
	qualify
	assert_eq "$(jq -r .verdict "$SCRATCH/whole")" ok
	for way in out in; do
		for name in doorbells window-{reads,writes} ordering interrupts \
			{read,message}-latency {read,write}-rate; do
			found ok "$name" "$NTB $way"
		done
	done
	found ok device-dma "$DRIVE" "forwards"
	found ok device-interrupts "$DRIVE"
	jq -e 'map(select(.unit)) | length == 11 and all(.value > 0)' "$SCRATCH/report"
	not grep -E "$LENDER_NAME|$BORROWER_NAME|$(offers '.[0].serial')" "$SCRATCH/whole"
	assert_eq "$(changes) $(offers '.[0].state')" "$before offered"
	diff <(echo "$used") <(resources "$LENDER" "$BORROWER")
}

table()
{
	assert_match "$(on "$BORROWER" smartio-borrow qualify "$LENDER_NAME")" \
		"unknown +device-dma +host +not tried: .*smartio-lend.*unknown: nothing has failed"
}

beside_a_loan()
{
	borrow_drive
	start_io "$BORROWER" "$DISK"
	qualify
	failures
	found unknown device-dma "$DRIVE" "borrowed or reserved"
	stop_io "$BORROWER"
}

# left_alone ARGUMENTS REASON
left_alone()
{
	local before

	lend "$DEVICE" "$1"
	before=$(changes)
	qualify "$REMOTE"
	found unknown device-dma "$DRIVE" "not tried: .*$2"
	assert_eq "$(changes)" "$before"
}

# finds NODE FLAW NAME SUBJECT: and nothing else.
finds()
{
	local peer=$LENDER

	[[ $1 == "$BORROWER" ]] || peer=$BORROWER
	lend "$DEVICE"
	flaw "$1" "$peer" "$2"
	qualify
	failures "$3"
	found failed "$3" "$4"
	assert_eq "$(jq -r .verdict "$SCRATCH/whole") $(offers '.[0].state')" "failed offered"
}

drives_interrupts()
{
	lend "$DEVICE"
	flaw "$LENDER" "$BORROWER" drop-device-interrupts
	qualify
	failures device-interrupts
	found ok device-rate "$DRIVE"
}

link_is_down()
{
	undo_here wait_for 60 link_is up
	cut_link
	wait_for 30 link_is down
	qualify
	failures link
}

# The kernel's reason names the peer.
link_fails_meanwhile()
{
	undo_here wait_for 60 link_is up
	undo_here cluster mend "$LENDER" "$BORROWER"
	ntb_fault "$BORROWER" "$LENDER" cut-on-read true
	qualify
	found failed direction "$NTB out" "the link to \.\.\. went down"
	not grep "$LENDER_NAME" "$SCRATCH/whole"
}

cannot_be_borrowed()
{
	lend "$DEVICE"
	flaw "$LENDER" "$BORROWER" drop-peer-reads
	qualify
	failures device-dma
	found failed device-dma "$DRIVE" "reads reach \.\.\. but .*; its root complex"
}

refusals()
{
	local run="smartio-borrow qualify"

	errors 1 "nowhere: unknown node" "$BORROWER" "$run nowhere"
	errors 1 "not offered" "$BORROWER" "$run $REMOTE"
	errors 1 "root" "$BORROWER" "$(as_nobody) $run $LENDER_NAME"
	errors 2 . "$BORROWER" "$run" "$run ''" "$run $LENDER_NAME/x" "$run $(printf %064d 0)"
}

main scenario "a sound link and a drive qualify, and nothing changes" sound_link
scenario "the table ends with a verdict" table
scenario "a loan goes on meanwhile" beside_a_loan
scenario "a drive that would be erased is left alone" left_alone "$DEVICE --erase" erase
scenario "and so is a shared one" left_alone "share $DEVICE" shared
main scenario "a root complex that keeps DMA from the NTB" finds "$LENDER" drop-dma device-dma "$DRIVE"
scenario "or the NTB's reads from the drive" cannot_be_borrowed
scenario "a drive whose interrupts are lost" drives_interrupts
scenario "a window whose end cannot be read" \
	finds "$BORROWER" drop-high-reads window-reads "$NTB out"
scenario "or wraps" finds "$LENDER" wrap-window window-reads "$NTB in"
scenario "or loses writes" finds "$LENDER" drop-high-writes window-writes "$NTB in"
main scenario "writes that overtake others" finds "$BORROWER" delay-high-writes ordering "$NTB out"
scenario "doorbells that are lost" finds "$BORROWER" drop-doorbells doorbells "$NTB out"
scenario "interrupts that are lost" finds "$LENDER" drop-interrupts interrupts "$NTB in"
scenario "a link that is down" link_is_down
scenario "or fails meanwhile" link_fails_meanwhile
scenario "wrong targets and users are refused" refusals
finish
