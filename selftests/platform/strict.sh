#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What hardware does not forgive: slow and lost writes, PCIe errors, payloads and tags.
# It needs two Switchtec adapters, and on the lender a second drive that has large payloads.

# shellcheck source=selftests/lib/outage.sh
. "$(dirname "$0")/../lib/outage.sh"
# shellcheck source=selftests/lib/findings.sh
. "$(dirname "$0")/../lib/findings.sh"
require_emulated

NTB=$(link_of "$BORROWER" "$LENDER_NAME" .ntb)
PORT=$(on "$BORROWER" "basename \$(dirname \$(readlink -f $PCI/devices/$NTB))")
CAPABLE=$(find_device 1b36:0010 2)
DATA_BAR=4
# In the control area
PRODUCED=8 QUESTION=48 RING=0x2000
# In a message
SUM=16
TIMEOUT_IS_FATAL=ECAP_AER+c.l=4000:4000

# slow_writes MICROSECONDS: each of both nodes' writes takes half as long or more.
slow_writes()
{
	local ends

	for ends in "$LENDER $BORROWER" "$BORROWER $LENDER"; do
		flaw "${ends% *}" "${ends#* }" delay-odds 1 256
		flaw "${ends% *}" "${ends#* }" delay-us "$1" 2000
	done
}

connections()
{
	link_of "$BORROWER" "$LENDER" .connections
}

doorbells_overtake()
{
	local early connected

	early=$(counter "$LENDER" "$BORROWER" early_doorbells) connected=$(connections)
	slow_writes 6000
	lend "$DEVICE"
	SHADOW=$(ON_TIMEOUT=25 borrow "$DEVICE" "--interrupts relayed")
	ON_TIMEOUT=25 round_trip "$BORROWER" "$(disk_of "$BORROWER" "$SHADOW")"
	(($(counter "$LENDER" "$BORROWER" early_doorbells) > early + 20))
	assert_eq "$(connections)" "$connected"
}

# Later than the last look that a doorbell causes.
very_late_writes()
{
	slow_writes 1600000
	lend "$DEVICE"
	wait_for 10 available
}

writes_are_held()
{
	(($(ntb_property "$BORROWER" "$LENDER" held-writes) > 8))
}

writes_die_with_the_link()
{
	local lost

	borrow_drive
	start_io "$BORROWER" "$DISK"
	lost=$(counter "$BORROWER" "$LENDER" lost_writes)
	flaw "$BORROWER" "$LENDER" delay-us 8000000 2000
	flaw "$BORROWER" "$LENDER" delay-odds 1 256
	wait_for 30 writes_are_held
	suspend_all
	ntb_fault "$BORROWER" "$LENDER" delay-us 2000
	ntb_fault "$BORROWER" "$LENDER" delay-odds 256
	resume_all
	(($(counter "$BORROWER" "$LENDER" lost_writes) > lost))
	io_goes_on "$BORROWER" "$DISK"
	stop_io "$BORROWER"
}

# Of the next message. Other words may equal what its slot holds already.
place_of_sum()
{
	local sent

	sent=0x$(peek "$LENDER" "$(link_of "$LENDER" "$BORROWER" .ntb)" "$DATA_BAR" "$PRODUCED")
	echo $((RING + sent % 128 * 256 + SUM))
}

# loses COMMAND...: a withdrawal's write to the offset that it prints, unseen by any driver.
loses()
{
	lend "$DEVICE"
	wait_for 10 available
	mark_logs
	flaw "$LENDER" "$BORROWER" lose-writes "$("$@")" 0
	on "$LENDER" smartio-lend stop "$DEVICE"
	wait_for 10 logged "$BORROWER" "$BORROWER_MARK" "some of the peer's writes were lost"
	ntb_fault "$LENDER" "$BORROWER" lose-writes 0
	wait_for 30 link_is up
	holds devices 'length == 0'
}

connected_since()
{
	(($(connections) >= $1 + $2))
}

# The first message after each handshake's two has a hole.
keeps_losing()
{
	local connected began

	lend "$DEVICE"
	flaw "$LENDER" "$BORROWER" lose-writes $((RING + 2 * 256 + SUM)) 0
	cut_link
	connected=$(connections)
	mend_link
	wait_for 30 connected_since "$connected" 1
	began=$SECONDS
	wait_for 30 connected_since "$connected" 8
	((SECONDS - began >= 4))
	ntb_fault "$LENDER" "$BORROWER" lose-writes 0
	wait_for 30 available
}

# The lender must not answer the last question again.
torn_question()
{
	lend "$DEVICE"
	SHADOW=$(borrow "$DEVICE" "--driver none")
	on "$BORROWER" setpci -s "$SHADOW" COMMAND
	flaw "$BORROWER" "$LENDER" lose-writes "$QUESTION" 0
	assert_eq "$(on "$BORROWER" setpci -s "$SHADOW" STATUS)" ffff
	ntb_fault "$BORROWER" "$LENDER" lose-writes 0
	wait_for 30 on "$BORROWER" "[ \$(setpci -s $SHADOW STATUS) != ffff ]"
}

unclaimed_read()
{
	provokes unanswered-reads
	cat >"$SCRATCH/program" <<-END
		. $SELFTESTS/lib/drive.sh
		check reads peek $BORROWER $NTB $DATA_BAR 0x10000000
	END
	assert_match "$(SMARTIO_MAIN='' SMARTIO_CASE='' bash "$SCRATCH/program")" \
		"not ok 1 reads.*ffffffff.*did not ask for: 1 unanswered-reads"
	assert_match "$(on "$BORROWER" "lspci -vvs $NTB; lspci -vvs $PORT")" \
		"DevSta:[^:]*UnsupReq\+.*CESta:[^:]*AdvNonFatalErr\+.*Secondary status:[^:]*<MAbort\+"
}

read_dies_with_the_link()
{
	borrow_drive
	write_flushed
	mark_logs
	undo_here mend_link
	ntb_fault "$BORROWER" "$LENDER" cut-on-read true
	assert_eq "$(peek "$BORROWER" "$SHADOW" 0 8)" ffffffff
	borrower_logs "$PORT: .*CmpltTO"
}

time_out_is_reported()
{
	read_dies_with_the_link
	resume_all
	round_trip "$BORROWER" "$DISK"
}

contained()
{
	on "$BORROWER" setpci -s "$PORT" "$TIMEOUT_IS_FATAL"
	on "$BORROWER" smartio-borrow check --json >"$SCRATCH/report"
	keep_findings 0
	found warning pcie-errors "$NTB" "$PORT takes an unanswered read for fatal"

	read_dies_with_the_link
	# The debug kernel has no DPC, and recovers by AER.
	borrower_logs "$([[ $(cluster_option ".kernels.$BORROWER") = debug ]] &&
		echo Root Port link has been reset ||
		echo DPC: containment event)"
	borrower_logs "no longer fatal"
	mend_link
	works_again
}

# oversteps SETTING COUNTER: behind the lender's back.
oversteps()
{
	local before DEVICE=$CAPABLE

	provokes unanswered-reads malformed-packets
	undo_here wait_for 60 link_is up
	ends_at_once
	short_timeouts
	borrow_drive
	round_trip "$BORROWER" "$DISK"
	before=$(counter "$LENDER" "$BORROWER" "$2")
	mark_logs
	on "$LENDER" setpci -s "$DEVICE" "$1"
	background "$BORROWER" "dd if=$DISK of=/dev/null bs=4k count=1 iflag=direct"
	wait_for 30 counter_exceeds "$LENDER" "$BORROWER" "$2" "$before"
	[[ $2 != malformed_packets ]] || lender_logs "binding its driver again"
	on "$LENDER" "smartio-lend stop $DEVICE --force --now"
}

payload_of()
{
	echo $((128 << (0x$(on "$LENDER" setpci -s "$1" CAP_EXP+8.w) >> 5 & 7)))
}

shared_drive_narrows()
{
	local DEVICE=$CAPABLE

	undo "$LENDER" "setpci -s $DEVICE CAP_EXP+28.w=0:1000"
	on "$LENDER" setpci -s "$DEVICE" CAP_EXP+28.w=1000:1000
	share
	enlist "$LENDER"
	start_io "$LENDER" "${DISKS[$LENDER]}" "--offset=8m --offset_increment=1m --size=1m"
	assert_eq "$(payload_of "$DEVICE")" 256
	enlist "$BORROWER"
	ON_TIMEOUT=25 read_each_other "$LENDER" "$BORROWER"
	goes_on "$LENDER"
	stop_io "$LENDER"
	on "$LENDER" "smartio-lend stop $DEVICE --force"
	assert_eq "$(payload_of "$DEVICE")" 256
}

main scenario "every doorbell overtakes its data" doorbells_overtake
scenario "by a second" very_late_writes
scenario "writes in flight die with the link" writes_die_with_the_link
main scenario "a message with a hole is not believed" loses place_of_sum
scenario "a last message that is lost is missed" loses echo "$PRODUCED"
scenario "a link that keeps losing writes reconnects once a second" keeps_losing
scenario "a question with a hole is not answered" torn_question
main scenario "a read that nothing claims is reported, and fails its case" unclaimed_read
scenario "one that dies with the link times out, and the loan goes on" time_out_is_reported
main scenario "an NTB that its port has contained comes back" contained
scenario "a payload that is too large is malformed" oversteps CAP_EXP+8.w=20:e0 malformed_packets
scenario "a tag that is too long times out" oversteps CAP_EXP+28.w=1000:1000 completion_timeouts
main scenario "a shared drive sends what its narrowest client's path carries" shared_drive_narrows
finish
