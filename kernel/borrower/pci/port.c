// SPDX-License-Identifier: GPL-2.0
/*
 * The host bridge function and the root port above a loan's shadows, which stand for the path.
 * Drivers take their link's speed, AtomicOps and peer-to-peer DMA from what is above them.
 *
 * The port decodes subtractively. A BAR keeps its lender's bus address and has an offset of its
 * own, which the host bridge's windows can express, and a port's two windows cannot.
 */
#include <linux/bitfield.h>

#include "pci/pci.h"

/* The IDs that Red Hat has set aside for generic ones, for which no kernel has quirks. */
#define DEVICE_ID_HOST_BRIDGE	0x0008
#define DEVICE_ID_ROOT_PORT	0x000c

/*
 * pci_p2pdma allows DMA between two host bridges only if it lists both their IDs. This one is on
 * that list, and on no other of the kernel's.
 */
#define ID_FORWARDING		(PCI_VENDOR_ID_INTEL | 0x2020 << 16)

#define EXPRESS			0x40
#define FIXED_BUSES		0x80
#define ACS			PCI_CFG_SPACE_SIZE
#define ACS_ISOLATION		(PCI_ACS_SV | PCI_ACS_TB | PCI_ACS_RR | PCI_ACS_CR | PCI_ACS_UF)

#define HIGH(bits)		((u32)(bits) << 16)

static void set(struct shadow_chip *chip, unsigned int offset, u32 value, u32 writable)
{
	chip->image[offset / 4] = value;
	chip->writable[offset / 4] = writable;
}

static void build_header(struct shadow_chip *chip, u32 id, u32 class, u8 header_type)
{
	set(chip, PCI_VENDOR_ID, id, 0);
	set(chip, PCI_COMMAND, PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER,
	    PCI_COMMAND_MEMORY | PCI_COMMAND_MASTER | PCI_COMMAND_PARITY | PCI_COMMAND_SERR |
	    PCI_COMMAND_INTX_DISABLE);
	set(chip, PCI_CLASS_REVISION, class << 8, 0);
	set(chip, PCI_CACHE_LINE_SIZE, HIGH(header_type), 0xff);
}

static void build_express(struct shadow_chip *port, const struct wire_path *path)
{
	u32 link = path->speed | FIELD_PREP(PCI_EXP_LNKCAP_MLW, path->width);

	set(port, EXPRESS, PCI_CAP_ID_EXP | FIXED_BUSES << 8 |
	    HIGH(2 | FIELD_PREP(PCI_EXP_FLAGS_TYPE, PCI_EXP_TYPE_ROOT_PORT)), 0);
	set(port, EXPRESS + PCI_EXP_DEVCAP, path->payload | PCI_EXP_DEVCAP_RBER, 0);
	set(port, EXPRESS + PCI_EXP_DEVCTL, FIELD_PREP(PCI_EXP_DEVCTL_PAYLOAD, path->payload) |
	    FIELD_PREP(PCI_EXP_DEVCTL_READRQ, path->payload), 0);
	set(port, EXPRESS + PCI_EXP_LNKCAP, link | PCI_EXP_LNKCAP_DLLLARC, 0);
	set(port, EXPRESS + PCI_EXP_LNKCTL, HIGH(link | PCI_EXP_LNKSTA_DLLLA),
	    PCI_EXP_LNKCTL_CCC | PCI_EXP_LNKCTL_ES);
	set(port, EXPRESS + PCI_EXP_DEVCAP2, FIELD_PREP(WIRE_DEVCAP2_ATOMICS, path->atomics) |
	    (path->features & WIRE_PATH_TAGS_10 ? WIRE_DEVCAP2_TAGS_10_COMPLETER : 0), 0);
	set(port, EXPRESS + PCI_EXP_LNKCAP2, GENMASK(path->speed, 1), 0);
	set(port, EXPRESS + PCI_EXP_LNKCTL2, path->speed, 0);
}

static void build_port(struct shadow_chip *port, u8 bus_number, const struct wire_path *path)
{
	build_header(port, PCI_VENDOR_ID_REDHAT | HIGH(DEVICE_ID_ROOT_PORT),
		     PCI_CLASS_BRIDGE_PCI_SUBTRACTIVE, PCI_HEADER_TYPE_BRIDGE);
	port->image[PCI_COMMAND / 4] |= HIGH(PCI_STATUS_CAP_LIST);
	set(port, PCI_PRIMARY_BUS, bus_number << 8 | bus_number << 16, 0);

	/* Each window ends before it begins. */
	set(port, PCI_IO_BASE, 0xf0, 0);
	set(port, PCI_MEMORY_BASE, 0xfff0, 0);
	set(port, PCI_PREF_MEMORY_BASE, 0xfff0, 0);
	set(port, PCI_CAPABILITY_LIST, EXPRESS, 0);
	set(port, PCI_INTERRUPT_LINE, 0,
	    HIGH(PCI_BRIDGE_CTL_PARITY | PCI_BRIDGE_CTL_SERR | PCI_BRIDGE_CTL_BUS_RESET));
	build_express(port, path);

	/* Even pci=assign-busses leaves these numbers alone. */
	set(port, FIXED_BUSES, PCI_CAP_ID_EA, 0);
	set(port, FIXED_BUSES + PCI_EA_FIRST_ENT, bus_number | bus_number << 8, 0);

	/* Or pci_p2pdma would give two functions each other's bus addresses, which lead nowhere. */
	set(port, ACS, PCI_EXT_CAP_ID_ACS | HIGH(1), 0);
	set(port, ACS + PCI_ACS_CAP, ACS_ISOLATION | HIGH(ACS_ISOLATION), 0);
}

/* Routes need an IOMMU on both nodes. A loan that works shows that its lender forwards them. */
void shadow_chips_build(struct shadow_bus *shadow, struct borrower_loan *loan)
{
	bool forwards = !loan->description.fixed && !loan->core.peer->physical;

	raw_spin_lock_init(&shadow->lock);
	shadow->bus_number = smartio_address_bus(loan->terms.address);
	if (shadow->bus_number || !loan_function(loan, 0))
		build_header(&shadow->host, forwards ? ID_FORWARDING :
			     PCI_VENDOR_ID_REDHAT | HIGH(DEVICE_ID_HOST_BRIDGE),
			     PCI_CLASS_BRIDGE_HOST << 8, PCI_HEADER_TYPE_NORMAL);
	if (shadow->bus_number)
		build_port(&shadow->port, shadow->bus_number, &loan->description.path);
}

/* NULL unless one of the two is there. */
struct shadow_chip *shadow_chip_at(struct pci_bus *bus, u8 devfn)
{
	struct shadow_bus *shadow = shadow_bus_of(bus);
	struct shadow_chip *chip = devfn == SHADOW_PORT_DEVFN ? &shadow->port :
				   devfn ? NULL : &shadow->host;

	return pci_is_root_bus(bus) && chip && chip->image[0] ? chip : NULL;
}

/* Return whether a write has ended a reset of the secondary bus. */
bool shadow_chip_access(struct pci_bus *bus, struct shadow_chip *chip, unsigned int index,
			u32 lanes, bool write, u32 *bits)
{
	u32 old;

	if (index >= ARRAY_SIZE(chip->image)) {
		*bits = 0;
		return false;
	}

	guard(raw_spinlock_irqsave)(&shadow_bus_of(bus)->lock);
	old = chip->image[index];
	if (write)
		chip->image[index] ^= (old ^ *bits) & lanes & chip->writable[index];
	*bits = old & lanes;
	return index == PCI_BRIDGE_CONTROL / 4 &&
	       old & ~chip->image[index] & HIGH(PCI_BRIDGE_CTL_BUS_RESET);
}
