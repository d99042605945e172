# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# Drive the NTB between node0 and node1 by hand, for the tests of the cluster
# itself.  They need 'cluster up --bare --append iomem=relaxed'.

: "${SMARTIO_CLUSTER:=$SELFTESTS/../build/cluster}"
declare -A NTB=([node0]=0000:00:09.0 [node1]=0000:00:08.0)
# shellcheck disable=SC2034
readonly ALL_ONES=0xFFFFFFFF

# tool NODE: ntb_tool's folder
tool()
{
	echo "/sys/kernel/debug/ntb_tool/${NTB[$1]}"
}

# bar_phys NODE DEVICE INDEX
bar_phys()
{
	on "$1" "cat /sys/bus/pci/devices/$2/resource" |
		awk -v line=$(($3 + 1)) 'NR == line { print $1 }'
}

# peek NODE PHYS [BITS]
peek()
{
	on "$1" "busybox devmem $(($2)) ${3-32}"
}

# poke NODE [PHYS BITS VALUE]...
poke()
{
	local node=$1 line=true

	shift
	for ((; $#; )); do
		line+=" && busybox devmem $(($1)) $2 $(($3))"
		shift 3
	done
	on "$node" "$line"
}

# link_is NODE Y|N
link_is()
{
	[[ $(on "$1" "cat $(tool "$1")/peer0/link") == "$2" ]]
}

bring_link_up()
{
	on node0 "modprobe ntb_tool && echo Y >$(tool node0)/link"
	on node1 "modprobe ntb_tool && echo Y >$(tool node1)/link"
	wait_for 10 link_is node0 Y
	wait_for 10 link_is node1 Y
}
