// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * What PCI Express forbids on the way through a link, and who reports a failure.
 *
 * The NTB function answers a read that leads nowhere with Unsupported Request, which for a
 * completer is only advisory.  It also finds the packets that are too large.  A read without an
 * answer times out at its requester, which for a CPU is the root port above the NTB.
 */
#include "qemu/osdep.h"
#include "qemu/error-report.h"
#include "hw/pci/pci_bridge.h"
#include "hw/pci/pci_bus.h"
#include "hw/pci/pcie_sriov.h"
#include "containing-root-port.h"
#include "ntb-shared.h"

#define LEAST_PAYLOAD		128
#define LONG_TAGS_COMPLETER	0x10000	/* in Device Capabilities 2 */
#define LONG_TAGS_ENABLED	0x1000	/* in Device Control 2 */

/* NULL for a CPU, and for what a chip sends itself. */
PCIDevice *ntb_requester(MemTxAttrs attrs)
{
	if (!attrs.unspecified || !current_pci_master)
		return NULL;
	return container_of(current_pci_master, PCIDevice, bus_master_as);
}

static uint32_t express_register(PCIDevice *function, unsigned int offset)
{
	if (pci_is_vf(function))
		function = pcie_sriov_get_pf(function);
	return function->exp.exp_cap ?
	       pci_get_long(function->config + function->exp.exp_cap + offset) : 0;
}

static unsigned int payload_of(PCIDevice *function)
{
	return LEAST_PAYLOAD << extract32(express_register(function, PCI_EXP_DEVCTL), 5, 3);
}

static unsigned int read_request_of(PCIDevice *function)
{
	return LEAST_PAYLOAD << extract32(express_register(function, PCI_EXP_DEVCTL), 12, 3);
}

static bool takes_long_tags(PCIDevice *function)
{
	return express_register(function, PCI_EXP_DEVCAP2) & LONG_TAGS_COMPLETER;
}

static PCIDevice *port_above(PCIDevice *function)
{
	return pci_bridge_get_device(pci_get_bus(function));
}

struct ntb_leg ntb_leg_of(PCIDevice *function, bool is_completer)
{
	struct ntb_leg leg = { UINT16_MAX, 0, !is_completer || takes_long_tags(function) };
	PCIDevice *at;

	for (at = function; at; at = port_above(at)) {
		leg.top_payload = payload_of(at);
		leg.smallest_payload = MIN(leg.smallest_payload, leg.top_payload);
		if (at != function && !port_above(at))
			leg.takes_long_tags &= takes_long_tags(at);
	}
	return leg;
}

/* Both ends send packets as large as they may. A completion that lacks a tag's top bits is lost. */
enum ntb_error ntb_judge_dma(struct ntb_link *link, PCIDevice *requester, uint64_t size,
			     bool is_write)
{
	struct ntb_leg legs[] = {
		ntb_leg_of(requester, false), ntb_leg_of(link->pci, true), ntb_far(link)->leg
	};
	bool long_tags = !is_write &&
			 express_register(requester, PCI_EXP_DEVCTL2) & LONG_TAGS_ENABLED;
	unsigned int packet = is_write ? payload_of(requester) :
				MIN(read_request_of(requester), ntb_far(link)->leg.top_payload);

	for (unsigned int i = 0; i < ARRAY_SIZE(legs); i++) {
		if (MIN(size, packet) > legs[i].smallest_payload)
			return NTB_MALFORMED_PACKET;
		if (long_tags && !legs[i].takes_long_tags)
			return NTB_COMPLETION_TIMEOUT;
	}
	return NTB_NO_ERROR;
}

static void log_error(struct ntb_link *link, enum ntb_error error, PCIDevice *requester,
		      unsigned int target, uint64_t offset)
{
	static const char * const names[] = {
		[NTB_UNSUPPORTED_REQUEST] = "Unsupported Request",
		[NTB_COMPLETION_TIMEOUT] = "Completion Timeout",
		[NTB_MALFORMED_PACKET] = "Malformed TLP",
	};
	static int64_t quiet_until;
	int64_t now = qemu_clock_get_ms(QEMU_CLOCK_REALTIME);

	if (now < quiet_until)
		return;
	quiet_until = now + 100;
	info_report("%s: %s by %s at %#" PRIx64 " of target %u", DEVICE(link->pci)->id,
		    names[error], requester ? requester->name : "a CPU", offset, target);
}

void ntb_link_report(struct ntb_link *link, enum ntb_error error, MemTxAttrs attrs,
		     unsigned int target, uint64_t offset)
{
	PCIDevice *requester = ntb_requester(attrs), *top = link->pci;

	link->stats->errors[error]++;
	log_error(link, error, requester, target, offset);
	while (port_above(top))
		top = port_above(top);

	if (error == NTB_MALFORMED_PACKET) {
		pcie_error_raise(link->pci, PCI_ERR_UNC_MALF_TLP, false);
	} else if (error == NTB_COMPLETION_TIMEOUT) {
		pcie_error_raise(requester ?: top, PCI_ERR_UNC_COMP_TIME, false);
	} else {
		pcie_error_raise(link->pci, PCI_ERR_UNC_UNSUP, true);
		if (!requester && top != link->pci)
			pci_word_test_and_set_mask(top->config + PCI_SEC_STATUS,
						   PCI_STATUS_REC_MASTER_ABORT);
	}
}
