#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Debian's Podman, with the specs of borrowed devices.
# shellcheck disable=SC2016

# shellcheck source=selftests/lib/fleet.sh
. "$(dirname "$0")/../lib/fleet.sh"

require_fleet

# The nodes have neither a registry nor a firewall.
make_image()
{
	on node1 'set -e; printf "[containers]\nnetns = \"none\"\n" >/etc/containers/containers.conf
		cd "$(mktemp -d)"; mkdir bin tmp; cp /usr/bin/busybox bin
		for name in $(busybox --list); do [ -e "bin/$name" ] || ln -s busybox "bin/$name"; done
		tar -c . | podman import -q --change "ENV PATH=/bin" - busybox'
}

has_no_spec()
{
	gives "" on node1 ls /var/run/cdi
}

# node1 has its own drive and another borrowed one, which the container must not reach.
verified_io()
{
	local sum other

	offer_on node0 "$FIRST" "--erase --force"
	offer_on node0 "$SECOND"
	other=$(borrow "$SECOND" --json | jq -r '.disks[0]')
	feed node1 "cat >/tmp/job" <<-END
		set -e
		[ "\$(find /dev -type b)" = "\$SMARTIO_DISKS" ]
		mknod /dev/other b $(on node1 "stat -c '%Hr %Lr' $other")
		head -c 1 /dev/other 2>&1 | grep -q "not permitted"
		head -c 4194304 /dev/urandom >/tmp/data
		dd if=/tmp/data of=\$SMARTIO_DISKS bs=1M oflag=direct conv=fsync status=none
		dd if=\$SMARTIO_DISKS bs=1M count=4 iflag=direct status=none | cmp - /tmp/data
		md5sum </tmp/data
	END
	sum=$(on node1 'smartio-borrow run nvme -- sh -ec "
		podman run --rm -i --cap-add MKNOD -e SMARTIO_DISKS --device \$SMARTIO_CDI_DEVICES busybox sh </tmp/job
		head -c 4M \$SMARTIO_DISKS | md5sum"')
	assert_eq "$(uniq -c <<<"$sum" | awk '{ print $1, length($2) }')" "2 32"
	assert_eq "$(on node1 ls /var/run/cdi)" "smartio-node0-$SECOND.json"
}

odd_name()
{
	rename node0 "$ODD_NAME"
	offer_on node0 "$NIC" --force
	assert_eq "$(on node1 'smartio-borrow run net -- sh -c \
		"podman run --rm --device \$SMARTIO_CDI_DEVICES busybox env"' | sed -n 's/^SMARTIO_DEVICE_[^=]*=//p')" \
		"$ODD_NAME/$NIC"
}

# The container outlives its job, and the next drive gets the same numbers.
left_running()
{
	local disk

	undo node1 "podman rm -ft 0 stray"
	offer_on node0 "$FIRST" "--erase --force"
	offer_on node0 "$SECOND"
	start node1 job nvme 'podman run -d --name stray --device $SMARTIO_CDI_DEVICES busybox sleep 3600;'" $HOLD"
	wait_for 180 on node1 test -s /tmp/job.has
	disk=$(on node1 podman exec stray find /dev -type b)
	on node1 podman exec stray head -c 1 "$disk" >/dev/null
	on node1 'kill -KILL $(cat /tmp/job.pid)'
	wait_for 60 has_no_spec
	assert_eq "$(borrow "$SECOND" --json | jq -r '.disks[0]')" "$disk"
	assert_eq "$(on node1 "podman exec stray find /dev -name 'n[vg]*'")" ""
}

has_node()
{
	on node1 "grep -q '\"$1\"' /var/run/cdi/smartio-*.json"
}

follows_the_loan()
{
	local disk

	lend "$FIRST" "share $FIRST"
	disk=$(borrow "$FIRST")
	on node1 "podman run --rm --device smartio/device=node0-$FIRST busybox head -c 1 $disk" >/dev/null
	on node0 smartio-lend stop "$FIRST" --force --now
	wait_for 60 has_no_spec

	offer_on node0 "$SECOND"
	disk=$(borrow "$SECOND" --json | jq -r '.disks[0]')
	add_partition node1 "$disk"
	wait_for 60 has_node "${disk}p1"
	on node0 smartio-lend reclaim "$SECOND" --now
	wait_for 60 has_no_spec

	offer_on node0 "$NIC" --force
	borrow "$NIC" "--driver vfio-pci"
	has_node /dev/vfio/vfio
	on node0 smartio-lend reclaim "$NIC" --now
	wait_for 60 has_no_spec
}

always check "Podman has an image" make_image
scenario "the manual's job" follow containers.rst "A job in a container"
scenario "a container does verified I/O, and reaches no other drive" verified_io
scenario "Podman takes the spec of a NIC from a peer with an odd name" odd_name
scenario "a container that is left running loses the nodes" left_running
scenario "specs follow new nodes, and go when a lender ends the loan" follows_the_loan
finish
