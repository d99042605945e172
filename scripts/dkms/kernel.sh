# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash disable=SC2034,SC2154
#
# Questions about a kernel, for both dkms.conf files and smartio-build-ntb.
# Each takes a release, as uname -r prints it.

kernel_series()
{
	[[ $1 =~ ^[0-9]+\.[0-9]+ ]] && echo "${BASH_REMATCH[0]}"
}

# An enterprise kernel keeps its old number, so its headers get the last word.
kernel_is_recent()
{
	[[ $1 =~ ^([0-9]+)\.([0-9]+) ]] && ((BASH_REMATCH[1] * 1000 + BASH_REMATCH[2] >= 6012)) && return
	grep -qsw iommu_paging_domain_alloc "/lib/modules/$1"/{build,source}/include/linux/iommu.h &&
		grep -qsw BLK_FEAT_WRITE_CACHE "/lib/modules/$1"/{build,source}/include/linux/blkdev.h
}

# kernel_has RELEASE OPTION
kernel_has()
{
	grep -qs "^CONFIG_$2=[ym]" "/lib/modules/$1/build/.config" "/boot/config-$1"
}

# The NTB modules that it needs and does not have, by their paths below drivers/.
kernel_lacks()
{
	kernel_has "$1" NTB || echo ntb/ntb ntb/hw/idt/ntb_hw_idt
	if ! kernel_has "$1" ARM64; then
		kernel_has "$1" NTB_INTEL || echo ntb/hw/intel/ntb_hw_intel
		kernel_has "$1" NTB_AMD || echo ntb/hw/amd/ntb_hw_amd
	fi
	if ! kernel_has "$1" NTB_SWITCHTEC; then
		echo ntb/hw/mscc/ntb_hw_switchtec
		kernel_has "$1" PCI_SW_SWITCHTEC || echo pci/switch/switchtec
	fi
}

kernel_source_archive()
{
	echo "/usr/src/linux-source-$(kernel_series "$1").tar.xz"
}

# The rest is for a dkms.conf, and uses DKMS's variables.

# 'dkms autoinstall' first reads a dkms.conf for some kernel that the module is
# already built for.  The one being installed is in the variable that this hides.
dkms_target()
(
	[[ $action != autoinstall ]] || unset kernelver
	echo "$kernelver"
)

# dkms_skip REASON: build nothing for this kernel.  DKMS 3.0.10 lets an exclusion
# fail the kernel's installation, so it must not get as far as trying.
dkms_skip()
{
	unset AUTOINSTALL
	[[ $action == autoinstall ]] || BUILD_EXCLUSIVE_KERNEL='^$'
	case $action in
	autoinstall | build | install) echo "$PACKAGE_NAME: $*" >&2 ;;
	esac
}

# dkms_modules PATH...: the modules that the build makes, without their suffix.
dkms_modules()
{
	local path

	for path; do
		BUILT_MODULE_NAME+=("${path##*/}")
		BUILT_MODULE_LOCATION+=("${path%/*}")
		DEST_MODULE_LOCATION+=(/updates/dkms)
	done
}
