// SPDX-License-Identifier: GPL-2.0
/* The smartio-lend family; see Documentation/netlink/specs/smartio_lend.yaml. */
#include <linux/iommu.h>
#include <smartio/genl.h>

#include "loan/loan.h"
#include "netlink.h"
#include "netlink_gen.h"
#include "offer/life.h"
#include "offer/state.h"
#include "trace.h"

static_assert(SMARTIO_LEND_A_OFFER_PAD == SMARTIO_A_PAD);
static_assert((int)SMARTIO_LEND_A_RESULT_ERROR == SMARTIO_A_RESULT_ERROR);
static_assert((int)SMARTIO_LEND_A_RESULT_REASON == SMARTIO_A_RESULT_REASON);

/* For a shared drive with all its lists full. */
#define MESSAGE_SIZE	(SZ_16K + SZ_8K)
#define WAITERS_SHOWN	16

typedef int lender_command_t(const struct lender_terms *terms, struct smartio_error *error);

struct command {
	struct smartio_request request;
	lender_command_t *run;
	struct lender_terms terms;
	struct nvme_smart_log health;
};

static enum smartio_lend_state public_state(const struct lender_offer *offer)
{
	if (offer->state == OFFER_SHARED && !smartio_reason(&offer->reason))
		return SMARTIO_LEND_STATE_SHARED;
	if (offer->home)
		return SMARTIO_LEND_STATE_LENT;
	if (offer->loan)
		return offer->loan->core.state == LOAN_SUSPENDED ? SMARTIO_LEND_STATE_SUSPENDED :
								   SMARTIO_LEND_STATE_LENT;
	if (offer->state == OFFER_CLEANING && lender_must_erase(offer))
		return SMARTIO_LEND_STATE_ERASING;
	if (offer->state != OFFER_FREE &&
	    (offer->state != OFFER_CLEANING || smartio_reason(&offer->reason)))
		return SMARTIO_LEND_STATE_QUARANTINED;
	return offer->reservation.name[0] ? SMARTIO_LEND_STATE_RESERVED :
	       SMARTIO_LEND_STATE_OFFERED;
}

static int fill_counters(struct sk_buff *skb, const struct lender_function *function)
{
	return smartio_put_u64(skb, SMARTIO_LEND_A_OFFER_LOANS, function->offer->loan_count) ||
	       smartio_put_u64(skb, SMARTIO_LEND_A_OFFER_SUSPENSIONS,
			       function->offer->suspensions) ||
	       smartio_put_u64(skb, SMARTIO_LEND_A_OFFER_RESETS,
			       atomic_long_read(&function->resets)) ||
	       smartio_put_u64(skb, SMARTIO_LEND_A_OFFER_CONFIG_READS,
			       atomic_long_read(&function->config_reads)) ||
	       smartio_put_u64(skb, SMARTIO_LEND_A_OFFER_CONFIG_WRITES,
			       atomic_long_read(&function->config_writes)) ||
	       smartio_put_u64(skb, SMARTIO_LEND_A_OFFER_RELAYED_INTERRUPTS,
			       atomic_long_read(&function->relayed_interrupts));
}

static int fill_loan(struct sk_buff *skb, const struct smartio_loan *loan)
{
	return (loan->shared && (nla_put_string(skb, SMARTIO_LEND_A_OFFER_BORROWER, loan->name) ||
				 nla_put_u32(skb, SMARTIO_LEND_A_OFFER_QUEUES, loan->queues))) ||
	       (loan->state == LOAN_SUSPENDED &&
		nla_put_string(skb, SMARTIO_LEND_A_OFFER_SUSPENDED, loan->name)) ||
	       (loan->peer &&
		nla_put_string(skb, SMARTIO_LEND_A_OFFER_NTB, pci_name(loan->peer->ntb)));
}

static int fill_sharing(struct sk_buff *skb, const struct lender_offer *offer)
{
	const struct smartio_share *share = &offer->share;
	const struct lender_member *member;

	list_for_each_entry(member, &offer->members, node)
		if (member->kept_out &&
		    nla_put_string(skb, SMARTIO_LEND_A_OFFER_KEPT_OUT, member->name))
			return -EMSGSIZE;
	return nla_put_flag(skb, SMARTIO_LEND_A_OFFER_SHARE) ||
	       (share->rule_count && nla_put(skb, SMARTIO_LEND_A_OFFER_NAMESPACES,
					     share->rule_count * sizeof(*share->rules),
					     share->rules));
}

/* With what this node's own leases need to know, as peers have it from an announcement. */
static int fill_queue(struct sk_buff *skb, struct lender_offer *offer)
{
	const struct lender_place *place, *first = lender_first_place(offer);
	bool free = offer->state == OFFER_FREE && !lender_is_withheld(offer);
	unsigned int count = 0;

	list_for_each_entry(place, &offer->queue, node)
		if (count++ < WAITERS_SHOWN &&
		    nla_put_string(skb, SMARTIO_LEND_A_OFFER_WAITER, place->name))
			return -EMSGSIZE;

	return nla_put_u32(skb, SMARTIO_LEND_A_OFFER_WAITING, count) ||
	       smartio_put_u64(skb, SMARTIO_LEND_A_OFFER_LAST_TICKET, lender_last_ticket) ||
	       (offer->draining && nla_put_flag(skb, SMARTIO_LEND_A_OFFER_DRAINING)) ||
	       (lender_is_withheld(offer) && nla_put_flag(skb, SMARTIO_LEND_A_OFFER_WITHHELD)) ||
	       (free && (!first || first->lease.sk) &&
		smartio_put_u64(skb, SMARTIO_LEND_A_OFFER_TURN, first ? first->lease.ticket : 0)) ||
	       (offer->home &&
		smartio_put_u64(skb, SMARTIO_LEND_A_OFFER_LEASE, offer->home->lease.ticket));
}

static const struct smartio_error *reason_of(const struct lender_offer *offer,
					     struct smartio_error *room)
{
	if (public_state(offer) == SMARTIO_LEND_STATE_SUSPENDED)
		*room = *smartio_error_of(offer->loan->core.suspend_reason);
	else if (public_state(offer) != SMARTIO_LEND_STATE_ERASING)
		return &offer->reason;
	return room;
}

static int fill_function(struct sk_buff *skb, void *object)
{
	const struct lender_function *function = object;
	const struct lender_notes *notes = &function->notes;
	const struct lender_offer *offer = function->offer;
	const struct pci_dev *pdev = function->pdev;
	const struct smartio_loan *loan;
	struct smartio_error room = {};
	unsigned int i;

	lockdep_assert_held(&lender_lock);
	list_for_each_entry(loan, &offer->loans, node)
		if (fill_loan(skb, loan))
			return -EMSGSIZE;
	for (i = 0; i < offer->allowed_count; i++)
		if (nla_put_string(skb, SMARTIO_LEND_A_OFFER_TO, offer->allowed[i].name))
			return -EMSGSIZE;

	return nla_put_string(skb, SMARTIO_LEND_A_OFFER_ADDRESS, pci_name(pdev)) ||
	       nla_put_u32(skb, SMARTIO_LEND_A_OFFER_VENDOR_ID, pdev->vendor) ||
	       nla_put_u32(skb, SMARTIO_LEND_A_OFFER_DEVICE_ID, pdev->device) ||
	       nla_put_u32(skb, SMARTIO_LEND_A_OFFER_CLASS, pdev->class) ||
	       nla_put_u32(skb, SMARTIO_LEND_A_OFFER_STATE, public_state(offer)) ||
	       nla_put_u32(skb, SMARTIO_LEND_A_OFFER_GROUP, offer->group_id) ||
	       smartio_put_u64(skb, SMARTIO_LEND_A_OFFER_SINCE, offer->since) ||
	       smartio_put_text(skb, SMARTIO_LEND_A_OFFER_BORROWER, lender_offer_holder(offer)) ||
	       smartio_put_text(skb, SMARTIO_LEND_A_OFFER_RESERVED_FOR,
				lender_offer_reserved_for(offer)) ||
	       (offer->vendor_config && nla_put_flag(skb, SMARTIO_LEND_A_OFFER_VENDOR_CONFIG)) ||
	       (offer->direct_path && nla_put_flag(skb, SMARTIO_LEND_A_OFFER_DIRECT_PATH)) ||
	       (offer->erase && nla_put_flag(skb, SMARTIO_LEND_A_OFFER_ERASE)) ||
	       (offer->no_reset && nla_put_flag(skb, SMARTIO_LEND_A_OFFER_NO_RESET)) ||
	       (notes->had_disks && nla_put_flag(skb, SMARTIO_LEND_A_OFFER_HAD_DISKS)) ||
	       smartio_put_text(skb, SMARTIO_LEND_A_OFFER_FORMER_DRIVER, notes->driver) ||
	       (offer->state == OFFER_SHARED && fill_sharing(skb, offer)) ||
	       smartio_put_text(skb, SMARTIO_LEND_A_OFFER_FORMER_OVERRIDE, notes->override) ||
	       nla_put(skb, SMARTIO_LEND_A_OFFER_BAR_SIZES, sizeof(notes->bar_sizes),
		       notes->bar_sizes) ||
	       smartio_put_text(skb, SMARTIO_LEND_A_OFFER_SERIAL, notes->serial) ||
	       nla_put_u32(skb, SMARTIO_LEND_A_OFFER_RECONNECT_TIMEOUT, offer->reconnect_limit) ||
	       smartio_put_error(skb, SMARTIO_LEND_A_OFFER_REASON, reason_of(offer, &room)) ||
	       (lender_is_storage(function) && nla_put_flag(skb, SMARTIO_LEND_A_OFFER_STORAGE)) ||
	       smartio_put_u64(skb, SMARTIO_LEND_A_OFFER_CAPACITY, notes->capacity) ||
	       fill_queue(skb, function->offer) || fill_counters(skb, function);
}

void lender_netlink_notify(struct lender_offer *offer)
{
	static const char * const names[] = {
		[SMARTIO_LEND_STATE_OFFERED] = "offered",
		[SMARTIO_LEND_STATE_LENT] = "lent",
		[SMARTIO_LEND_STATE_SHARED] = "shared",
		[SMARTIO_LEND_STATE_RESERVED] = "reserved",
		[SMARTIO_LEND_STATE_QUARANTINED] = "quarantined",
		[SMARTIO_LEND_STATE_ERASING] = "erasing",
		[SMARTIO_LEND_STATE_SUSPENDED] = "suspended",
	};
	size_t size = offer->state == OFFER_SHARED ? MESSAGE_SIZE : SZ_8K - SZ_1K;
	bool gone = offer->withdrawn;
	struct lender_function *function;

	for_each_function(function, offer) {
		trace_smartio_offer_state(function->pdev,
					  gone ? "withdrawn" : names[public_state(offer)],
					  lender_offer_holder(offer));
		smartio_genl_notify(&smartio_lend_nl_family, gone ? SMARTIO_LEND_CMD_OFFER_DEL_NTF :
				    SMARTIO_LEND_CMD_OFFER_CHANGE_NTF, size, fill_function, function);
	}
}

/* The function with the lowest address from @address on. */
static struct lender_function *next_function(u64 address)
{
	struct lender_function *function, *best = NULL;
	struct lender_offer *offer;

	list_for_each_entry(offer, &lender_offers, node)
		for_each_function(function, offer)
			if (smartio_address_of(function->pdev) >= address &&
			    (!best ||
			     smartio_address_of(function->pdev) < smartio_address_of(best->pdev)))
				best = function;
	return best;
}

int smartio_lend_nl_offer_get_start(struct netlink_callback *cb)
{
	cb->min_dump_alloc = MESSAGE_SIZE;
	return 0;
}

/* In order of address, which also gives a place to resume at. */
int smartio_lend_nl_offer_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct lender_function *function;

	guard(mutex)(&lender_lock);
	lender_queues_forget_closed();
	while ((function = next_function(cb->args[0]))) {
		if (smartio_genl_put(skb, genl_info_dump(cb), fill_function, function))
			return -EMSGSIZE;
		cb->args[0] = smartio_address_of(function->pdev) + 1;
	}
	return 0;
}

int smartio_lend_nl_pre_doit(const struct genl_split_ops *ops, struct sk_buff *skb,
			     struct genl_info *info)
{
	return smartio_genl_permit(skb, info);
}

static int parse_notes(const struct nlattr *nest, struct lender_notes *notes,
		       struct netlink_ext_ack *extack)
{
	struct nlattr *attrs[ARRAY_SIZE(smartio_lend_function_nl_policy)];
	int err;

	err = nla_parse_nested(attrs, ARRAY_SIZE(attrs) - 1, nest,
			       smartio_lend_function_nl_policy, extack);
	if (err)
		return err;
	if (NL_REQ_ATTR_CHECK(extack, nest, attrs, SMARTIO_LEND_A_OFFER_ADDRESS))
		return -EINVAL;

	smartio_get_text(notes->driver, attrs[SMARTIO_LEND_A_OFFER_FORMER_DRIVER]);
	smartio_get_text(notes->override, attrs[SMARTIO_LEND_A_OFFER_FORMER_OVERRIDE]);
	smartio_get_text(notes->serial, attrs[SMARTIO_LEND_A_OFFER_SERIAL]);
	notes->had_disks = nla_get_flag(attrs[SMARTIO_LEND_A_OFFER_HAD_DISKS]);
	if (attrs[SMARTIO_LEND_A_OFFER_CAPACITY])
		notes->capacity = nla_get_u64(attrs[SMARTIO_LEND_A_OFFER_CAPACITY]);
	if (attrs[SMARTIO_LEND_A_OFFER_BAR_SIZES])
		nla_memcpy(notes->bar_sizes, attrs[SMARTIO_LEND_A_OFFER_BAR_SIZES],
			   sizeof(notes->bar_sizes));
	return smartio_address_get(attrs[SMARTIO_LEND_A_OFFER_ADDRESS], &notes->address, extack);
}

static int parse_rules(const struct nlattr *attr, struct lender_terms *terms,
		       struct netlink_ext_ack *extack)
{
	unsigned int i;

	if (nla_len(attr) > sizeof(terms->rules) || nla_len(attr) % sizeof(*terms->rules)) {
		NL_SET_ERR_MSG_FMT(extack, "an offer can have at most %d rules for namespaces",
				   SMARTIO_RULES_MAX);
		return -E2BIG;
	}
	terms->rule_count = nla_memcpy(terms->rules, attr, sizeof(terms->rules)) /
			    sizeof(*terms->rules);
	for (i = 0; i < terms->rule_count; i++)
		terms->rules[i].node[sizeof(terms->rules[i].node) - 1] = '\0';
	return 0;
}

static int parse_term(const struct nlattr *attr, struct lender_terms *terms,
		      struct netlink_ext_ack *extack)
{
	switch (nla_type(attr)) {
	case SMARTIO_LEND_A_OFFER_ADDRESS:
		return smartio_address_get(attr, &terms->address, extack);
	case SMARTIO_LEND_A_OFFER_TO:
		if (terms->allowed_count == LENDER_ALLOWED_MAX) {
			NL_SET_ERR_MSG_FMT(extack, "an offer can name at most %d nodes",
					   LENDER_ALLOWED_MAX);
			return -E2BIG;
		}
		nla_strscpy(terms->allowed[terms->allowed_count++].name, attr, WIRE_NAME_SIZE);
		break;
	case SMARTIO_LEND_A_OFFER_FUNCTION:
		if (terms->notes_count == WIRE_FUNCTIONS_MAX) {
			NL_SET_ERR_MSG_FMT(extack, "an offer can have at most %d functions",
					   WIRE_FUNCTIONS_MAX);
			return -E2BIG;
		}
		return parse_notes(attr, &terms->notes[terms->notes_count++], extack);
	case SMARTIO_LEND_A_OFFER_NAMESPACES:
		return parse_rules(attr, terms, extack);
	case SMARTIO_LEND_A_OFFER_NODE:
		nla_strscpy(terms->node, attr, WIRE_NAME_SIZE);
		terms->one_node = true;
		break;
	case SMARTIO_LEND_A_OFFER_RECONNECT_TIMEOUT:
		terms->reconnect_limit = nla_get_u32(attr);
		break;
	case SMARTIO_LEND_A_OFFER_LEASE:
		terms->lease.ticket = nla_get_u64(attr);
		break;
	case SMARTIO_LEND_A_OFFER_PLACE:
		terms->place = nla_get_u32(attr);
		break;
	case SMARTIO_LEND_A_OFFER_OWNER:
		terms->owner = make_kuid(current_user_ns(), nla_get_u32(attr));
		return uid_valid(terms->owner) ? 0 : -EINVAL;
	case SMARTIO_LEND_A_OFFER_RESERVED_FOR:
		nla_strscpy(terms->reservation.name, attr, WIRE_NAME_SIZE);
		break;
	}
	return 0;
}

static void run_command(struct work_struct *work)
{
	struct command *command = container_of(work, struct command, request.work);
	struct smartio_error *error = &command->request.error;
	int err = command->run(&command->terms, error);

	if (!err && command->run == lender_offer_inspect)
		err = nla_put(command->request.result, SMARTIO_LEND_A_RESULT_HEALTH,
			      sizeof(command->health), &command->health);
	else if (err >= 0 && !command->terms.dry_run && command->run != lender_home_place)
		lender_announce_flush();
	smartio_request_finish(&command->request, err);
	sock_put(command->terms.lease.sk);
	kvfree(command);
}

#define FLAG(name)	nlmsg_find_attr(request, GENL_HDRLEN, SMARTIO_LEND_A_OFFER_##name)

static void parse_flags(const struct nlmsghdr *request, struct lender_terms *terms)
{
	terms->whole_host = !FLAG(ADDRESS);
	terms->draining = FLAG(DRAINING);
	terms->share = FLAG(SHARE);
	terms->whole_card = FLAG(WHOLE_CARD);
	terms->force = FLAG(FORCE);
	terms->keep_out = FLAG(KEEP_OUT);
	terms->rules_ahead = FLAG(NAMESPACES_AHEAD);
	terms->now = FLAG(NOW);
	terms->undo = FLAG(UNDO);
	terms->defer = FLAG(DEFER);
	terms->wait = FLAG(WAIT);
	terms->erase = FLAG(ERASE);
	terms->dry_run = FLAG(DRY_RUN);
	terms->vendor_config = FLAG(VENDOR_CONFIG);
	terms->direct_path = FLAG(DIRECT_PATH);
}

/* Each command's policy has already turned away the attributes that are not its own. */
static int start_command(struct sk_buff *skb, struct genl_info *info, lender_command_t *run)
{
	struct command *command;
	const struct nlattr *attr;
	int remaining, err = 0;

	if (run != lender_offer_drain && GENL_REQ_ATTR_CHECK(info, SMARTIO_LEND_A_OFFER_ADDRESS))
		return -EINVAL;

	command = kvzalloc(sizeof(*command), GFP_KERNEL);
	if (!command)
		return -ENOMEM;
	command->run = run;
	command->terms.reconnect_limit = SMARTIO_RECONNECT_TIMEOUT_MAX;
	command->terms.owner = INVALID_UID;
	command->terms.health = &command->health;
	command->terms.lease.sk = NETLINK_CB(skb).sk;
	sock_hold(NETLINK_CB(skb).sk);

	parse_flags(info->nlhdr, &command->terms);
	nlmsg_for_each_attr(attr, info->nlhdr, GENL_HDRLEN, remaining)
		err = err ?: parse_term(attr, &command->terms, info->extack);
	err = err ?: smartio_request_start(&command->request, info, SMARTIO_LEND_CMD_RESULT,
					   lender_command_wq, run_command);
	if (err) {
		sock_put(NETLINK_CB(skb).sk);
		kvfree(command);
	}
	return err;
}

int smartio_lend_nl_offer_add_doit(struct sk_buff *skb, struct genl_info *info)
{
	return start_command(skb, info, lender_offer_add);
}

int smartio_lend_nl_offer_del_doit(struct sk_buff *skb, struct genl_info *info)
{
	return start_command(skb, info, lender_offer_del);
}

int smartio_lend_nl_reclaim_doit(struct sk_buff *skb, struct genl_info *info)
{
	return start_command(skb, info, lender_offer_reclaim);
}

int smartio_lend_nl_erase_doit(struct sk_buff *skb, struct genl_info *info)
{
	return start_command(skb, info, lender_offer_erase);
}

int smartio_lend_nl_admit_doit(struct sk_buff *skb, struct genl_info *info)
{
	return start_command(skb, info, lender_offer_admit);
}

int smartio_lend_nl_drain_doit(struct sk_buff *skb, struct genl_info *info)
{
	return start_command(skb, info, lender_offer_drain);
}

int smartio_lend_nl_inspect_doit(struct sk_buff *skb, struct genl_info *info)
{
	return start_command(skb, info, lender_offer_inspect);
}

int smartio_lend_nl_home_place_doit(struct sk_buff *skb, struct genl_info *info)
{
	return start_command(skb, info, lender_home_place);
}

int smartio_lend_nl_home_take_doit(struct sk_buff *skb, struct genl_info *info)
{
	return start_command(skb, info, lender_home_take);
}

int smartio_lend_nl_home_return_doit(struct sk_buff *skb, struct genl_info *info)
{
	return start_command(skb, info, lender_home_return);
}
