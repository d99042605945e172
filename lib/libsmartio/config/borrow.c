// SPDX-License-Identifier: LGPL-2.1-or-later
/*
 * The [borrow] sections. A section is wanted until it has had its loan or has
 * been refused one. Only then can an available device be told from one that an
 * administrator has returned or reclaimed.
 */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "config/config.h"
#include "lease/lease.h"

/* The kernel rounds a DMA window up by less than this. */
#define WINDOW_SLACK	(2U << 20)

/* Gives the section's driver as the kernel spells it, and whether there is such a one. */
static bool find_driver(const struct smartio_config_section *section, char driver[DRIVER_SIZE])
{
	sio_copy(driver, DRIVER_SIZE, section->values[KEY_DRIVER]);
	if (!*driver || !strcmp(driver, "none") || sio_driver_exists(driver))
		return true;
	for (char *c = driver; *c; c++)
		*c = (char)tolower(*c);
	return sio_driver_exists(driver);
}

int sio_check_borrows(struct run *run)
{
	char driver[DRIVER_SIZE];

	for_each_section(section, run->config, KIND_BORROW) {
		if (find_driver(section, driver))
			continue;
		sio_set_error(run->ctx,
			      "there is no driver or module called %s; check the name, or install it",
			      section->values[KEY_DRIVER]);
		return sio_refuse(run->ctx, section, -ENOENT);
	}
	return 0;
}

static void identify(const struct smartio_device *device, struct identity *identity)
{
	sio_copy(identity->address, sizeof(identity->address), smartio_device_get_address(device));
	sio_format_id(identity->id, smartio_device_get_vendor_id(device),
		      smartio_device_get_device_id(device));
	sio_copy(identity->serial, sizeof(identity->serial), smartio_device_get_serial(device));
}

bool sio_borrows_from(const struct smartio_config_section *section, const char *node)
{
	return node && !strcasecmp(section->values[KEY_FROM], node);
}

/* Whether the section means this device, or would be refused over it. */
bool sio_borrows(const struct smartio_config_section *section, const struct smartio_device *device)
{
	struct smartio_ctx quiet = {};
	struct identity identity;

	identify(device, &identity);
	return sio_borrows_from(section, smartio_device_get_node(device)) &&
	       sio_may_fit(section, &identity) &&
	       (section->values[KEY_ADDRESS] || !sio_check_pins(&quiet, section, &identity));
}

static int choose(struct smartio_ctx *ctx, const struct smartio_config_section *section,
		  const struct smartio_list *devices, const struct smartio_device **found)
{
	struct identity identity;

	sio_for_each_device(device, devices) {
		const char *node = smartio_device_get_node(device);
		int err;

		if (!sio_borrows(section, device))
			continue;
		identify(device, &identity);
		err = sio_check_pins(ctx, section, &identity);
		if (err)
			return sio_fail(ctx, err, "%s/%s", node, ctx->error);
		if (!*found)
			*found = device;
		else if (smartio_device_get_group(*found) != smartio_device_get_group(device) ||
			 strcmp(smartio_device_get_node(*found), node) != 0)
			return sio_fail(ctx, -ENOTUNIQ, "both %s/%s and %s/%s fit; add %s",
					smartio_device_get_node(*found),
					smartio_device_get_address(*found), node, identity.address,
					section->values[KEY_SERIAL] ? "address" :
								      "serial or address");
	}
	return 0;
}

/* A shared drive is never reserved. */
static bool wants_persistence(const struct smartio_config_section *section,
			      const struct smartio_device *device)
{
	return sio_is_yes(section, KEY_PERSISTENT, true) && !smartio_device_get_shared(device);
}

static void set_options(const struct smartio_config_section *section,
			const struct smartio_device *device, struct smartio_borrow_options *options)
{
	const char *window = section->values[KEY_DMA_WINDOW];
	const char *interrupts = section->values[KEY_INTERRUPTS];
	char driver[DRIVER_SIZE];

	find_driver(section, driver);
	if (*driver)
		smartio_borrow_options_set_driver(options, driver);
	if (window)
		smartio_borrow_options_set_dma_window(options, strtoull(window, NULL, 10));
	if (interrupts)
		smartio_borrow_options_set_interrupts(options, strcmp(interrupts, "direct") ?
						      SMARTIO_INTERRUPTS_RELAYED :
						      SMARTIO_INTERRUPTS_DIRECT);
	smartio_borrow_options_set_persistent(options, wants_persistence(section, device));
	smartio_borrow_options_set_reconnect_timeout(options, sio_timeout_of(section));
	smartio_borrow_options_set_read_only(options, sio_is_yes(section, KEY_READ_ONLY, false));
}

/* The loan stays even if this fails: whatever is mounted on it at boot needs it. */
static int report_loan(struct smartio_ctx *ctx, struct smartio_config_section *section,
		       const struct smartio_device *device, const char *remote, const char *local)
{
	section->wanted = false;
	if (smartio_device_get_shared(device) && sio_is_yes(section, KEY_PERSISTENT, false))
		return sio_fail(ctx, -EINVAL,
				"%s is borrowed as %s, but it is shared, and so is never reserved for one node; remove persistent",
				remote, local);
	return sio_report(section, SMARTIO_CONFIG_DONE, "%s is borrowed as %s", remote, local);
}

static bool has_driver(const struct smartio_config_section *section, const char *local)
{
	char wanted[DRIVER_SIZE], bound[DRIVER_SIZE];

	find_driver(section, wanted);
	if (!sio_driver_of(local, bound))
		return !strcmp(wanted, "none");
	if (!strcmp(wanted, bound))
		return true;

	/* It may be named by its module. */
	for (char *c = strchr(wanted, '-'); c; c = strchr(c, '-'))
		*c = '_';
	return sio_exists("/sys/module/%s/drivers/pci:%s", wanted, bound);
}

/* A lender's limit is no fault of the loan's, and a node's own drive crosses no link. */
static bool has_timeout(const struct smartio_config_section *section,
			const struct smartio_device *device)
{
	uint32_t limit = sio_number(device, SMARTIO_BORROW_A_DEVICE_RECONNECT_LIMIT);
	uint32_t wanted = sio_timeout_of(section);

	return !smartio_device_get_ntb(device) ||
	       smartio_device_get_reconnect_timeout(device) == (wanted < limit ? wanted : limit);
}

/* The first key that a live loan does not meet, persistent aside, or KEYS. */
static enum key find_unmet(const struct smartio_config_section *section,
			   const struct smartio_device *device)
{
	const char *interrupts = smartio_interrupts_name(smartio_device_get_interrupts(device));
	char * const *values = section->values;

	if (values[KEY_DRIVER] && !has_driver(section, smartio_device_get_local_address(device)))
		return KEY_DRIVER;
	if (sio_is_yes(section, KEY_READ_ONLY, false) != smartio_device_get_read_only(device))
		return KEY_READ_ONLY;
	if (values[KEY_DMA_WINDOW] && smartio_device_get_dma_window(device) -
	    strtoull(values[KEY_DMA_WINDOW], NULL, 10) >= WINDOW_SLACK)
		return KEY_DMA_WINDOW;
	if (values[KEY_INTERRUPTS] && strcmp(values[KEY_INTERRUPTS], interrupts) != 0)
		return KEY_INTERRUPTS;
	if (values[KEY_RECONNECT_TIMEOUT] && !has_timeout(section, device))
		return KEY_RECONNECT_TIMEOUT;
	return KEYS;
}

static int set_persistent(struct smartio_ctx *ctx, const struct smartio_device *device, bool on)
{
	struct nl_msg *msg = sio_request(&sio_devices, SMARTIO_BORROW_CMD_PERSIST);
	bool ok = msg &&
		  sio_put_text(msg, SMARTIO_BORROW_A_DEVICE_NODE,
			       smartio_device_get_node(device)) &&
		  sio_put_text(msg, SMARTIO_BORROW_A_DEVICE_ADDRESS,
			       smartio_device_get_address(device)) &&
		  sio_put_flag(msg, SMARTIO_BORROW_A_DEVICE_PERSISTENT, on);

	return sio_command(ctx, &sio_devices, msg, ok, NULL);
}

/* A loan is there already. Only whether it is persistent can change while it lasts. */
static int adopt_loan(struct smartio_ctx *ctx, struct smartio_config_section *section,
		      const struct smartio_device *device, const char *remote)
{
	const char *local = smartio_device_get_local_address(device);
	bool persistent = wants_persistence(section, device);
	enum key unmet = find_unmet(section, device);

	if (sio_has(device, SMARTIO_BORROW_A_DEVICE_LEASE))
		return !section->wanted ? 0 :
		       sio_report(section, SMARTIO_CONFIG_WAITING, "a job on this node has leased %s",
				  remote);
	if (persistent != smartio_device_get_persistent(device)) {
		if (!section->wanted || section->config->only_look)
			unmet = KEY_PERSISTENT;
		else if (set_persistent(ctx, device, persistent))
			return sio_report(section, SMARTIO_CONFIG_WAITING, "%s: %s", remote,
					  ctx->error);
	}

	if (unmet == KEYS)
		return report_loan(ctx, section, device, remote, local);
	if (section->wanted)
		return sio_report(section, SMARTIO_CONFIG_WAITING,
				  "%s is borrowed as %s, but not with this section's %s; return it, and its next loan will be",
				  remote, local, sio_key_name(unmet));
	return sio_report(section, SMARTIO_CONFIG_RELEASED,
			  "%s is borrowed as %s, but no longer with this section's %s; run smartio-config apply",
			  remote, local, sio_key_name(unmet));
}

static int borrow(struct smartio_ctx *ctx, struct smartio_config_section *section,
		  const struct smartio_device *device, const char *remote)
{
	struct smartio_borrow_options *options = smartio_borrow_options_new();
	struct smartio_loan *loan;
	int err;

	if (!options)
		return sio_no_memory(ctx);
	set_options(section, device, options);
	err = smartio_borrow(ctx, remote, options, &loan);
	smartio_borrow_options_free(options);

	/* Another node was faster, or the link or the offer has just gone. */
	if (err == -EBUSY || err == -ENOLINK)
		return sio_report(section, SMARTIO_CONFIG_WAITING, "%s", ctx->error);

	/* A failed attempt causes events, which must not cause another attempt. */
	section->wanted = false;
	if (err)
		return err;
	err = report_loan(ctx, section, device, remote, smartio_loan_get_local_address(loan));
	smartio_loan_free(loan);
	return err;
}

static int act(struct smartio_ctx *ctx, struct smartio_config_section *section,
	       const struct smartio_device *device)
{
	enum smartio_device_state state = smartio_device_get_state(device);
	const char *holder = smartio_device_get_holder(device);
	const char *local = smartio_device_get_local_address(device);
	char remote[REMOTE_SIZE];

	sio_remote_name(device, remote);
	if (state == SMARTIO_DEVICE_SUSPENDED)
		return section->state == SMARTIO_CONFIG_REFUSED ? 0 :
		       sio_report(section, SMARTIO_CONFIG_WAITING, "the loan of %s is suspended: %s",
				  remote, smartio_device_get_reason(device));
	if (state == SMARTIO_DEVICE_BORROWED && local)
		return adopt_loan(ctx, section, device, remote);
	if (state == SMARTIO_DEVICE_LOST || state == SMARTIO_DEVICE_BORROWED)
		return section->state == SMARTIO_CONFIG_REFUSED ? 0 :
		       sio_report(section, SMARTIO_CONFIG_WAITING, "the loan of %s is ending",
				  remote);
	if (!section->wanted)
		return section->state == SMARTIO_CONFIG_REFUSED ? 0 :
		       sio_report(section, SMARTIO_CONFIG_RELEASED,
				  "%s was returned or reclaimed; run smartio-config apply to borrow it again",
				  remote);
	if (smartio_device_get_draining(device))
		return sio_report(section, SMARTIO_CONFIG_WAITING,
				  "%s is draining; run smartio-lend resume on its lender", remote);
	if (state != SMARTIO_DEVICE_AVAILABLE)
		return sio_report(section, SMARTIO_CONFIG_WAITING,
				  "%s is held by %s; return it there, or reclaim it on its lender",
				  remote, holder ? holder : "its lender");
	if (section->config->only_look)
		return sio_report(section, SMARTIO_CONFIG_WAITING,
				  "%s is free, but not borrowed; run smartio-config apply", remote);
	return borrow(ctx, section, device, remote);
}

/* In the terms that the section uses, so that a wrong one stands out. */
static void list_offered(const struct smartio_config_section *section,
			 const struct smartio_list *devices, char offered[MESSAGE_SIZE])
{
	char word[sizeof(struct identity) + sizeof("( )")];
	struct identity identity;

	sio_for_each_device(device, devices) {
		if (!sio_borrows_from(section, smartio_device_get_node(device)))
			continue;
		identify(device, &identity);
		snprintf(word, sizeof(word), "%s (%s%s%s)", identity.address, identity.id,
			 *identity.serial ? " " : "", identity.serial);
		sio_list_word(offered, word);
	}
}

static bool is_reachable(const struct smartio_config_section *section,
			 const struct smartio_list *links)
{
	sio_for_each_link(link, links)
		if (sio_borrows_from(section, smartio_link_get_node(link)) &&
		    smartio_link_get_state(link) == SMARTIO_LINK_UP &&
		    !smartio_link_get_reason(link))
			return true;
	return false;
}

static void report_absence(struct smartio_ctx *ctx, struct smartio_config_section *section,
			   const struct smartio_list *devices)
{
	const char *from = section->values[KEY_FROM], *serial = section->values[KEY_SERIAL];
	const char *address = section->values[KEY_ADDRESS];
	struct smartio_list *links = NULL;
	char offered[MESSAGE_SIZE] = "";

	list_offered(section, devices, offered);
	if (*offered)
		sio_set_error(ctx, "%s offers no device %s %s%s%s, only %s; correct that, or lend it there",
			      from, address ? "at" : "with the ID",
			      address ? address : section->values[KEY_ID],
			      serial && !address ? " and the serial number " : "",
			      serial && !address ? serial : "", offered);
	else if (!smartio_list_links(ctx, &links) && !sio_check_peer(ctx, links, from))
		sio_set_error(ctx, is_reachable(section, links) ?
			      "%s offers nothing to this node; lend it there" :
			      "%s is away; see smartio-borrow links", from);
	smartio_list_free(links);
	sio_report(section, SMARTIO_CONFIG_WAITING, "%s", ctx->error);
}

static int borrow_one(struct smartio_ctx *ctx, struct smartio_config_section *section)
{
	const struct smartio_device *device = NULL;
	struct smartio_list *devices;
	int err = smartio_list_devices(ctx, &devices);

	if (err)
		return sio_report(section, SMARTIO_CONFIG_WAITING, "%s", ctx->error);
	err = choose(ctx, section, devices, &device);
	if (!err && device) {
		err = act(ctx, section, device);
	} else if (!err) {
		section->wanted = true;
		report_absence(ctx, section, devices);
	}
	smartio_list_free(devices);
	return err;
}

/* Goes on after a refusal, and then returns -EREMOTE with the first one's message. */
int sio_borrow_all(struct run *run)
{
	struct smartio_ctx attempt = {};
	int ret = 0;

	for_each_section(section, run->config, KIND_BORROW) {
		section->wanted |= !run->update;
		if (sio_refuse(&attempt, section, borrow_one(&attempt, section)) && !ret)
			ret = sio_fail(run->ctx, -EREMOTE, "%s", attempt.error);
	}
	return ret;
}
