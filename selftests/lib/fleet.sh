# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# What the tests in fleet/ share. node0 has two drives, node1 has one at the first one's address,
# and node0 bridges the NICs that lead to the other two.

SMARTIO_NODES="node0 node1 node2"
# shellcheck source=selftests/lib/pool.sh
. "$(dirname "${BASH_SOURCE[0]}")/pool.sh"
# shellcheck source=selftests/lib/recipe.sh
. "$SELFTESTS/lib/recipe.sh"

require_emulated

# shellcheck disable=SC2034
readonly FIRST=0000:01:00.0 SECOND=0000:02:00.0 NIC=0000:03:00.0

has_systemd()
{
	on node0 test -d /run/systemd/system
}

require_fleet()
{
	on node0 test -x /usr/bin/podman -a -d /run/systemd/system || skip_all "needs --root fleet"
}

is_linked()
{
	on "$1" smartio-borrow links --json | jq -e 'map(.state) == ["up", "up"]' >/dev/null
}

wait_for_links()
{
	local node

	for node in "${NODES[@]}"; do
		wait_for 120 is_linked "$node" || return
	done
}

# add_partition NODE DISK: with BLKPG, which writes nothing. Debian 13 has no addpart by default.
add_partition()
{
	feed "$1" "perl - $2" <<-'END'
		open(my $disk, "<", $ARGV[0]) or die $!;
		my $partition = pack("q q i x132", 1 << 20, 1 << 20, 1);
		my $request = pack("i i i x4 P", 1, 0, length($partition), $partition);
		ioctl($disk, 0x1269, $request) or die $!;
	END
}

# offer_on NODE ADDRESS [OPTIONS]
offer_on()
{
	undo "$1" "smartio-lend stop $2 --force --now"
	on "$1" "smartio-lend $2 ${3-}"
}

# offer_at NODE ADDRESS FILTER, device_at NODE DEVICE FILTER: one row of a list, through jq.
offer_at()
{
	LENDER=$1 offers ".[] | select(.address == \"$2\") | $3"
}

device_at()
{
	BORROWER=$1 devices ".[] | select(.device == \"$2\") | $3"
}

# gives TEXT COMMAND...: for wait_for.
gives()
{
	[[ $("${@:2}") == "$1" ]]
}

# The manual's recipes lend node0's first drive, and take it to be blank.
follow()
{
	undo node0 "smartio-lend resume; smartio-lend stop $FIRST --force --now"
	wipe node0 "$FIRST"
	recipe "$@"
}

# wipe NODE ADDRESS
wipe()
{
	wait_for 30 gives 1 count_disks "$@"
	on "$1" "wipefs -aq $(disk_of "$@")"
}

count_disks()
{
	disk_of "$@" 2>/dev/null | grep -c .
}

# rename NODE NAME: for this scenario.
rename()
{
	undo_here wait_for 60 knows_as "$1" "$1"
	undo "$1" "echo $1 >/sys/module/ntb_map/parameters/node_name"
	printf %s "$2" | feed "$1" "cat >/sys/module/ntb_map/parameters/node_name"
	wait_for 60 knows_as "$1" "$2"
}

knows_as()
{
	local node

	for node in "${NODES[@]}"; do
		[[ $node == "$1" ]] || on "$node" smartio-borrow links --json |
			jq -e --arg name "$2" 'any(.node == $name and .state == "up")' >/dev/null || return
	done
}

# shellcheck disable=SC2016,SC2034
readonly ODD_NAME='-a"b\c$(d)}:_'

wait_for_links || exit
