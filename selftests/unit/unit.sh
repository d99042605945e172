#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The parsers, the config filter, the window allocator, the states of a loan and the
# wording of reasons, in user space under ASan and UBSan.
# Every run with the same $UNIT_SEED tries the same inputs, and
# $UNIT_SCALE multiplies their number.  A fuzzer saves a failing input in
# build/unit/; give that file to the fuzzer to repeat the failure.

SMARTIO_NODES=
# shellcheck source=selftests/lib/base.sh
. "$(dirname "$0")/../lib/base.sh"

OUT=${SELFTESTS%/*}/build/unit
SEED=${UNIT_SEED:-1}
SCALE=${UNIT_SCALE:-1}

build()
{
	MAKEFLAGS='' make -s -j "$(nproc)" -C "$SELFTESTS/unit"
}

# fuzz PROGRAM RUNS
fuzz()
{
	local seeds=$SCRATCH/$1 list

	mkdir "$seeds"
	"$OUT/$1" --seeds "$seeds"
	# A folder would be read in the file system's order.
	list=$(printf '%s,' "$seeds"/*)
	# The operands of comparisons include addresses, which vary between runs.
	"$OUT/$1" -seed="$SEED" -runs=$(($2 * SCALE)) -seed_inputs="${list%,}" \
		-use_cmp=0 -max_len=4096 -timeout=60 -verbosity=0 -print_final_stats=1 \
		-artifact_prefix="$OUT/$1-"
}

# The manual's table has a row for each state, which ends with the states that may follow.
states_as_documented()
{
	"$OUT/loan_test" | diff -u - <(sed -n 's/^   \([a-z]*\), ".*", "\([a-z, ]*\)"$/\1 \2/p' \
		"$SELFTESTS/../Documentation/internals/loans.rst" | tr -d , |
		awk '{ for (i = 2; i <= NF; i++) print $1, $i }')
}

all_main
always check "the kernel's files build in user space" build
((_failures == 0)) || finish

mapfile -t names < <("$OUT/filter_test")
check "the filter has plain cases" test "${#names[@]}" -gt 0
for name in "${names[@]}"; do
	check "the filter $name" "$OUT/filter_test" "$name"
done
check "the allocator agrees with its model" "$OUT/space_test" "$SEED" $((300 * SCALE))
check "a loan's states are sound, and as the manual has them" states_as_documented
check "every reason is worded, with its values" "$OUT/reason_test"
check "the wire parsers accept only what is sound" fuzz wire_fuzz 150000
check "no borrower gets past the filter" fuzz filter_fuzz 8000
finish
