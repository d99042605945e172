#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# From the last release's packages to this checkout's, on a cluster with --root release.

# shellcheck source=selftests/lib/install.sh
. "$(dirname "$0")/../lib/install.sh"

# shellcheck source=selftests/lib/recipe.sh
. "$SELFTESTS/lib/recipe.sh"
require_debian_root

CONFIG=/etc/smartio/smartio.conf
DISK=/dev/disk/by-id/nvme-QEMU_NVMe_Ctrl_node0-dev0

offer_is()
{
	[[ $(on node0 smartio-lend list --json | jq -r '.[] | "\(.state) \(.reserved_for)"') == "$1" ]]
}

# The release's own example, with a section added, as a user would have it.
old_loan()
{
	assert_eq "$(on node0 smartio-lend --version)" "smartio-lend 0.1.0"
	printf '[lend data]\nid = 1b36:0010\nserial = node0-dev0\nto = node1\n' |
		feed node0 "cat >>$CONFIG && systemctl reload smartio"
	printf '[borrow data]\nfrom = node0\naddress = 01:00.0\n' |
		feed node1 "cat >>$CONFIG && systemctl reload smartio"
	wait_for 120 offer_is "lent node1"
	on node1 "udevadm wait -t 60 --settle $DISK && echo kept | dd of=$DISK conv=nocreat,fsync status=none"
	wait_for 60 on node0 grep -q node1 /var/lib/smartio/reservations
}

stored()
{
	on node0 "cat $CONFIG /var/lib/smartio/reservations"
	on node1 "cat $CONFIG"
}

# The modules were built with the root, since DKMS would take a node half an hour.
# Its ldtarball cannot read a dkms.conf that includes another file.
install_modules()
{
	on "$1" "{ [ -d /var/lib/dkms/smartio/$2 ] || dkms add smartio/$2; } &&
		tar -xzf /srv/modules.tar.gz -C /var/lib/dkms/smartio/$2 --strip-components=2 \
			./dkms_main_tree && dkms install smartio/$2"
}

upgrade()
{
	local before version node

	before=$(stored)
	for node in node0 node1; do
		on "$node" "touch /etc/dkms/no-autoinstall &&
			echo 'Dpkg::Options { \"--force-confold\"; };' >/etc/apt/apt.conf.d/answers"
	done
	recipe install.rst Upgrading
	version=$(on node0 smartio-lend --version | cut -d' ' -f2)
	not test "$version" = 0.1.0
	together "install_modules node0 $version" "install_modules node1 $version"
	assert_eq "$(stored)" "$before"
	offer_is "lent node1"
	assert_eq "$(on node1 "dd if=$DISK count=1 iflag=direct status=none | head -n 1")" kept
}

reboots()
{
	cluster cut node0 node1
	together "restart node0" "restart node1"
	wait_for 60 offer_is "reserved node1"
	cluster mend node0 node1
	wait_for 120 on node1 smartio-config status
	assert_eq "$(on node1 "udevadm wait -t 60 --settle $DISK && head -n 1 $DISK")" kept
	on node0 smartio-config status
	no_unit_has_failed node0
	no_unit_has_failed node1
}

check "the release lends a configured drive" old_loan
check "the manual's upgrade keeps the files, and the loan" upgrade
check "the new modules find the reservation, and the borrower its data" reboots
finish
