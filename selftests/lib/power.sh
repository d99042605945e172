# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Restarting a node that has its own Debian. This needs base.sh.

is_off()
{
	[[ $(cluster exec "$1" : 2>&1) == *'is not running'* ]]
}

# shut_down NODE: in good order, which GRUB needs since it replays no journal.
shut_down()
{
	on "$1" systemctl poweroff || (($? == 255))
	wait_for 120 is_off "$1"
}

restart()
{
	shut_down "$1"
	cluster reboot "$1"
}
