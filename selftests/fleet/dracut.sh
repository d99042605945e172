#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# A lender whose initramfs comes from dracut keeps its drivers from a configured drive.

# shellcheck source=selftests/lib/fleet.sh
. "$(dirname "$0")/../lib/fleet.sh"

require_fleet

# shellcheck source=selftests/lib/power.sh
. "$SELFTESTS/lib/power.sh"

# The initramfs loads nvme, for the other drive.
claims_early()
{
	local log

	undo node0 ": >/etc/smartio/smartio.conf; systemctl restart smartio
		smartio-lend resume; smartio-lend stop $FIRST --force --now"
	printf '[lend]\nid = 1b36:0010\nserial = node0-dev0\n' | feed node0 'cat >/etc/smartio/smartio.conf'
	ON_TIMEOUT=1500 on node0 "smartio-lend drain && dracut -f --force-drivers nvme"
	restart node0
	wait_for_links
	log=$(on node0 dmesg)
	assert_match "$log" "nvme[0-9]+: pci function $SECOND.*EXT4-fs \(vda\): mounted"
	not grep -E "nvme[0-9].*$FIRST" <<<"$log"
	assert_eq "$(on node0 systemctl --failed --no-legend)" ""
	assert_eq "$(offer_at node0 "$FIRST" '[.draining, .capacity]')" "[true,1073741824]"
	on node0 smartio-lend resume
	on node1 smartio-borrow run "node0/$FIRST" -- true
}

scenario "the drive never gets its driver, and the host's drain outlasts the reboot" claims_early
finish
