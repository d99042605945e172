# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# For tests that put data on a borrowed NVMe drive, on top of cli.sh.

# shellcheck source=selftests/lib/cli.sh
. "$(dirname "${BASH_SOURCE[0]}")/cli.sh"

FIO="fio --direct=1 --ioengine=libaio --verify_state_save=0 --minimal"

# Lend and borrow the drive. Sets SHADOW to its local address and DISK to its disk.
borrow_drive()
{
	lend "$DEVICE"
	borrow_again
}

borrow_again()
{
	SHADOW=$(borrow "$DEVICE")
	DISK=$(disk_of "$BORROWER" "$SHADOW")
	assert_match "$DISK" '^/dev/nvme[0-9]+n[0-9]+$'
}

# round_trip NODE DISK [MIB]: random data that is written can be read back.
round_trip()
{
	local count=${3:-1}

	on "$1" "dd if=/dev/urandom of=/tmp/pattern bs=1M count=$count status=none &&
		dd if=/tmp/pattern of=$2 bs=1M oflag=direct conv=fsync,nocreat status=none &&
		dd if=$2 bs=1M count=$count iflag=direct status=none | cmp - /tmp/pattern"
}

# io_goes_on NODE DISK: it finishes another 32 reads or writes.
io_goes_on()
{
	ON_TIMEOUT=60 on "$1" "count() { read -r reads _ _ _ writes _ </sys/block/${2#/dev/}/stat; }
		count && goal=\$((reads + writes + 32)) || exit
		while ((reads + writes < goal)); do sleep 0.1; count || exit; done"
}

# start_io NODE DISK [FIO_OPTIONS]: verified I/O from two jobs, until stop_io or an error.
start_io()
{
	local job="$FIO --name=load --filename=$2 --allow_file_create=0 --numjobs=2 --offset=64m
		--offset_increment=8m --size=8m --rw=randwrite --bs=16k --iodepth=8 --time_based
		--runtime=1h --verify=crc32c --verify_backlog=32 --verify_fatal=1 --thread ${3:-}"

	on "$1" "rm -f /tmp/io.*; cat >/tmp/io.sh <<-'END'
		${job//$'\n'/} >/tmp/io.log 2>&1 &
		echo \$! >/tmp/io.pid
		wait \$!
		echo \$? >/tmp/io.status
	END
	setsid sh /tmp/io.sh </dev/null >/dev/null 2>&1 &"
	# shellcheck disable=SC2016
	undo "$1" '[ -s /tmp/io.status ] || kill -KILL $(cat /tmp/io.pid)'
	wait_for 60 on "$1" "[ \$(find /proc/\$(cat /tmp/io.pid)/fd -lname $2 | wc -l) -ge 2 ]"
	io_goes_on "$1" "$2"
}

io_has_ended()
{
	on "$1" test -s /tmp/io.status
}

# io_errors NODE: each job's errno, once fio has ended.
io_errors()
{
	on "$1" cat /tmp/io.log | awk -F';' '$3 == "load" { print $5; next } { print >"/dev/stderr" }' | xargs
}

# stop_io NODE: it was still running, and has seen neither an error nor wrong data.
stop_io()
{
	not io_has_ended "$1"
	# shellcheck disable=SC2016
	on "$1" 'kill -INT $(cat /tmp/io.pid)'
	wait_for 60 io_has_ended "$1"
	assert_eq "$(io_errors "$1")" "0 0"
}

# interrupts NODE PATTERN: the sum of the matching lines of /proc/interrupts.
interrupts()
{
	on "$1" cat /proc/interrupts | awk -v pattern="$2" '
		NR == 1 { cpus = NF }
		$0 ~ pattern { lines++; for (i = 2; i <= cpus + 1; i++) sum += $i }
		END { if (!lines) exit 1; print sum }'
}

# link_of NODE PEER FILTER: the link between them as NODE lists it, through jq.
link_of()
{
	on "$1" smartio-borrow links --json | jq -rc --arg peer "$2" ".[] | select(.node == \$peer) | $3"
}

# What loans take, and must give back.
resources()
{
	local node

	for node; do
		on "$node" smartio-borrow links --json | jq -c 'map([.ntb, .window_used])'
		on "$node" "ls $PCI/devices /sys/kernel/iommu_groups /sys/kernel/irq | xargs
			cat /proc/iomem /sys/module/smartio_*/refcnt
			cat /sys/class/iommu/*/intel-iommu/domains_used 2>/dev/null || :"
	done
}

# peek NODE ADDRESS BAR OFFSET[=VALUE]...
peek()
{
	feed "$1" "python3 -S - $PCI/devices/$2/resource$3 ${*:4}" <"$HELPERS/peek.py"
}

# first_vector NODE ADDRESS [=VALUE]: the mask word of MSI-X entry 0, which a reset sets.
first_vector()
{
	local table

	table=0x$(on "$1" setpci -s "$2" CAP_MSIX+4.l)
	peek "$1" "$2" $((table & 7)) ${3:+$(((table & ~7) + 12))$3} $(((table & ~7) + 12))
}

# cycles NODE FIRST COUNT: borrow and return the drive that often, and check its data.
cycles()
{
	assert_eq "$(ON_TIMEOUT=900 feed "$1" "python3 -S - cycles $REMOTE $2 $3" \
		<"$HELPERS/node_agent.py")" $(($2 + $3))
}

# Move the admin queue's interrupt, the only one of nvme's that may be moved, to and fro.
affinity_follows()
{
	local irq cpu counts identify="nvme id-ctrl ${DISK%n*} >/dev/null"
	local -a seen

	irq=$(on "$BORROWER" cat /proc/interrupts | awk "/$SHADOW.*q0\$/ { print \$1 + 0 }")
	counts="IFS=, read -r zero one _ </sys/kernel/irq/$irq/per_cpu_count; echo \$zero \$one"
	for cpu in 0 1 0; do
		# Without remapping, it moves when it next fires.
		read -ra seen < <(on "$BORROWER" "echo $cpu >/proc/irq/$irq/smp_affinity_list &&
			$identify && { $counts; $identify; $counts; }" | xargs)
		((seen[2 + cpu] > seen[cpu] && seen[3 - cpu] == seen[1 - cpu]))
	done
}
