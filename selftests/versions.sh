#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A lender of a later release, which is this one built for other protocol versions.

# shellcheck source=selftests/fault_lib.sh
. "$(dirname "$0")/fault_lib.sh"

MODULES="smartio_lender smartio_borrower"
OURS=$(awk '$2 == "WIRE_VERSION_MAX" { print $3 }' "$SELFTESTS/../kernel/include/smartio/wire_link.h")
NEXT=$((OURS + 1))

# upgrade_lender MIN MAX
upgrade_lender()
{
	local build=$SCRATCH/later

	mkdir -p "$build"
	cp -ru "$SELFTESTS/../kernel" "$build"
	sed 's|^obj-m.*|obj-m += kernel/ntb_map/|' "$SELFTESTS/../Kbuild" >"$build/Kbuild"
	sed -i -E "s/(define WIRE_VERSION_MIN\s+).*/\1$1/; s/(define WIRE_VERSION_MAX\s+).*/\1$2/" \
		"$build/kernel/include/smartio/wire_link.h"
	make -s -j"$(nproc)" -C "$(cluster path kdir)" M="$build" \
		KBUILD_EXTRA_SYMBOLS="$(cluster path symvers)" modules

	undo "$LENDER" "rmmod $MODULES ntb_map; modprobe -a $MODULES"
	feed "$LENDER" "cat >/tmp/ntb_map.ko && rmmod $MODULES ntb_map && insmod /tmp/ntb_map.ko &&
		modprobe -a $MODULES" <"$build/kernel/ntb_map/ntb_map.ko"
}

common_version()
{
	upgrade_lender "$OURS" "$NEXT"
	wait_for 30 link_is up
	assert_eq "$(link_of "$LENDER" "$BORROWER" .version)" "$OURS"
	assert_eq "$(link_of "$BORROWER" "$LENDER" '[.version, .peer_version_max]')" "[$OURS,$NEXT]"
	borrow_drive
	round_trip "$BORROWER" "$DISK"
}

no_common_version()
{
	local node reason

	upgrade_lender "$NEXT" $((NEXT + 1))
	for node in "$LENDER" "$BORROWER"; do
		BORROWER=$node wait_for 30 holds links '.[0].state == "refused"'
		reason=$(BORROWER=$node links '.[0].reason')
		assert_match "$reason" "$LENDER [a-z ]*versions $NEXT to $((NEXT + 1))"
		assert_match "$reason" "$BORROWER [a-z ]*versions $OURS to $OURS"
	done
	on "$BORROWER" "! smartio-borrow check --json" |
		jq -e 'any(.name == "protocol" and .verdict == "failed")'
}

scenario "releases with a version in common speak it" common_version
scenario "others refuse, and name both nodes' versions" no_common_version
check "the link is back once they match again" wait_for 30 link_is up
finish
