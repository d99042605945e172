#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Eight nodes share one drive, with no link but to its lender.

# shellcheck source=selftests/lib/sharing.sh
. "$(dirname "$0")/../lib/sharing.sh"

CLIENTS=("${NODES[@]:1}")

sees_only_the_lender()
{
	[[ $(BORROWER=$1 links 'map(select(.state == "up").node)') == '["node0"]' ]]
}

verified_fio()
{
	on "$1" "$FIO --name=star --filename=${DISKS[$1]} --offset=$((64 + ${1#node}))m --size=1m \
		--rw=randwrite --bs=16k --iodepth=8 --verify=crc32c --verify_fatal=1 --thread" |
		awk -F';' '$5 == 0 && $6 == 1024 && $47 == 1024 { good++ } END { exit !good }'
}

star()
{
	local node other

	assert_eq ${#NODES[@]} 8
	for node in "${CLIENTS[@]}"; do
		for other in "${CLIENTS[@]:${node#node}}"; do
			cluster cut "$node" "$other"
		done
		wait_for 30 sees_only_the_lender "$node"
	done

	share
	for node in "${NODES[@]}"; do
		enlist "$node"
	done
	borrowers_are "${NODES[@]}"
	assert_eq "$(each queue_ids "${NODES[@]}" | sort | xargs)" "1 2 3 4 5 6 7 8"
	each verified_fio "${NODES[@]}"
	read_each_other "${NODES[@]}"
}

scenario "eight nodes in a star verify their I/O and read each other's" star
finish
