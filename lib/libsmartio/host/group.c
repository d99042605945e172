// SPDX-License-Identifier: LGPL-2.1-or-later
/* Moving an IOMMU group between its own drivers and the lender's. */
#include <linux/pci_regs.h>
#include <stdlib.h>
#include <string.h>

#include "host/group.h"
#include "host/pci.h"
#include "host/resize.h"

static struct function *append(struct group *group, const char *address)
{
	struct function *all = reallocarray(group->functions, group->count + 1, sizeof(*all));
	struct function *function;

	if (!all)
		return NULL;
	group->functions = all;
	function = &all[group->count++];
	*function = (struct function){};
	sio_copy(function->address, sizeof(function->address), address);
	return function;
}

static bool is_bridge(const char *address)
{
	char config[PCI_HEADER_TYPE + 3];

	sio_read(config, sizeof(config), PCI_DEVICES "/%s/config", address);
	return (config[PCI_HEADER_TYPE] & PCI_HEADER_TYPE_MASK) == PCI_HEADER_TYPE_BRIDGE ||
	       (config[PCI_HEADER_TYPE] & PCI_HEADER_TYPE_MASK) == PCI_HEADER_TYPE_CARDBUS;
}

static int add_from_sysfs(struct smartio_ctx *ctx, const char *address, struct group *group)
{
	struct function *function = append(group, address);
	bool marked;

	if (!function)
		return sio_no_memory(ctx);
	sio_driver_of(address, function->driver);
	sio_read(function->override, DRIVER_SIZE, PCI_DEVICES "/%s/driver_override", address);

	/* A killed process may have stopped at any step between two drivers. */
	marked = !strcmp(function->override, LENDER_DRIVER);
	if (!strcmp(function->driver, LENDER_DRIVER) || (marked && !*function->driver))
		sio_copy(function->driver, DRIVER_SIZE, ANY_DRIVER);
	if (marked || !strcmp(function->override, "(null)"))
		function->override[0] = '\0';
	return 0;
}

/* The group as it is now, bridges aside, with the named function first. */
int sio_group_from_sysfs(struct smartio_ctx *ctx, const char *address, struct group *group)
{
	char sibling[SMARTIO_ADDRESS_SIZE];
	glob_t members;
	int err;

	if (sio_glob(&members, PCI_DEVICES "/%s/iommu_group/devices/*", address))
		return sio_no_memory(ctx);
	err = add_from_sysfs(ctx, address, group);
	for (size_t i = 0; !err && i < members.gl_pathc; i++)
		if (sio_scan_address(basename(members.gl_pathv[i]), sibling) &&
		    strcmp(sibling, address) != 0 && !is_bridge(sibling))
			err = add_from_sysfs(ctx, sibling, group);
	globfree(&members);
	return err;
}

/* Adds the rest of the card, if the group cannot be reset without that. */
int sio_group_add_card(struct smartio_ctx *ctx, struct group *group)
{
	char named[SMARTIO_ADDRESS_SIZE], other[SMARTIO_ADDRESS_SIZE];
	bool has_resets = true;

	sio_copy(named, sizeof(named), group->functions[0].address);
	for (size_t i = 0; i < group->count; i++)
		has_resets &= sio_pci_resets_alone(group->functions[i].address);
	if (has_resets || !sio_pci_resets_as_card(named))
		return 0;

	sio_copy(other, sizeof(other), named);
	for (int number = 0; number < 8; number++) {
		other[strlen(other) - 1] = (char)('0' + number);
		if (!strcmp(other, named) || !sio_exists(PCI_DEVICES "/%s", other) ||
		    sio_pci_same_group(named, other))
			continue;
		if (add_from_sysfs(ctx, other, group))
			return -ENOMEM;
		group->functions[group->count - 1].of_card = true;
	}
	return 0;
}

bool sio_group_is_card(const struct group *group)
{
	return group->count && group->functions[group->count - 1].of_card;
}

/*
 * The group and, with @card, what must be reset with it. A function that shares its group with
 * an NTB goes alone, if at all.
 */
int sio_group_to_lend(struct smartio_ctx *ctx, const char *address, bool card, struct group *group)
{
	int err = sio_group_from_sysfs(ctx, address, group);

	for (size_t i = 1; !err && i < group->count; i++)
		if (sio_is_ntb(group->functions[i].address))
			group->count = 1;
	return err || !card ? err : sio_group_add_card(ctx, group);
}

static int add_from_offer(struct smartio_ctx *ctx, const struct smartio_offer *offer,
			  struct group *group)
{
	struct function *function = append(group, smartio_offer_get_address(offer));

	if (!function)
		return sio_no_memory(ctx);
	sio_copy(function->driver, DRIVER_SIZE, smartio_offer_get_former_driver(offer));
	sio_copy(function->override, DRIVER_SIZE, sio_offer_former_override(offer));
	sio_copy(function->serial, SERIAL_SIZE, smartio_offer_get_serial(offer));
	function->stays_reserved = smartio_offer_get_reserved_for(offer) &&
				   !smartio_offer_get_erase(offer);
	return 0;
}

/* The group as it was before it was offered. It is empty if there is no offer. */
int sio_group_from_offer(struct smartio_ctx *ctx, const char *address, struct group *group)
{
	const struct smartio_offer *named;
	struct smartio_list *offers;
	int err = smartio_list_offers(ctx, &offers);

	if (err)
		return err;
	named = sio_find_offer(offers, address);
	sio_for_each_offer(offer, offers)
		if (named && !err &&
		    smartio_offer_get_group(offer) == smartio_offer_get_group(named))
			err = add_from_offer(ctx, offer, group);
	smartio_list_free(offers);
	return err;
}

/* Another function of its card may have an offer of its own. */
int sio_group_drop_offered(struct smartio_ctx *ctx, struct group *group)
{
	struct smartio_list *offers;
	int err = smartio_list_offers(ctx, &offers);
	size_t kept = 0;

	if (err)
		return err;
	for (size_t i = 0; i < group->count; i++)
		if (!sio_find_offer(offers, group->functions[i].address))
			group->functions[kept++] = group->functions[i];
	group->count = kept;
	smartio_list_free(offers);
	return 0;
}

/* Of a group without an offer, keeps the functions that were left on their way to one. */
void sio_group_keep_abandoned(struct group *group)
{
	char override[DRIVER_SIZE];
	size_t kept = 0;

	for (size_t i = 0; i < group->count; i++) {
		const struct function *function = &group->functions[i];

		sio_read(override, sizeof(override), PCI_DEVICES "/%s/driver_override",
			 function->address);
		if (!strcmp(function->driver, ANY_DRIVER) || !strcmp(override, LENDER_DRIVER))
			group->functions[kept++] = *function;
	}
	group->count = kept;
}

/* No driver may bind until all are gone, since a group's DMA has one owner. */
static int unbind_all(struct smartio_ctx *ctx, const struct group *group, bool to_lender)
{
	int ret = 0;

	for (size_t i = 0; i < group->count; i++) {
		const struct function *function = &group->functions[i];
		int err = sio_driver_release(ctx, function->address,
					     to_lender ? LENDER_DRIVER : function->driver);

		if (err)
			ret = err;
	}
	return ret;
}

/* These two take a group. After a failure, the caller gives it back. */
int sio_group_unbind(struct smartio_ctx *ctx, const struct group *group)
{
	return unbind_all(ctx, group, true);
}

int sio_group_bind(struct smartio_ctx *ctx, const struct group *group)
{
	int err = 0;

	for (size_t i = 0; !err && i < group->count; i++)
		err = sio_driver_bind(ctx, group->functions[i].address, LENDER_DRIVER);
	return err;
}

static int restore(struct smartio_ctx *ctx, const struct function *function)
{
	bool any = !strcmp(function->driver, ANY_DRIVER);
	int err = 0;

	if (*function->driver && !any)
		err = sio_driver_bind(ctx, function->address, function->driver);
	sio_write(function->override, PCI_DEVICES "/%s/driver_override", function->address);
	return any ? sio_driver_probe(ctx, function->address) : err;
}

/* One function's failure does not keep the others from their drivers. */
int sio_group_give_back(struct smartio_ctx *ctx, const struct group *group)
{
	int ret = unbind_all(ctx, group, false);

	for (size_t i = 0; i < group->count; i++) {
		int err = sio_resize_bars(ctx, group->functions[i].address, NULL);

		if (err)
			ret = err;
	}
	for (size_t i = 0; i < group->count; i++) {
		int err = restore(ctx, &group->functions[i]);

		if (err)
			ret = err;
	}
	return ret;
}
