#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# However a lease ends, what the job has stacked on its disks is taken down, and its
# files last. The lender has two drives, and the borrower one of its own.
# shellcheck disable=SC2016

# shellcheck source=selftests/lib/pool.sh
. "$(dirname "$0")/../lib/pool.sh"

require_emulated

DRIVES=("$DEVICE" 0000:02:00.0)
BOTH=$REMOTE,$LENDER_NAME/${DRIVES[1]}

# Each layer goes on top of $top and replaces it. With $new set it is made, and else opened.
declare -A LAYERS=(
	[partition]='[ -z "$new" ] || echo ,128M | sfdisk -q $top; top=${top}p1'
	[dm]='dmsetup create volume --table "0 65536 linear $top 0"; top=/dev/mapper/volume'
	[crypt]='cryptsetup -q open --type plain --key-file /etc/passwd $top secret; top=/dev/mapper/secret'
	[lvm]='if [ "$new" ]; then vgcreate -qy pool $top; lvcreate -qy -L 64M -n volume pool
		else vgchange -qay pool; fi; top=/dev/mapper/pool-volume'
	[md]='if [ "$new" ]; then mdadm -qC /dev/md7 -R -l 1 -n 2 -z 128M --assume-clean $top $other
		else mdadm -qA /dev/md7 $top $other; fi; top=/dev/md7'
	[loop]='top=$(losetup -f --show $top)'
	[file]='[ -z "$new" ] || mkfs.ext4 -qF $top 48M; mount $top /tmp/lower
		top=/tmp/lower/image; [ -z "$new" ] || truncate -s 16M $top'
	[swap]='[ -z "$new" ] || { mkswap -q $other 1024; swapon $other; }'
	[swapfile]='[ -z "$new" ] || { mkfs.ext4 -qF $other 16M; mount $other /tmp/lower
		fallocate -l 1M /tmp/lower/swap; mkswap -q /tmp/lower/swap; swapon /tmp/lower/swap; }'
)
WRITE='mkfs.ext4 -qF $top 16M; mount $top /tmp/drive; echo $token >/tmp/drive/file'

# stack LAYER...: the start of a job's script.
stack()
{
	local layer

	echo 'set -e; export DM_DISABLE_UDEV=1; set -- $SMARTIO_DISKS; export top=$1 other=$2'
	echo '[ -z "$new" ] || for disk; do blkdiscard -f $disk 2>/dev/null; blockdev --rereadpt $disk; done'
	for layer; do
		echo "${LAYERS[$layer]}"
	done
}

leftovers()
{
	on "$BORROWER" 'ls /sys/block | grep -E "^(dm-|md)"; losetup -a; tail -n +2 /proc/swaps
		grep -shE " /tmp/(drive|lower)" /proc/[0-9]*/mountinfo | sort -u'
}

is_tidy()
{
	[[ -z $(leftovers) ]]
}

# Ways for a job to end.
exits()
{
	end "$BORROWER" job
}

is_killed()
{
	on "$BORROWER" 'kill -KILL $(cat /tmp/job.pid)'
}

group_is_killed()
{
	on "$BORROWER" 'kill -KILL -- -$(cut -d" " -f5 /proc/$(cat /tmp/job.pid)/stat)'
}

# begin SCRIPT LAYER...: a job that has left TOKEN in a file, and has not synced.
begin()
{
	TOKEN=$RANDOM-$RANDOM
	start "$BORROWER" job "$BOTH" "export new=1 token=$TOKEN; $(stack "${@:2}"); $1; $HOLD"
	has "$BORROWER" job
}

# is_kept LAYER...: the next job finds the file.
is_kept()
{
	local script

	wait_for 90 pool_is_whole "$BORROWER" 2
	wait_for 30 is_tidy || fail "$(leftovers)"
	script="$(stack "$@"); mount \$top /tmp/drive; cat /tmp/drive/file"
	assert_eq "$(on "$BORROWER" "smartio-borrow run $BOTH -- sh -c ${script@Q}" | tail -n 1)" "$TOKEN"
	assert_eq "$(leftovers)" ""
}

# lasts ENDING LAYER...
lasts()
{
	begin "$WRITE" "${@:2}"
	"$1"
	is_kept "${@:2}"
}

btrfs_lasts()
{
	begin 'mkfs.btrfs -qf -b 256M $top $other; mount $top /tmp/drive; echo $token >/tmp/drive/file'
	is_killed
	LAYERS[scan]='btrfs device scan $top $other'
	is_kept scan
}

# in_other_namespace ENDING: a process that has left the job keeps it, and the mount busy.
in_other_namespace()
{
	undo "$BORROWER" 'kill $(cat /tmp/stray)'
	begin "unshare --mount sh -ec '$WRITE; cd /tmp/drive; setsid sleep 600 & echo \$! >/tmp/stray'"
	"$1"
	is_kept
}

in_namespace_without_process()
{
	undo "$BORROWER" "umount /tmp/pins/namespace /tmp/pins"
	on "$BORROWER" "mkdir -p /tmp/pins && mount -t tmpfs --make-private none /tmp/pins &&
		touch /tmp/pins/namespace"
	begin "unshare --mount=/tmp/pins/namespace sh -ec '$WRITE'"
	is_killed
	is_kept
	not on "$BORROWER" "nsenter --mount=/tmp/pins/namespace grep /tmp/drive /proc/self/mountinfo"
}

# What a stray process writes afterwards would be lost, so it must fail.
late_writes_fail()
{
	undo "$BORROWER" 'kill $(cat /tmp/stray); rm /tmp/go /tmp/late'
	begin "$WRITE; mkfifo /tmp/go
		setsid sh -c 'exec 3>>/tmp/drive/file; : </tmp/go; echo late >&3; echo \$? >/tmp/late' &
		echo \$! >/tmp/stray"
	is_killed
	wait_for 90 pool_is_whole "$BORROWER" 2
	on "$BORROWER" ": >/tmp/go"
	assert_eq "$(once_there "$BORROWER" /tmp/late)" 1
	is_kept
}

# mixed ENDING: a mirror of a borrowed drive and the borrower's own.
mixed()
{
	local own

	own=$(disk_of "$BORROWER" "$DEVICE")
	undo "$BORROWER" "umount /tmp/drive; mdadm -S /dev/md7; wipefs -a $own"
	LAYERS[own]="other=$own"
	on "$BORROWER" dmesg -C
	begin "$WRITE" own md
	"$1"
	wait_for 90 pool_is_whole "$BORROWER" 2
	assert_match "$(on "$BORROWER" "cat /tmp/job.log; dmesg")" "md7 has other members too"
	assert_eq "$(on "$BORROWER" "echo more >>/tmp/drive/file && sync /tmp/drive/file &&
		cat /tmp/drive/file" | xargs)" "$TOKEN more"
}

without_the_tool()
{
	local helper=/sys/module/smartio_borrower/parameters/helper

	undo "$BORROWER" "echo >$helper; umount /tmp/drive"
	on "$BORROWER" "dmesg -C; echo /nowhere >$helper"
	begin "$WRITE"
	is_killed
	wait_for 90 pool_is_whole "$BORROWER" 2
	assert_match "$(on "$BORROWER" dmesg)" "smartio-borrow has not unmounted .*install it"
	on "$BORROWER" umount /tmp/drive
	is_kept
}

by_hand()
{
	local shadow

	shadow=$(borrow "$DEVICE")
	on "$BORROWER" "SMARTIO_DISKS=$(disk_of "$BORROWER" "$shadow") new=1 token=mine
		$(stack dm); $WRITE"
	errors 1 "${DRIVES[1]}: not a borrowed device" "$BORROWER" "smartio-borrow unmount ${BOTH#*,}"
	on "$BORROWER" "smartio-borrow unmount $shadow && smartio-borrow return $shadow"
	TOKEN=mine is_kept dm
}

on "$BORROWER" "mkdir -p /tmp/drive /tmp/lower && modprobe -a loop dm_mod raid1 btrfs"
for drive in "${DRIVES[@]}"; do
	at_exit "on $LENDER smartio-lend stop --force $drive"
	on "$LENDER" smartio-lend "$drive"
done

main scenario "a file outlasts SIGKILL, and no mount is left" lasts is_killed
scenario "also if the whole process group is killed" lasts group_is_killed
main scenario "a dm volume is removed when the job exits" lasts exits dm swap
scenario "a loop device on a partition, and a swap file" lasts is_killed partition loop swapfile
scenario "md, dm-crypt, LVM and a loop file, one on the other" lasts is_killed md crypt lvm file loop
scenario "a Btrfs on both drives" btrfs_lasts
scenario "a busy mount in another namespace" in_other_namespace is_killed
scenario "the same when the job exits" in_other_namespace exits
scenario "a mount in a namespace that has no process" in_namespace_without_process
scenario "a process that stays behind is told that its writes fail" late_writes_fail
scenario "an array with another member is left running, and run says so" mixed exits
scenario "after SIGKILL the kernel's log does" mixed is_killed
scenario "without smartio-borrow in its place, the data is synced all the same" without_the_tool
scenario "smartio-borrow unmount does the same by hand" by_hand
finish
