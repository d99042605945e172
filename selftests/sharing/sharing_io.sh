#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
#
# What a shared drive's disks can do. The lender's second drive has three I/O
# queues, and namespaces with 4 KiB blocks, with bad blocks, with metadata,
# and one to be slowed down.

# shellcheck source=selftests/lib/sharing.sh
. "$(dirname "$0")/../lib/sharing.sh"

ODD=$(drives_called odd)

# Within a case: from here on, the second drive is the one.
use_odd_drive()
{
	DEVICE=$ODD REMOTE=$LENDER_NAME/$ODD
}

queue_attribute()
{
	on "$1" "cat /sys/block/${DISKS[$1]#/dev/}/queue/$2"
}

verified_fio()
{
	on "$1" "$FIO --filename=${DISKS[$1]} --verify=crc32c --verify_fatal=1 --numjobs=2 --thread \
		--cpus_allowed=0-1 --cpus_allowed_policy=split --offset_increment=16m \
		--name=small --rw=randwrite --bs=4k --size=2m --iodepth=300 \
		--name=mixed --stonewall --rw=randwrite --bsrange=$2-256k --size=4m --iodepth=8 \
		--name=large --stonewall --rw=write --bs=4m --size=16m --iodepth=4" >"$SCRATCH/fio"
	assert_eq "$(awk -F';' '$5 == 0 && $6 > 0 && $6 == $47' "$SCRATCH/fio" | wc -l)" 6
}

# Each doorbell then costs the lender an interrupt.
relays_doorbells()
{
	(($(on "$LENDER" getconf PAGESIZE) > 4096))
}

lender_counters()
{
	link_of "$LENDER" node1 '[.messages_sent, .messages_received]'
	relays_doorbells || interrupts "$LENDER" "$(link_of "$LENDER" node1 .ntb)"
	interrupts "$LENDER" snvme-admin
}

crossed()
{
	cluster stats --json | jq -e ".[] | select(.from == \"$1\" and .to == \"$2\") | .$3"
}

io_bypasses_the_lender()
{
	local before msis bytes id
	local -A start

	share
	enlist node1 "--queues 2"
	before=$(lender_counters)
	msis=$(crossed node0 node1 msis) bytes=$(crossed node0 node1 dma_bytes)
	for id in 1 2; do
		start[$id]=$(interrupts node1 "snvme.*q$id\$")
	done

	verified_fio node1 512
	assert_eq "$(lender_counters)" "$before"
	for id in 1 2; do
		(($(interrupts node1 "snvme.*q$id\$") > ${start[$id]}))
	done
	(($(crossed node0 node1 msis) > msis))
	(($(crossed node0 node1 dma_bytes) - bytes >= 2 * 2 * 22 * 1048576))

	# None of them is simply stuck.
	on node1 smartio-borrow return "$REMOTE"
	assert_eq "$(comm -12 <(nl <<<"$before") <(lender_counters | nl))" ""
}

# What the drive reaches is the program's own buffer, so there is no bounce buffer.
pages_are_the_programs()
{
	share
	enlist node1
	feed node1 "python3 -S - ${DISKS[node1]}" <"$HELPERS/mapped_pages.py"
}

works_while_the_lender_stands_still()
{
	share
	enlist node1
	be_patient node1
	cluster freeze "$LENDER"
	round_trip node1 "${DISKS[node1]}" 4 || touch "$SCRATCH/failed"
	cluster thaw "$LENDER"
	[[ ! -e $SCRATCH/failed ]]
}

# block_size NODE SIZE [OPTIONS]
block_size()
{
	(($2 == 512)) || use_odd_drive
	share
	enlist "$1" "${3:-}"
	assert_eq "$(queue_attribute "$1" logical_block_size)" "$2"
	feed "$1" "python3 -S - ${DISKS[$1]} $2" <"$HELPERS/scatter.py"
	verified_fio "$1" "$2"
}

# Every flush of the namespace with bad blocks fails, which shows that one arrived.
flush()
{
	local write="dd if=/dev/urandom bs=4k count=1 oflag=direct conv=fsync status=none"

	use_odd_drive
	share
	enlist node1
	assert_eq "$(queue_attribute node1 write_cache)" "write back"
	on node1 "$write of=${DISKS[node1]}"
	assert_error 1 "fsync failed" on node1 "$write of=${DISKS[node1]%1}2"
}

# QEMU ignores the bit, so look at the commands: first block, count less one, control.
fua()
{
	local write="dd if=/dev/urandom bs=4k count=1 status=none"

	share
	enlist node1
	on node1 "$write of=${DISKS[node1]} seek=$((0x1234a8 / 8)) oflag=direct,dsync &&
		$write of=${DISKS[node1]} seek=$((0x1234b8 / 8)) oflag=direct"
	be_patient node0
	cluster qmp node1 "$(jq -nc --arg filename "$SCRATCH/ram" \
		'{execute: "pmemsave", arguments: {val: 0, size: 1073741824, $filename}}')"
	python3 - "$SCRATCH/ram" <<-'END'
		import mmap, os, struct, sys
		ram = mmap.mmap(os.open(sys.argv[1], os.O_RDWR), 0)
		os.unlink(sys.argv[1])
		assert ram.find(struct.pack("<QHH", 0x1234a8, 7, 0x4000)) >= 0
		assert ram.find(struct.pack("<QHH", 0x1234b8, 7, 0x4000)) < 0
	END
}

# clears BLOCK_SIZE COMMAND: the second of three megabytes, without sending it.
clears()
{
	local bytes

	(($1 == 512)) || use_odd_drive
	share
	enlist node1
	round_trip node1 "${DISKS[node1]}" 3
	bytes=$(crossed node0 node1 dma_bytes)
	on node1 "$2 --offset 1MiB --length 1MiB ${DISKS[node1]}"
	(($(crossed node0 node1 dma_bytes) - bytes < 524288))
	on node1 "dd if=/dev/zero of=/tmp/pattern bs=1M seek=1 count=1 conv=notrunc status=none &&
		dd if=${DISKS[node1]} bs=1M count=3 iflag=direct status=none | cmp - /tmp/pattern"
}

error_statuses()
{
	local disk

	use_odd_drive
	share
	enlist node1
	disk=${DISKS[node1]%1}
	assert_eq "$(shared_loan node1 '.disks | join(" ")')" "${disk}1 ${disk}2 ${disk}3 ${disk}4"

	assert_error 1 "No data available" on node1 "dd if=${disk}2 bs=4k skip=256 count=1 iflag=direct"
	on node1 "dd if=${disk}2 of=/dev/null bs=4k skip=257 count=1 iflag=direct"

	# This fails once, and the drive does not forbid a second try.
	assert_eq "$(drive_count bad failed_wr_operations)" 0
	on node1 "dd if=/dev/zero of=${disk}2 bs=4k seek=256 count=1 oflag=direct"
	assert_eq "$(drive_count bad failed_wr_operations)" 1
}

# throttle BYTES_A_SECOND: reads of the third namespace; 0 for no limit.
throttle()
{
	cluster qmp "$LENDER" "$(jq -nc --argjson rate "$1" '{execute: "block_set_io_throttle",
		arguments: {device: "slow", bps_rd: $rate, bps: 0, bps_wr: 0, iops: 0, iops_rd: 0,
			iops_wr: 0}}')"
}

# After the first, each read takes 4 s. QEMU stands still while it aborts one.
slow_commands_time_out()
{
	local slow resets

	each be_patient node1 node2
	use_odd_drive
	share
	enlist node1
	enlist node2
	load node2
	slow=${DISKS[node1]%1}3 resets=$(offer .resets)
	on node1 "echo 100 >/sys/block/${slow#/dev/}/queue/io_timeout"
	throttle 1024
	assert_error 1 "timed out" on node1 "dd if=$slow bs=4k count=2 iflag=direct"
	throttle 0
	round_trip node1 "${DISKS[node1]}"
	stop_io node2
	assert_eq "$(offer .resets)" "$resets"
}

lost_interrupt()
{
	local table

	share
	enlist node1 "--queues 1"
	on node1 "echo 300 >/sys/block/${DISKS[node1]#/dev/}/queue/io_timeout"
	table=0x$(on "$LENDER" setpci -s "$DEVICE" CAP_MSIX+4.l)
	peek "$LENDER" "$DEVICE" 0 $((table + 16 + 12))=1
	round_trip node1 "${DISKS[node1]}"
}

# A head just past the tail makes the drive take the completion queue for full.
stall_queue()
{
	local commands

	share
	enlist node1 "--queues 1"
	commands=$(on node1 "cut -c -8 /sys/block/${DISKS[node1]#/dev/}/stat")
	peek "$LENDER" "$DEVICE" 0 $((0x100c))=$((commands + 1))
}

stuck_queue()
{
	local position

	stall_queue
	on node1 "echo 300 >/sys/block/${DISKS[node1]#/dev/}/queue/io_timeout"
	position=$(log_position node1)
	ON_TIMEOUT=30 round_trip node1 "${DISKS[node1]}"
	logged node1 "$position" "timed out"
}

forced_return()
{
	local sysfs

	stall_queue
	sysfs=/sys/block/${DISKS[node1]#/dev/}
	on node1 "echo 600000 >$sysfs/queue/io_timeout"
	watch reads node1 "dd if=${DISKS[node1]} of=/dev/null count=1 iflag=direct"
	wait_for 30 on node1 "grep -q 1 $sysfs/inflight"
	ON_TIMEOUT=30 on node1 "smartio-borrow return $REMOTE --force"
	wait_for 30 grep -q "Input/output error" "$SCRATCH/reads"
	assert_eq "$(offer .borrowers)" "[]"
}

# Each queue starts on the CPU that uses it, and can be moved under I/O.
affinity()
{
	local irq cpu counts
	local -a seen

	share
	enlist node1 "--queues 2"
	for cpu in 1 0; do
		irq=$(on node1 cat /proc/interrupts | awk "/snvme.*q$((cpu + 1))\$/ { print \$1 + 0 }")
		assert_eq "$(on node1 "cat /proc/irq/$irq/effective_affinity_list")" "$cpu"
	done

	counts="tr , ' ' </sys/kernel/irq/$irq/per_cpu_count"
	read -ra seen < <(on node1 "echo 1 >/proc/irq/$irq/smp_affinity_list && $counts &&
		taskset -c 0 dd if=${DISKS[node1]} of=/dev/null count=8 iflag=direct status=none &&
		$counts" | xargs)
	assert_eq "$((seen[2] - seen[0])) $((seen[3] - seen[1]))" "0 8"
}

read_only()
{
	share
	enlist node1 --read-only
	enlist node2
	assert_eq "$(shared_loan node1 .read_only) $(shared_loan node2 .read_only)" "true false"
	rm -f "$SCRATCH"/signature-*
	sign node2
	on node1 "blockdev --setrw ${DISKS[node1]}"
	not on node1 "dd if=/dev/zero of=${DISKS[node1]} bs=1M count=3 oflag=direct"
	not on node1 "blkdiscard -f ${DISKS[node1]}"
	reads_all_signatures node1
}

# names NODE DISK: those that udev's rules give it by its identity.
names()
{
	on "$1" "udevadm test /sys/class/block/${2#/dev/} 2>&1" | sed -n 's/^DEVLINKS=//p' |
		xargs -n 1 | grep /by-id/ | sort
}

stable_names()
{
	local locally name

	use_odd_drive
	locally=$(names "$LENDER" "$(disk_of "$LENDER" "$DEVICE")")
	share
	enlist node1
	feed node1 "mkdir -p /run/udev/rules.d && cat >/run/udev/rules.d/60-smartio-nvme.rules" \
		<"$SELFTESTS/../utils/udev/60-smartio-nvme.rules.in"
	name=/dev/disk/by-id/nvme-QEMU_NVMe_Ctrl_odd_1
	assert_eq "$(names node1 "${DISKS[node1]}" | xargs)" \
		"$name /dev/disk/by-id/nvme-uuid.01234567-89ab-4def-8123-456789abcdef"
	grep -Fx "$name" <<<"$locally"

	on node1 "addpart ${DISKS[node1]} 1 2048 2048"
	assert_match "$(names node1 "${DISKS[node1]}p1")" "$name-part1"
	assert_eq "$(on node1 "cat /sys/block/${DISKS[node1]#/dev/}/smartio_origin")" "$REMOTE"
	on node1 "smartio-borrow return $name"
	is_available node1
}

queues_run_out()
{
	use_odd_drive
	share
	enlist node1 "--queues 2"
	BORROWER=node2 refused 1 "only 1 of its 3 I/O queues free; ask for fewer" node2 \
		"smartio-borrow $REMOTE --queues 2"
	enlist node0
	BORROWER=node2 refused 1 "all 3 of its I/O queues are in use" node2 "smartio-borrow $REMOTE"

	on node1 smartio-borrow return "${DISKS[node1]}"
	enlist node2 "--queues 2"
	assert_eq "$(queue_ids node2)" "1 2"
	read_each_other node0 node2
}

refusals()
{
	refused 1 "not an NVMe drive" "$LENDER" "smartio-lend share $(find_device "$EDU")"
	refused 1 "only what it shares" "$LENDER" "smartio-borrow $REMOTE"
	lend "$ODD"
	refused 1 "is not shared" node1 "smartio-borrow node0/$ODD "{--read-only,"--queues 1"}

	share "--to node1"
	BORROWER=node2 refused 1 "not offered to this node" node2 "smartio-borrow $REMOTE"{," --queues 1"}
	note_state
	errors 1 "already on offer" "$LENDER" "smartio-lend "{,"share "}"$DEVICE"
	errors 1 "it is shared, and so" node1 "smartio-borrow $REMOTE "{"--driver none","--interrupts relayed"}
	errors 1 "at most 2 of its queues" node1 "smartio-borrow $REMOTE --queues 3"
	errors 1 "needs 2 MiB" node1 "smartio-borrow $REMOTE --dma-window 1M"
	errors 2 "not a count" node1 "smartio-borrow $REMOTE --queues="{0,-1,two,1x,99999999999}
	errors 1 "not a borrowed device" node1 "smartio-borrow return /dev/null"
	same_state

	assert_eq "$(on node1 "smartio-borrow check $REMOTE --json || :" |
		jq -c 'map(select(.subject | startswith("node0/")) | [.name, .verdict])')" \
		'[["offer","ok"],["driver","ok"]]'
	enlist node1
	mount_new node1 "${DISKS[node1]}"
	note_state
	errors 1 "already borrowed by this node, as ${DISKS[node1]}" node1 "smartio-borrow $REMOTE"
	errors 1 "mounted on /tmp/drive" node1 "smartio-borrow return "{"$REMOTE","${DISKS[node1]}"}
	errors 1 "node1 has borrowed it" "$LENDER" "smartio-lend stop $DEVICE"
	same_state
}

received_more_than()
{
	(($(link_of "$LENDER" node1 .messages_received) > $1))
}

# unasked_join NODE LOANS: node1's modules would not even ask for a drive that they cannot see.
unasked_join()
{
	local count

	ends_at_once
	share "--to $1 --force"
	count=$(link_of "$LENDER" node1 .messages_received)
	feed node1 "python3 -S - $(link_of node1 "$LENDER" .ntb) join-unasked" <"$HELPERS/rogue_peer.py"
	wait_for 30 received_more_than "$count"
	cluster cut "$LENDER" node1
	cluster mend "$LENDER" node1
	wait_for 30 link_is up
	assert_eq "$(offer .loans)" "$2"
}

# configure NODE TEXT: prints how the file's sections stand.
configure()
{
	undo "$1" "rm -rf /etc/smartio /run/smartio /var/lib/smartio/*"
	on "$1" "mkdir -p /etc/smartio && printf '$2' >/etc/smartio/smartio.conf && smartio-config apply"
}

configured()
{
	local lend="[lend]\naddress = $DEVICE\n"
	local borrow="[borrow]\nfrom = node0\naddress = $DEVICE\nread-only = yes\n"

	undo "$LENDER" "smartio-lend stop $DEVICE --force"
	undo node1 "smartio-borrow return $REMOTE"
	assert_match "$(configure "$LENDER" "${lend}share = yes\n")" "is shared"
	assert_match "$(configure node1 "$borrow")" "is borrowed as /dev/snvme"
	assert_match "$(configure node1 "$borrow")" "is borrowed as /dev/snvme"
	assert_eq "$(shared_loan node1 .read_only)" true

	assert_match "$(configure "$LENDER" "$lend")" "is shared on other terms"
	on node1 smartio-borrow return "$REMOTE"
	configure "$LENDER" "$lend"
	assert_eq "$(offer .state)" offered
}

data_stays_on_the_drive()
{
	share
	enlist node1
	rm -f "$SCRATCH"/signature-*
	sign node1
	on node1 smartio-borrow return "$REMOTE"
	on "$LENDER" smartio-lend stop "$DEVICE"
	DISKS[$LENDER]=$(disk_of "$LENDER" "$DEVICE")
	reads_all_signatures "$LENDER"
}

scenario "verified fio on two queues costs the lender no interrupt and no message" \
	io_bypasses_the_lender
scenario "the drive is shown the program's own pages" pages_are_the_programs
if ! relays_doorbells; then
	scenario "I/O goes on while the lender's CPUs stand still" works_while_the_lender_stands_still
fi
scenario "scatter lists on 512-byte blocks, in the smallest DMA window" \
	block_size node1 512 "--dma-window 2M"
scenario "scatter lists on 4 KiB blocks" block_size node1 4096
scenario "scatter lists on the lender itself" block_size node0 4096
for size in 512 4096; do
	scenario "discard, with blocks of $size bytes" clears $size "blkdiscard -f"
	scenario "write-zeroes, with blocks of $size bytes" clears $size "fallocate --punch-hole"
done
scenario "errors are reported, or retried where the drive allows" error_statuses
scenario "a flush reaches the drive" flush
scenario "a synchronous write has the FUA bit" fua
scenario "a command that is always late fails, and other nodes see nothing" slow_commands_time_out
scenario "a lost interrupt only delays" lost_interrupt
scenario "a stuck queue is made anew, and its command repeated" stuck_queue
scenario "return --force does not wait for it" forced_return
scenario "interrupts follow their affinity" affinity
scenario "--read-only" read_only
scenario "udev names the disks as it would on their own host" stable_names
scenario "running out of queues is a refusal, and returned ones are reused" queues_run_out
scenario "bad requests are refused, and change nothing" refusals
# rogue_peer.py knows only that NTB's registers.
if [[ $(cluster_option .ntb) == intel ]]; then
	scenario "the manager takes a join from a node in --to" unasked_join node1 1
	scenario "and from no other" unasked_join node2 0
fi
scenario "the configuration file shares and borrows" configured
scenario "the nvme driver finds what a client wrote" data_stays_on_the_drive
finish
