// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A function with the config space and the BARs of a real card, as lspci has dumped them. The dump
 * is its state after a reset. Its BARs are plain memory, so a real driver gets only as far as the
 * first register that must answer. A test driver has the engine for what comes after that.
 */
#include "qemu/osdep.h"
#include "qapi/error.h"
#include "qemu/madvise.h"
#include "qemu/main-loop.h"
#include "qemu/range.h"
#include "qemu/units.h"
#include "hw/pci/msi.h"
#include "hw/pci/msix.h"
#include "hw/qdev-properties.h"
#include "described-dump.h"
#include "described-engine.h"

#define TYPE_DESCRIBED_CARD	"described-card"

#define ROM_DATA		0x20
#define ROM_TYPE_EFI		3
#define VPD_STRING		0x82
#define VPD_END			0x78

struct card {
	PCIDevice pci;
	char *dump_name;
	uint8_t function;
	struct dump dump;
	unsigned int vpd;		/* offsets of capabilities, or zero */
	unsigned int rebar;

	MemoryRegion bars[PCI_NUM_REGIONS];
	MemoryRegion memory[PCI_NUM_REGIONS];
	MemoryRegion engine;
	uint64_t registers[ENGINE_SIZE / 8];
	QEMUBH *work;
};

DECLARE_INSTANCE_CHECKER(struct card, CARD, TYPE_DESCRIBED_CARD)

static void engine_work(void *opaque)
{
	struct card *card = opaque;
	uint64_t *registers = card->registers;
	uint64_t count = MIN(registers[ENGINE_COPY / 8], ENGINE_COPY_MAX);
	uint8_t bytes[ENGINE_COPY_MAX] = {};

	if (registers[ENGINE_RESET / 8] == ENGINE_KEY) {
		pci_device_reset(&card->pci);
		return;
	}
	if (!count)
		return;
	pci_dma_read(&card->pci, registers[ENGINE_SOURCE / 8], bytes, count);
	pci_dma_write(&card->pci, registers[ENGINE_DESTINATION / 8], bytes, count);
	registers[ENGINE_COPY / 8] = 0;
}

static uint64_t engine_read(void *opaque, hwaddr offset, unsigned int size)
{
	return CARD(opaque)->registers[offset / 8];
}

static void engine_write(void *opaque, hwaddr offset, uint64_t value, unsigned int size)
{
	struct card *card = opaque;

	card->registers[offset / 8] = value;
	if (offset == ENGINE_COPY || offset == ENGINE_RESET)
		qemu_bh_schedule(card->work);
	if (offset != ENGINE_INTERRUPT || value != ENGINE_KEY)
		return;
	if (msix_enabled(&card->pci))
		msix_notify(&card->pci, 0);
	else if (msi_enabled(&card->pci))
		msi_notify(&card->pci, 0);
}

static const MemoryRegionOps engine_ops = {
	.read = engine_read,
	.write = engine_write,
	.endianness = DEVICE_LITTLE_ENDIAN,
	.valid = { .min_access_size = 1, .max_access_size = 8 },
	.impl = { .min_access_size = 1, .max_access_size = 8 },
};

static unsigned int rebar_count(struct card *card)
{
	uint32_t control = pci_get_long(card->dump.config + card->rebar + PCI_REBAR_CTRL);

	return card->rebar ? MIN((control & PCI_REBAR_CTRL_NBAR_MASK) >> 5, PCI_ROM_SLOT) : 0;
}

static uint64_t largest_size(struct card *card, unsigned int bar)
{
	for (unsigned int i = 0; i < rebar_count(card); i++) {
		uint8_t *entry = card->dump.config + card->rebar + 8 * i;

		if ((pci_get_long(entry + PCI_REBAR_CTRL) & PCI_REBAR_CTRL_BAR_IDX) == bar)
			return pow2floor(pci_get_long(entry + PCI_REBAR_CAP) >> 4) * MiB;
	}
	return card->dump.sizes[bar];
}

/* Only 64-bit BARs are resizable here. */
static void follow_rebar(struct card *card)
{
	PCIDevice *pci = &card->pci;

	for (unsigned int i = 0; i < rebar_count(card); i++) {
		uint32_t control = pci_get_long(pci->config + card->rebar + 8 * i + PCI_REBAR_CTRL);
		unsigned int bar = control & PCI_REBAR_CTRL_BAR_IDX;
		uint64_t size = MiB << ((control & PCI_REBAR_CTRL_BAR_SIZE) >> 8);
		uint8_t *address = pci->config + PCI_BASE_ADDRESS_0 + 4 * bar;

		if (bar >= PCI_ROM_SLOT - 1 || size == pci->io_regions[bar].size)
			continue;
		pci->io_regions[bar].size = size;
		memory_region_set_size(&card->bars[bar], size);
		pci_set_quad(pci->wmask + PCI_BASE_ADDRESS_0 + 4 * bar, -size);
		pci_set_quad(address, pci_get_quad(address) & (-size | 0xf));
	}
}

/* The VPD is the product's name, and cannot be written. */
static void transfer_vpd(struct card *card)
{
	uint8_t *cap = card->pci.config + card->vpd, vpd[sizeof(card->dump.product) + 4] = {};
	unsigned int address = pci_get_word(cap + PCI_VPD_ADDR), length = strlen(card->dump.product);

	vpd[0] = VPD_STRING;
	vpd[1] = length;
	memcpy(vpd + 3, card->dump.product, length);
	vpd[3 + length] = VPD_END;
	for (unsigned int i = 0; i < 4 && !(address & PCI_VPD_ADDR_F); i++)
		cap[PCI_VPD_DATA + i] = address + i < sizeof(vpd) ? vpd[address + i] : 0;
	pci_set_word(cap + PCI_VPD_ADDR, address ^ PCI_VPD_ADDR_F);
}

static void card_config_write(PCIDevice *pci, uint32_t where, uint32_t value, int size)
{
	struct card *card = CARD(pci);

	pci_default_write_config(pci, where, value, size);
	follow_rebar(card);
	if (card->vpd && range_covers_byte(where, size, card->vpd + PCI_VPD_ADDR + 1))
		transfer_vpd(card);
	if (pci->exp.exp_cap)
		pcie_cap_flr_write_config(pci, where, value, size);
}

static void card_reset(Object *object, ResetType type)
{
	struct card *card = CARD(object);
	PCIDevice *pci = &card->pci;

	memset(card->registers, 0, sizeof(card->registers));
	for (int i = PCI_CONFIG_HEADER_SIZE; i < PCIE_CONFIG_SPACE_SIZE; i++)
		pci->config[i] ^= (pci->config[i] ^ card->dump.config[i]) & pci->wmask[i];
	follow_rebar(card);
}

/* An image that firmware passes over, and Linux accepts. */
static void fill_rom(struct card *card, uint8_t *rom)
{
	stw_le_p(rom, 0xaa55);
	stw_le_p(rom + 0x18, ROM_DATA);
	memcpy(rom + ROM_DATA, "PCIR", 4);
	memcpy(rom + ROM_DATA + 4, card->dump.config, 4);
	stw_le_p(rom + ROM_DATA + 0x10, 1);
	rom[ROM_DATA + 0x14] = ROM_TYPE_EFI;
	rom[ROM_DATA + 0x15] = 0x80;
}

static bool add_bar(struct card *card, unsigned int bar, Error **errp)
{
	g_autofree char *name = g_strdup_printf("card-bar%u", bar);
	uint8_t type = bar == PCI_ROM_SLOT ? 0 : card->dump.config[PCI_BASE_ADDRESS_0 + 4 * bar];
	Object *owner = OBJECT(card);

	memory_region_init(&card->bars[bar], owner, name, card->dump.sizes[bar]);
	if (type & PCI_BASE_ADDRESS_SPACE_IO) {
		pci_register_bar(&card->pci, bar, PCI_BASE_ADDRESS_SPACE_IO, &card->bars[bar]);
		return true;
	}

	if (!memory_region_init_ram_flags_nomigrate(&card->memory[bar], owner, name,
						    largest_size(card, bar), RAM_NORESERVE, errp))
		return false;
	qemu_madvise(memory_region_get_ram_ptr(&card->memory[bar]), largest_size(card, bar),
		     QEMU_MADV_NOHUGEPAGE);
	memory_region_add_subregion_overlap(&card->bars[bar], 0, &card->memory[bar], -1);
	if (bar == PCI_ROM_SLOT)
		fill_rom(card, memory_region_get_ram_ptr(&card->memory[bar]));
	else if (!card->engine.container)
		memory_region_add_subregion(&card->bars[bar], ENGINE_OFFSET, &card->engine);
	pci_register_bar(&card->pci, bar, type & 0xf, &card->bars[bar]);
	return true;
}

static bool add_msi(struct card *card, Error **errp)
{
	unsigned int cap = dump_find_cap(&card->dump, PCI_CAP_ID_MSI);
	uint16_t flags = pci_get_word(card->dump.config + cap + PCI_MSI_FLAGS);

	return !cap || !msi_init(&card->pci, cap, 1 << ((flags & PCI_MSI_FLAGS_QMASK) >> 1),
				 flags & PCI_MSI_FLAGS_64BIT, flags & PCI_MSI_FLAGS_MASKBIT, errp);
}

static bool add_msix(struct card *card, Error **errp)
{
	unsigned int cap = dump_find_cap(&card->dump, PCI_CAP_ID_MSIX);
	const uint8_t *config = card->dump.config + cap;
	uint32_t table = pci_get_long(config + PCI_MSIX_TABLE), bar = table & PCI_MSIX_TABLE_BIR;
	uint32_t pending = pci_get_long(config + PCI_MSIX_PBA);
	uint32_t pending_bar = pending & PCI_MSIX_PBA_BIR;

	if (!cap)
		return true;
	if (MAX(bar, pending_bar) >= PCI_ROM_SLOT || !card->dump.sizes[bar] ||
	    !card->dump.sizes[pending_bar]) {
		error_setg(errp, "the dump has no size for the BAR of MSI-X; use lspci -vvxxxx");
		return false;
	}
	if (msix_init(&card->pci, (pci_get_word(config + PCI_MSIX_FLAGS) & PCI_MSIX_FLAGS_QSIZE) + 1,
		      &card->bars[bar], bar, table - bar, &card->bars[pending_bar], pending_bar,
		      pending - pending_bar, cap, errp))
		return false;
	msix_vector_use(&card->pci, 0);
	return true;
}

static void open_word(struct card *card, unsigned int cap, unsigned int offset, uint16_t bits)
{
	if (cap && cap + offset < PCIE_CONFIG_SPACE_SIZE)
		pci_set_word(card->pci.wmask + cap + offset, bits);
}

/* All else outside the header is read-only. */
static void open_controls(struct card *card)
{
	const struct dump *dump = &card->dump;
	unsigned int express = card->pci.exp.exp_cap;
	unsigned int acs = dump_find_ext_cap(dump, PCI_EXT_CAP_ID_ACS);
	bool has_flr = pci_get_long(dump->config + express + PCI_EXP_DEVCAP) & PCI_EXP_DEVCAP_FLR;

	open_word(card, express, PCI_EXP_DEVCTL, has_flr ? 0xffff : 0x7fff);
	open_word(card, express, PCI_EXP_LNKCTL, 0x01cb);
	open_word(card, express, PCI_EXP_DEVCTL2, 0x145f);
	open_word(card, dump_find_cap(dump, PCI_CAP_ID_PM), PCI_PM_CTRL, PCI_PM_CTRL_STATE_MASK);
	open_word(card, card->vpd, PCI_VPD_ADDR, 0xffff);
	open_word(card, dump_find_ext_cap(dump, PCI_EXT_CAP_ID_ATS), PCI_ATS_CTRL, 0x801f);
	open_word(card, acs, PCI_ACS_CTRL, dump->config[MIN(acs + PCI_ACS_CAP, 0xfff)]);
	for (unsigned int i = 0; i < rebar_count(card); i++)
		open_word(card, card->rebar, 8 * i + PCI_REBAR_CTRL, PCI_REBAR_CTRL_BAR_SIZE);
}

static void card_realize(PCIDevice *pci, Error **errp)
{
	struct card *card = CARD(pci);
	uint8_t header_type = pci->config[PCI_HEADER_TYPE];

	if (!dump_read(&card->dump, card->dump_name, card->function, errp))
		return;
	card->vpd = dump_find_cap(&card->dump, PCI_CAP_ID_VPD);
	card->rebar = dump_find_ext_cap(&card->dump, PCI_EXT_CAP_ID_REBAR);
	memory_region_init_io(&card->engine, OBJECT(card), &engine_ops, card, "card-engine",
			      ENGINE_SIZE);
	for (unsigned int bar = 0; bar < PCI_NUM_REGIONS; bar++)
		if (card->dump.sizes[bar] && !add_bar(card, bar, errp))
			return;

	memset(pci->wmask + PCI_CONFIG_HEADER_SIZE, 0,
	       PCIE_CONFIG_SPACE_SIZE - PCI_CONFIG_HEADER_SIZE);
	if (!add_msi(card, errp) || !add_msix(card, errp))
		return;
	pci->exp.exp_cap = dump_find_cap(&card->dump, PCI_CAP_ID_EXP);
	open_controls(card);
	memcpy(pci->config, card->dump.config, PCIE_CONFIG_SPACE_SIZE);
	pci->config[PCI_HEADER_TYPE] = header_type;
	card->work = qemu_bh_new(engine_work, card);
}

static const Property card_properties[] = {
	DEFINE_PROP_STRING("dump", struct card, dump_name),
	DEFINE_PROP_UINT8("function", struct card, function, 0),
};

static void card_class_init(ObjectClass *class, void *data)
{
	PCI_DEVICE_CLASS(class)->realize = card_realize;
	PCI_DEVICE_CLASS(class)->config_write = card_config_write;
	RESETTABLE_CLASS(class)->phases.hold = card_reset;
	DEVICE_CLASS(class)->desc = "A function as lspci -vvxxxx describes it";
	DEVICE_CLASS(class)->hotpluggable = false;
	device_class_set_props(DEVICE_CLASS(class), card_properties);
}

static const TypeInfo card_types[] = {
	{
		.name = TYPE_DESCRIBED_CARD,
		.parent = TYPE_PCI_DEVICE,
		.instance_size = sizeof(struct card),
		.class_init = card_class_init,
		.interfaces = (InterfaceInfo[]) { { INTERFACE_PCIE_DEVICE }, {} },
	},
};

DEFINE_TYPES(card_types)
