#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# The arm64 packages, cross-built in a chroot, and the modules from what they install.

# shellcheck source=selftests/lib/install.sh
. "$(dirname "$0")/../lib/install.sh"
NODES=()

UNPACKED=$SCRATCH/unpacked

is_arm64()
{
	local file

	for file; do
		assert_match "$(readelf -h "$file")" 'Machine: +AArch64'
	done
}

refusals()
{
	assert_error 2 "amd64 and arm64, and not for 'i386'" make -s -C "$REPO" deb DEB_ARCH=i386
	assert_error 2 "lacks the compiler or the libraries for arm64" \
		inside make -s -C /srv/smartio deb DEB_ARCH=arm64
}

packages()
{
	local deb

	inside 'cd /srv/smartio && dpkg --add-architecture arm64 && apt-get -qq update &&
		apt-get -qq install --no-install-recommends crossbuild-essential-arm64 &&
		apt-get -qq build-dep --no-install-recommends -a arm64 . && make -s deb DEB_ARCH=arm64'
	lintian --fail-on error,warning "$ROOT"/srv/smartio/build/deb/*_arm64.changes
	for deb in "$ROOT"/srv/smartio/build/deb/*.deb; do
		assert_eq "$(dpkg-deb -f "$deb" Architecture)" arm64
		dpkg-deb -x "$deb" "$UNPACKED"
	done
	is_arm64 "$UNPACKED"/usr/bin/smartio-* "$UNPACKED/usr/lib/aarch64-linux-gnu/libsmartio.so.1"
}

# As DKMS would on such a host.
modules()
{
	local ntb=$UNPACKED/usr/share/smartio/ntb ours drivers
	local -a make=(make -s "-j$(nproc)" -C "$(cluster path --arch arm64 kdir)")

	ours=$(echo "$UNPACKED"/usr/src/smartio-*) drivers=$(cluster path source)/drivers
	cp -r "$drivers/ntb" "$ntb"
	install -D "$drivers/pci/switch/switchtec.c" "$ntb/pci/switch/switchtec.c"
	"${make[@]}" M="$ntb" LACKING="ntb/ntb pci/switch/switchtec"
	"${make[@]}" M="$ours" KBUILD_EXTRA_SYMBOLS="$ntb/Module.symvers"
	is_arm64 "$ntb/ntb/hw/mscc/ntb_hw_switchtec.ko" \
		"$ours"/kernel/{ntb_map,lender,borrower,nvme,nvme/admin}/*.ko
	grep -q switchtec_io.h "$ntb/ntb/hw/mscc/.ntb_hw_switchtec.o.cmd"
}

make_chroot
always check "a clone is made" inside "git clone -q /srv/bundle /srv/smartio"
check "make deb says what it cannot build, and why" refusals
check "it builds them for arm64" packages
check "their modules, and Linux's for NTBs, build for Debian's arm64 kernel" modules
finish
