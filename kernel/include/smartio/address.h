/* SPDX-License-Identifier: GPL-2.0 */
/* A PCI function's address as one number: domain << 16 | bus << 8 | devfn. */
#ifndef SMARTIO_ADDRESS_H
#define SMARTIO_ADDRESS_H

#include <linux/pci.h>
#include <net/genetlink.h>

#define SMARTIO_ADDRESS_MAX	GENMASK_ULL(47, 0)
#define SMARTIO_DRIVER_SIZE	64
#define SMARTIO_ADDRESS_SIZE	sizeof("ffffffff:ff:1f.7")

static inline u64 smartio_address(u32 domain, u8 bus, u8 devfn)
{
	return (u64)domain << 16 | PCI_DEVID(bus, devfn);
}

static inline u64 smartio_address_of(const struct pci_dev *pdev)
{
	return smartio_address(pci_domain_nr(pdev->bus), pdev->bus->number,
			       pdev->devfn);
}

/* The bus numbers of a shadow device's host bridge have this name. */
#define SMARTIO_SHADOW_RESOURCE	"borrowed"

static inline bool smartio_is_shadow(struct pci_dev *pdev)
{
	struct resource_entry *buses =
		resource_list_first_type(&pci_find_host_bridge(pdev->bus)->windows, IORESOURCE_BUS);

	return buses && buses->res->name && !strcmp(buses->res->name, SMARTIO_SHADOW_RESOURCE);
}

static inline u32 smartio_address_domain(u64 address)
{
	return address >> 16;
}

static inline u8 smartio_address_bus(u64 address)
{
	return address >> 8;
}

static inline u8 smartio_address_devfn(u64 address)
{
	return address;
}

static inline const char *smartio_address_format(char *text, u64 address)
{
	u8 devfn = smartio_address_devfn(address);

	snprintf(text, SMARTIO_ADDRESS_SIZE, "%04x:%02x:%02x.%u",
		 smartio_address_domain(address), smartio_address_bus(address),
		 PCI_SLOT(devfn), PCI_FUNC(devfn));
	return text;
}

static inline int smartio_address_put(struct sk_buff *skb, int type, u64 address)
{
	char text[SMARTIO_ADDRESS_SIZE];

	return nla_put_string(skb, type, smartio_address_format(text, address));
}

static inline int smartio_address_parse(const char *text, u64 *address)
{
	unsigned int domain, bus, slot, function;
	char excess;

	if (sscanf(text, "%8x:%2x:%2x.%1u%c", &domain, &bus, &slot, &function, &excess) != 4 ||
	    slot > 31 || function > 7)
		return -EINVAL;
	*address = smartio_address(domain, bus, PCI_DEVFN(slot, function));
	return 0;
}

/* @attr has passed an NLA_NUL_STRING policy. */
static inline int smartio_address_get(const struct nlattr *attr, u64 *address,
				      struct netlink_ext_ack *extack)
{
	if (!smartio_address_parse(nla_data(attr), address))
		return 0;
	NL_SET_ERR_MSG_ATTR(extack, attr, "not a PCI address of the form 0000:01:00.0");
	return -EINVAL;
}

#endif /* SMARTIO_ADDRESS_H */
