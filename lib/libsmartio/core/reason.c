// SPDX-License-Identifier: LGPL-2.1-or-later
/* The kernel's errors in words: each cause, and then what to do about the last. */
#include <endian.h>
#include <stdio.h>
#include <string.h>

#include "core/reason.h"

static const char * const causes[] = {
#define SMARTIO_REASON(name, cause) \
	[SMARTIO_REASON_##name] = (cause),
#include <linux/smartio_reasons.h>
};

/* $1 stands for the reason's first value, and so on. */
static const char * const remedies[SMARTIO_REASON_COUNT] = {
	[SMARTIO_REASON_PEER_DROPPED] = "its kernel log says why",
	[SMARTIO_REASON_NTB_NO_IOMMU] =
		"enable it in the firmware and on Intel boot with intel_iommu=on, or trust every peer and set allow-unsafe-dma in smartio.conf, or ntb_map's allow_unsafe_dma",
	[SMARTIO_REASON_NTB_NOT_COHERENT] =
		"move it to a slot that is coherent, or to another host",
	[SMARTIO_REASON_NO_INTERRUPT_PAGE] = "borrow without --interrupts direct",
	[SMARTIO_REASON_TRANSFER_BELOW_PAGE] = "boot a kernel with smaller pages",
	[SMARTIO_REASON_NTB_PASSED_THROUGH] =
		"boot with iommu.passthrough=0 and without iommu=pt, or set its group's type to DMA-FQ before its driver binds",
	[SMARTIO_REASON_WINDOW_BELOW_RAM] = "enlarge it in the firmware set-up",
	[SMARTIO_REASON_WINDOW_TOO_SMALL] = "enlarge it in the firmware set-up",
	[SMARTIO_REASON_NO_MSI_WINDOW] =
		"borrow without --interrupts direct, or give the NTB a second window of 2 MiB",
	[SMARTIO_REASON_CROSSLINK_PARTITIONS] = "set those in both adapters' configuration",
	[SMARTIO_REASON_NO_LINK] = "smartio-borrow links says why",
	[SMARTIO_REASON_TRIAL_RUNS] = "try again",
	[SMARTIO_REASON_WINDOWS_DIFFER] = "give both sides the same sizes",
	[SMARTIO_REASON_NAMELESS] = "set its host name, or ntb_map's node_name parameter",
	[SMARTIO_REASON_VERSIONS_DIFFER] = "upgrade the older node",
	[SMARTIO_REASON_SAME_NAME] = "give each node its own host name, or name in smartio.conf",
	[SMARTIO_REASON_NAME_TAKEN] = "give each node its own name",
	[SMARTIO_REASON_WRONG_PEER] = "check the cables and its configuration",
	[SMARTIO_REASON_ALL_CPUS_WAIT] = "try again",
	[SMARTIO_REASON_NTB_MUTE] = "check its cable",
	[SMARTIO_REASON_REQUESTERS_FULL] =
		"return a device on that link, or enlarge the table in the switch's configuration",
	[SMARTIO_REASON_REQUESTERS_REJECTED] = "try again",
	[SMARTIO_REASON_NEEDS_IOMMU] = "enable that",
	[SMARTIO_REASON_WINDOW_FULL] = "return a device or enlarge the window",
	[SMARTIO_REASON_WINDOW_FRAGMENTED] = "return a device or enlarge the window",
	[SMARTIO_REASON_BEYOND_WINDOW] = "enlarge the window",
	[SMARTIO_REASON_NOT_COHERENT] = "move it to a slot that is coherent, or to another host",
	[SMARTIO_REASON_NO_DEVICE] = "lspci -D lists them",
	[SMARTIO_REASON_ON_OFFER] = "stop that first to change the terms",
	[SMARTIO_REASON_IS_NTB] = "choose another device",
	[SMARTIO_REASON_IS_BRIDGE] = "choose a device behind it",
	[SMARTIO_REASON_IS_SHADOW] = "return it, and borrow it from its own host",
	[SMARTIO_REASON_HAS_VFS] = "lend those, or write 0 to its sriov_numvfs",
	[SMARTIO_REASON_BAR_UNASSIGNED] = "boot with pci=realloc",
	[SMARTIO_REASON_ONLY_PORTS] = "choose another device",
	[SMARTIO_REASON_BAR_SIZE_ODD] = "choose another device",
	[SMARTIO_REASON_BAR_SHARES_PAGE] = "boot with pci=resource_alignment=$2",
	[SMARTIO_REASON_PORT_IN_GROUP] =
		"boot with pci=config_acs=111x1@$1 or, if that port has no ACS, with pcie_pme=nomsi",
	[SMARTIO_REASON_GROUP_NOT_PCI] = "choose another device",
	[SMARTIO_REASON_GROUP_TOO_LARGE] = "move it to a slot with ACS",
	[SMARTIO_REASON_GROUP_SPANS_BUSES] =
		"move it to a slot with ACS, or if it is behind Intel VMD, turn that off in the firmware",
	[SMARTIO_REASON_GROUP_IN_USE] = "unbind that first",
	[SMARTIO_REASON_NO_IOMMU] =
		"enable it in the firmware and on Intel boot with intel_iommu=on, or trust every peer and set allow-unsafe-dma in smartio.conf, or ntb_map's allow_unsafe_dma",
	[SMARTIO_REASON_LENDER_UNREMAPPED] =
		"turn it on, or set smartio_lender's allow_unsafe_interrupts",
	[SMARTIO_REASON_FIRMWARE_DMA] = "choose another device",
	[SMARTIO_REASON_VIRTIO_BYPASS] = "in QEMU, give it iommu_platform=on,disable-legacy=on",
	[SMARTIO_REASON_NO_RESET] = "use --force to accept that",
	[SMARTIO_REASON_MUTE] = "power-cycle it",
	[SMARTIO_REASON_BARS_IN_USE] = "see /proc/iomem",
	[SMARTIO_REASON_ACS_REDIRECTS] = "for the direct path, boot with pci=disable_acs_redir=$1",
	[SMARTIO_REASON_NO_SWITCH] = "move it, or lend it without --direct-path",
	[SMARTIO_REASON_NOT_BESIDE_NTB] = "move it, or lend it without --direct-path",
	[SMARTIO_REASON_NOT_ON_OFFER] = "smartio-lend list shows what is",
	[SMARTIO_REASON_HAS_BORROWER] = "return it there, or use --force",
	[SMARTIO_REASON_HAS_RESERVATION] = "reclaim it first, or use --force",
	[SMARTIO_REASON_RECALL_IGNORED] = "what it had not yet written is lost",
	[SMARTIO_REASON_RECALL_UNHEARD] = "what it had not yet written is lost",
	[SMARTIO_REASON_MUTE_AFTER_RESET] = "power-cycle it, then reclaim it",
	[SMARTIO_REASON_MUTE_AFTER_LOAN] = "reclaim it to try a reset",
	[SMARTIO_REASON_RESET_FAILED] = "reclaim it to try again",
	[SMARTIO_REASON_ERASURE_DUE] = "reclaim it to do that",
	[SMARTIO_REASON_NOT_A_DRIVE] = "lend it without that option",
	[SMARTIO_REASON_SHARED_AND_ERASED] = "share it, or have it erased",
	[SMARTIO_REASON_NAMESPACE_DETACHED] = "attach or delete that",
	[SMARTIO_REASON_NAMESPACE_MAY_BE_SHARED] = "lend it without erasing",
	[SMARTIO_REASON_NAMESPACE_SHARED] = "detach it there, or lend it without erasing",
	[SMARTIO_REASON_NOT_OFFERED] = "smartio-borrow list shows what is",
	[SMARTIO_REASON_RESERVED] = "reclaim it on its lender",
	[SMARTIO_REASON_RESERVED_FOR_JOB] = "get in line with smartio-borrow run --wait",
	[SMARTIO_REASON_LENT] = "return it there, or reclaim it on its lender",
	[SMARTIO_REASON_NOW_SHARED] = "try again",
	[SMARTIO_REASON_CLEANING] = "try again",
	[SMARTIO_REASON_NO_SUCH_NAMESPACE] = "check the ID, or use --force if it is to be made later",
	[SMARTIO_REASON_KEPT_OUT] = "run smartio-lend admit there",
	[SMARTIO_REASON_NODE_UNHEARD_OF] = "smartio-lend list shows its borrowers",
	[SMARTIO_REASON_NOT_ITS_BORROWER] = "smartio-lend list shows who does",
	[SMARTIO_REASON_TOO_MANY_MEMBERS] = "stop it and share it again",
	[SMARTIO_REASON_DRAINING] = "borrow another, or run smartio-lend resume there",
	[SMARTIO_REASON_INSPECTED] = "try again",
	[SMARTIO_REASON_NOT_IDLE] = "run nvme smart-log there",
	[SMARTIO_REASON_NO_HEALTH] = "name one of those",
	[SMARTIO_REASON_SHARED_HEALTH] = "run nvme smart-log on any of its disks",
	[SMARTIO_REASON_RECLAIMING] = "try again",
	[SMARTIO_REASON_LINE_FULL] = "try again later",
	[SMARTIO_REASON_MUTE_ON_LENDER] = "reclaim it there to reset it",
	[SMARTIO_REASON_LENDER_CANNOT_RELAY] = "turn that on, or use --interrupts direct",
	[SMARTIO_REASON_PAYLOAD_TOO_LARGE] =
		"boot its lender with pci=pcie_bus_peer2peer, or lend the whole device",
	[SMARTIO_REASON_VFIO_DIRECT_PATH] = "lend it without --direct-path",
	[SMARTIO_REASON_VFIO_NO_LENDER_IOMMU] = "enable that, or borrow it for another driver",
	[SMARTIO_REASON_NO_LENDER] = "load smartio_lender there",
	[SMARTIO_REASON_BORROWED] = "return it first",
	[SMARTIO_REASON_STILL_ENDING] = "try again",
	[SMARTIO_REASON_DRIVER_HOLDS] = "stop what uses the device",
	[SMARTIO_REASON_DRIVER_WAITS] = "nothing needs doing, and it can be borrowed again after that",
	[SMARTIO_REASON_LEASED] = "wait until that ends",
	[SMARTIO_REASON_MSI_UNSUPPORTED] = "move it to another slot",
	[SMARTIO_REASON_BORROWER_UNREMAPPED] =
		"turn it on, or set smartio_borrower's allow_unsafe_interrupts",
	[SMARTIO_REASON_VFIO_NO_IOMMU] = "enable that, or borrow it for another driver",
	[SMARTIO_REASON_DMA_WINDOW_NO_IOMMU] = "enable that, or borrow without --dma-window",
	[SMARTIO_REASON_HOLE_IN_RAM] = "enable this node's IOMMU",
	[SMARTIO_REASON_READS_STOP_AT_NTB] = "check the NTBs' requester ID tables",
	[SMARTIO_REASON_READS_STOP_AT_LENDER] =
		"its root complex must pass peer-to-peer reads, so try another slot",
	[SMARTIO_REASON_APERTURE_IN_USE] = "see /proc/iomem",
	[SMARTIO_REASON_NO_DMA] = "the kernel log may say why",
	[SMARTIO_REASON_NOT_BORROWED] = "smartio-borrow list shows what it has",
	[SMARTIO_REASON_NO_SHARING_MODULE] = "run modprobe smartio_nvme",
	[SMARTIO_REASON_NOT_SHAREABLE] = "lend it to one node",
	[SMARTIO_REASON_NOT_ALONE] = "move it to a slot with ACS",
	[SMARTIO_REASON_SHARE_NO_IOMMU] = "enable that, or lend it to one node",
	[SMARTIO_REASON_NO_VECTORS] = "lend it to one node",
	[SMARTIO_REASON_NO_DOORBELLS] = "lend it to one node",
	[SMARTIO_REASON_NO_NVM] = "lend it to one node",
	[SMARTIO_REASON_CONTROLLER_MUTE] = "power-cycle it",
	[SMARTIO_REASON_TOO_MANY_NAMESPACES] = "detach some",
	[SMARTIO_REASON_NO_NAMESPACE] =
		"attach one without zones or metadata, with blocks of up to 4 KiB",
	[SMARTIO_REASON_OWN_NODE] = "share it, or give it to a job with smartio-borrow run",
	[SMARTIO_REASON_NOT_SHARED] = "borrow it without --read-only, --queues and --poll-queues",
	[SMARTIO_REASON_SHARED_PERSISTENT] = "borrow it without --persistent",
	[SMARTIO_REASON_SHARED_DRIVER] = "borrow it without --driver and --interrupts",
	[SMARTIO_REASON_SHARED_NO_IOMMU] = "enable that",
	[SMARTIO_REASON_SHARED_UNREMAPPED] = "turn that on",
	[SMARTIO_REASON_QUEUES_EXCEED_CPUS] = "ask for fewer --queues",
	[SMARTIO_REASON_POLL_QUEUES_EXCEED_CPUS] = "ask for fewer --poll-queues",
	[SMARTIO_REASON_QUEUES_EXCEED_WINDOW] = "give a larger --dma-window",
	[SMARTIO_REASON_QUEUES_TAKEN] =
		"have another node return it, or borrow it there with fewer --queues",
	[SMARTIO_REASON_QUEUES_SHORT] = "ask for fewer --queues",
	[SMARTIO_REASON_NO_DEVICE_ADDRS] = "try a smaller --dma-window",
	[SMARTIO_REASON_UNKNOWN_NODE] = "smartio-borrow links lists this node's peers",
	[SMARTIO_REASON_LINK_NOT_UP] = "smartio-borrow links says why",
	[SMARTIO_REASON_CONTROLLER_ODD] = "lend it to one node, without erasing",
};

#define VALUES_MAX	9

/* Returns the innermost reason. */
enum smartio_reason sio_word_error(const struct smartio_error *error, char *text, size_t size)
{
	const char *next = error->values, *end = next + sizeof(error->values) - 1;
	const char *values[VALUES_MAX], *c;
	FILE *out = fmemopen(text, size, "w");
	unsigned int reason = SMARTIO_REASON_NONE;

	*text = '\0';
	for (size_t i = 0; out && i < SMARTIO_ERROR_DEPTH && error->reasons[i]; i++) {
		size_t count = 0;

		reason = le16toh(error->reasons[i]);
		fputs(i ? ": " : "", out);
		if (reason >= SMARTIO_REASON_COUNT || *end) {
			fprintf(out, "reason %u is unknown to this release; upgrade the tools",
				reason);
			reason = SMARTIO_REASON_NONE;
			break;
		}
		for (c = causes[reason]; *c; c++) {
			if (*c != '%') {
				fputc(*c, out);
				continue;
			}
			c += strcspn(c, "sdux");
			fputs(next, out);
			values[count++] = next;
			next += strlen(next);
			next += next < end;
		}
	}
	if (remedies[reason])
		fputs("; ", out);
	if (remedies[reason] && le16toh(error->reasons[0]) == SMARTIO_REASON_FOR_RESIZABLE_BAR)
		fputs("lend it with --bar-size, ", out);
	for (c = remedies[reason]; c && *c; c++) {
		if (*c == '$')
			fputs(values[*++c - '1'], out);
		else
			fputc(*c, out);
	}
	if (out)
		fclose(out);
	return reason;
}

/* The same for one reason, without its values: those may be names of hosts. */
void sio_word_reason(enum smartio_reason reason, char *text, size_t size)
{
	struct smartio_error error = { .reasons = { htole16(reason) } };

	for (size_t i = 0; i < VALUES_MAX; i++)
		memcpy(error.values + i * sizeof("..."), "...", sizeof("..."));
	sio_word_error(&error, text, size);
}
