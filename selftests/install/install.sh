#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Follow Documentation/admin/install.rst on two stock Debian nodes, each with a drive:
# node0 takes the packages, and node1 a clone.  Emulated CPUs compile everything,
# which needs more than the runner's default --timeout.

# shellcheck source=selftests/lib/install.sh
. "$(dirname "$0")/../lib/install.sh"
require_debian_root

BUILD_SECONDS=4800

stock()
{
	local node

	for node in node0 node1; do
		not on "$node" "test -e $REPO/install.mk || grep -w 9p /proc/mounts"
		not on "$node" 'modinfo ntb || modinfo ntb_map || command -v smartio-lend'
		on "$node" systemctl is-active systemd-udevd
	done
}

from_packages()
{
	make_packages
	packages_archive | feed node0 tar -xC /srv
	# Not smartio-slurm: apt would fetch Slurm, and the node has no network.
	ON_TIMEOUT=$BUILD_SECONDS on node0 'cd /srv &&
		apt-get -qy install ./smartio_*.deb ./smartio-dkms_*.deb ./libsmartio*.deb &&
		smartio-build-ntb'
}

# The other order: here the NTB modules come first.
from_clone()
{
	checkout_bundle | feed node1 'cat >/srv/smartio.bundle'
	ON_TIMEOUT=$BUILD_SECONDS on node1 'git clone /srv/smartio.bundle /srv/smartio &&
		cd /srv/smartio && make install && smartio-build-ntb && make install-modules &&
		systemctl enable smartio && cp Documentation/examples/*.c /srv && rm -r /srv/smartio'
}

# is_installed NODE PREFIX
is_installed()
{
	assert_match "$(on "$1" dkms status)" 'smartio-ntb/[^:]*: installed'
	assert_match "$(on "$1" dkms status)" 'smartio/[^:]*: installed'
	assert_eq "$(on "$1" command -v smartio-lend)" "$2/bin/smartio-lend"
}

install_both()
{
	together from_packages from_clone
	is_installed node0 /usr
	is_installed node1 /usr/local
}

boots_ready()
{
	local node

	together "restart node0" "restart node1"
	for node in node0 node1; do
		on "$node" systemctl is-active smartio
		no_unit_has_failed "$node"
		wait_for 60 link_is_up "$node"
	done
}

is_available()
{
	[[ $(on "$1" smartio-borrow list --json | jq -r '.[].state') == available ]]
}

# offer LENDER BORROWER
offer()
{
	on "$1" smartio-lend "$DEVICE"
	wait_for 60 is_available "$2"
}

# lends LENDER BORROWER: what one writes to the borrowed drive is on the other's.
lends()
{
	local disk=/dev/disk/by-id/nvme-QEMU_NVMe_Ctrl_$1-dev0

	offer "$1" "$2"
	on "$2" "smartio-borrow $1/$DEVICE && udevadm wait -t 60 --settle $disk &&
		echo from $2 | dd of=$disk conv=nocreat,fsync status=none &&
		udevadm settle && smartio-borrow return $1/$DEVICE"
	on "$1" "smartio-lend stop $DEVICE && udevadm wait -t 60 --settle $disk"
	assert_eq "$(on "$1" head -n 1 "$disk")" "from $2"
}

# example LENDER BORROWER FOLDER
example()
{
	offer "$1" "$2"
	on "$2" "cc -o /srv/example $3/borrow-drive.c \$(pkg-config --cflags --libs libsmartio)"
	assert_match "$(on "$2" /srv/example)" "^$1/$DEVICE is here as [0-9a-f]+:"
	on "$1" smartio-lend stop "$DEVICE"
}

check "the nodes are stock Debian, and cannot see the checkout" stock
check "DKMS builds the modules, from the packages and from a clone" install_both
check "after a reboot the service runs and the link is up" boots_ready
check "the packages lend to the clone" lends node0 node1
check "the clone lends to the packages" lends node1 node0
check "the example builds and runs against the packages" \
	example node1 node0 /usr/share/doc/libsmartio-dev/examples
check "the example builds and runs against the clone's library" example node0 node1 /srv
finish
