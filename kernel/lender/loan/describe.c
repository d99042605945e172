// SPDX-License-Identifier: GPL-2.0
/* Telling a borrower what it has been granted. */
#include <linux/bitfield.h>

#include "loan/life.h"

static void send(struct lender_loan *loan, u8 type, const void *body, size_t size)
{
	ntb_map_send(loan->core.peer, WIRE_SERVICE_BORROWER, type, body, size);
}

/*
 * The borrower tests its path to the BARs by reading a register. The only one
 * that is known to have no side effects, and never to be all-ones, is the vector
 * control word of an MSI-X entry.
 */
static int choose_probe(struct lender_function *function, struct wire_function *body)
{
	struct pci_dev *pdev = function->pdev;
	u32 table, bar, offset, value;
	void __iomem *control;

	body->probe_bar = WIRE_NO_PROBE;
	if (!pdev->msix_cap)
		return 0;

	pci_read_config_dword(pdev, pdev->msix_cap + PCI_MSIX_TABLE, &table);
	bar = FIELD_GET(PCI_MSIX_TABLE_BIR, table);
	offset = (table & PCI_MSIX_TABLE_OFFSET) + PCI_MSIX_ENTRY_VECTOR_CTRL;
	if (bar >= PCI_STD_NUM_BARS || offset >= function->filter.setup.bars[bar].size)
		return 0;

	control = pci_iomap_range(pdev, bar, offset, sizeof(value));
	if (!control)
		return -ENOMEM;
	value = ioread32(control);
	pci_iounmap(pdev, control);

	/* Some devices do not decode their table until a driver has set them up. */
	if (!PCI_POSSIBLE_ERROR(value)) {
		body->probe_bar = bar;
		body->probe_offset = cpu_to_le32(offset);
	}
	return 0;
}

static int describe_function(struct lender_loan *loan, struct lender_function *function)
{
	struct wire_function body = {
		.loan = cpu_to_le64(loan->core.id),
		.devfn = function->pdev->devfn,
		.entry = ntb_map_entry_of(loan->core.peer, function->pdev),
		.unmask_signal = cpu_to_le16(function->unmask_signal.peer ?
					     function->unmask_signal.number : WIRE_NO_SIGNAL),
	};
	int i, err;

	for (i = 0; i < WIRE_BARS; i++) {
		const struct filter_bar *bar = &function->filter.setup.bars[i];
		/* The ROM's copy begins with its slot. */
		size_t in_slot = i == WIRE_ROM ? 0 : offset_in_page(bar->bus_addr);

		if (!bar->size)
			continue;
		body.bars[i].bus_addr = cpu_to_le64(bar->bus_addr);
		body.bars[i].size = cpu_to_le64(bar->size);
		body.bars[i].window_offset = cpu_to_le64(function->slots[i].window_offset +
							 in_slot);
	}

	err = choose_probe(function, &body);
	if (!err)
		send(loan, WIRE_FUNCTION, &body, sizeof(body));
	return err;
}

static u16 dword_flags(const struct filter_rule *rule)
{
	if (!rule->live)
		return 0;
	return WIRE_DWORD_LIVE | (filter_low_is_constant(rule) ? WIRE_DWORD_LOW_CONSTANT : 0);
}

static void describe_config(struct lender_loan *loan, struct lender_function *function)
{
	struct wire_config body = {
		.loan = cpu_to_le64(loan->core.id),
		.devfn = function->pdev->devfn,
	};
	unsigned int i;

	for (i = 0; i < WIRE_CONFIG_DWORDS; i++) {
		const struct filter_rule *rule = &function->filter.rules[i];

		if (!rule->initial && !rule->soft && !rule->live)
			continue;
		body.dwords[body.count++] = (struct wire_dword) {
			.index = cpu_to_le16(i),
			.flags = cpu_to_le16(dword_flags(rule)),
			.value = cpu_to_le32(rule->initial),
			.writable = cpu_to_le32(rule->soft),
		};
		if (body.count == WIRE_CONFIG_BATCH) {
			send(loan, WIRE_CONFIG, &body, sizeof(body));
			body.count = 0;
		}
	}
	if (body.count)
		send(loan, WIRE_CONFIG, &body, sizeof(body));
}

/* These messages arrive before the reply to the borrower's request. */
int lender_describe(struct lender_loan *loan)
{
	struct wire_grant grant = {
		.loan = cpu_to_le64(loan->core.id),
		.msi_device_addr = cpu_to_le64(loan->msi_device_addr),
		.functions = loan->offer->function_count,
		.flags = (loan->fixed ? WIRE_GRANT_FIXED : 0) |
			 (loan->offer->no_reset ? WIRE_GRANT_NO_RESET : 0),
		.address_bits = loan->domain ? fls64(loan->domain->geometry.aperture_end) : 64,
		.path = loan->path,
		.window_device_addr =
			cpu_to_le64(loan->fixed ? loan->core.peer->aperture_bus_addr : 0),
	};
	struct lender_function *function;
	unsigned int i;
	int err;

	send(loan, WIRE_GRANT, &grant, sizeof(grant));
	for_each_function(function, loan->offer) {
		err = describe_function(loan, function);
		if (err)
			return err;
		describe_config(loan, function);
	}

	for (i = 0; i < loan->hole_count; i++) {
		struct wire_hole hole = {
			.loan = cpu_to_le64(loan->core.id),
			.device_addr = cpu_to_le64(loan->holes[i].span.device_addr),
			.size = cpu_to_le64(loan->holes[i].span.size),
			.flags = loan->holes[i].soft ? WIRE_HOLE_SOFT : 0,
		};

		send(loan, WIRE_HOLE, &hole, sizeof(hole));
	}
	return 0;
}
