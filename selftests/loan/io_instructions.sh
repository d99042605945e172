#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The benchmark's counts that need nodes of its own: with a TCG plugin, lazy and strict.

# shellcheck source=selftests/lib/base.sh
. "$(dirname "$0")/../lib/base.sh"

# By the sum of each function's median, which is steadier than the median of the sums.
instructions()
{
	jq -e --arg name "Instructions, $1" 'first(.rows[] | select(.name == $name)) |
		(.added_by_function | add) as $added |
		., $added > 0 and $added <= 0.05 * .cases.local.median' "$SCRATCH/performance.json"
}

invalidations()
{
	jq -e '.rows[] | select(.name == "IOTLB invalidations, lazy") | ., .goals[0].met' \
		"$SCRATCH/performance.json"
}

always check "the counts are taken" \
	"$SELFTESTS/bench/bench" --rounds 3 --output "$SCRATCH" instructions invalidations
for policy in lazy strict; do
	check "a 4 KiB read takes at most 5% more instructions than locally, $policy" \
		instructions $policy
done
check "a lazy IOTLB is invalidated at most 5% more often than locally" invalidations
finish
