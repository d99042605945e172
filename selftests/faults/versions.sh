#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A lender of a later release, which is this one built for the next protocol version.

# shellcheck source=selftests/lib/fault.sh
. "$(dirname "$0")/../lib/fault.sh"

MODULES="smartio_lender smartio_borrower"
OURS=$(awk '$2 == "WIRE_VERSION" { print $3 }' "$SELFTESTS/../kernel/include/smartio/wire_link.h")
NEXT=$((OURS + 1))

upgrade_lender()
{
	local build=$SCRATCH/later

	mkdir -p "$build"
	cp -ru "$SELFTESTS/../kernel" "$build"
	sed 's|^obj-m.*|obj-m += kernel/ntb_map/|' "$SELFTESTS/../Kbuild" >"$build/Kbuild"
	sed -i -E "s/(define WIRE_VERSION\s+).*/\1$NEXT/" \
		"$build/kernel/include/smartio/wire_link.h"
	make -s -j"$(nproc)" -C "$(cluster path kdir)" M="$build" \
		KBUILD_EXTRA_SYMBOLS="$(cluster path symvers)" modules

	undo "$LENDER" "rmmod $MODULES ntb_map; modprobe -a $MODULES"
	feed "$LENDER" "cat >/tmp/ntb_map.ko && rmmod $MODULES ntb_map && insmod /tmp/ntb_map.ko &&
		modprobe -a $MODULES" <"$build/kernel/ntb_map/ntb_map.ko"
}

versions_differ()
{
	local node reason

	upgrade_lender
	for node in "$LENDER" "$BORROWER"; do
		BORROWER=$node wait_for 30 holds links '.[0].state == "refused"'
		reason=$(BORROWER=$node links '.[0].reason')
		assert_match "$reason" "$LENDER [a-z ]*version $NEXT"
		assert_match "$reason" "$BORROWER [a-z ]*version $OURS.*; .*(release|upgrade)"
	done
	on "$BORROWER" "! smartio-borrow check --json" |
		jq -e 'any(.name == "protocol" and .verdict == "failed")'
}

scenario "nodes of two versions do not link, and both name them and the remedy" versions_differ
always check "the link is back once they match again" wait_for 30 link_is up
finish
