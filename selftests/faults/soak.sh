#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The soak on three nodes. SOAK holds another seed, or other counts of cycles and faults.

# shellcheck source=selftests/lib/device.sh
. "$(dirname "$0")/../lib/device.sh"
provokes unanswered-reads

read -r seed cycles faults <<<"${SOAK:-}"

soak()
{
	python3 -B "$HELPERS/soak.py" "$@" | tee "$SCRATCH/log"
}

check "cycles and random faults under verified I/O leave nothing behind" \
	soak "${seed:-1}" "${cycles:-1000}" "${faults:-100}"
sed -n 's/^result:/emulated:/p' "$SCRATCH/log" | note
finish
