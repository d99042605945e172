#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# fio's own verification jobs on one drive: local, borrowed and shared.

# shellcheck source=selftests/lib/sharing.sh
. "$(dirname "$0")/../lib/sharing.sh"

SOURCE=$(cluster path fio-source) || exit

# Each with the status that fio's own runner expects. t0003-post must find a mismatch.
EXPECTED="t/jobs/t0002-13af05ae-pre 0
t/jobs/t0002-13af05ae-post 0
t/jobs/t0003-0ae2c6e1-pre 0
t/jobs/t0003-0ae2c6e1-post 1
t/jobs/t0004-8a99fdf6 0
t/jobs/t0005-f7078f7b 0
t/jobs/t0006-82af2a7c 0
t/jobs/t0008-ae2fafc8 0
examples/basic-verify 0
examples/surface-scan 0"

# run_jobs NODE DISK: on that disk in place of their files, and with sizes that emulation can bear.
run_jobs()
{
	local job status

	while read -r job _; do
		status=0
		sed -E '/^(filename|fill_device)=/d; s/^(size|offset)=([0-9])[gG]/\1=\20m/
			s/^size=(100|32)m/size=8m/' "$SOURCE/$job.fio" |
			feed "$1" "cd /tmp && { printf '[global]\nfilename=$2\nsize=16m\n'; cat; } >job.fio &&
				fio --verify_state_save=0 job.fio >job.log 2>&1" || status=$?
		echo "$job $((status == 255 || status == 124 ? status : status > 0))"
	done <<<"$EXPECTED"
}

passes()
{
	diff <(echo "$EXPECTED") <(run_jobs "$@")
}

local_drive()
{
	passes "$LENDER" "$(disk_of "$LENDER" "$DEVICE")"
}

borrowed_drive()
{
	borrow_drive
	passes "$BORROWER" "$DISK"
}

shared_drive()
{
	share
	enlist "$BORROWER"
	passes "$BORROWER" "${DISKS[$BORROWER]}"
}

scenario "on a local drive" local_drive
scenario "on a borrowed one" borrowed_drive
scenario "on a shared one" shared_drive
finish
