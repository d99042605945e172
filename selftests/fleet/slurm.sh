#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# Debian 13's Slurm under systemd, with licences that follow the pool.
# shellcheck disable=SC2016

# shellcheck source=selftests/lib/fleet.sh
. "$(dirname "$0")/../lib/fleet.sh"

require_fleet

# set_up NODE DAEMON
set_up()
{
	feed "$1" "set -e
		cat >/etc/slurm/slurm.conf
		echo CgroupPlugin=disabled >/etc/slurm/cgroup.conf
		printf '10.0.0.1%s node%s\n' 0 0 1 1 2 2 >/etc/hosts
		useradd -u 2000 user
		ip link add net0 address 52:54:00:00:fe:0${1#node} type bridge
		for nic in /sys/class/net/*/device; do
			nic=\${nic%/device}; ip link set \${nic##*/} master net0 up
		done
		ip link set lo up; ip link set net0 up
		ip addr add 10.0.0.1${1#node}/24 dev net0
		until busybox ping -c 1 -W 1 node0 >/dev/null; do sleep 0.1; done
		systemctl start munge $2" <<-'END'
		ClusterName=pool
		SlurmctldHost=node0
		SlurmUser=slurm
		StateSaveLocation=/var/lib/slurm/slurmctld
		SlurmdSpoolDir=/var/lib/slurm/slurmd
		SlurmctldPidFile=/run/slurmctld/pid
		ProctrackType=proctrack/linuxproc
		SelectTypeParameters=CR_CPU
		SlurmdParameters=config_overrides
		SchedulerParameters=batch_sched_delay=0,sched_interval=2
		MailProg=/bin/true
		MpiDefault=none
		MessageTimeout=60
		ReturnToService=2
		NodeName=node[1-2] CPUs=4
		PartitionName=all Nodes=ALL Default=YES
	END
}

start_slurm()
{
	set_up node0 slurmctld
	together "set_up node1 slurmd" "set_up node2 slurmd"
	wait_for 180 gives idle:2 on node0 sinfo -h -o '%t:%D'
}

total()
{
	on node0 scontrol -o show licenses "$1" | sed -n 's/.*Total=\([0-9]*\).*/\1/p'
}

counts()
{
	wait_for 120 gives "$1" total smartio-nvme
}

# is_back NODE ADDRESS: srun does not wait for the epilog, which undoing would cut off.
is_back()
{
	wait_for 120 gives offered offer_at "$@" .state
}

manual()
{
	undo node0 "smartio-lend stop $SECOND --force --now"
	wipe node0 "$SECOND"
	follow pool.rst Slurm
	is_back node0 "$FIRST"
	is_back node0 "$SECOND"
}

follows()
{
	local job

	counts 0
	offer_on node0 "$FIRST" --erase
	offer_on node1 "$FIRST" "--erase --force"
	offer_on node0 "$SECOND"
	counts 2
	job=$(on node0 "cd /tmp; sbatch --parsable -H -N 2 -L smartio-nvme:2 --wrap 'srun printenv SMARTIO_DEVICES'")

	undo node0 "smartio-lend resume"
	on node0 smartio-lend drain
	counts 1
	on node0 scontrol release "$job"
	wait_for 120 gives Licenses on node0 squeue -h -j "$job" -o %r
	on node0 smartio-lend resume
	wait_for 180 gives COMPLETED on node0 squeue -h -t all -j "$job" -o %T
	assert_eq "$(on node1 "sort /tmp/slurm-$job.out" | xargs)" "node0/$FIRST node1/$FIRST"

	undo_here wait_for_links
	undo_here cluster mend node0 node1
	wait_for 60 gives available device_at node0 "node1/$FIRST" .state
	cluster cut node0 node1
	counts 1
}

# udev sets a disk's permissions again after each write.
own_drive()
{
	offer_on node1 "$FIRST" "--erase --force"
	counts 1
	assert_eq "$(on node0 "cd /tmp; setpriv --reuid=2000 --regid=2000 --clear-groups \
		srun -w node1 -L smartio-nvme sh -ec 'echo x >\$SMARTIO_DISKS; udevadm settle
			stat -c %U:%a \$SMARTIO_DISKS; echo \$SMARTIO_DEVICES \$SMARTIO_CDI_DEVICES'" | xargs)" \
		"user:600 node1/$FIRST smartio/device=node1-$FIRST"
	is_back node1 "$FIRST"
}

stop_slurm()
{
	on node0 "systemctl disable --now smartio-slurm slurmctld && ip link del net0"
	together "on node1 systemctl stop slurmd" "on node2 systemctl stop slurmd"
}

always check "Slurm starts" start_slurm
always scenario "the manual's job gets a drive on each of its nodes" manual
scenario "the count follows offers, a drain and a cut, and a job waits meanwhile" follows
scenario "a job gets its own node's drive, for its user alone" own_drive
always check "Slurm stops" stop_slurm
finish
