// SPDX-License-Identifier: LGPL-2.1-or-later
/* The [lend] sections: making each one's offer, or bringing its terms up to date. */
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "config/config.h"
#include "core/netlink.h"
#include "host/resize.h"

#define WAS_CLAIMED	"claimed"

/* One section's work. */
struct lending {
	struct run *run;
	struct smartio_config_section *section;
	const char *address;
	struct smartio_list *offers, *links;
	const struct smartio_offer *offer;
	char reserved_for[SMARTIO_NODE_SIZE];

	/* Whom the section allows, spelled as those nodes do. */
	char to[VALUE_SIZE];
	char *nodes[VALUE_SIZE / 2];
	size_t node_count;
};

static void list_nodes(struct lending *lending)
{
	char *rest = lending->to;

	if (!lending->section->values[KEY_TO])
		return;
	sio_copy(lending->to, sizeof(lending->to), lending->section->values[KEY_TO]);
	while (rest) {
		char *node = strsep(&rest, ",");
		const char *spelling = sio_spelling(lending->links, node);

		if (!spelling && !strcasecmp(node, lending->reserved_for))
			spelling = lending->reserved_for;
		if (spelling)
			sio_copy(node, strlen(node) + 1, spelling);
		lending->nodes[lending->node_count++] = node;
	}
}

/* The text has been parsed before. */
static void bar_sizes_of(const struct lending *lending, uint64_t sizes[SMARTIO_BARS])
{
	const char *text = lending->section->values[KEY_BAR_SIZE];

	memset(sizes, 0, SMARTIO_BARS * sizeof(*sizes));
	if (text)
		smartio_parse_bar_sizes(lending->run->ctx, text, sizes);
}

static void add_rules(const struct lending *lending, struct smartio_lend_options *options)
{
	const char *text = lending->section->values[KEY_NAMESPACE];

	if (text)
		smartio_parse_namespace_rules(lending->run->ctx, text, options);
}

static void copy_rules(const struct smartio_offer *offer, struct smartio_lend_options *options)
{
	const char *node;
	uint32_t nsid;

	for (size_t i = 0; (node = smartio_offer_get_namespace_rule(offer, i, &nsid)); i++)
		smartio_lend_options_add_namespace_rule(options, nsid, node);
}

static bool has_rules(const struct lending *lending)
{
	struct smartio_lend_options wanted = {}, present = {};

	add_rules(lending, &wanted);
	copy_rules(lending->offer, &present);
	return !memcmp(wanted.rules, present.rules, sizeof(wanted.rules));
}

static bool has_terms(const struct lending *lending, int (*compare)(const char *, const char *))
{
	const struct smartio_offer *offer = lending->offer;
	size_t count = 0, shared = 0;
	uint64_t sizes[SMARTIO_BARS];

	bar_sizes_of(lending, sizes);
	for (unsigned int bar = 0; bar < SMARTIO_BARS; bar++)
		if (smartio_offer_get_bar_size(offer, bar) != sizes[bar])
			return false;
	for (; smartio_offer_get_allowed_node(offer, count); count++)
		for (size_t i = 0; i < lending->node_count; i++)
			shared += !compare(smartio_offer_get_allowed_node(offer, count),
					   lending->nodes[i]);
	return count == lending->node_count && shared == count && has_rules(lending) &&
	       smartio_offer_get_shared(offer) == sio_is_yes(lending->section, KEY_SHARE, false) &&
	       smartio_offer_get_erase(offer) == sio_is_yes(lending->section, KEY_ERASE, false) &&
	       smartio_offer_get_direct_path(offer) ==
	       sio_is_yes(lending->section, KEY_DIRECT_PATH, false) &&
	       smartio_offer_get_vendor_config(offer) ==
	       sio_is_yes(lending->section, KEY_VENDOR_CONFIG, false) &&
	       smartio_offer_get_reconnect_timeout(offer) == sio_timeout_of(lending->section) &&
	       (!sio_has(offer, SMARTIO_LEND_A_OFFER_NO_RESET) ||
		sio_is_yes(lending->section, KEY_NO_RESET, false));
}

/* Unlike smartio_stop(), this leaves the device claimed, so no driver sees its data. */
static int withdraw(struct smartio_ctx *ctx, const char *address, bool force)
{
	struct nl_msg *msg = sio_request(&sio_offers, SMARTIO_LEND_CMD_OFFER_DEL);
	bool ok = msg && sio_put_text(msg, SMARTIO_LEND_A_OFFER_ADDRESS, address) &&
		  sio_put_flag(msg, SMARTIO_LEND_A_OFFER_FORCE, force) &&
		  sio_put_flag(msg, SMARTIO_LEND_A_OFFER_UNDO, true);

	return sio_blame(ctx, sio_command(ctx, &sio_offers, msg, ok, NULL), address);
}

/* Withdrawing a reserved offer takes force. Its record stays, so nothing is lost. */
static int revert_offer(struct smartio_ctx *ctx, struct undo *undo)
{
	const struct smartio_offer *offer;
	struct smartio_list *offers;
	int err = smartio_list_offers(ctx, &offers);

	if (err)
		return err;
	offer = sio_find_offer(offers, undo->what);
	if (offer)
		err = withdraw(ctx, undo->what,
			       smartio_offer_get_state(offer) == SMARTIO_OFFER_RESERVED);
	smartio_list_free(offers);
	if (err)
		return err;
	if (strcmp(undo->before, WAS_CLAIMED) != 0)
		return offer ? sio_group_give_back(ctx, &undo->group) : 0;

	err = sio_claim_group(ctx, &undo->group);
	for (size_t i = 0; i < undo->group.count; i++)
		sio_write(undo->group.functions[i].address, PCI_DRIVERS "/" LENDER_DRIVER "/unbind");
	return err ? err : sio_resize_bars(ctx, undo->what, NULL);
}

static int revert_withdrawal(struct smartio_ctx *ctx, struct undo *undo)
{
	const struct smartio_offer *old = sio_find_offer(undo->offers, undo->what);
	struct smartio_lend_options *options = smartio_lend_options_new();
	int err = options ? 0 : -ENOMEM;

	for (size_t i = 0; !err && smartio_offer_get_allowed_node(old, i); i++)
		err = smartio_lend_options_add_node(options,
						    smartio_offer_get_allowed_node(old, i));
	if (err) {
		smartio_lend_options_free(options);
		return sio_no_memory(ctx);
	}

	/* It was free, and so blank if it was to be erased. */
	options->accept = ACCEPT_UNSEEN_NODES | ACCEPT_UNSEEN_NAMESPACES | ACCEPT_SIGNATURE |
			  (sio_has(old, SMARTIO_LEND_A_OFFER_NO_RESET) ? ACCEPT_NO_RESET : 0);
	options->configured = true;
	options->draining = smartio_offer_get_draining(old);
	for (unsigned int bar = 0; bar < SMARTIO_BARS; bar++)
		options->bar_sizes[bar] = smartio_offer_get_bar_size(old, bar);
	smartio_lend_options_set_share(options, smartio_offer_get_shared(old));
	copy_rules(old, options);
	smartio_lend_options_set_vendor_config(options, smartio_offer_get_vendor_config(old));
	smartio_lend_options_set_erase(options, smartio_offer_get_erase(old));
	smartio_lend_options_set_direct_path(options, smartio_offer_get_direct_path(old));
	smartio_lend_options_set_reconnect_timeout(options,
						   smartio_offer_get_reconnect_timeout(old));
	smartio_lend_options_set_former_driver(options, smartio_offer_get_former_driver(old));
	err = smartio_lend(ctx, undo->what, options);
	smartio_lend_options_free(options);
	if (err)
		return err;
	sio_mark_handed_on(undo->what, true);
	return smartio_offer_get_erase(old) ? sio_begin_erasure(ctx, undo->what) : 0;
}

/* The section's terms, for the dry run and the offer alike. NULL without memory. */
static struct smartio_lend_options *terms_of(const struct lending *lending)
{
	struct smartio_lend_options *options = smartio_lend_options_new();
	const struct smartio_config_section *section = lending->section;

	for (size_t i = 0; options && i < lending->node_count; i++) {
		if (smartio_lend_options_add_node(options, lending->nodes[i])) {
			smartio_lend_options_free(options);
			return NULL;
		}
	}
	if (!options)
		return NULL;

	/* A peer may still be away, and a deleted namespace must not hold up the rest. */
	options->accept = ACCEPT_UNSEEN_NODES | ACCEPT_UNSEEN_NAMESPACES |
			  (sio_is_yes(section, KEY_NO_RESET, false) ? ACCEPT_NO_RESET : 0);
	options->configured = true;
	options->draining = section->draining;
	options->vendor_config = sio_is_yes(section, KEY_VENDOR_CONFIG, false);
	options->share = sio_is_yes(section, KEY_SHARE, false);
	options->erase = sio_is_yes(section, KEY_ERASE, false);
	options->direct_path = sio_is_yes(section, KEY_DIRECT_PATH, false);
	bar_sizes_of(lending, options->bar_sizes);
	add_rules(lending, options);
	smartio_lend_options_set_reconnect_timeout(options, sio_timeout_of(section));
	smartio_lend_options_set_reserved_for(options, lending->reserved_for);
	return options;
}

static int dry_run(const struct lending *lending)
{
	struct smartio_lend_options *options = terms_of(lending);
	struct smartio_ctx *ctx = lending->run->ctx;
	int err = options ? sio_lend_dry_run(ctx, lending->address, options) : sio_no_memory(ctx);

	if (err && ctx->reason == SMARTIO_REASON_NO_RESET)
		sio_set_error(ctx, "%s (in this file, allow-no-reset = yes)", ctx->error);
	smartio_lend_options_free(options);
	return sio_blame(ctx, err, lending->address);
}

static int group_of(const struct lending *lending, struct group *group)
{
	return sio_group_to_lend(lending->run->ctx, lending->address,
				 !sio_is_yes(lending->section, KEY_NO_RESET, false), group);
}

/* Returns -EBUSY for what may pass by itself. */
static int check_device(const struct lending *lending)
{
	struct smartio_ctx *ctx = lending->run->ctx;
	struct group group = {};
	int err = dry_run(lending);

	if (!err)
		err = group_of(lending, &group);
	if (!err)
		err = sio_check_group_users(ctx, &group);
	free(group.functions);
	return err;
}

static int lend(const struct lending *lending)
{
	const char *former = lending->offer ? smartio_offer_get_former_driver(lending->offer) :
		NULL;
	struct smartio_lend_options *options = terms_of(lending);
	int err;

	if (!options)
		return sio_no_memory(lending->run->ctx);

	/* The options have room for one driver, and a group's functions may have several. */
	if (!former || lending->run->undo->group.count > 1)
		former = ANY_DRIVER;
	smartio_lend_options_set_former_driver(options, former);
	err = smartio_lend(lending->run->ctx, lending->address, options);
	lending->section->unerased = !err && options->erase;
	smartio_lend_options_free(options);
	return err;
}

static int make_offer(const struct lending *lending)
{
	struct run *run = lending->run;
	struct undo *undo = sio_will_undo(run, revert_offer, lending->address,
					  sio_is_claimed(lending->address) ? WAS_CLAIMED : "");
	int err = undo ? group_of(lending, &undo->group) : sio_no_memory(run->ctx);

	return err ? err : lend(lending);
}

static int replace_offer(struct lending *lending)
{
	struct run *run = lending->run;
	struct undo *undo = sio_will_undo(run, revert_withdrawal, lending->address, "");
	int err;

	if (!undo)
		return sio_no_memory(run->ctx);
	err = withdraw(run->ctx, lending->address, false);
	if (err) {
		sio_forget_undo(run);
		return err;
	}
	undo->offers = lending->offers;
	lending->offers = NULL;
	return make_offer(lending);
}

static int report_new_offer(const struct lending *lending)
{
	struct smartio_config_section *section = lending->section;
	enum smartio_offer_state state = SMARTIO_OFFER_OFFERED;

	if (sio_is_yes(section, KEY_SHARE, false))
		state = SMARTIO_OFFER_SHARED;
	else if (*lending->reserved_for)
		state = SMARTIO_OFFER_RESERVED;
	else if (sio_is_yes(section, KEY_ERASE, false))
		state = SMARTIO_OFFER_ERASING;
	return sio_report_offer(section, state, lending->reserved_for, NULL);
}

static int keep_offer(struct lending *lending, bool commit)
{
	const struct smartio_offer *offer = lending->offer;
	enum smartio_offer_state state = smartio_offer_get_state(offer);
	struct smartio_config_section *section = lending->section;
	int err;

	if (has_terms(lending, strcmp))
		return sio_report_offer(section, state, smartio_offer_get_borrower(offer, 0),
					smartio_offer_get_reason(offer));

	if (section->config->only_look)
		return sio_report(section, SMARTIO_CONFIG_WAITING,
				  "%s is %s on other terms; run smartio-config apply",
				  lending->address, smartio_offer_state_name(state));

	/* The watch leaves terms that somebody has set since, but mends a name's case. */
	if (lending->run->update && (section->state != SMARTIO_CONFIG_WAITING || section->doubted) &&
	    !has_terms(lending, strcasecmp))
		return section->state == SMARTIO_CONFIG_REFUSED ? 0 :
		       sio_report(section, SMARTIO_CONFIG_RELEASED,
				  "%s was offered on other terms by hand; run smartio-config apply to set the file's",
				  lending->address);
	if (state != SMARTIO_OFFER_OFFERED &&
	    (state != SMARTIO_OFFER_SHARED || smartio_offer_get_borrower(offer, 0)))
		return sio_fail(lending->run->ctx, -EBUSY,
				"%s is %s on other terms; they change when it is returned or reclaimed",
				lending->address, smartio_offer_state_name(state));
	err = commit ? replace_offer(lending) : 0;
	return err ? err : report_new_offer(lending);
}

static int start_offer(struct lending *lending, bool commit)
{
	bool only_look = lending->section->config->only_look;
	int err;

	if ((lending->run->update || only_look) &&
	    (sio_report_if_stopped(lending->section) ||
	     lending->section->state == SMARTIO_CONFIG_REFUSED))
		return 0;
	err = check_device(lending);
	if (!err && only_look)
		return sio_report(lending->section, SMARTIO_CONFIG_WAITING,
				  "%s is not on offer; run smartio-config apply", lending->address);
	if (!err && commit)
		err = make_offer(lending);
	return err ? err : report_new_offer(lending);
}

static int work(struct lending *lending, bool commit)
{
	struct smartio_ctx *ctx = lending->run->ctx;
	int err = smartio_list_offers(ctx, &lending->offers);

	if (!err)
		err = smartio_list_links(ctx, &lending->links);
	if (err)
		return err;
	lending->offer = sio_find_offer(lending->offers, lending->address);
	lending->section->draining = lending->offer ? smartio_offer_get_draining(lending->offer) :
						      sio_host_is_draining();
	if (lending->offer)
		sio_copy(lending->reserved_for, SMARTIO_NODE_SIZE,
			 smartio_offer_get_reserved_for(lending->offer));
	else
		err = sio_reserved_for(ctx, &lending->section->device, lending->reserved_for);
	if (err)
		return err;
	list_nodes(lending);
	return lending->offer ? keep_offer(lending, commit) : start_offer(lending, commit);
}

static int lend_one(struct run *run, struct smartio_config_section *section, bool commit)
{
	struct lending lending = { .run = run, .section = section };
	const struct undo *before = run->undo;
	int err = 0;

	section->offered = false;
	section->unerased = false;
	lending.address = section->device.address;
	if (*lending.address)
		err = work(&lending, commit);
	smartio_list_free(lending.offers);
	smartio_list_free(lending.links);
	if (section->offered)
		sio_doubt_nodes(section);

	/* Once something has changed, being busy is a failure that must be undone. */
	if ((err == -EBUSY || err == -ENOPKG) && run->undo == before)
		return sio_report(section, SMARTIO_CONFIG_WAITING, "%s", run->ctx->error);
	return sio_refuse(run->ctx, section, err);
}

/* A peer may borrow an offer at once, after which it cannot be undone. So check all first. */
int sio_check_lends(struct run *run)
{
	for_each_section(section, run->config, KIND_LEND) {
		int err = lend_one(run, section, false);

		if (err)
			return err;
	}
	return 0;
}

void sio_report_lends(struct run *run)
{
	for_each_section(section, run->config, KIND_LEND)
		lend_one(run, section, false);
}

static int lend_some(struct run *run, bool erased)
{
	for_each_section(section, run->config, KIND_LEND) {
		int err;

		if (sio_is_yes(section, KEY_ERASE, false) != erased)
			continue;
		err = lend_one(run, section, true);
		if (run->update)
			sio_finish_run(run, err);
		else if (err)
			return err;
	}
	return 0;
}

/*
 * Drives that are to be erased come first. They can be refused for what they hold,
 * and nobody can borrow one before sio_begin_erasures().
 */
int sio_lend_all(struct run *run)
{
	int err = lend_some(run, true);

	if (!err)
		err = lend_some(run, false);
	if (err)
		return err;
	for_each_section(section, run->config, KIND_LEND) {
		const char *address = section->device.address;

		if (section->offered)
			sio_mark_handed_on(address, true);
		else if (!run->update && *address && !sio_is_claimed(address))
			sio_mark_handed_on(address, false);
	}
	return 0;
}
