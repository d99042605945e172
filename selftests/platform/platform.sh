#!/bin/bash
# SPDX-License-Identifier: GPL-2.0
# The core of lending in both directions, on whatever chip, IOMMUs and kernels the
# nodes have. Each needs a drive, and an edu device that can name any address.

# shellcheck source=selftests/lib/outage.sh
. "$(dirname "$0")/../lib/outage.sh"
# shellcheck source=selftests/lib/findings.sh
. "$(dirname "$0")/../lib/findings.sh"

# Its kernel, IOMMU, the mode for the NTB, remapping, APIC and NTB.
platform_of()
{
	on "$1" "cd $PCI/devices/\$(ls /sys/bus/ntb/devices)
		uname -rm; getconf PAGESIZE; [ ! -e /proc/lockdep ] || echo lockdep
		ls /sys/class/iommu | grep -v smartio || echo no-iommu
		ecap=\$(cat /sys/class/iommu/dmar0/intel-iommu/ecap 2>/dev/null) &&
			{ ((0x\$ecap >> 43 & 1)) && echo scalable || echo legacy; }
		cat iommu_group/type 2>/dev/null
		grep -qE 'IR-|ITS-' /proc/interrupts && echo remapped || echo unremapped
		dmesg | grep -E 'APIC routing to:' | tail -n 1 | grep -o x2apic ||
			[ \$(uname -m) != x86_64 ] || echo xapic
		printf '%04x:%04x/%02x\n' \$(cat vendor device revision)
		dmesg | grep -om 1 'crosslink'
		[[ \$(<vendor) != 0x1022 ]] || grep -h -o 'NTB_TOPO_.*' /sys/kernel/debug/ntb_hw_amd/*/info
		:" | xargs
}

declare -A PLATFORM=([$LENDER]=$(platform_of "$LENDER") [$BORROWER]=$(platform_of "$BORROWER"))

has()
{
	[[ " ${PLATFORM[$1]} " == *" $2 "* ]]
}

# A row of the table of suites must get what it asks for.
as_asked()
{
	local node word
	local -A shows=([intel]="dmar0 scalable" [legacy]="dmar0 legacy" [amd]=ivhd0 [none]=no-iommu
		[smmu]=smmu3.0x0000000009050000)
	local -A kernels=([stock]='^6\.12\..*(amd|arm)64 .* 4096 ' [debug]='^6\.12\..* lockdep '
		[latest]='^7\.' [7.2]='^7\.2\.' [16k]=' 16384 ' [64k]=' 65536 ')
	local -A archs=([x86]=x86_64 [arm64]=aarch64)
	local -A chips=([intel]=8086:347e/10 [icelake]=8086:347e/04 [skylake]=8086:201c/04
		[amd]=1022:148b/00 [switchtec]=11f8:4000/00 [crosslink]="11f8:4000/00 crosslink")

	for node in "$LENDER" "$BORROWER"; do
		assert_match "${PLATFORM[$node]}" "${kernels[$(cluster_option ".kernels.$node")]}"
		has "$node" "${archs[$(arch_of "$node")]}"
		has "$node" "${shows[$(cluster_option ".iommus.$node")]}"
		has "$node" "${chips[$(cluster_option .ntb)]}"
		has "$node" no-iommu || on "$node" "grep -q 'iommu[=.]' <(sed s/intel_iommu//g /proc/cmdline)" ||
			has "$node" "DMA$(! is_x86 "$node" || echo -FQ)"
		for word in $(on "$node" cat /proc/cmdline); do
			case $word in
			iommu=pt) has "$node" identity ;;
			iommu.strict=1) has "$node" DMA ;;
			iommu.strict=0) has "$node" DMA-FQ ;;
			intremap=off) has "$node" unremapped ;;
			x2apic_phys) has "$node" x2apic ;;
			nox2apic) has "$node" xapic ;;
			esac
		done
	done
}

drive()
{
	survives cut "" under_io
	(($(interrupts "$BORROWER" "$SHADOW.*q[1-9]\$") > 0))
	if (($(on "$BORROWER" nproc) > 1)) && holds devices 'any(.interrupts == "direct")'; then
		affinity_follows
	fi
	give_back "$DEVICE"
	on "$LENDER" "dd if=$(disk_of "$LENDER" "$DEVICE") bs=1M count=1 iflag=direct status=none |
		sha256sum" | diff - "$SCRATCH/flushed"
}

rides_through()
{
	borrow_drive
	start_io "$BORROWER" "$DISK"
	blip
	io_goes_on "$BORROWER" "$DISK"
	stop_io "$BORROWER"
}

shared_drive()
{
	local node
	local -a clients=()

	if has "$LENDER" no-iommu; then
		errors 1 "sharing needs .* an IOMMU" "$LENDER" "smartio-lend share $DEVICE"
		return
	fi
	share
	for node in "$LENDER" "$BORROWER"; do
		if has "$node" no-iommu; then
			errors 1 "shared drive needs an IOMMU" "$node" "smartio-borrow $REMOTE"
		elif has "$node" unremapped; then
			errors 1 "shared drive needs interrupt remapping" "$node" "smartio-borrow $REMOTE"
		else
			enlist "$node"
			clients+=("$node")
		fi
	done
	((${#clients[@]})) || return 0

	# Sooner than a time-out, which would hide a lost interrupt.
	ON_TIMEOUT=25 break_controller read_each_other "${clients[@]}"
}

# The message and the device addresses differ with the IOMMUs, and so does what is possible.
edu_device()
{
	local address remote

	address=$(find_device "$EDU") remote=$LENDER_NAME/$address
	load_edu "$BORROWER" dma_bits=64
	take "$address"
	edu "$BORROWER" "$SHADOW" copies
	edu "$BORROWER" "$SHADOW" interrupts 20
	! has "$BORROWER" DMA || edu "$BORROWER" "$SHADOW" stops_at_unmap
	on "$BORROWER" smartio-borrow return "$remote"

	if has "$LENDER" unremapped; then
		errors 1 "cannot relay MSIs" "$BORROWER" "smartio-borrow $remote --interrupts relayed"
	else
		SHADOW=$(borrow "$address" "--interrupts relayed")
		edu "$BORROWER" "$SHADOW" interrupts 20
		on "$BORROWER" smartio-borrow return "$remote"
	fi

	if has "$LENDER" no-iommu || has "$BORROWER" no-iommu; then
		errors 1 "VFIO needs" "$BORROWER" "smartio-borrow $remote --driver vfio-pci --interrupts direct"
	elif has "$LENDER" remapped; then
		vfio_user "$BORROWER" edu "$(borrow "$address" "--driver vfio-pci")"
	fi
}

qualifies()
{
	lend "$DEVICE"
	qualify
	failures
	found ok ordering ".* in"
	found ok device-rate ".*"
}

note "emulated: $LENDER: ${PLATFORM[$LENDER]}"
note "emulated: $BORROWER: ${PLATFORM[$BORROWER]}"
main check "the nodes are as the table of suites says" as_asked
scenario "a drive: verified I/O, a pulled cable, and the data on the lender" drive
main scenario "its I/O rides through a cut" rides_through
scenario "a shared drive, or its refusal" shared_drive
main scenario "qualify finds no fault" qualifies
scenario "DMA, direct and relayed MSIs, and VFIO" edu_device
if [[ ${PLATFORM[$LENDER]} != "${PLATFORM[$BORROWER]}" ]]; then
	scenario "a drive, the other way" swapped drive
	main scenario "its I/O rides through a cut, the other way" swapped rides_through
	scenario "a shared drive, the other way" swapped shared_drive
	scenario "DMA, MSIs and VFIO, the other way" swapped edu_device
fi
finish
