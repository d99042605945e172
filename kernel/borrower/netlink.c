// SPDX-License-Identifier: GPL-2.0
/* The smartio-borrow family; see Documentation/netlink/specs/smartio_borrow.yaml. */
#include <smartio/genl.h>

#include "loan/life.h"
#include "netlink.h"
#include "netlink_gen.h"
#include "pci/pci.h"

static_assert(SMARTIO_BORROW_A_DEVICE_PAD == SMARTIO_A_PAD);
static_assert((int)SMARTIO_BORROW_A_RESULT_ERROR == SMARTIO_A_RESULT_ERROR);
static_assert((int)SMARTIO_BORROW_A_RESULT_REASON == SMARTIO_A_RESULT_REASON);
static_assert((int)SMARTIO_BORROW_PLACE_QUEUED == WIRE_PLACE_QUEUED);
static_assert((int)SMARTIO_BORROW_PLACE_FIRM == WIRE_PLACE_FIRM);
static_assert((int)SMARTIO_BORROW_PLACE_ASIDE == WIRE_PLACE_ASIDE);

struct command {
	struct smartio_request request;
	int (*run)(struct command *command, struct smartio_error *error);
	struct return_target target;		/* names the device, if there is one */
	struct ntb_map_peer *peer;
	struct loan_terms terms;
	enum wire_place_kind place;
	bool unmounted;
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

static int fill_shared(struct sk_buff *skb, const struct smartio_shared_loan *shared)
{
	unsigned int i;

	for (i = 0; i < shared->disk_count; i++)
		if (nla_put_string(skb, SMARTIO_BORROW_A_DEVICE_DISK, shared->disks[i]))
			return -EMSGSIZE;

	return nla_put_u32(skb, SMARTIO_BORROW_A_DEVICE_QUEUES, shared->queues) ||
	       nla_put_u32(skb, SMARTIO_BORROW_A_DEVICE_POLL_QUEUES, shared->poll_queues) ||
	       smartio_put_text(skb, SMARTIO_BORROW_A_DEVICE_CONTROL, shared->control) ||
	       (shared->read_only && nla_put_flag(skb, SMARTIO_BORROW_A_DEVICE_READ_ONLY));
}

static int fill_shadow(struct sk_buff *skb, struct borrower_loan *loan, u64 address)
{
	char driver[SMARTIO_DRIVER_SIZE];

	return (loan_state(loan) < LOAN_SETTLING &&
		smartio_address_put(skb, SMARTIO_BORROW_A_DEVICE_LOCAL_ADDRESS,
				    loan_local_address(loan, address))) ||
	       (loan->end_reason && shadow_bus_holder(loan, driver) &&
		nla_put_string(skb, SMARTIO_BORROW_A_DEVICE_HOLDER, driver)) ||
	       fill_counters(skb, loan_function(loan, smartio_address_devfn(address)));
}

static enum smartio_borrow_state public_state(const struct borrower_loan *loan)
{
	if (loan->end_reason)
		return SMARTIO_BORROW_STATE_LOST;
	return loan_state(loan) == LOAN_SUSPENDED ? SMARTIO_BORROW_STATE_SUSPENDED :
						    SMARTIO_BORROW_STATE_BORROWED;
}

static int fill_link(struct sk_buff *skb, const struct borrower_loan *loan)
{
	enum smartio_reason why = loan_state(loan) == LOAN_SUSPENDED ? loan->core.suspend_reason :
								       loan->end_reason;

	return smartio_put_error(skb, SMARTIO_BORROW_A_DEVICE_REASON, smartio_error_of(why)) ||
	       nla_put_u32(skb, SMARTIO_BORROW_A_DEVICE_RECONNECT_TIMEOUT,
			   loan->terms.reconnect_timeout) ||
	       nla_put_string(skb, SMARTIO_BORROW_A_DEVICE_NTB, pci_name(loan->core.peer->ntb));
}

static int fill_loan(struct sk_buff *skb, struct borrower_loan *loan, u64 address)
{
	const struct loan_terms *terms = &loan->terms;

	return nla_put_u32(skb, SMARTIO_BORROW_A_DEVICE_STATE, public_state(loan)) ||
	       (loan->core.peer && fill_link(skb, loan)) ||
	       (terms->persistent && nla_put_flag(skb, SMARTIO_BORROW_A_DEVICE_PERSISTENT)) ||
	       (terms->lease &&
		smartio_put_u64(skb, SMARTIO_BORROW_A_DEVICE_LEASE, terms->lease)) ||
	       nla_put_u32(skb, SMARTIO_BORROW_A_DEVICE_INTERRUPTS,
			   READ_ONCE(loan->msi.relayed) ? SMARTIO_BORROW_INTERRUPTS_RELAYED :
							  SMARTIO_BORROW_INTERRUPTS_DIRECT) ||
	       smartio_put_u64(skb, SMARTIO_BORROW_A_DEVICE_DMA_WINDOW,
			       terms->for_vfio || loan->slice.grows ?
			       terms->dma_window ?: loan->core.peer->window_size :
			       loan->slice.range.size) ||
	       smartio_put_u64(skb, SMARTIO_BORROW_A_DEVICE_SINCE, loan->since) ||
	       (loan->core.shared ? fill_shared(skb, &loan->shared) :
		fill_shadow(skb, loan, address));
}

static int fill_offer(struct sk_buff *skb, const struct catalog_entry *entry)
{
	bool busy = entry->busy || entry->loan;

	return nla_put_u32(skb, SMARTIO_BORROW_A_DEVICE_STATE,
			   busy ? SMARTIO_BORROW_STATE_BUSY : SMARTIO_BORROW_STATE_AVAILABLE) ||
	       smartio_put_text(skb, SMARTIO_BORROW_A_DEVICE_HOLDER, entry->holder) ||
	       (!busy && entry->reserved && nla_put_flag(skb, SMARTIO_BORROW_A_DEVICE_RESERVED)) ||
	       (entry->withheld && nla_put_flag(skb, SMARTIO_BORROW_A_DEVICE_WITHHELD)) ||
	       (entry->turn && !entry->loan &&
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
	    nla_put_u32(skb, SMARTIO_BORROW_A_DEVICE_RECONNECT_LIMIT, entry->reconnect_limit) ||
	    nla_put_u32(skb, SMARTIO_BORROW_A_DEVICE_WAITING, entry->waiting) ||
	    smartio_put_u64(skb, SMARTIO_BORROW_A_DEVICE_CAPACITY, entry->capacity) ||
	    smartio_put_u64(skb, SMARTIO_BORROW_A_DEVICE_SUSPENSIONS, entry->suspensions) ||
	    (entry->draining && nla_put_flag(skb, SMARTIO_BORROW_A_DEVICE_DRAINING)) ||
	    (entry->shared && nla_put_flag(skb, SMARTIO_BORROW_A_DEVICE_SHARED)) ||
	    (entry->storage && nla_put_flag(skb, SMARTIO_BORROW_A_DEVICE_STORAGE)) ||
	    (entry->erase && nla_put_flag(skb, SMARTIO_BORROW_A_DEVICE_ERASE)) ||
	    smartio_put_text(skb, SMARTIO_BORROW_A_DEVICE_SERIAL, entry->serial_number))
		return -EMSGSIZE;

	if (entry->loan && entry->loan->since)
		return fill_loan(skb, entry->loan, entry->address);
	return fill_offer(skb, entry);
}

void borrower_notify(struct catalog_entry *entry, bool gone)
{
	smartio_genl_notify(&smartio_borrow_nl_family, gone ? SMARTIO_BORROW_CMD_DEVICE_DEL_NTF :
			    SMARTIO_BORROW_CMD_DEVICE_CHANGE_NTF,
			    NLMSG_DEFAULT_SIZE, fill_entry, entry);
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

/* Each command's policy has already turned away the attributes that are not its own. */
#define ATTR(name)	nlmsg_find_attr(info->nlhdr, GENL_HDRLEN, SMARTIO_BORROW_A_DEVICE_##name)

static int parse_terms(struct genl_info *info, struct loan_terms *terms)
{
	const struct nlattr *interrupts = ATTR(INTERRUPTS), *owner = ATTR(OWNER);

	smartio_get_text(terms->driver, ATTR(DRIVER));
	terms->queues = ATTR(QUEUES) ? nla_get_u32(ATTR(QUEUES)) : 0;
	terms->poll_queues = ATTR(POLL_QUEUES) ? nla_get_u32(ATTR(POLL_QUEUES)) : 0;
	terms->lease = ATTR(LEASE) ? nla_get_u64(ATTR(LEASE)) : 0;
	terms->dma_window = ATTR(DMA_WINDOW) ? nla_get_u64(ATTR(DMA_WINDOW)) ?: 1 : 0;
	terms->reconnect_timeout = ATTR(RECONNECT_TIMEOUT) ? nla_get_u32(ATTR(RECONNECT_TIMEOUT)) :
							     SMARTIO_RECONNECT_TIMEOUT;
	terms->read_only = ATTR(READ_ONLY);
	terms->persistent = ATTR(PERSISTENT);
	terms->for_vfio = ATTR(VFIO);
	terms->chose_direct = interrupts &&
			      nla_get_u32(interrupts) == SMARTIO_BORROW_INTERRUPTS_DIRECT;
	terms->relayed = (interrupts || terms->for_vfio) && !terms->chose_direct;

	terms->has_owner = owner;
	terms->owner = make_kuid(current_user_ns(), owner ? nla_get_u32(owner) : 0);
	if (!owner || uid_valid(terms->owner))
		return 0;
	NL_SET_ERR_MSG_ATTR(info->extack, owner, "the owner is not a valid user ID");
	return -EINVAL;
}

static int parse_target(struct genl_info *info, struct return_target *target)
{
	const struct nlattr *local = ATTR(LOCAL_ADDRESS), *address = ATTR(ADDRESS);
	const struct nlattr *node = ATTR(NODE);

	if (local ? node || address : !node || !address) {
		GENL_SET_ERR_MSG(info, "give either a node and an address, or a local address");
		return -EINVAL;
	}

	target->force = ATTR(FORCE);
	target->undo = ATTR(UNDO);
	target->local = local;
	smartio_get_text(target->lender, node);
	return smartio_address_get(local ?: address, &target->address, info->extack);
}

static void run_command(struct work_struct *work)
{
	struct command *command = container_of(work, struct command, request.work);
	int err = command->run(command, &command->request.error);

	ntb_map_peer_put(command->peer);
	smartio_request_finish(&command->request, err);
	kfree(command);
}

static int start_command(struct genl_info *info, bool has_target, u64 new_lease,
			 int (*run)(struct command *command, struct smartio_error *error))
{
	struct command *command = kzalloc(sizeof(*command), GFP_KERNEL);
	int err;

	if (!command)
		return -ENOMEM;
	command->run = run;
	command->place = ATTR(PLACE) ? nla_get_u32(ATTR(PLACE)) : WIRE_PLACE_NONE;
	command->unmounted = ATTR(UNMOUNTED);
	err = parse_terms(info, &command->terms) ?:
	      has_target ? parse_target(info, &command->target) : 0;
	command->terms.address = command->target.address;
	command->terms.lease = new_lease ?: command->terms.lease;
	err = err ?: smartio_request_start(&command->request, info, SMARTIO_BORROW_CMD_RESULT,
					   borrower_command_wq, run_command);
	if (err)
		kfree(command);
	return err;
}

static int find_peer(struct command *command, struct smartio_error *error)
{
	struct ntb_map_peer *peer = ntb_map_peer_find(command->target.lender, error);

	command->peer = IS_ERR(peer) ? NULL : peer;
	return PTR_ERR_OR_ZERO(peer);
}

static int run_borrow(struct command *command, struct smartio_error *error)
{
	const struct loan_terms *terms = &command->terms;
	char own[WIRE_NAME_SIZE], name[SMARTIO_DISK_PATH_SIZE];
	int err;

	if (terms->lease && terms->persistent)
		return smartio_fail(error, -EINVAL, LEASE_PERSISTENT);
	if (terms->dma_window && (terms->dma_window < SZ_1M || terms->dma_window > SZ_64T))
		return smartio_fail(error, -ERANGE, DMA_WINDOW_RANGE);
	if (terms->reconnect_timeout > SMARTIO_RECONNECT_TIMEOUT_MAX)
		return smartio_fail(error, -ERANGE, TIMEOUT_RANGE, SMARTIO_RECONNECT_TIMEOUT_MAX);

	ntb_map_name_copy(own);
	err = strcmp(command->target.lender, own) ? find_peer(command, error) : 0;
	err = err ?: borrower_borrow(command->peer, terms, name, error);
	return err ?: nla_put_string(command->request.result, SMARTIO_BORROW_A_RESULT_LOCAL_ADDRESS,
				     name);
}

int smartio_borrow_nl_borrow_doit(struct sk_buff *skb, struct genl_info *info)
{
	return start_command(info, true, 0, run_borrow);
}

static int run_persist(struct command *command, struct smartio_error *error)
{
	return find_peer(command, error) ?:
	       borrower_persist(command->peer, command->terms.address, command->terms.persistent,
				error);
}

int smartio_borrow_nl_persist_doit(struct sk_buff *skb, struct genl_info *info)
{
	return start_command(info, true, 0, run_persist);
}

static int run_return(struct command *command, struct smartio_error *error)
{
	return borrower_return(&command->target, error);
}

int smartio_borrow_nl_return_doit(struct sk_buff *skb, struct genl_info *info)
{
	return start_command(info, true, 0, run_return);
}

static int run_lease_add(struct command *command, struct smartio_error *error)
{
	return nla_put_u64_64bit(command->request.result, SMARTIO_BORROW_A_RESULT_LEASE,
				 command->terms.lease, SMARTIO_BORROW_A_RESULT_PAD);
}

/* If the result cannot be sent, an empty lease is left, which goes with the socket. */
int smartio_borrow_nl_lease_add_doit(struct sk_buff *skb, struct genl_info *info)
{
	u64 ticket = ATTR(LEASE) ? nla_get_u64(ATTR(LEASE)) : 0;

	return lease_add(NETLINK_CB(skb).sk, &ticket) ?:
	       start_command(info, false, ticket, run_lease_add);
}

static int run_lease_del(struct command *command, struct smartio_error *error)
{
	return lease_del(command->terms.lease, command->unmounted, error);
}

int smartio_borrow_nl_lease_del_doit(struct sk_buff *skb, struct genl_info *info)
{
	return start_command(info, false, 0, run_lease_del);
}

static int run_lease_place(struct command *command, struct smartio_error *error)
{
	return find_peer(command, error) ?:
	       lease_place(command->terms.lease, command->peer, command->terms.address,
			   command->place, error);
}

int smartio_borrow_nl_lease_place_doit(struct sk_buff *skb, struct genl_info *info)
{
	return start_command(info, true, 0, run_lease_place);
}
