#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Debian's libvirtd, with a guest that adds a line to its drive at each boot.
# shellcheck disable=SC2016

# shellcheck source=selftests/lib/fleet.sh
. "$(dirname "$0")/../lib/fleet.sh"

require_fleet

# The guest prints the drive's first sector, adds its node's name, and waits for a line.
set_up()
{
	feed "$1" 'set -e; cd "$(mktemp -d)"
		mkdir bin dev; cat >init; chmod +x init
		cp /usr/bin/busybox bin; hostname >host
		modprobe --show-depends nvme | while read -r _ path _; do
			name=$(basename "$path" .xz); xz -dcf "$path" >"$name"; echo "$name"
		done >modules
		find . | cpio --quiet -o -H newc >/srv/initramfs
		cp /vmlinuz /srv; chmod 644 /srv/{vmlinuz,initramfs}
		modprobe -a kvm_amd vfio_iommu_type1
		systemctl start libvirtd virtlogd' <<-'END'
		#!/bin/busybox sh
		/bin/busybox --install -s /bin
		mount -t devtmpfs dev /dev
		for module in $(cat /modules); do insmod "/$module"; done
		until [ -b /dev/nvme0n1 ]; do sleep 1; done
		found=$(head -c 512 /dev/nvme0n1 | tr -d '\0')
		printf %s "$found+$(cat /host)" | dd of=/dev/nvme0n1 conv=fsync status=none
		echo "guest found <$found>"
		[ -z "$found" ] || poweroff -f
		sleep 3600
	END
}

# define NODE NAME [METADATA_AND_DEVICES]
define()
{
	undo "$1" "virsh destroy $2; virsh undefine $2"
	feed "$1" "virsh define /dev/stdin" <<-END
		<domain type='kvm'>
		  <name>$2</name>
		  <memory unit='MiB'>192</memory>
		  <os>
		    <type machine='pc'>hvm</type>
		    <kernel>/srv/vmlinuz</kernel>
		    <initrd>/srv/initramfs</initrd>
		    <cmdline>console=ttyS0 quiet mitigations=off no_timer_check nokaslr</cmdline>
		  </os>
		  <features><acpi/></features>
		  <cpu mode='host-passthrough'>
		    <feature policy='disable' name='erms'/><feature policy='disable' name='fsrm'/>
		  </cpu>
		  <metadata>${3-}</metadata>
		  <devices>
		    <serial type='file'><source path='/var/log/libvirt/$2.console'/></serial>
		    <controller type='usb' model='none'/>
		    <memballoon model='none'/>
		    ${4-}
		  </devices>
		</domain>
	END
}

# naming DEVICE...: the metadata.
naming()
{
	echo "<s:devices xmlns:s='urn:smartio:libvirt:1'>$(printf '<s:device>%s</s:device>' "$@")</s:devices>"
}

HOSTDEV="<hostdev mode='subsystem' type='pci'>
	<source><address domain='0xc9f0' bus='1' slot='0' function='0'/></source></hostdev>"

# has_found NODE TEXT
has_found()
{
	wait_for 400 on "$1" "grep -aq 'guest found' /var/log/libvirt/guest.console"
	assert_match "$(on "$1" cat /var/log/libvirt/guest.console)" "guest found <$2>"
}

is_back()
{
	wait_for 120 gives '["offered"]' offers 'map(.state) | unique'
}

moves()
{
	on node0 "dd if=/dev/zero of=$(disk_of node0 "$FIRST") count=1 conv=nocreat,fsync status=none"
	define node1 guest
	follow guests.rst libvirt
	assert_eq "$(offer_at node0 "$FIRST" .borrowers)" '["node1"]'
	has_found node1 ""

	undo node2 "virsh destroy guest; virsh undefine guest"
	on node1 virsh dumpxml --inactive guest | feed node2 "virsh define /dev/stdin"
	assert_error 1 "already borrowed by node1" on node2 virsh start guest
	on node1 virsh destroy guest
	is_back
	on node2 virsh start guest
	has_found node2 '\+node1'
	is_back
}

crashes()
{
	offer_on node0 "$FIRST"
	define node1 guest "$(naming node0/serial=node0-dev0)" "$HOSTDEV"
	on node1 'virsh start --paused guest && kill -KILL $(cat /run/libvirt/qemu/guest.pid)'
	is_back

	on node1 'virsh start --paused guest && systemctl restart libvirtd && virsh list'
	assert_eq "$(offer_at node0 "$FIRST" .borrowers)" '["node1"]'
	on node1 'systemctl stop "libvirtd*" && kill -KILL $(cat /run/libvirt/qemu/guest.pid) &&
		systemctl start libvirtd'
	is_back
}

failed_starts()
{
	offer_on node0 "$FIRST"
	offer_on node0 "$SECOND"
	define node1 bare "$(naming "node0/$FIRST")"
	assert_error 1 "add <hostdev .*domain='0xc9f0' bus='0x01'" on node1 virsh start bare
	is_back
	define node1 greedy "$(naming "node0/$FIRST" node0/09:00.0)" "$HOSTDEV"
	assert_error 1 "node0/09:00.0: it is not offered" on node1 virsh start greedy
	is_back
	define node1 broken "$(naming "node0/$FIRST")" "$HOSTDEV <disk type='file'><source file='/none'/><target dev='vda'/></disk>"
	assert_error 1 "/none" on node1 virsh start broken
	is_back
	define node1 misspelt "$(naming "node0/$FIRST" | sed 's/s:device>/s:devise>/g')" "$HOSTDEV"
	assert_error 1 "'devise' is unknown" on node1 virsh start misspelt
}

rivals()
{
	offer_on node0 "$FIRST"
	define node1 guest "$(naming "node0/$FIRST")" "$HOSTDEV"
	define node1 rival "$(naming "node0/$FIRST")" "$HOSTDEV"
	define node1 plain
	on node1 "virsh start --paused guest && virsh start --paused plain && virsh destroy plain"
	assert_error 1 "already borrowed by this node" on node1 virsh start rival
	assert_eq "$(device_at node1 "node0/$FIRST" .state)" borrowed
}

always check "libvirtd runs on two nodes" together "set_up node1" "set_up node2"
scenario "the manual's domain starts on one node, and then finds its data on another" moves
scenario "a crash returns the device, also while libvirtd is away" crashes
scenario "a start that fails says why, and keeps nothing" failed_starts
scenario "another domain's end does not take the device" rivals
finish
