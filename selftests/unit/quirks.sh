#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Our table of drives' quirks has what the nvme driver lists, in both supported kernels.

# shellcheck source=selftests/lib/base.sh
. "$(dirname "$0")/../lib/base.sh"

# The nvme driver has QUIRK_NO_DEPTH in its code, and not in its table.
ours()
{
	awk -F'[(), |\t]+' '/^\tDRIVE/ { for (i = 5; i < NF; i++) print $3, $4, $i }' \
		"$SELFTESTS/../kernel/nvme/admin/quirks.c" | grep -v NO_DEPTH
}

tables_agree()
{
	"$HELPERS/linux_quirks.py" "$(cluster path source)" "$(cluster path source --kernel latest)" \
		>"$SCRATCH/linux"
	grep -q NO_WRITE_ZEROES "$SCRATCH/linux"
	ours | diff "$SCRATCH/linux" -
}

check "the tables agree" tables_agree
finish
