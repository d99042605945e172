// SPDX-License-Identifier: GPL-2.0
/*
 * A shadow's names. They follow from its lender's name and its address there, so they are
 * the same at each borrow and on each node. Users keep them in files: never change the sums.
 */
#include <linux/crc32.h>

#include "pci/pci.h"

/*
 * Not above 0xffff, as VMD does: the IOMMU drivers truncate the domain to 16 bits, and would
 * take a shadow for a device of domain 0. The count is odd, so that a lender's devices differ.
 */
#define DOMAIN_FIRST	0x1000
#define DOMAIN_COUNT	0xefff
#define DOMAIN_CHOICES	64

static u32 checksum(const char *text)
{
	return ~crc32_le(~0, text, strlen(text));
}

static u64 lender_address(struct borrower_loan *loan, u8 devfn)
{
	return (loan->terms.address & ~0xffULL) | devfn;
}

static const char *origin_of(struct device *dev, char origin[SHADOW_ORIGIN_SIZE])
{
	struct borrower_loan *loan = shadow_function_of(dev)->loan;
	char text[SMARTIO_ADDRESS_SIZE];

	snprintf(origin, SHADOW_ORIGIN_SIZE, "%s/%s", loan->core.name,
		 smartio_address_format(text, lender_address(loan, to_pci_dev(dev)->devfn)));
	return origin;
}

static ssize_t smartio_origin_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	char origin[SHADOW_ORIGIN_SIZE];

	return sysfs_emit(buf, "%s\n", origin_of(dev, origin));
}
static DEVICE_ATTR_RO(smartio_origin);

/* For names that have no room for an address, such as a network interface's. */
static ssize_t smartio_label_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	char origin[SHADOW_ORIGIN_SIZE];

	return sysfs_emit(buf, "%06x\n", checksum(origin_of(dev, origin)) & 0xffffff);
}
static DEVICE_ATTR_RO(smartio_label);

/* They go with the device. */
int shadow_add_names(struct device *dev)
{
	return device_create_file(dev, &dev_attr_smartio_origin) ?:
	       device_create_file(dev, &dev_attr_smartio_label);
}

static bool domain_is_used(int domain_nr)
{
	struct pci_bus *bus = NULL;

	while ((bus = pci_find_next_bus(bus)))
		if (pci_domain_nr(bus) == domain_nr)
			return true;
	return false;
}

/* Under the rescan lock. Return the number of the loan's PCI domain. */
int shadow_claim_domain(struct borrower_loan *loan)
{
	u64 address = lender_address(loan, loan->functions[0].described->devfn);
	u32 seed = checksum(loan->core.name);
	int choice, domain_nr;

	for (choice = 0; choice < DOMAIN_CHOICES; choice++) {
		domain_nr = DOMAIN_FIRST + (seed + address) % DOMAIN_COUNT;
		if (!domain_is_used(domain_nr) &&
		    smartio_bridge_claim_domain(loan->bridge, domain_nr))
			return domain_nr;
		pci_warn(loan->core.peer->ntb, "PCI domain %04x is taken, so a device of %s gets another address than usual\n",
			 domain_nr, loan->core.name);
		seed = crc32_le(seed, loan->core.name, strlen(loan->core.name));
	}
	return -ENOSPC;
}
