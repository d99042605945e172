#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A pulled cable and a hung node, at each moment of a loan.

# shellcheck source=selftests/fault_lib.sh
. "$(dirname "$0")/fault_lib.sh"

each_moment cut ""
each_moment freeze "$LENDER"
each_moment freeze "$BORROWER"
show_times
finish
