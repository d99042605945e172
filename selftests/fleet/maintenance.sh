#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Draining, a drive's health, and the record of loans.
# shellcheck disable=SC2016

# shellcheck source=selftests/lib/fleet.sh
. "$(dirname "$0")/../lib/fleet.sh"

# start_drain [ARGUMENTS]: in the background.
start_drain()
{
	undo node0 "smartio-lend resume"
	on node0 "rm -f /tmp/drain.*
		{ smartio-lend drain $*; echo \$? >/tmp/drain.status; } </dev/null >/tmp/drain.log 2>&1 & disown"
	once_there node0 /tmp/drain.log
}

drains()
{
	offer_on node0 "$FIRST"
	offer_on node0 "$SECOND"
	borrow "$FIRST"
	assert_eq "$(start_drain)" "waiting for node1 to return $FIRST"
	assert_match "$(on node0 smartio-lend list)" "lent,draining.*offered,draining"
	assert_eq "$(device_at node2 "node0/$SECOND" '[.state, .draining]')" '["busy",true]'
	errors 1 "its lender is draining it; .*smartio-lend resume" node2 "smartio-borrow node0/$SECOND"
	errors 1 "a lender is draining" node2 "smartio-borrow run node0/$SECOND -- true"
	errors 1 "a lender is draining" node0 "smartio-borrow run node0/$SECOND -- true"

	cluster cut node0 node1
	wait_for 30 gives suspended offer_at node0 "$FIRST" .state
	cluster mend node0 node1
	wait_for 60 gives borrowed device_at node1 "node0/$FIRST" .state
	not on node0 test -e /tmp/drain.status

	on node1 smartio-borrow return "node0/$FIRST"
	assert_eq "$(status_of node0 drain)" 0
	on node0 smartio-lend resume
	on node2 smartio-borrow run "node0/$SECOND" -- true
}

one_device()
{
	offer_on node0 "$FIRST"
	offer_on node0 "$SECOND"
	borrow "$FIRST"
	on node0 smartio-lend drain "$SECOND"
	assert_error 1 "gave up waiting for node1 to return $FIRST; the draining goes on" \
		on node0 smartio-lend drain "$FIRST" --wait 0.2
	on node0 smartio-lend resume "$SECOND"
	assert_eq "$(offers 'map(.draining)')" "[true,false]"

	start_drain "$FIRST"
	on node0 smartio-lend resume "$FIRST"
	assert_eq "$(status_of node0 drain)" 1
	assert_match "$(on node0 cat /tmp/drain.log)" "another command has resumed"
}

jobs_move_on()
{
	offer_on node0 "$FIRST" "--erase --force"
	offer_on node1 "$FIRST" "--erase --force"
	start node1 first "node0/$FIRST"
	start node0 second "node1/$FIRST"
	has node1 first
	has node0 second
	start node2 third "nvme --wait 300"
	waits node2 third

	start_drain
	end node1 first
	assert_eq "$(status_of node0 drain)" 0
	waits node2 third
	end node0 second
	assert_eq "$(has node2 third)" "node1/$FIRST"
	end node2 third
}

# Loading the modules anew stands for a reboot, which would clear these nodes' files.
whole_host()
{
	undo node0 "smartio-lend resume"
	on node0 smartio-lend drain
	on node0 "modprobe -r smartio_nvme; rmmod smartio_lender && modprobe smartio_lender"
	assert_error 0 "this host is drained" offer_on node0 "$FIRST"
	wait_for 30 gives true device_at node1 "node0/$FIRST" .draining
	on node0 smartio-lend resume
	offer_on node0 "$SECOND"
	assert_eq "$(offers 'map(.draining)')" "[false,false]"
}

shared()
{
	local disk

	lend "$FIRST" "share $FIRST"
	disk=$(borrow "$FIRST")
	assert_eq "$(start_drain)" "waiting for node1 to return $FIRST"
	errors 1 "draining" node2 "smartio-borrow node0/$FIRST"
	cluster cut node0 node1
	wait_for 30 gives suspended device_at node1 "node0/$FIRST" .state
	cluster mend node0 node1
	on node1 "dd if=$disk of=/dev/null count=1 iflag=direct && smartio-borrow return ${disk##*/}"
	assert_eq "$(status_of node0 drain)" 0
	assert_match "$(last_record)" "loan to node1 ended: .* \(from .*, serial node0-dev0\)"
}

mistakes()
{
	refused 1 "$FIRST: it is not on offer" node0 "smartio-lend "{drain,resume,smart}" $FIRST"
	refused 2 "not a time" node0 "smartio-lend drain --wait soon"
	refused 2 "not a PCI address" node0 "smartio-lend "{drain,resume,smart}" nonsense"
	refused 1 "root" node0 "$(as_nobody) smartio-lend "{drain,resume}
	not on node0 test -e /var/lib/smartio/drained
}

health()
{
	local before

	offer_on node0 "$FIRST"
	before=$(on node0 smartio-lend smart "$FIRST" --json | jq .host_write_commands)
	on node1 "smartio-borrow run node0/$FIRST -- sh -c \
		'dd if=/dev/zero of=\$SMARTIO_DISKS bs=4k count=50 oflag=direct status=none'"
	assert_eq "$(on node0 smartio-lend smart "$FIRST" --json | jq .host_write_commands)" $((before + 50))
	assert_eq "$(driver_of node0 "$FIRST")" smartio_lender

	borrow "$FIRST"
	errors 1 "node1 is using it; run nvme smart-log there" node0 "smartio-lend smart $FIRST"
	offer_on node0 "$NIC" --force
	errors 1 "only an NVMe drive" node0 "smartio-lend smart $NIC"
}

health_beside_loans()
{
	offer_on node0 "$FIRST"
	background node0 "sh -c 'while :; do smartio-lend smart $FIRST >/dev/null && echo >>/tmp/reads; done'"
	on node1 "for round in 1 2 3 4 5; do
		smartio-borrow node0/$FIRST --driver none && smartio-borrow return node0/$FIRST || exit
	done"
	wait_for 30 on node0 test -s /tmp/reads
}

last_record()
{
	on node0 "dmesg | grep 'loan to .* ended' | tail -n 1"
}

record()
{
	local from to began

	offer_on node0 "$FIRST"
	began=$(on node0 date +%s)
	borrow "$FIRST"
	wait_for 30 on node0 "((\$(date +%s) >= $(offer_at node0 "$FIRST" .since) + 2))"
	on node0 smartio-lend reclaim "$FIRST" --now
	assert_match "$(last_record)" \
		"$FIRST: loan to node1 ended: the lender reclaimed it \(from (.*) to (.*), serial node0-dev0\)"
	from=$(date -d "${BASH_REMATCH[1]}" +%s) to=$(date -d "${BASH_REMATCH[2]}" +%s)
	((from >= began && to >= from + 2 && to <= $(on node0 date +%s)))
}

main scenario "a drain stops new loans, waits through an outage, and ends with the last return" drains
scenario "one device is drained, a wait runs out, and a resume ends it" one_device
main scenario "a waiting job goes to another lender" jobs_move_on
scenario "a drained host stays so when its module is loaded anew" whole_host
scenario "a shared drive takes no new client, and keeps the one that it has" shared
scenario "mistakes change nothing" mistakes
main scenario "an idle drive's SMART log is read, and a lent one's is refused" health
scenario "borrows do not fail while it is read" health_beside_loans
main scenario "the log says who had a device, when, and why that ended" record
scenario "the manual's drain" follow maintenance.rst Draining
scenario "the manual's SMART log" follow maintenance.rst "A drive's health"
finish
