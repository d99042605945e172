#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Two Switchtec adapters whose configuration Linux's driver cannot serve. Each case is for the
# node that a row of the table of suites has set up so.

# shellcheck source=selftests/lib/check.sh
. "$(dirname "$0")/../lib/check.sh"
# A peer whose driver has given up claims nothing.
provokes unanswered-reads

ntb_of()
{
	on "$1" "lspci -Dd 11f8: | cut -d ' ' -f 1 | head -n 1"
}

partitions()
{
	insert_modules node0 node1
	lend_check
	found failed link "$(ntb_of node0)" "partition is 2 and its cable's 3, .*0 and 1; set those"
}

# refused_by_driver NODE PATTERN
refused_by_driver()
{
	examine "$1" "smartio-lend check"
	found failed ntb-driver "$(ntb_of "$1")" "$2"
}

if [[ $(cluster_option .nodes) == 3 ]]; then
	check "other partitions than 0 and 1" partitions
	check "a first BAR that is not twice its look-up table" \
		refused_by_driver node2 "BAR 2, now of 16 MiB, to have 128 KiB for each look-up slot"
else
	check "a BAR that is too large for its place" \
		refused_by_driver node0 "cannot place its BAR 4 of 256 GiB; give that at most 128 GiB"
fi
finish
