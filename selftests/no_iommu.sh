#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Nodes without an IOMMU open no window and lend nothing.

# shellcheck source=selftests/check_lib.sh
. "$(dirname "$0")/check_lib.sh"

link_is_refused()
{
	insert_modules "$LENDER" "$BORROWER"
	wait_for 30 holds links '.[0] | .state == "refused" and (.reason | test("not behind an IOMMU"))'
	assert_eq "$(links '.[0].window_size')" 0
}

lending_is_refused()
{
	on "$LENDER" "echo 1 >/sys/module/smartio_lender/parameters/allow_unsafe_interrupts"
	refused 1 "not behind an IOMMU" "$LENDER" "smartio-lend $DEVICE" "smartio-lend $DEVICE --force"
}

scenario "the link is refused" link_is_refused
scenario "lending is refused, even by force" lending_is_refused
finish
