// SPDX-License-Identifier: GPL-2.0
/*
 * What a borrower cannot set in a function's real config space: its addresses, its isolation,
 * and what it sends along the path. A reset clears these, whoever causes it. They are kept as a
 * list, because pci_restore_state() sleeps and would undo the driver's own settings too.
 */
#include <linux/bitfield.h>

#include "config/config.h"

static u32 read_register(struct lender_function *function, unsigned int offset, unsigned int size)
{
	return function->filter.hw_read(&function->filter, offset, size);
}

/* Keep the bits in @held as they are now, and those in @forced as in @value. */
static void keep(struct lender_function *function, unsigned int offset, unsigned int size,
		 u32 held, u32 forced, u32 value)
{
	function->settings[function->setting_count++] = (struct lender_setting) {
		.offset = offset,
		.size = size,
		.mask = held | forced,
		.value = (read_register(function, offset, size) & held & ~forced) | value,
	};
}

/* A BAR takes an address only once it has its size. */
static void keep_bars(struct lender_function *function)
{
	u16 cap = pci_find_ext_capability(function->pdev, PCI_EXT_CAP_ID_REBAR);
	unsigned int count = 0, i;

	if (cap)
		count = FIELD_GET(PCI_REBAR_CTRL_NBAR_MASK,
				  read_register(function, cap + PCI_REBAR_CTRL, 4));
	for (i = 0; i < min(count, PCI_STD_NUM_BARS); i++)
		keep(function, cap + PCI_REBAR_CTRL + 8 * i, 4, PCI_REBAR_CTRL_BAR_SIZE, 0, 0);
	for (i = 0; i < PCI_STD_NUM_BARS; i++)
		keep(function, PCI_BASE_ADDRESS_0 + 4 * i, 4, U32_MAX, 0, 0);
	keep(function, PCI_ROM_ADDRESS, 4, U32_MAX, 0, 0);
}

static void keep_express(struct lender_function *function, const struct wire_path *path)
{
	struct pci_dev *pdev = function->pdev;
	u16 value, forced = ntb_map_path_control(path, &value);

	if (pdev->is_virtfn)
		value &= ~PCI_EXP_DEVCTL_PAYLOAD;
	keep(function, pdev->pcie_cap + PCI_EXP_DEVCTL, 2,
	     U16_MAX & ~(PCI_EXP_DEVCTL_READRQ | PCI_EXP_DEVCTL_RELAX_EN | PCI_EXP_DEVCTL_BCR_FLR),
	     forced, value);
	if (pci_pcie_type(pdev) != PCI_EXP_TYPE_RC_END)
		keep(function, pdev->pcie_cap + PCI_EXP_LNKCTL, 2, U16_MAX, 0, 0);
	if ((pdev->pcie_flags_reg & PCI_EXP_FLAGS_VERS) >= 2)
		keep(function, pdev->pcie_cap + PCI_EXP_DEVCTL2, 2, PCI_EXP_DEVCTL2_LTR_EN,
		     ntb_map_path_control2(path), 0);
}

/* The function is in its clean state. */
void lender_settings_choose(struct lender_function *function, const struct wire_path *path)
{
	struct pci_dev *pdev = function->pdev;
	u16 ats = pci_find_ext_capability(pdev, PCI_EXT_CAP_ID_ATS);

	function->setting_count = 0;
	if (!pdev->is_virtfn)
		keep_bars(function);
	if (pci_is_pcie(pdev))
		keep_express(function, path);
	if (pdev->acs_cap)
		keep(function, pdev->acs_cap + PCI_ACS_CTRL, 2, U16_MAX, 0, 0);

	/*
	 * Not by pci_disable_ats(), which is the IOMMU driver's to call. That goes on sending
	 * invalidations, which a function must answer even with ATS off.
	 */
	if (ats)
		keep(function, ats + PCI_ATS_CTRL, 2, 0, PCI_ATS_CTRL_ENABLE, 0);
	keep(function, PCI_COMMAND, 2, U16_MAX & ~(PCI_COMMAND_MASTER | PCI_COMMAND_INTX_DISABLE),
	     0, 0);
}

/* Works in any context. */
void lender_settings_apply(struct lender_function *function)
{
	const struct lender_setting *setting = function->settings;
	u32 now;

	for (; setting < function->settings + function->setting_count; setting++) {
		now = read_register(function, setting->offset, setting->size);
		if ((now & setting->mask) != setting->value)
			function->filter.hw_write(&function->filter, setting->offset, setting->size,
						  (now & ~setting->mask) | setting->value);
	}
}

/* For a loan that was never granted, and so is not followed by a reset. */
void lender_settings_release(struct lender_function *function)
{
	pci_load_saved_state(function->pdev, function->clean_state);
	pci_restore_state(function->pdev);
}

/* Whether its payload size is that of a function which stays with this host. */
static bool follows_another(struct lender_offer *offer, struct pci_dev *pdev)
{
	return pdev->is_virtfn ||
	       (pci_ari_enabled(pdev->bus) && !lender_function_by_devfn(offer, 0));
}

int lender_settings_check(struct lender_loan *loan, struct smartio_error *error)
{
	unsigned int sent, taken = 128 << loan->path.payload;
	struct lender_function *function;

	for_each_function(function, loan->offer) {
		if (!follows_another(loan->offer, function->pdev))
			continue;
		sent = pcie_get_mps(pci_physfn(function->pdev));
		if (sent > taken)
			return smartio_fail(error, -EOPNOTSUPP, PAYLOAD_TOO_LARGE,
					    pci_name(function->pdev), sent, taken);
	}
	return 0;
}

/*
 * A driver may turn ATS on again through a BAR, and the IOMMU lets translated requests pass.
 * So have the port above stop them, if no device of this host's is below it too.
 */
void lender_block_translated(struct lender_offer *offer, bool block)
{
	struct pci_dev *port = offer->functions[0]->pdev->bus->self;
	u16 control;

	lockdep_assert_held(&lender_lock);
	if (!offer->alone_on_bus || !port || !port->acs_cap || block == offer->blocks_translated)
		return;
	pci_read_config_word(port, port->acs_cap + PCI_ACS_CTRL, &control);
	if (block && control & PCI_ACS_TB)
		return;
	pci_write_config_word(port, port->acs_cap + PCI_ACS_CTRL,
			      block ? control | PCI_ACS_TB : control & ~PCI_ACS_TB);
	offer->blocks_translated = block;
}
