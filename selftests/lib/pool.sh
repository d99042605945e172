# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# What the tests of 'smartio-borrow run' share, on top of cli.sh.

# shellcheck source=selftests/lib/cli.sh
. "$(dirname "${BASH_SOURCE[0]}")/cli.sh"

# A command for run. It notes its ID and devices in /tmp/NAME.has, and ends when told.
# shellcheck disable=SC2016
HOLD='mkfifo $0.end; echo $$ $SMARTIO_DEVICES >$0.has; : <$0.end'

# start NODE NAME ARGUMENTS [SCRIPT]: a job in the background. /tmp/NAME.pid is run's
# ID, and /tmp/NAME.status its status.
start()
{
	local job=/tmp/$2

	undo "$1" "[ -s $job.status ] || kill -KILL \$(cat $job.pid)"
	on "$1" "rm -f $job.*; set -m
		{
			env --default-signal smartio-borrow run $3 -- sh -c $(printf %q "${4:-$HOLD}") $job &
			echo \$! >$job.pid; wait \$!; echo \$? >$job.status
		} </dev/null >$job.log 2>&1 & disown
		until [ -s $job.pid ]; do sleep 0.05; done"
}

# once_there NODE FILE: wait for it, unless its job has ended, and print it.
once_there()
{
	ON_TIMEOUT=60 on "$1" "until [ -s $2 ] || [ -s ${2%.*}.status ]; do sleep 0.05; done; cat $2" ||
		{ on "$1" "tail ${2%.*}.*g; smartio-borrow list" >&2; return 1; }
}

# has NODE NAME: wait until the job runs, and print its devices.
has()
{
	once_there "$1" "/tmp/$2.has" | cut -d' ' -f2-
}

status_of()
{
	once_there "$1" "/tmp/$2.status"
}

# end NODE NAME: have the job end well.
end()
{
	on "$1" ": >/tmp/$2.end"
	assert_eq "$(status_of "$1" "$2")" 0
}

# waits NODE NAME: the job has got in line, and has not run.
waits()
{
	wait_for 60 on "$1" "grep -q poll /proc/\$(cat /tmp/$2.pid)/wchan"
	not on "$1" "test -e /tmp/$2.has"
}

# pool_is_whole NODE COUNT: for wait_for.
pool_is_whole()
{
	[[ $(on "$1" smartio-borrow list --json | jq -c '[length, (map(.state) | unique)]') == \
		"[$2,[\"available\"]]" ]]
}

# shellcheck disable=SC2034
NO_LEASE='grep -qx 0 /sys/module/smartio_borrower/refcnt'
