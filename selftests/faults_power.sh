#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A node that loses power or is reset, at each moment of a loan.

# shellcheck source=selftests/fault_lib.sh
. "$(dirname "$0")/fault_lib.sh"

for fault in kill reboot; do
	each_moment $fault "$LENDER"
	each_moment $fault "$BORROWER"
done
show_times
finish
