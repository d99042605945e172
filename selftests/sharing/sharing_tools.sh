#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# nvme-cli and smartctl on a shared drive's disks.

# shellcheck source=selftests/lib/sharing.sh
. "$(dirname "$0")/../lib/sharing.sh"

DENIED="Operation Denied|0x4015"

# What does not change with time. Reservations are the manager's, and so differ from the drive's.
answers()
{
	on "$1" "set -e -o pipefail
		nvme id-ctrl $2 | grep -v ^oncs; nvme id-ns $2 | grep -v -e ^rescap -e ^NVME
		nvme list-ns $2; nvme ns-descs $2; nvme fw-log $2 | tail -n +2
		nvme get-feature $2 -f 4; nvme effects-log $2 | sort
		nvme get-log $2 -i 5 -l 4096 -b | sha256sum; nvme smart-log $2 | grep -i temperature"
}

same_answers()
{
	local expected

	expected=$(answers "$LENDER" "$(disk_of "$LENDER" "$DEVICE")")
	share
	enlist node1
	enlist node0
	diff <(echo "$expected") <(answers node1 "${DISKS[node1]}")
	diff <(echo "$expected") <(answers node0 "${DISKS[node0]}")
	assert_eq "$(on node1 "nvme id-ctrl $(control_for node1) -o json" | jq -r '.sn | split(" ")[0]')" \
		"$(offer .serial)"
}

written_units()
{
	on "$1" "smartctl -d nvme -j -a ${DISKS[$1]}" |
		jq -e 'select(.smart_status.passed) | .nvme_smart_health_information_log.data_units_written'
}

smart_counts()
{
	local before

	share
	enlist node1
	enlist node2 --read-only
	before=$(written_units node2)
	round_trip node1 "${DISKS[node1]}" 4
	(($(written_units node2) >= before + 8))
}

# refused NODE REASON ARGUMENTS: of nvme, in which $disk is that node's.
refused()
{
	local position

	position=$(log_position "$1")
	assert_error 1 "$DENIED" on "$1" "disk=${DISKS[$1]}; nvme $3"
	# The log's rate is limited.
	[[ -z $2 ]] || logged "$1" "$position" "refused .*$2"
}

# shellcheck disable=SC2016
harm_is_for_the_lender()
{
	local words

	share
	enlist node1
	enlist node0
	sign node1
	refused node1 "could harm other clients; send it on node0" 'format $disk --force'
	for words in 'sanitize $disk -a 2' 'fw-commit $disk -s 1 -a 2' 'fw-download $disk -f /tmp/pattern' \
		'delete-ns $disk -n 1' 'detach-ns $disk -n 1 -c 0' 'set-feature $disk -f 6 -v 0' \
		'admin-passthru $disk -o 0 --cdw10=1' 'admin-passthru $disk -o 0xc1'; do
		refused node1 "" "$words"
	done
	assert_error 1 "not permitted" on node1 "nvme reset $(control_for node1)"
	refused node0 "only the drive's manager" 'admin-passthru $disk -o 0xc'
	reads_all_signatures node1
	assert_eq "$(offer .resets)" 1

	load node1
	on node0 "nvme set-feature $(control_for node0) -f 4 -n 0 -v 0x150 &&
		nvme reset $(control_for node0)"
	assert_eq "$(offer .resets)" 2
	goes_on node1
	stop_io node1
}

# shellcheck disable=SC2016
io_commands()
{
	share
	enlist node1
	enlist node2
	on node1 "set -e; disk=${DISKS[node1]}"'
		head -c 64K /dev/urandom >/tmp/pattern
		nvme write $disk -s 64 -c 127 -z 65536 -d /tmp/pattern
		nvme flush $disk
		nvme compare $disk -s 64 -c 127 -z 65536 -d /tmp/pattern
		dd if=$disk bs=32K skip=1 count=2 iflag=direct status=none | cmp - /tmp/pattern'
	assert_eq "$(on node2 "nvme read ${DISKS[node2]} -s 64 -c 127 -z 65536 2>/dev/null | sha256sum")" \
		"$(on node1 'sha256sum </tmp/pattern')"
	on node2 "nvme write-zeroes ${DISKS[node2]} -s 64 -c 0 && nvme dsm ${DISKS[node2]} -d -s 999 -b 1"
	assert_error 1 "Compare Failure" \
		on node1 "nvme compare ${DISKS[node1]} -s 64 -c 127 -z 65536 -d /tmp/pattern"
	assert_error 1 "LBA Out of Range" on node1 "nvme read ${DISKS[node1]} -s 0xffffffffff -z 512"
}

bad_commands()
{
	share
	enlist node1
	assert_error 1 "Invalid argument" \
		on node1 "nvme io-passthru ${DISKS[node1]} -o 2 -n 1 -r -l 512 --cdw12=255"
	assert_error 1 "Invalid argument" on node1 "nvme io-passthru ${DISKS[node1]} -o 2 -n 2 -r -l 512"
	assert_error 1 "Invalid argument" on node1 "nvme admin-passthru ${DISKS[node1]} -o 2 -r -l 262144"
	assert_error 1 "Permission denied" on node1 "$(as_nobody) nvme id-ctrl ${DISKS[node1]}"
	assert_error 1 "Invalid" on node1 "nvme get-log ${DISKS[node1]} -i 0xc7 -l 131072"
	assert_eq "$(offer .resets)" 1
}

# shellcheck disable=SC2016
read_only()
{
	local node

	share
	enlist node1
	sign node1
	for node in node2 node0; do
		enlist "$node" --read-only
		on "$node" "blockdev --setrw ${DISKS[$node]}; nvme read ${DISKS[$node]} -z 512 >/dev/null"
		refused "$node" read-only 'write $disk -s 2048 -z 512 -d /dev/zero'
		refused "$node" "" 'write-zeroes $disk -s 2048 -c 7'
		refused "$node" "" 'dsm $disk -d -s 2048 -b 8'
		refused "$node" "" 'io-passthru $disk -n 1 -o 0x81'
		refused "$node" "" 'resv-register $disk --nrkey=1'
		refused "$node" "" 'format $disk --force'
		not on "$node" "dd if=/dev/zero of=${DISKS[$node]} bs=1M seek=1 count=1 oflag=direct"
	done
	reads_all_signatures node1
}

through_an_outage()
{
	share
	enlist node1
	undo_here cluster mend node0 node1
	cluster cut node0 node1
	wait_for 30 holds devices 'any(.state == "suspended")'
	on node1 "echo \$\$ >/tmp/asker; exec nvme id-ctrl ${DISKS[node1]}" >"$SCRATCH/identity" &
	wait_for 30 sleeps_in node1 "\$(cat /tmp/asker)" forward_execute
	cluster mend node0 node1
	wait $!
	grep "^sn *: $(offer .serial)" "$SCRATCH/identity"
}

outlasts_the_loan()
{
	share
	enlist node1
	on node1 "exec 3<${DISKS[node1]} 4<$(control_for node1)
		smartio-borrow return $REMOTE --force 2>/dev/null
		python3 -S -c 'if 1:
			import errno, fcntl
			for descriptor in 3, 4:
				try:
					fcntl.ioctl(descriptor, 0x4e46)
				except OSError as error:
					print(errno.errorcode[error.errno])'" >"$SCRATCH/errors"
	assert_eq "$(xargs <"$SCRATCH/errors")" "ENODEV ENODEV"
}

main scenario "identify, logs and features read as under the nvme driver" same_answers
scenario "smartctl counts another node's writes" smart_counts
main scenario "what could harm others works on the lender alone" harm_is_for_the_lender
scenario "I/O commands are passed through" io_commands
scenario "bad commands are refused, and reset nothing" bad_commands
scenario "--read-only holds for passed-through commands" read_only
scenario "a command waits through an outage" through_an_outage
scenario "an open disk or control device outlasts its loan" outlasts_the_loan
finish
