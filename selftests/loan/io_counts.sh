#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What an I/O on a borrowed drive costs, by the benchmark's counts. Nothing is timed.

# shellcheck source=selftests/lib/base.sh
. "$(dirname "$0")/../lib/base.sh"

# holds ROW FILTER: for the first target of that row.
holds()
{
	jq -e --arg name "$1" "[.rows[] | select(.name | startswith(\$name))] |
		., (length == 1 and (.[0].goals[0] | $2))" "$SCRATCH/performance.json"
}

# A flush queue is emptied by a timer, which a busy machine makes skip. Not using the
# queue would make the ratio 8; io_instructions.sh holds it to the target.
invalidations()
{
	holds "IOTLB invalidations, strict" .met ||
		holds "IOTLB invalidations, lazy" '.ratio.median < 2'
}

trips()
{
	jq -e '[.rows[] | select(.name == "Round trips") | .cases.shared.median] | ., . == [1, 2, 1]' \
		"$SCRATCH/performance.json"
}

shared_invalidations()
{
	jq -e 'first(.rows[] | select(.name | startswith("IOTLB invalidations"))) |
		., .goals[1].ratio.median > if .name | endswith("strict") then 0.99 else 0.5 end' \
		"$SCRATCH/performance.json"
}

require_emulated
all_main
always check "the counts are taken" \
	"$SELFTESTS/bench/bench" --attach --rounds 1 --output "$SCRATCH" crossings trips \
	idle invalidations
check "an I/O costs the lender no interrupt" holds "Lender interrupts" .met
check "an I/O costs no control message" holds "Control messages" .met
check "the data is not copied" holds "Data copies" .met
check "no CPU reads across the link" holds "CPU reads" .met
check "an idle loan costs nothing but heartbeats" holds "Idle: messages" .met
check "the IOTLB is invalidated as for a local drive" invalidations
check "and as often for a shared drive" shared_invalidations
check "a shared drive's reads wait for one round trip, and its writes for two" trips
finish
