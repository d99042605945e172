# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# What the tests of smartio-config on nodes share, on top of cli.sh.  node0 has two
# drives.  In the suite 'persistence' it also has a NIC, a disk for its state, a multipath
# drive, a watchdog that cannot be reset, and a virtio device that is refused only once
# it is taken.

# shellcheck source=selftests/lib/cli.sh
. "$(dirname "${BASH_SOURCE[0]}")/cli.sh"

require_emulated

# shellcheck disable=SC2034
readonly FIRST=0000:01:00.0 SECOND=0000:02:00.0 NIC=0000:03:00.0 DRIVE_ID=1b36:0010
# shellcheck disable=SC2034
readonly TO_NODE1=0000:00:09.0 TO_NODE2=0000:00:0a.0 SETTINGS=/sys/module/ntb_map/parameters
readonly CONFIG=/etc/smartio/smartio.conf

# writing LINE...: a command line that makes these the node's file.
writing()
{
	printf 'mkdir -p %s && printf "%%s\\n" ' "${CONFIG%/*}"
	printf '%q ' "$@"
	echo ">$CONFIG"
}

# apply NODE LINE...: prints how each section stands.
apply()
{
	on "$1" "$(writing "${@:2}") && smartio-config apply"
}

# tidy NODE: as after boot, but for the links.
tidy()
{
	undo "$1" "for address in \$(grep -l smartio_lender $PCI/devices/*/driver_override | cut -d/ -f6); do
			smartio-lend stop \$address --force
		done
		rm -rf $CONFIG /run/smartio /var/lib/smartio/*"
}

# The rest of a node's files are lost with its power.
mount_state()
{
	on node0 "mkdir -p /var/lib/smartio && mount /dev/vda /var/lib/smartio"
}

links_are_up()
{
	on node0 smartio-borrow links --json | jq -e 'map(.state) == ["up", "up"]' >/dev/null
}

state_of()
{
	offers ".[] | select(.address == \"$1\") | [.state] + .borrowers | join(\" \")"
}

# state_is ADDRESS TEXT: for wait_for.
state_is()
{
	[[ $(state_of "$1") == "$2" ]]
}
