// SPDX-License-Identifier: GPL-2.0
/* The smartio-borrow family; see Documentation/netlink/specs/smartio_borrow.yaml. */
#include <smartio/genl.h>

#include "lease.h"
#include "netlink_gen.h"

#define DMA_WINDOW_MIN	SZ_1M
#define DMA_WINDOW_MAX	SZ_64T

static_assert(SMARTIO_BORROW_A_DEVICE_PAD == SMARTIO_A_PAD);
static_assert((int)SMARTIO_BORROW_A_RESULT_ERROR == SMARTIO_A_RESULT_ERROR);
static_assert((int)SMARTIO_BORROW_A_RESULT_REASON == SMARTIO_A_RESULT_REASON);
static_assert((int)SMARTIO_BORROW_CLAIM_QUEUED == WIRE_CLAIM_QUEUED);
static_assert((int)SMARTIO_BORROW_CLAIM_FIRM == WIRE_CLAIM_FIRM);

struct borrow_command {
	struct smartio_request request;
	struct ntb_map_peer *peer;
	struct loan_terms terms;
};

struct return_command {
	struct smartio_request request;
	struct return_target target;
};

struct lease_command {
	struct smartio_request request;
	u64 ticket;
	bool unmounted;

	/* For a claim */
	struct ntb_map_peer *peer;
	u64 address;
	enum wire_claim_kind kind;
};

static int fill_counters(struct sk_buff *skb, const struct shadow_function *function)
{
	return smartio_put_u64(skb, SMARTIO_BORROW_A_DEVICE_CONFIG_READS,
			       atomic_long_read(&function->config_reads)) ||
	       smartio_put_u64(skb, SMARTIO_BORROW_A_DEVICE_CONFIG_WRITES,
			       atomic_long_read(&function->config_writes)) ||
	       smartio_put_u64(skb, SMARTIO_BORROW_A_DEVICE_RELAYED_INTERRUPTS,
			       atomic_long_read(&function->relayed_interrupts));
}

static int fill_loan(struct sk_buff *skb, const struct catalog_entry *entry)
{
	struct loan *loan = entry->shadow->loan;
	bool lost = loan_is(loan, LOAN_CUT_OFF);
	char driver[BORROWER_DRIVER_SIZE];

	return nla_put_u32(skb, SMARTIO_BORROW_A_DEVICE_STATE,
			   lost ? SMARTIO_BORROW_STATE_LOST : SMARTIO_BORROW_STATE_BORROWED) ||
	       (!loan_is(loan, LOAN_SHADOW_GONE) &&
		smartio_address_put(skb, SMARTIO_BORROW_A_DEVICE_LOCAL_ADDRESS,
				    loan_local_address(loan, entry->address))) ||
	       (lost && shadow_bus_holder(loan, driver) &&
		nla_put_string(skb, SMARTIO_BORROW_A_DEVICE_HOLDER, driver)) ||
	       (loan->terms.persistent && nla_put_flag(skb, SMARTIO_BORROW_A_DEVICE_PERSISTENT)) ||
	       (loan->terms.lease &&
		smartio_put_u64(skb, SMARTIO_BORROW_A_DEVICE_LEASE, loan->terms.lease)) ||
	       nla_put_u32(skb, SMARTIO_BORROW_A_DEVICE_INTERRUPTS,
			   loan->terms.relayed ? SMARTIO_BORROW_INTERRUPTS_RELAYED :
						 SMARTIO_BORROW_INTERRUPTS_DIRECT) ||
	       smartio_put_u64(skb, SMARTIO_BORROW_A_DEVICE_DMA_WINDOW,
			       loan->terms.for_vfio ?
			       loan->terms.dma_window ?: loan->peer->window_size :
			       loan->slice.region.range.size) ||
	       smartio_put_u64(skb, SMARTIO_BORROW_A_DEVICE_SINCE, loan->since) ||
	       fill_counters(skb, entry->shadow);
}

static int fill_offer(struct sk_buff *skb, const struct catalog_entry *entry)
{
	bool busy = entry->busy || entry->shadow || entry->seat;

	return nla_put_u32(skb, SMARTIO_BORROW_A_DEVICE_STATE,
			   busy ? SMARTIO_BORROW_STATE_BUSY : SMARTIO_BORROW_STATE_AVAILABLE) ||
	       smartio_put_text(skb, SMARTIO_BORROW_A_DEVICE_HOLDER, entry->holder) ||
	       (!busy && entry->reserved && nla_put_flag(skb, SMARTIO_BORROW_A_DEVICE_RESERVED)) ||
	       (entry->set_aside && nla_put_flag(skb, SMARTIO_BORROW_A_DEVICE_SET_ASIDE)) ||
	       (entry->turn && !entry->shadow &&
		smartio_put_u64(skb, SMARTIO_BORROW_A_DEVICE_TURN, entry->turn)) ||
	       (entry->busy && smartio_put_u64(skb, SMARTIO_BORROW_A_DEVICE_SINCE, entry->since));
}

static int fill_entry(struct sk_buff *skb, void *object)
{
	const struct catalog_entry *entry = object;

	lockdep_assert_held(&borrower_lock);
	if (nla_put_string(skb, SMARTIO_BORROW_A_DEVICE_NODE, entry->lender) ||
	    smartio_address_put(skb, SMARTIO_BORROW_A_DEVICE_ADDRESS, entry->address) ||
	    nla_put_u32(skb, SMARTIO_BORROW_A_DEVICE_VENDOR_ID, entry->vendor_id) ||
	    nla_put_u32(skb, SMARTIO_BORROW_A_DEVICE_DEVICE_ID, entry->device_id) ||
	    nla_put_u32(skb, SMARTIO_BORROW_A_DEVICE_CLASS, entry->class) ||
	    nla_put_u32(skb, SMARTIO_BORROW_A_DEVICE_GROUP, entry->group) ||
	    (entry->shared && nla_put_flag(skb, SMARTIO_BORROW_A_DEVICE_SHARED)) ||
	    (entry->storage && nla_put_flag(skb, SMARTIO_BORROW_A_DEVICE_STORAGE)) ||
	    (entry->erase && nla_put_flag(skb, SMARTIO_BORROW_A_DEVICE_ERASE)) ||
	    smartio_put_text(skb, SMARTIO_BORROW_A_DEVICE_SERIAL, entry->serial_number))
		return -EMSGSIZE;

	if (seat_is_visible(entry))
		return seat_fill(skb, entry->seat);
	if (entry->shadow && loan_is(entry->shadow->loan, LOAN_VISIBLE))
		return fill_loan(skb, entry);
	return fill_offer(skb, entry);
}

void borrower_notify(struct catalog_entry *entry, u8 cmd)
{
	smartio_genl_notify(&smartio_borrow_nl_family, cmd, fill_entry, entry);
}

int smartio_borrow_nl_device_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct catalog_entry *entry;

	guard(mutex)(&borrower_lock);
	list_for_each_entry(entry, &borrower_catalog, node) {
		if (entry->serial <= cb->args[0])
			continue;
		if (smartio_genl_put(skb, genl_info_dump(cb), fill_entry, entry))
			return -EMSGSIZE;
		cb->args[0] = entry->serial;
	}
	return 0;
}

int smartio_borrow_nl_pre_doit(const struct genl_split_ops *ops, struct sk_buff *skb,
				 struct genl_info *info)
{
	return smartio_genl_permit(skb, info);
}

static int parse_terms(struct genl_info *info, struct loan_terms *terms)
{
	const struct nlattr *interrupts = info->attrs[SMARTIO_BORROW_A_DEVICE_INTERRUPTS];
	const struct nlattr *window = info->attrs[SMARTIO_BORROW_A_DEVICE_DMA_WINDOW];
	const struct nlattr *driver = info->attrs[SMARTIO_BORROW_A_DEVICE_DRIVER];
	const struct nlattr *lease = info->attrs[SMARTIO_BORROW_A_DEVICE_LEASE];
	const struct nlattr *owner = info->attrs[SMARTIO_BORROW_A_DEVICE_OWNER];

	terms->has_owner = owner;
	if (owner)
		terms->owner = make_kuid(current_user_ns(), nla_get_u32(owner));
	if (owner && !uid_valid(terms->owner)) {
		NL_SET_ERR_MSG_ATTR(info->extack, owner, "the owner is not a valid user ID");
		return -EINVAL;
	}

	terms->read_only = nla_get_flag(info->attrs[SMARTIO_BORROW_A_DEVICE_READ_ONLY]);
	if (info->attrs[SMARTIO_BORROW_A_DEVICE_QUEUES])
		terms->queues = nla_get_u32(info->attrs[SMARTIO_BORROW_A_DEVICE_QUEUES]);
	if (driver)
		nla_strscpy(terms->driver, driver, sizeof(terms->driver));
	terms->for_vfio = strstr(terms->driver, "vfio");
	terms->chose_direct = interrupts &&
			      nla_get_u32(interrupts) == SMARTIO_BORROW_INTERRUPTS_DIRECT;
	terms->relayed = (interrupts || terms->for_vfio) && !terms->chose_direct;
	terms->persistent = nla_get_flag(info->attrs[SMARTIO_BORROW_A_DEVICE_PERSISTENT]);

	terms->lease = lease ? nla_get_u64(lease) : 0;
	if (terms->lease && terms->persistent) {
		NL_SET_ERR_MSG_ATTR(info->extack, lease, "a leased loan cannot be persistent");
		return -EINVAL;
	}

	if (window) {
		terms->dma_window = nla_get_u64(window);
		if (terms->dma_window < DMA_WINDOW_MIN || terms->dma_window > DMA_WINDOW_MAX) {
			NL_SET_ERR_MSG_ATTR(info->extack, window,
					    "the DMA window must be between 1 MiB and 64 TiB");
			return -ERANGE;
		}
	}
	return 0;
}

static struct ntb_map_peer *find_peer(struct genl_info *info)
{
	const struct nlattr *node = info->attrs[SMARTIO_BORROW_A_DEVICE_NODE];
	struct ntb_map_peer *peer = ntb_map_peer_find(nla_data(node));

	if (peer == ERR_PTR(-ENOLINK))
		NL_SET_ERR_MSG_ATTR(info->extack, node,
				    "the link to that node is not up; smartio-borrow links says why");
	else if (IS_ERR(peer))
		NL_SET_ERR_MSG_ATTR(info->extack, node,
				    "unknown node; smartio-borrow links lists this node's peers");
	return peer;
}

static void run_borrow(struct work_struct *work)
{
	struct borrow_command *command = container_of(work, struct borrow_command, request.work);
	u64 local_address;
	int err;

	if (seat_is_wanted(command->peer, &command->terms)) {
		err = seat_borrow(command->peer, &command->terms, command->request.result,
				  &command->request.error);
	} else {
		err = borrower_borrow(command->peer, &command->terms, &local_address,
				      &command->request.error);
		WARN_ON(!err && smartio_address_put(command->request.result,
						    SMARTIO_BORROW_A_RESULT_LOCAL_ADDRESS,
						    local_address));
	}
	smartio_request_finish(&command->request, err);
	ntb_map_peer_put(command->peer);
	kfree(command);
}

static void run_persist(struct work_struct *work)
{
	struct borrow_command *command = container_of(work, struct borrow_command, request.work);
	int err = !command->peer ? -ENODEV :
		  borrower_persist(command->peer, command->terms.address, command->terms.persistent,
				   &command->request.error);

	smartio_request_finish(&command->request, err);
	ntb_map_peer_put(command->peer);
	kfree(command);
}

static int start_borrow_command(struct genl_info *info, const struct loan_terms *terms,
				work_func_t run)
{
	struct borrow_command *command;
	struct ntb_map_peer *peer;
	int err;

	if (GENL_REQ_ATTR_CHECK(info, SMARTIO_BORROW_A_DEVICE_NODE) ||
	    GENL_REQ_ATTR_CHECK(info, SMARTIO_BORROW_A_DEVICE_ADDRESS))
		return -EINVAL;

	peer = seat_names_this_node(info->attrs[SMARTIO_BORROW_A_DEVICE_NODE]) ? NULL :
	       find_peer(info);
	if (IS_ERR(peer))
		return PTR_ERR(peer);

	command = kzalloc(sizeof(*command), GFP_KERNEL);
	if (!command) {
		err = -ENOMEM;
		goto err_put;
	}
	command->peer = peer;
	command->terms = *terms;
	err = smartio_address_get(info->attrs[SMARTIO_BORROW_A_DEVICE_ADDRESS],
				  &command->terms.address, info->extack) ?:
	      smartio_request_start(&command->request, info, SMARTIO_BORROW_CMD_RESULT,
				    borrower_command_wq, run);
	if (!err)
		return 0;

	kfree(command);
err_put:
	ntb_map_peer_put(peer);
	return err;
}

int smartio_borrow_nl_borrow_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct loan_terms terms = {};

	return parse_terms(info, &terms) ?: start_borrow_command(info, &terms, run_borrow);
}

int smartio_borrow_nl_persist_doit(struct sk_buff *skb, struct genl_info *info)
{
	const struct loan_terms terms = {
		.persistent = nla_get_flag(info->attrs[SMARTIO_BORROW_A_DEVICE_PERSISTENT]),
	};

	return start_borrow_command(info, &terms, run_persist);
}

static int parse_target(struct genl_info *info, struct return_target *target)
{
	const struct nlattr *local = info->attrs[SMARTIO_BORROW_A_DEVICE_LOCAL_ADDRESS];
	const struct nlattr *address = info->attrs[SMARTIO_BORROW_A_DEVICE_ADDRESS];
	const struct nlattr *node = info->attrs[SMARTIO_BORROW_A_DEVICE_NODE];

	if (local ? node || address : !node || !address) {
		GENL_SET_ERR_MSG(info, "give either a node and an address, or a local address");
		return -EINVAL;
	}

	target->force = nla_get_flag(info->attrs[SMARTIO_BORROW_A_DEVICE_FORCE]);
	target->undo = nla_get_flag(info->attrs[SMARTIO_BORROW_A_DEVICE_UNDO]);
	target->local = local;
	if (node)
		nla_strscpy(target->lender, node, sizeof(target->lender));
	return smartio_address_get(local ?: address, &target->address, info->extack);
}

static void run_return(struct work_struct *work)
{
	struct return_command *command = container_of(work, struct return_command, request.work);

	smartio_request_finish(&command->request, seat_return(&command->target) ? 0 :
			       borrower_return(&command->target, &command->request.error));
	kfree(command);
}

int smartio_borrow_nl_return_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct return_command *command = kzalloc(sizeof(*command), GFP_KERNEL);
	int err;

	if (!command)
		return -ENOMEM;

	err = parse_target(info, &command->target) ?:
	      smartio_request_start(&command->request, info, SMARTIO_BORROW_CMD_RESULT,
				    borrower_command_wq, run_return);
	if (err)
		kfree(command);
	return err;
}

static void finish_lease_command(struct lease_command *command, int err)
{
	smartio_request_finish(&command->request, err);
	kfree(command);
}

static void run_lease_add(struct work_struct *work)
{
	struct lease_command *command = container_of(work, struct lease_command, request.work);

	WARN_ON(nla_put_u64_64bit(command->request.result, SMARTIO_BORROW_A_RESULT_LEASE,
				  command->ticket, SMARTIO_BORROW_A_RESULT_PAD));
	finish_lease_command(command, 0);
}

/* If the result cannot be sent, an empty lease is left, which goes with the socket. */
int smartio_borrow_nl_lease_add_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct lease_command *command = kzalloc(sizeof(*command), GFP_KERNEL);
	int err;

	if (!command)
		return -ENOMEM;

	err = lease_add(NETLINK_CB(skb).sk, &command->ticket) ?:
	      smartio_request_start(&command->request, info, SMARTIO_BORROW_CMD_RESULT,
				    borrower_command_wq, run_lease_add);
	if (err)
		kfree(command);
	return err;
}

static int start_lease_command(struct genl_info *info, const struct lease_command *parsed,
			       work_func_t run)
{
	struct lease_command *command;
	int err;

	if (GENL_REQ_ATTR_CHECK(info, SMARTIO_BORROW_A_DEVICE_LEASE))
		return -EINVAL;
	command = kmemdup(parsed, sizeof(*parsed), GFP_KERNEL);
	if (!command)
		return -ENOMEM;

	command->ticket = nla_get_u64(info->attrs[SMARTIO_BORROW_A_DEVICE_LEASE]);
	err = smartio_request_start(&command->request, info, SMARTIO_BORROW_CMD_RESULT,
				    borrower_command_wq, run);
	if (err)
		kfree(command);
	return err;
}

static void run_lease_del(struct work_struct *work)
{
	struct lease_command *command = container_of(work, struct lease_command, request.work);

	finish_lease_command(command, lease_del(command->ticket, command->unmounted,
						&command->request.error));
}

int smartio_borrow_nl_lease_del_doit(struct sk_buff *skb, struct genl_info *info)
{
	const struct lease_command command = {
		.unmounted = nla_get_flag(info->attrs[SMARTIO_BORROW_A_DEVICE_UNMOUNTED]),
	};

	return start_lease_command(info, &command, run_lease_del);
}

static void run_lease_claim(struct work_struct *work)
{
	struct lease_command *command = container_of(work, struct lease_command, request.work);
	int err = lease_claim(command->ticket, command->peer, command->address, command->kind,
			      &command->request.error);

	ntb_map_peer_put(command->peer);
	finish_lease_command(command, err);
}

int smartio_borrow_nl_lease_claim_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct lease_command command = {};
	int err;

	if (GENL_REQ_ATTR_CHECK(info, SMARTIO_BORROW_A_DEVICE_NODE) ||
	    GENL_REQ_ATTR_CHECK(info, SMARTIO_BORROW_A_DEVICE_ADDRESS) ||
	    GENL_REQ_ATTR_CHECK(info, SMARTIO_BORROW_A_DEVICE_CLAIM))
		return -EINVAL;

	command.kind = nla_get_u32(info->attrs[SMARTIO_BORROW_A_DEVICE_CLAIM]);
	command.peer = find_peer(info);
	if (IS_ERR(command.peer))
		return PTR_ERR(command.peer);

	err = smartio_address_get(info->attrs[SMARTIO_BORROW_A_DEVICE_ADDRESS], &command.address,
				  info->extack) ?:
	      start_lease_command(info, &command, run_lease_claim);
	if (err)
		ntb_map_peer_put(command.peer);
	return err;
}
