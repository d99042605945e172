#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A pulled cable and a hung node, at each moment of a loan.

# shellcheck source=selftests/lib/fault.sh
. "$(dirname "$0")/../lib/fault.sh"

main at under_io cut ""
at_other_moments cut ""
main at under_io freeze "$BORROWER"
at_other_moments freeze "$BORROWER"
at under_io freeze "$LENDER"
at_other_moments freeze "$LENDER"
show_times
finish
