#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# A configured loan under Debian's initramfs, systemd and udev, on a cluster with
# --root installed.  node0 has three drives: it lends one that holds LVM and one
# that holds md, and keeps the third, so that nvme is loaded.
# shellcheck disable=SC2016

# shellcheck source=selftests/lib/install.sh
. "$(dirname "$0")/../lib/install.sh"
require_debian_root

DRIVE=/dev/disk/by-id/nvme-QEMU_NVMe_Ctrl_node0-dev
LVM=0000:01:00.0
MD=0000:02:00.0
OWN=0000:03:00.0

# sections KIND KEY_AND_VALUE
sections()
{
	printf '[%s]\n%s\nid = 1b36:0010\nserial = node0-%s\n' "$1 lvm" "$2" dev0 "$1 md" "$2" dev1
}

make_volumes()
{
	on node0 "udevadm wait -t 120 --settle ${DRIVE}0 ${DRIVE}1 &&
		mkdir /tmp/files && echo first >/tmp/files/data &&
		vgcreate lent ${DRIVE}0 && lvcreate -n data -L 32M lent &&
		mke2fs -qt ext4 -d /tmp/files /dev/lent/data &&
		mdadm --create /dev/md0 --run --force --level 1 --raid-devices 1 --size 32M \
			--homehost any --name lent ${DRIVE}1 && echo mirrored >/dev/md0 &&
		udevadm settle && vgchange -an lent && mdadm --stop /dev/md0"
}

# volumes NODE: the active ones.
volumes()
{
	on "$1" 'lsblk -rno TYPE' | awk '/lvm|raid/' | sort | xargs
}

has_both_volumes()
{
	[[ $(volumes "$1") == "lvm raid1" ]]
}

# What QEMU has seen of the lent drives, whoever asked.
accesses()
{
	cluster qmp node0 '{"execute": "query-blockstats"}' |
		jq '[.[] | select(.device | test("^dev[01]-")).stats | .rd_operations, .wr_operations] | add'
}

configure_borrower()
{
	sections borrow $'from = node0\nreconnect-timeout = 5' | feed node1 'cat >/etc/smartio/smartio.conf'
	feed node1 'cat >/etc/udev/rules.d/70-origin.rules' <<-END
	SUBSYSTEM=="pci", ATTR{smartio_origin}=="node0/$LVM", ENV{ORIGIN_MATCHED}="1"
	SUBSYSTEM=="block", ENV{DEVTYPE}=="disk", ATTRS{smartio_origin}=="node0/$MD", SYMLINK+="far"
	END
	on node1 'echo /dev/lent/data /mnt ext4 nofail,x-systemd.device-timeout=0 >>/etc/fstab'
}

# Without this, the next case might pass on a host that assembles nothing anyway.
unconfigured()
{
	together make_volumes configure_borrower
	cluster cut node0 node1
	together "restart node0" "restart node1"
	wait_for 120 has_both_volumes node0
	(($(accesses) > 0))
	on node1 systemctl is-active smartio
	no_unit_has_failed node1
}

# states_are STATE: both drives that node0 lends.
states_are()
{
	[[ $(on node0 smartio-lend list --json | jq -r '.[:2][].state' | xargs) == "$1 $1" ]]
}

lender_kept_away()
{
	local log

	on node0 udevadm settle
	assert_eq "$(volumes node0)" ""
	log=$(on node0 dmesg)
	assert_match "$log" "nvme[0-9]+: pci function $OWN"
	not grep -E "nvme.*($LVM|$MD)" <<<"$log"
	on node0 systemctl is-active smartio
	no_unit_has_failed node0
}

configured()
{
	sections lend 'to = node1' | feed node0 'cat >/etc/smartio/smartio.conf'
	on node0 update-initramfs -u
	restart node0
	wait_for 60 states_are offered
	lender_kept_away
	assert_eq "$(accesses)" 0
}

# holds TEXT: node1 has mounted the volume by itself, and finds this on it.
holds()
{
	wait_for 90 on node1 mountpoint -q /mnt
	assert_eq "$(on node1 cat /mnt/data | xargs)" "$1"
	wait_for 60 has_both_volumes node1
	assert_eq "$(on node1 'head -n 1 /dev/md1*')" mirrored
	states_are lent
}

comes_up()
{
	cluster mend node0 node1
	holds first
}

origin()
{
	local shadow

	shadow=$(on node1 smartio-borrow list --json |
		jq -r ".[] | select(.device == \"node0/$LVM\").local_address")
	assert_eq "$(on node1 "udevadm settle && udevadm trigger -nv -p ORIGIN_MATCHED=1 |
		sed 's|.*/||'")" "$shadow"
	assert_eq "$(on node1 readlink -e /dev/far)" "$(on node1 readlink -e "${DRIVE}1")"
}

# No sync: the shutdown must write this out while the loan still stands.
borrower_reboots()
{
	on node1 'echo second >>/mnt/data'
	restart node1
	holds "first second"
}

lender_loses_power()
{
	on node1 'echo third >>/mnt/data && sync /mnt/data'
	on node0 sync
	cluster kill node0
	wait_for 60 on node1 "test ! -e ${DRIVE}0 -a ! -e ${DRIVE}1"
	# As after any drive is pulled, what was stacked on it must be taken down.
	on node1 'systemctl stop /mnt && dmsetup remove --retry lent-data && mdadm --stop --scan'
	cluster reboot node0
	# LVM activates a group by itself only once in a boot.
	on node1 "udevadm wait -t 90 --settle ${DRIVE}0 && vgchange -ay lent && systemctl start /mnt"
	holds "first second third"
	lender_kept_away
}

shared_name()
{
	local node disk

	on node0 smartio-lend share "$OWN"
	for node in node0 node1; do
		disk=$(on "$node" smartio-borrow "node0/$OWN")
		assert_eq "$(on "$node" "udevadm settle && readlink -e ${DRIVE}2_1")" "$disk"
	done
	on node0 smartio-lend stop "$OWN" --force
}

# What is written last is only in the page cache when the shutdown begins.
shared_mount()
{
	on node0 "udevadm wait -t 60 --settle ${DRIVE}2 && mke2fs -qFt ext4 -L scratch ${DRIVE}2 32M &&
		udevadm settle && smartio-lend share $OWN"
	printf '[borrow shared]\nfrom = node0\naddress = %s\n' "$OWN" |
		feed node1 'cat >>/etc/smartio/smartio.conf'
	on node1 'echo LABEL=scratch /srv/scratch ext4 _netdev,nofail 0 0 >>/etc/fstab'
	restart node1
	wait_for 120 on node1 mountpoint -q /srv/scratch
	on node1 'echo last >/srv/scratch/words'
	restart node1
	wait_for 120 on node1 grep -qs last /srv/scratch/words
	not on node1 'dmesg | grep "snvme.*recovery"'
	wait_for 120 on node1 mountpoint -q /mnt
}

loans()
{
	on node0 smartio-lend list --json | jq -c 'map([.address, .state, .since])'
	on node1 'cat /sys/block/nvme*/diskseq'
}

service_id()
{
	on "$1" systemctl show -P InvocationID smartio
}

# upgrade_one NODE: the modules' files go, and DKMS is spared their rebuilding.
upgrade_one()
{
	local before

	before=$(service_id "$1")
	on "$1" 'touch /etc/dkms/no-autoinstall && dpkg -i --no-triggers /srv/*.deb'
	on "$1" systemctl is-active smartio
	not test "$(service_id "$1")" = "$before"
}

upgrade()
{
	local before

	before=$(loans)
	together "upgrade_one node0" "upgrade_one node1"
	assert_eq "$(loans)" "$before"
	on node1 'echo fourth >>/mnt/data && sync /mnt/data && echo 1 >/proc/sys/vm/drop_caches'
	holds "first second third fourth"
	on node1 'grep -q last /srv/scratch/words && echo more >>/srv/scratch/words && sync /srv/scratch/words'
}

check "a lender with no configuration assembles the volumes; a borrower boots without it" \
	unconfigured
check "a configured lender boots with no access to the drives" configured
check "the loans come up and are mounted with no command" comes_up
check "udev rules match smartio_origin" origin
check "the loans and their data outlast the borrower's reboot" borrower_reboots
check "and the lender's loss of power" lender_loses_power
check "a shared drive has the same name on both nodes" shared_name
check "and with _netdev is mounted at boot, and unmounted in time" shared_mount
check "an upgrade of the packages ends no loan" upgrade
finish
