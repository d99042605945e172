#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# 'smartio-borrow run' and leases. node0 has two drives, a display, a SATA disk, and a
# drive with a NIC in its IOMMU group; node1 has one drive; node2 and node3 borrow.
# shellcheck disable=SC2016

SMARTIO_BORROWER=node2 SMARTIO_NODES="node0 node1 node2 node3"
# shellcheck source=selftests/lib/pool.sh
. "$(dirname "$0")/../lib/pool.sh"

# outage_users.sh has the lease that waits for its link.
TERMS="--erase --reconnect-timeout 0"
require_emulated

A=node0/0000:01:00.0 B=node0/0000:02:00.0 C=node1/0000:01:00.0
RUN="smartio-borrow run"

misuse()
{
	errors 2 "missing -- COMMAND" node2 "$RUN nvme true" "$RUN nvme" "$RUN nvme --"
	errors 2 "missing NODE/" node2 "$RUN" "$RUN -- true"
	errors 2 "unexpected argument gpu" node2 "$RUN nvme gpu -- true"
	errors 2 "not a kind of device" node2 "$RUN "{disk,1b36:10,nvme\,}" -- true"
	errors 2 "not a number of devices" node2 "$RUN nvme --count "{0,-1,2x,4294967296}" -- true"
	errors 2 "not a time" node2 "$RUN nvme --wait "{-1,1h,nan}" -- true"
	errors 2 "that is one device" node2 "$RUN $A --count 2 -- true"
	errors 2 "does not take --persistent" node2 "$RUN nvme --persistent -- true"
	errors 1 "run this as root" node2 "$(as_nobody) $RUN nvme -- true"
	errors 1 "nvme: 4 wanted, 3 on offer" node2 "$RUN nvme --count 4 --wait forever -- true"
	errors 1 "gpu: 1 wanted, 0 on offer" node2 "$RUN nvme,gpu -- true"
	errors 1 "node9/0000:01:00.0: it is not on offer" node2 "$RUN node9/01:00.0 -- true"
	errors 127 "no-such: command not found" node2 "$RUN nvme -- no-such"
	assert_eq "$(offers 'map(.loans) | add')" 0
	errors 126 "/etc: cannot run it" node2 "$RUN nvme -- /etc"
	errors 1 "driver e1000e is not for this device" node2 "$RUN nvme --driver e1000e -- true"
}

# chosen ARGUMENTS
chosen()
{
	on node2 "$RUN $1 -- printenv SMARTIO_DEVICES"
}

choices()
{
	assert_eq "$(chosen NVMe)" "$C"
	assert_eq "$(chosen "1B36:0010 --count 2")" "$A $B"
	assert_eq "$(chosen "nvme --count 3")" "$A $B $C"
	assert_eq "$(chosen nvme,node0/01:00.0)" "$B $A"
}

variables()
{
	local drive nic

	drive=$(on node0 "lspci -Dn -d 8086:10d3" | sed 's/\.1 .*/.0/')
	nic=${drive%0}1
	lend "$drive"
	errors 1 "net: 1 wanted, 0 on offer with --erase" node2 "$RUN net -- true"
	on node0 "smartio-lend stop $drive && smartio-lend $drive --erase"
	lend 0000:03:00.0
	errors 1 "1 wanted, 0 on offer" node2 "$RUN node0/$drive,net -- true"
	assert_match "$(on node2 "$RUN net,gpu -- env" | grep ^SMARTIO_ | sort | xargs)" \
		"^SMARTIO_ADDRESSES=[0-9a-f]{4}:${nic#*:} [0-9a-f]{4}:03:00.0 SMARTIO_DEVICES=node0/$nic node0/0000:03:00.0 \
SMARTIO_DEVICE_NODES=/dev/nvme0n1 /dev/ng0n1 /dev/nvme0 .*/dev/dri/card0.* \
SMARTIO_DISKS=/dev/nvme0n1 SMARTIO_INTERFACES=eth0$"
}

# Its disk comes well after the driver's probe, and a module later.
late_disk()
{
	lend 0000:04:00.0
	errors 1 "ask for node0/0000:04:00.0 by name" node2 "$RUN 8086:2922 -- true"
	assert_eq "$(on node2 "$RUN node0/04:00.0 -- sh -c 'test -b \$SMARTIO_DISKS && echo \$SMARTIO_DISKS'")" \
		/dev/sda
}

shared()
{
	undo node1 "smartio-lend stop ${C#*/}; smartio-lend ${C#*/} $TERMS"
	on node1 "smartio-lend stop ${C#*/} && smartio-lend share ${C#*/}"
	assert_eq "$(chosen nvme)" "$A"
	errors 1 "a shared drive does not count" node2 "$RUN "{"$C","nvme --count 3"}" -- true"
}

signals()
{
	local signal

	for signal in HUP INT TERM USR1; do
		start node2 job "nvme --driver none" "trap 'exit 42' $signal
			echo \$\$ >\$0.has; while sleep 0.1; do :; done"
		has node2 job
		on node2 "kill -$signal \$(cat /tmp/job.pid)"
		assert_eq "$(status_of node2 job)" 42
	done
	assert_error 139 '^$' on node2 "$RUN nvme -- sh -c 'kill -SEGV \$\$'"
}

# The terminal's signal reaches the command, and run outlives it.
control_c()
{
	assert_eq "$(feed node2 python3 -S - <<-'END'
		import os, pty
		pid, terminal = pty.fork()
		if not pid: os.execlp("smartio-borrow", "smartio-borrow", "run", "nvme", "--", "sh", "-c",
		                      "trap 'exit 42' INT; echo ready; while :; do sleep 0.1; done")
		os.read(terminal, 100)
		os.write(terminal, b"\x03")
		print(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
	END
	)" 42
}

is_dead()
{
	on "$1" "! grep -qs '^State:.[^Z]' /proc/$2/status"
}

killed()
{
	local command

	start node2 job "nvme --count 3"
	assert_eq "$(has node2 job)" "$A $B $C"
	command=$(on node2 cut -d"' '" -f1 /tmp/job.has)
	on node2 'kill -KILL $(cat /tmp/job.pid)'
	wait_for 60 is_dead node2 "$command"
}

# A child has the group's device open, so vfio-pci does not let go.
driver_holds_on()
{
	feed node2 "cat >/tmp/holder.py" <<-'END'
		import fcntl, os, time
		SET_IOMMU, SET_CONTAINER, GET_DEVICE_FD, TYPE1V2 = 0x3b66, 0x3b68, 0x3b6a, 3
		container = os.open("/dev/vfio/vfio", os.O_RDWR)
		group = os.open(os.environ["SMARTIO_DEVICE_NODES"].split()[-1], os.O_RDWR)
		fcntl.ioctl(group, SET_CONTAINER, container.to_bytes(4, "little"))
		fcntl.ioctl(container, SET_IOMMU, TYPE1V2)
		fcntl.ioctl(group, GET_DEVICE_FD, bytearray(os.environb[b"SMARTIO_ADDRESSES"] + b"\0"))
		print(os.getpid(), flush=True)
		time.sleep(600)
	END
	start node2 job "$A --driver vfio-pci" 'python3 -S /tmp/holder.py >$0.has & wait'
	undo node2 'kill $(cat /tmp/job.has)'
	has node2 job
	on node2 'kill -KILL $(cat /tmp/job.pid)'
	on node3 "$RUN $A --wait 60 -- true"
	assert_eq "$(devices '.[0].state')" lost
	on node2 'kill $(cat /tmp/job.has)'
}

all_or_none()
{
	local loans

	start node2 job "nvme --count 2"
	has node2 job
	loans=$(on node1 smartio-lend list --json | jq '.[].loans')
	errors 1 "nvme: 2 wanted, 1 free; get in line" node3 "$RUN nvme --count 2 -- true"
	errors 1 "nvme: 2 wanted, 1 free; gave up" node3 "$RUN nvme --count 2 --wait 0.5 -- true"

	start node3 waiter "nvme --count 2 --wait forever"
	waits node3 waiter
	errors 1 "reserved for a job that waits on node3" node2 "smartio-borrow $C"
	on node3 'kill -INT $(cat /tmp/waiter.pid)'
	assert_eq "$(status_of node3 waiter)" 130
	wait_for 30 holds devices '.[2].state == "available"'
	assert_eq "$(on node1 smartio-lend list --json | jq '.[].loans')" "$loans"
	end node2 job
}

# node3's tickets would lag behind node2's, had the lenders not told it of those.
first_come()
{
	on node2 "for _ in 1 2 3 4 5 6; do $RUN gpu -- true 2>/dev/null; done; :"
	start node2 holder "$A"
	has node2 holder
	start node2 large "nvme --count 3 --wait 120"
	waits node2 large
	start node3 small "nvme --wait 120"
	waits node3 small
	errors 1 "nvme: 1 wanted, 0 free" node3 "$RUN nvme -- true"

	end node2 holder
	assert_eq "$(has node2 large)" "$A $B $C"
	waits node3 small
	end node2 large
	has node3 small
	end node3 small
}

contention()
{
	local node job
	local -a workers=()

	for node in node2 node3 node2 node3; do
		on "$node" "for _ in 1 2 3; do
			$RUN nvme --count 2 --wait 200 -- sh -c 'echo \$SMARTIO_DEVICES' || exit
		done" >>"$SCRATCH/turns" &
		workers+=($!)
	done
	for job in "${workers[@]}"; do
		wait "$job"
	done
	assert_eq "$(grep -cE '^\S+ \S+$' "$SCRATCH/turns")" 12
}

library()
{
	cc -Wall -Werror -I"$SELFTESTS/../build/include" -o "$SCRATCH/user" "$HELPERS/lease_user.c" \
		-L"$SELFTESTS/../build/lib" -lsmartio -Wl,-rpath,"$SELFTESTS/../build/lib"
	feed node2 "cat >/tmp/user && chmod +x /tmp/user" <"$SCRATCH/user"
	assert_eq "$(on node2 /tmp/user "$A")" "$A"
}

set_aside()
{
	undo node2 "smartio-borrow return $C"
	on node2 "smartio-borrow $C --persistent"
	start node3 hopeless "nvme --count 3 --wait 120"
	waits node3 hopeless
	assert_eq "$(chosen "nvme --count 2")" "$A $B"
	on node2 "smartio-borrow return $C"
	has node3 hopeless
	end node3 hopeless
}

links_fail()
{
	echo "cluster mend node1 node2; cluster mend node1 node3" >>"$SCRATCH/undo"
	start node2 holder "$C"
	has node2 holder
	start node3 large "nvme --count 3 --wait 200"
	waits node3 large

	# Too few are left for it, so it steps aside.
	cluster cut node1 node3
	assert_eq "$(chosen "$A --wait 60")" "$A"
	cluster cut node1 node2
	wait_for 60 holds devices 'length == 2'
	end node2 holder
	assert_match "$(on node2 cat /tmp/holder.log)" "$C: its loan ended before the lease"

	cluster mend node1 node2
	cluster mend node1 node3
	assert_eq "$(has node3 large)" "$A $B $C"
	end node3 large
}

# moves_on COMMAND: the job was taking C when its lender went, and COMMAND lets it go on.
moves_on()
{
	echo "cluster mend node1 node2" >>"$SCRATCH/undo"
	cluster cut node1 node2
	wait_for 60 holds devices "length == 2"
	on node2 "$1"
	assert_eq "$(has node2 job)" "$A"
	end node2 job
	cluster mend node1 node2
}

# held_at_driver ARGUMENTS: start a job, whose first driver loads once /tmp/job.open exists.
held_at_driver()
{
	undo node2 "rm /run/modprobe.d/gate.conf; touch /tmp/job.open"
	feed node2 "modprobe -r nvme && mkdir -p /run/modprobe.d && cat >/run/modprobe.d/gate.conf" <<-'END'
		install nvme echo >/tmp/job.gate; until [ -e /tmp/job.open ]; do sleep 0.05; done; modprobe -i nvme
	END
	start node2 job "$1"
	once_there node2 /tmp/job.gate
}

lost_before_driver()
{
	held_at_driver "nvme --wait 120"
	moves_on "touch /tmp/job.open"
}

lost_before_its_turn()
{
	echo "cluster mend node1 node2" >>"$SCRATCH/undo"
	held_at_driver "$A,$C --wait 120"
	cluster cut node1 node2
	wait_for 60 holds devices "length == 2"
	on node2 touch /tmp/job.open
	wait_for 60 pool_is_whole node2 2
	cluster mend node1 node2
	assert_eq "$(has node2 job)" "$A $C"
	end node2 job
}

withdrawn_before_its_turn()
{
	undo node1 "smartio-lend ${C#*/} $TERMS"
	held_at_driver "$A,$C --wait 120"
	on node1 smartio-lend stop "${C#*/}"
	on node2 touch /tmp/job.open
	wait_for 60 pool_is_whole node2 2
	on node1 smartio-lend "${C#*/}" "$TERMS"
	assert_eq "$(has node2 job)" "$A $C"
	end node2 job

	# The same error for a device that is still there is not worth waiting out.
	ON_TIMEOUT=60 errors 1 "not for this device" node2 "$RUN $C --driver ahci --wait forever -- true"
}

# With this driver no disk comes, so run looks for one for as long as it ever does.
lost_before_disk()
{
	start node2 job "nvme --driver pci-stub --wait 120"
	on node2 'pid=$(cat /tmp/job.pid)
		until grep -q nanosleep /proc/$pid/wchan; do :; done; kill -STOP $pid'
	moves_on 'kill -CONT $(cat /tmp/job.pid)'
}

full_line()
{
	local in_line='test $(for pid in $(cat /tmp/line); do
		grep -l poll /proc/$pid/wchan; done | wc -l) = 256'

	start node2 holder "$C"
	has node2 holder
	undo node3 'kill $(cat /tmp/line)'
	on node3 "for _ in {1..256}; do
		$RUN $C --wait forever -- true </dev/null &>/dev/null & echo \$!; done >/tmp/line"
	wait_for 300 on node3 "$in_line"
	errors 1 "256 jobs of this node wait for it already" node3 "$RUN $C --wait 10 -- true"
	errors 1 "gave up waiting" node2 "$RUN $C --wait 1 -- true"
	on node3 'kill $(cat /tmp/line)'
	end node2 holder
}

waiter_dies()
{
	echo "cluster mend node0 node3" >>"$SCRATCH/undo"
	start node2 holder "$A"
	has node2 holder
	start node3 waiter "$A,$B --wait 200"
	waits node3 waiter
	errors 1 "$B: it is not free" node2 "$RUN $B -- true"
	cluster cut node0 node3
	assert_eq "$(chosen "$B --wait 60")" "$B"
	on node3 'kill $(cat /tmp/waiter.pid)'
	end node2 holder
	cluster mend node0 node3
}

completion()
{
	local line

	for line in "nv=nvme" "nvme --wait f=forever" "nvme -- printen=printenv"; do
		assert_eq "$(on node2 ". $SELFTESTS/../utils/completion/smartio-borrow
			COMP_LINE='$RUN ${line%=*}'; COMP_POINT=\${#COMP_LINE}
			_smartio smartio-borrow \${COMP_LINE##* }; echo \$COMPREPLY")" "${line#*=}"
	done
}

# whole_after COMMAND: it leaves every drive free, and no lease behind.
whole_after()
{
	"$@"
	wait_for 60 pool_is_whole node2 3
	wait_for 60 pool_is_whole node3 3
	wait_for 60 on node2 "$NO_LEASE"
	wait_for 60 on node3 "$NO_LEASE"
}

for device in $A $B $C; do
	at_exit "on ${device%/*} smartio-lend stop --force ${device#*/}"
	on "${device%/*}" smartio-lend "${device#*/}" "$TERMS"
done

scenario "bad input is refused before anything is borrowed" whole_after misuse
main scenario "devices come from one lender if one has enough" whole_after choices
scenario "the command is told of a group's nodes and interfaces" variables
scenario "a disk that appears late is waited for" late_disk
scenario "a shared drive is not in the pool" shared
scenario "signals reach the command, and its status comes back" whole_after signals
scenario "Ctrl-C is for the command to handle" whole_after control_c
scenario "SIGKILL ends the command, and returns the devices" whole_after killed
scenario "a driver that holds on is cut off" whole_after driver_holds_on
scenario "a job that fails, gives up or is interrupted takes nothing" whole_after all_or_none
main scenario "a large job is not overtaken by another node's small one" whole_after first_come
scenario "four jobs that keep wanting two of three drives all finish" whole_after contention
scenario "a program holds a lease through libsmartio" whole_after library
scenario "a job that the pool cannot serve holds nobody up" whole_after set_aside
main scenario "jobs outlast the loss of a lender" whole_after links_fail
scenario "a job moves on if its lender goes before the driver binds" whole_after lost_before_driver
scenario "or before the disk appears" whole_after lost_before_disk
scenario "it gives back what it took if the next lender has gone, and waits" \
	whole_after lost_before_its_turn
scenario "or if the next offer has been withdrawn" whole_after withdrawn_before_its_turn
scenario "a node has only so many places in line" whole_after full_line
scenario "a lost node gives up its place in line" whole_after waiter_dies
scenario "completion knows run" completion
finish
