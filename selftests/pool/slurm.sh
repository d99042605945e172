#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# Debian's munge, slurmctld and slurmd on three nodes. node0 lends two drives, runs
# the controller and bridges the network. Slurm's packages are unpacked, not
# installed, so this machine gets no daemon and no user. That needs the mirror.
# shellcheck disable=SC2016

SMARTIO_NODES="node0 node1 node2"
# shellcheck source=selftests/lib/pool.sh
. "$(dirname "$0")/../lib/pool.sh"

require_emulated
unset MAKEFLAGS MAKELEVEL

PACKAGES=(munge slurmctld slurmd slurm-client slurm-wlm-basic-plugins)
STAGE=$SCRATCH/stage
AS_USER="cd /tmp && setpriv --reuid=2000 --regid=2000 --clear-groups env PATH=/usr/bin:/bin"

unpack_slurm()
{
	local -a lacking
	local file

	mapfile -t lacking < <(apt-get -s install --no-install-recommends "${PACKAGES[@]}" |
		awk '$1 == "Inst" { print $2 }')
	mkdir "$SCRATCH/deb"
	(cd "$SCRATCH/deb" && printf '%s\n' "${PACKAGES[@]}" "${lacking[@]}" | sort -u |
		xargs apt-get -qq download)
	for file in "$SCRATCH"/deb/*.deb; do
		dpkg-deb -x "$file" "$STAGE"
	done
	rm -r "${STAGE:?}/usr/share"
	for file in "$STAGE"/usr/sbin/*-wlm; do
		mv "$file" "${file%-wlm}"
	done
}

# What is to go into each node.
stage()
{
	umask 022
	unpack_slurm
	make -s -C "$SELFTESTS/.." install DESTDIR="$STAGE" PREFIX=/usr
	mkdir -p "$STAGE"/etc/{munge,slurm}
	head -c 128 /dev/urandom | install -m 600 /dev/stdin "$STAGE/etc/munge/munge.key"
	# The plugin for version 2 needs systemd, even if no job uses it.
	echo CgroupPlugin=cgroup/v1 >"$STAGE/etc/slurm/cgroup.conf"
	cat >"$STAGE/etc/slurm/slurm.conf" <<-'END'
		PrologFlags=Alloc,DeferBatch
		Include /usr/share/smartio-slurm/slurm.conf
		Licenses=smartio-nvme:2,smartio-1b36-0010:3,other:1

		ClusterName=pool
		SlurmctldHost=node0
		StateSaveLocation=/tmp/slurmctld
		SlurmdSpoolDir=/tmp/slurmd
		SlurmctldLogFile=/tmp/slurm.log
		SlurmdLogFile=/tmp/slurm.log
		ProctrackType=proctrack/linuxproc
		SelectType=select/cons_tres
		SelectTypeParameters=CR_CPU
		SlurmdParameters=config_overrides
		SchedulerParameters=batch_sched_delay=0,sched_interval=2
		MailProg=/bin/true
		MessageTimeout=30
		SlurmdTimeout=15
		ReturnToService=2
		JobRequeue=0
		NodeName=node[1-2] CPUs=4
		PartitionName=all Nodes=ALL Default=YES
	END

	# Writes a pattern of its own, and reads it back once it has been told to go on.
	cat >"$STAGE/usr/bin/job" <<-'END'
		#!/bin/sh -e
		[ "$(id -u)" = 2000 ]
		cmp -n 4M /dev/zero "$SMARTIO_DISKS"
		head -c 4M /dev/urandom >"/tmp/$SLURM_JOB_ID.data"
		dd if="/tmp/$SLURM_JOB_ID.data" of="$SMARTIO_DISKS" bs=1M oflag=direct conv=nocreat status=none
		echo "$SMARTIO_DEVICES" >"/tmp/$SLURM_JOB_ID.has"
		until [ -e "/tmp/$SLURM_JOB_ID.go" ]; do sleep 0.5; done
		dd if="$SMARTIO_DISKS" bs=1M count=4 iflag=direct status=none | cmp - "/tmp/$SLURM_JOB_ID.data"
		echo verified
	END
	chmod +x "$STAGE/usr/bin/job"
	tar -C "$STAGE" --owner=0 --group=0 -cf "$SCRATCH/stage.tar" etc/{munge,slurm} \
		usr/{bin,sbin,lib,share/smartio-slurm}
}

# set_up NODE INTERFACE DAEMON
set_up()
{
	on "$1" "set -e
		tar -C / -xf /host$SCRATCH/stage.tar
		printf '10.0.0.1%s node%s\n' 0 0 1 1 2 2 >/etc/hosts
		echo 'user:x:2000:2000::/tmp:/bin/sh' >>/etc/passwd
		echo 'user:x:2000:' >>/etc/group
		ip link set lo up
		ip link set $2 up
		ip addr add 10.0.0.1${1#node}/24 dev $2
		until busybox ping -c 1 -W 1 node0 >/dev/null; do sleep 0.1; done
		mkdir -p /run/munge /var/lib/munge /var/log/munge /tmp/$3
		munged --force && $3"
}

# state_is JOB STATE: for wait_for.
state_is()
{
	[[ $(on node0 squeue -h -t all -j "$1" -o %T) == "$2" ]]
}

nodes_are_idle()
{
	[[ $(on node0 sinfo -h -o '%t:%D') == idle:2 ]]
}

logs()
{
	local node

	for node in "${NODES[@]}"; do
		on "$node" 'tail -n 25 /tmp/slurm.log /tmp/*.out /run/smartio-slurm/*; smartio-borrow list' || :
	done
	on node0 'squeue -t all; sinfo -R' || :
}

# logged COMMAND: with Slurm's logs if it fails.
logged()
{
	trap '(($? == 0)) || logs' EXIT
	"$@"
}

start_slurm()
{
	stage
	on node0 'ip link add br0 type bridge && for nic in eth0 eth1; do
		ip link set $nic master br0 up || exit; done
		smartio-lend 01:00.0 --erase && smartio-lend 02:00.0 --erase'
	set_up node0 br0 slurmctld
	set_up node1 eth0 slurmd &
	set_up node2 eth0 slurmd
	wait $!
	on node1 'setsid /lib/systemd/systemd-udevd --daemon </dev/null >/dev/null 2>&1'
	wait_for 120 nodes_are_idle
	assert_eq "$(on node1 ls /sys/block; on node2 ls /sys/block)" ""
}

is_whole()
{
	wait_for 120 nodes_are_idle
	wait_for 60 pool_is_whole node1 2
	wait_for 60 pool_is_whole node2 2
	assert_match "$(on node0 scontrol -o show licenses smartio-nvme)" "Total=2 Used=0 Free=2"
	on node1 "$NO_LEASE && ! ls /run/smartio-slurm/* 2>/dev/null"
	on node2 "$NO_LEASE && ! ls /run/smartio-slurm/* 2>/dev/null"
}

interactive()
{
	assert_eq "$(on node0 "$AS_USER srun -L other,smartio-nvme:2 sh -c \
		'for disk in \$SMARTIO_DISKS; do test -w \$disk && echo ok; done; echo \$SMARTIO_DEVICES'" |
		xargs)" "ok ok node0/0000:01:00.0 node0/0000:02:00.0"
	assert_eq "$(on node0 "$AS_USER SMARTIO_DISKS=stale srun -L other sh -c 'echo x\$SMARTIO_DISKS'")" x
	assert_eq "$(on node0 "$AS_USER srun -N 2 -L smartio-1b36-0010 sh -c \
		'echo \$SLURMD_NODENAME \$SMARTIO_DISKS'" | sort | xargs)" "node1 /dev/nvme0n1 node2"
	assert_eq "$(on node0 "$AS_USER srun -N 2 -L smartio-nvme:2 sh -c \
		'echo \$SLURMD_NODENAME \$SMARTIO_DISKS'" | sort | xargs)" \
		"node1 /dev/nvme0n1 node2 /dev/nvme0n1"
	is_whole
}

# recounts TEXT RESULT: a file of licences, before and after.
recounts()
{
	printf %b "$1" | feed node0 "cat >/tmp/licenses.conf && smartio-slurm count /tmp/licenses.conf"
	assert_eq "$(on node0 cat /tmp/licenses.conf)" "$(printf %b "$2")"
}

counting()
{
	recounts '' 'Licenses=smartio-gpu:0,smartio-net:0,smartio-nvme:2'
	recounts '\xef\xbb\xbf# ours\n licenses = other:1, smartio-1b36-0010:9 # why\n' \
		'# ours\nLicenses=other:1,smartio-1b36-0010:2 # why'
	recounts 'Licenses=smartio-nvme\r\n' 'Licenses=smartio-nvme:2'
	assert_error 1 "'disk': not a kind of device" on node0 \
		"echo Licenses=smartio-disk:1 >/tmp/licenses.conf && smartio-slurm count /tmp/licenses.conf"
	assert_eq "$(on node0 cat /tmp/licenses.conf)" Licenses=smartio-disk:1
	is_whole
}

# submit NODE [ARGUMENTS]: prints the job's ID.
submit()
{
	on node0 "$AS_USER sbatch --parsable -w $1 -o /tmp/%j.out ${2:--L smartio-nvme /usr/bin/job}"
}

failures()
{
	local job

	job=$(submit node1 "-L smartio-nvme --wrap 'exit 3'")
	wait_for 120 state_is "$job" FAILED
	job=$(submit node2 "-L smartio-1b36-0010:3 --wrap 'echo ran'")
	wait_for 120 state_is "$job" FAILED
	assert_match "$(on node2 cat "/tmp/$job.out")" "smartio-slurm: 1b36:0010: 3 wanted, 2 on offer"
	not on node2 grep -x ran "/tmp/$job.out"
	is_whole
}

# udev, which only node1 has, sets a disk's permissions again after each write.
with_udev()
{
	local job

	job=$(submit node1 "-L smartio-nvme --wrap 'realpath /dev/disk/by-id/nvme-QEMU* >/tmp/links; job'")
	once_there node1 "/tmp/$job.has"
	assert_match "$(on node1 cat /tmp/links)" /dev/nvme0n1
	on node1 udevadm trigger --settle --action=change /dev/nvme0n1
	assert_eq "$(on node1 stat -c %U:%a /dev/{nvme0,nvme0n1,ng0n1} | uniq)" user:600
	assert_error 1 "Permission denied" on node1 \
		"setpriv --reuid=2001 --regid=disk --clear-groups head -c 1 /dev/nvme0n1"
	verifies node1 "$job"
	is_whole
}

# The last task shares its ID with the array.
array()
{
	local job

	job=$(submit node1 "--array 1-3 -o /tmp/%A_%a.out -L smartio-nvme --wrap 'test -w \$SMARTIO_DISKS && echo \$SMARTIO_DISKS'")
	wait_for 120 state_is "$job" $'COMPLETED\nCOMPLETED\nCOMPLETED'
	assert_eq "$(on node1 "cat /tmp/${job}_[123].out" | grep -c ^/dev/nvme)" 3
	is_whole
}

used_outside()
{
	local job

	start node2 outsider "nvme --count 2"
	has node2 outsider
	job=$(submit node1)
	wait_for 120 on node1 "! $NO_LEASE"
	on node0 scancel "$job"
	wait_for 60 state_is "$job" CANCELLED
	end node2 outsider
	is_whole
}

own_flags()
{
	assert_match "$(on node0 scontrol show config)" "PrologFlags += Alloc,DeferBatch"
}

plain_offer()
{
	local job

	undo node0 "smartio-lend stop 02:00.0; smartio-lend 02:00.0 --erase"
	on node0 "smartio-lend stop 02:00.0 && smartio-lend 02:00.0"
	job=$(submit node2 "-L smartio-nvme:2 --wrap 'echo ran'")
	wait_for 120 state_is "$job" FAILED
	assert_match "$(on node2 cat "/tmp/$job.out")" "2 wanted, 1 on offer with --erase"
	is_whole
}

silent_squeue()
{
	local job

	undo node1 "mv /tmp/squeue /usr/bin"
	on node1 "mv /usr/bin/squeue /tmp && ln -s /bin/false /usr/bin/squeue"
	job=$(submit node1 "--wrap 'echo ran'")
	wait_for 120 state_is "$job" COMPLETED
	assert_match "$(on node1 cat "/tmp/$job.out")" "squeue does not answer on this node.*ran"
	is_whole
}

# idle_job: prints the ID of a job that runs on node1, and has asked for nothing.
idle_job()
{
	local job

	job=$(submit node1 "--wrap 'sleep 600'")
	undo node0 "scancel $job"
	wait_for 120 state_is "$job" RUNNING
	echo "$job"
}

# prolog JOB LICENCES: later releases of Slurm tell it of them. This one does not, so we do.
prolog()
{
	on node1 "PATH=/tmp/later:\$PATH SLURM_JOB_ID=$1 SLURM_JOB_UID=2000 SLURMD_NODENAME=node1 \
		SLURM_SCRIPT_CONTEXT=prolog_slurmd SLURM_JOB_LICENSES='$2' smartio-slurm"
}

# either GRANTED BORROWERS: this Slurm has no |, so scontrol's answer is that of a later one.
either()
{
	local job

	job=$(idle_job)
	undo node1 "rm -r /tmp/later"
	feed node1 "install -D /dev/stdin /tmp/later/scontrol" <<-END
		#!/bin/sh
		echo 'JobId=$job JobName=wrap Licenses=smartio-nvme:2|other LicensesAlloc=$1 Network=(null)'
	END
	prolog "$job" 'smartio-nvme:2|other'
	assert_eq "$(offers '.[].borrowers[]' | xargs)" "$2"
	on node1 "! grep -s print /run/smartio-slurm/$job.env"
	on node0 scancel "$job"
	is_whole
}

told_of_licences()
{
	local job

	job=$(idle_job)
	prolog "$job" other:1,smartio-nvme:2
	assert_eq "$(offers '.[].borrowers[]' | xargs)" "node1 node1"
	on node0 scancel "$job"
	is_whole
}

# side_by_side NODE JOB NODE JOB: these run, each with the drive that its lender says.
side_by_side()
{
	local first second

	first=$(once_there "$1" "/tmp/$2.has")
	second=$(once_there "$3" "/tmp/$4.has")
	assert_eq "$(offers '.[] | "node0/\(.address) \(.borrowers[])"')" \
		"$(printf '%s\n' "$first $1" "$second $3" | sort)"
}

# verifies NODE JOB
verifies()
{
	on "$1" touch "/tmp/$2.go"
	wait_for 120 state_is "$2" COMPLETED
	assert_eq "$(on "$1" cat "/tmp/$2.out")" verified
}

# Six jobs verify their data. Two more are cancelled, and die with their node.
shared_pool()
{
	local node loans
	local -a jobs

	loans=$(offers 'map(.loans) | add')
	for node in node{1,2,1,2,1,2,1,1}; do
		jobs+=("$(submit "$node")")
	done
	side_by_side node1 "${jobs[0]}" node2 "${jobs[1]}"
	assert_eq "$(on node0 squeue -h -t pending -o %i | wc -l)" 6
	assert_eq "$(on node0 squeue -h -j "${jobs[2]}" -o %r)" Licenses
	assert_error 1 "Permission denied" on node1 \
		"setpriv --reuid=2001 --regid=2001 --clear-groups head -c 1 /dev/nvme0n1"

	cluster cut node0 node1
	wait_for 30 holds offers 'any(.state == "suspended")'
	cluster mend node0 node1
	verifies node1 "${jobs[0]}"
	side_by_side node2 "${jobs[1]}" node1 "${jobs[2]}"
	on node0 scancel "${jobs[2]}"
	side_by_side node2 "${jobs[1]}" node2 "${jobs[3]}"
	state_is "${jobs[2]}" CANCELLED
	verifies node2 "${jobs[1]}"
	side_by_side node2 "${jobs[3]}" node1 "${jobs[4]}"
	verifies node2 "${jobs[3]}"
	side_by_side node1 "${jobs[4]}" node2 "${jobs[5]}"

	kernel_is_clean node2
	cluster kill node2
	wait_for 30 holds offers 'any(.state == "suspended")'
	on node0 smartio-lend reclaim "$(offers '.[] | select(.state == "suspended") | .address')"
	side_by_side node1 "${jobs[4]}" node1 "${jobs[6]}"
	state_is "${jobs[5]}" NODE_FAIL
	cluster reboot node2
	set_up node2 eth0 slurmd
	verifies node1 "${jobs[4]}"
	side_by_side node1 "${jobs[6]}" node1 "${jobs[7]}"
	verifies node1 "${jobs[6]}"
	verifies node1 "${jobs[7]}"
	assert_eq "$(offers 'map(.loans) | add')" $((loans + 8))
	is_whole
}

always check "munge, slurmctld and slurmd start" logged start_slurm
((_failures == 0)) || finish
main scenario "srun's job gets what its licences name, dealt out among its nodes" logged interactive
main scenario "the licences are counted, and the site's own stay" logged counting
scenario "jobs that fail or ask for too much leave the nodes in service" logged failures
main scenario "udev has finished before the job, and leaves the drive to its user alone" logged with_udev
scenario "each task of an array gets a drive" logged array
scenario "a job can be cancelled while its drive is in use outside Slurm" logged used_outside
scenario "licences in the prolog's environment are taken from there" logged told_of_licences
main scenario "the site's PrologFlags stand" logged own_flags
main scenario "a drive that is not erased is not for jobs" logged plain_offer
main scenario "a squeue that fails drains no node" logged silent_squeue
main scenario "of a|b, a job gets the devices that it was granted" logged either smartio-nvme:2 "node1 node1"
scenario "and none if it was granted the other" logged either other:1 ""
scenario "eight jobs share two drives, through a cut, a cancellation and a node's death" logged shared_pool
finish
