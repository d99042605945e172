#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# What the other mainline NTB drivers offer or lack, imitated on the borrower's NTB.

# shellcheck source=selftests/lib/fault.sh
. "$(dirname "$0")/../lib/fault.sh"

NTB=$(link_of "$BORROWER" "$LENDER_NAME" .ntb)
CLIENT=/sys/bus/ntb/drivers/ntb_map

reshape()
{
	undo "$BORROWER" "echo $NTB >$CLIENT/bind"
	on "$BORROWER" "echo $NTB >$CLIENT/unbind"
	load_module "$BORROWER" ntb_shape ntb_shape "address=$NTB shape=$1"
}

# is_refused SHAPE REASON
is_refused()
{
	local position

	reshape "$1"
	position=$(log_position "$BORROWER")
	assert_error 1 "No such device" on "$BORROWER" "echo $NTB >$CLIENT/bind"
	wait_for 10 logged "$BORROWER" "$position" "cannot use this NTB: .*$2"
	assert_eq "$(links length)" 0
}

scenario "several peers on one NTB are refused" is_refused peers "more than one peer"
scenario "so is outbound translation alone" is_refused outbound "no inbound translation"
scenario "so are message registers in place of scratchpads" is_refused messages scratchpads
scenario "so are doorbells with an erratum" is_refused unsafe "can hang the system"
finish
