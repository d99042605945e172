#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# One drive for its lender and three more nodes at once. It leaves node3 dead.

# shellcheck source=selftests/lib/sharing.sh
. "$(dirname "$0")/../lib/sharing.sh"

SURVIVORS=(node0 node1 node2)

four_clients()
{
	local node

	ends_at_once
	share
	for node in "${NODES[@]}"; do
		enlist "$node"
	done
	assert_eq "$(offer .state)" shared
	borrowers_are "${NODES[@]}"

	each load "${NODES[@]}"
	read_each_other "${NODES[@]}"

	goes_on node3
	cluster kill node3
	wait_for 30 borrowers_are "${SURVIVORS[@]}"
	each goes_on "${SURVIVORS[@]}"
	each stop_io "${SURVIVORS[@]}"
	each reads_all_signatures "${SURVIVORS[@]}"
}

all_main
scenario "four nodes verify their I/O and read each other's, and three outlive the fourth" \
	four_clients
NODES=("${SURVIVORS[@]}")
finish
