# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
#
# For tests of particular emulated devices, on top of drive.sh.

# shellcheck source=selftests/lib/drive.sh
. "$(dirname "${BASH_SOURCE[0]}")/drive.sh"

require_emulated

# shellcheck disable=SC2034
readonly EDU=1234:11e8 NVME=1b36:0010

# find_device VENDOR:DEVICE [NTH]: its address on the lender.
find_device()
{
	on "$LENDER" lspci -Dn -d "$1" | awk -v nth="${2:-1}" 'NR == nth { print $1 }' | grep .
}

# take ADDRESS [LEND_OPTIONS [BORROW_OPTIONS]]: lend and borrow it, and set SHADOW.
take()
{
	lend "$1" "$1 ${2:-}"
	SHADOW=$(borrow "$1" "${3:-}")
}

# give_back ADDRESS: return it, and to its own driver too.
give_back()
{
	on "$BORROWER" smartio-borrow return "$LENDER_NAME/$1"
	on "$LENDER" smartio-lend stop "$1"
}

# below NODE ADDRESS CLASS: the name of the device's disk ("block") or interface ("net").
below()
{
	on "$1" "for path in /sys/class/$3/*; do
			case \$(readlink \"\$path\") in */$2/*) echo \"\${path##*/}\"; exit ;; esac
		done; exit 1"
}

# interrupt_kind NODE ADDRESS: MSI-X, MSI, INTx or none.
interrupt_kind()
{
	local modes

	modes=$(on "$1" "cat $PCI/devices/$2/msi_irqs/* 2>/dev/null || :")
	case $modes in
	msix*) echo MSI-X ;;
	msi*) echo MSI ;;
	*) on "$1" "set -- /proc/irq/\$(cat $PCI/devices/$2/irq)/*/; [ -d \$1 ]" && echo INTx ||
		echo none ;;
	esac
}

# traits NODE ADDRESS: what must be the same whether it is local or borrowed.
traits()
{
	echo "$(on "$1" lspci -n -s "$2" | cut -d' ' -f3), $(driver_of "$@"), $(interrupt_kind "$@")"
}

# tested NAME TRAITS WORK: the manual's table of tested devices has this result.
tested()
{
	local row="   $1, $2, \"$3\""

	grep -qxF -e "$row" "$SELFTESTS/../Documentation/admin/devices.rst" ||
		fail "Documentation/admin/devices.rst lacks this row:"$'\n'"$row"
}

# load_module NODE FOLDER MODULE [PARAMETERS]: build a module of the tests', and load it.
load_module()
{
	local kernel build

	kernel=$(cluster_option ".kernels.$1")
	is_x86 "$1" || kernel+=-$(arch_of "$1")
	build=$(cd "$SELFTESTS/.." && pwd)/build/$2-$kernel
	mkdir -p "$build"
	ln -sf "$HELPERS/$2"/* "$build"
	make -s -C "$(path_for "$1" kdir)" M="$build" W=1 KCFLAGS=-Werror TOP="${SELFTESTS%/*}" \
		KBUILD_EXTRA_SYMBOLS="${build%/*}/modules-$kernel/Module.symvers" modules

	# Not from the host's root, where a node may see an older copy.
	feed "$1" "cat >/tmp/$3.ko && insmod /tmp/$3.ko ${4:-}" <"$build/$3.ko"
	undo "$1" "rmmod $3"
}

# load_edu NODE [PARAMETERS]: the driver for the edu device.
load_edu()
{
	load_module "$1" edu edu_test "${2:-}"
}

# load_card NODE [PARAMETERS]: the driver for the described cards. Only its DMA needs one of those.
load_card()
{
	load_module "$1" card card_test "${2:-}"
}

# fill_window NODE ADDRESS: card_test maps memory for a shadow, until its window has no more room.
fill_window()
{
	assert_error 1 "No space left" edu "$1" "$2" memory "pieces 17000"
}

# edu NODE ADDRESS FILE [TEXT]: give that driver a command.
edu()
{
	on "$1" "/bin/echo '${4:-1}' >$PCI/devices/$2/$3"
}

# vfio_user NODE MODE ADDRESS...
vfio_user()
{
	feed "$1" "modprobe vfio_iommu_type1 && python3 -S - ${*:2}" <"$HELPERS/vfio_user.py"
}

FAR="ip netns exec far"

# far_end VENDOR:DEVICE: the NIC that is cabled to the first of its kind answers at 192.0.2.1.
far_end()
{
	local nic

	nic=$(below "$LENDER" "$(find_device "$1" 2)" net)
	undo "$LENDER" "$FAR ip link set $nic netns 1; ip netns del far"
	on "$LENDER" "ip netns add far && ip link set $nic netns far &&
		$FAR sh -c 'ip addr add 192.0.2.1/24 dev $nic && ip link set $nic up'"
}

# testpmd_answers ADDRESS: DPDK drives that NIC of the borrower's, and echoes what the far end sends.
testpmd_answers()
{
	background "$BORROWER" "dpdk-testpmd --no-huge -m 96 --no-shconf --iova-mode=va \
		--lcores 0@0,1@0 -a $1 -- --forward-mode=icmpecho --total-num-mbufs=4096 \
		--stats-period 60 >/tmp/testpmd.log 2>&1" >/dev/null
	trap 'on "$BORROWER" cat /tmp/testpmd.log' EXIT
	wait_for 200 on "$LENDER" "$FAR ping -qc 1 -W 1 192.0.2.2 >/dev/null"
	on "$LENDER" "$FAR ping -c 20 -i 0.1 -s 1400 -p a5c3 192.0.2.2" >"$SCRATCH/ping"
	grep " 0% packet loss" "$SCRATCH/ping"
	not grep "wrong data" "$SCRATCH/ping"
}

# idle_use NODE: its window has the control area and, behind an SMMU, the range for MSIs.
idle_use()
{
	if [[ $(cluster_option ".iommus.$1") == smmu ]]; then echo 1114112; else echo 65536; fi
}

# ntb_property NODE PEER PROPERTY
ntb_property()
{
	cluster qmp "$1" "$(jq -nc --arg path "/machine/peripheral/ntb-$2" --arg property "$3" \
		'{execute: "qom-get", arguments: {$path, $property}}')"
}

# flaw NODE PEER PROPERTY [VALUE NORMAL]: until the case ends.
flaw()
{
	undo_here ntb_fault "$1" "$2" "$3" "${5:-false}"
	ntb_fault "$1" "$2" "$3" "${4:-true}"
}

# ntb_fault NODE PEER PROPERTY true|false: a fault of that node's end of the link.
ntb_fault()
{
	[[ $3 != drop-* && $3 != cut-* && $3 != wrap-* ]] || provokes unanswered-reads
	cluster qmp "$1" "$(jq -nc --arg path "/machine/peripheral/ntb-$2" --arg property "$3" \
		--argjson value "$4" '{execute: "qom-set", arguments: {$path, $property, $value}}')"
}
