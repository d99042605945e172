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
		., $added > 0 and $added <= 0.02 * .cases.local.median' "$SCRATCH/performance.json"
}

# holds ROW FILTER: for each row of that name.
holds()
{
	jq -e --arg name "$1" "[.rows[] | select(.name == \$name) | .goals] |
		., (length > 0 and all($2))" "$SCRATCH/performance.json"
}

always check "the counts are taken" \
	"$SELFTESTS/bench/bench" --rounds 3 --output "$SCRATCH" instructions client relay \
	invalidations
for policy in lazy strict; do
	check "a 4 KiB read takes at most 2% more instructions than locally, $policy" \
		instructions $policy
done
check "a mapping takes at most 150 more" holds "Instructions added, lazy" '.[0].met'
check "a shared drive takes fewer than a local one" \
	holds "Shared drive's instructions, lazy" '.[0].ratio.median < 0.96'
check "relaying an interrupt keeps to its target" \
	holds "Instructions added by relaying, on both hosts" '.[0].met'
check "a lazy IOTLB is invalidated about as often as locally" \
	holds "IOTLB invalidations, lazy" 'all(.met)'
finish
