// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Two hosts on one Switchtec, each in a partition of its own.
 *
 * A host sets the requester IDs in its own control block, and the translations in
 * the other host's.  Each half is kept by the end that sets it.
 */
#include "qemu/osdep.h"
#include "ntb-switchtec.h"

/* What an end publishes */
struct host_state {
	uint32_t generation;		/* new at each reset */
	bool holds_lock[SIDES];
};

struct shared_switch {
	struct switchtec ntb;
	struct host_state state;
	uint32_t peer_generation;
	uint64_t unsent[MESSAGES];	/* with bit 32 set, while the cable is out */
	uint64_t collisions;		/* locks of a block that the peer had locked */
};

static struct shared_switch *switch_of(struct switchtec *ntb)
{
	return container_of(ntb, struct shared_switch, ntb);
}

static void on_operated(struct switchtec *ntb, enum side side, uint32_t op)
{
	const struct host_state *peer = ntb_link_published(&ntb->link);
	struct shared_switch *chip = switch_of(ntb);

	chip->state.holds_lock[side] = ntb->blocks[side].locked;
	ntb_link_publish(&ntb->link, &chip->state, sizeof(chip->state));
	if (op == OP_LOCK && peer->holds_lock[!side])
		chip->collisions++;
}

/* A host's reset clears its partition's block.  One change at a time gets to finish. */
static void follow_peer(struct switchtec *ntb)
{
	const struct host_state *peer = ntb_link_published(&ntb->link);
	struct shared_switch *chip = switch_of(ntb);
	uint32_t generation = qatomic_read(&peer->generation);

	if (generation == chip->peer_generation || ntb->blocks[OTHER].locked)
		return;
	chip->peer_generation = generation;
	switchtec_reset_block(ntb, OTHER);
}

static int on_proxy(struct ntb_link *link, uint16_t requester_id)
{
	struct switchtec *ntb = link_to_switchtec(link);

	return switchtec_proxy(ntb, ntb->blocks[OWN].table, requester_id);
}

static void on_message(struct ntb_link *link, uint64_t slot, uint64_t value, unsigned int size)
{
	switchtec_put_message(link_to_switchtec(link), slot, value);
}

/* The slot is in the switch, so the first message waits there for a host that is cut off. */
static void send_message(struct switchtec *ntb, unsigned int slot, uint32_t value)
{
	uint64_t *unsent = &switch_of(ntb)->unsent[slot];

	if (ntb->link.up)
		ntb_link_write(&ntb->link, NTB_TARGET_REGISTER, slot, value, sizeof(value),
			       (MemTxAttrs) {});
	else if (!*unsent)
		*unsent = BIT_ULL(32) | value;
}

static void on_send(struct switchtec *ntb, hwaddr reg, uint64_t value, MemTxAttrs attrs)
{
	uint8_t route;

	if (reg < OUT_MASK) {
		value = value << 8 * reg & ldq_le_p(ntb->signals + OUT_MASK);
		ntb_link_write(&ntb->link, NTB_TARGET_DOORBELL, 0, value, sizeof(value), attrs);
		return;
	}
	route = ntb->signals[MESSAGE_MAP + (reg - MESSAGE_OUT(0)) / 8];
	if (reg % 8 == 0 && route >> 2 == ntb->partitions[OTHER])
		send_message(ntb, route % MESSAGES, value);
}

static void on_link_changed(struct ntb_link *link)
{
	struct switchtec *ntb = link_to_switchtec(link);
	uint64_t *unsent = switch_of(ntb)->unsent;

	follow_peer(ntb);
	for (unsigned int i = 0; link->up && i < MESSAGES; i++) {
		if (unsent[i])
			send_message(ntb, i, unsent[i]);
		unsent[i] = 0;
	}
	switchtec_link_event(link);
}

/* The other partition's block is not this host's to reset, but its copy cannot outlive us. */
static void on_reset(struct switchtec *ntb)
{
	struct shared_switch *chip = switch_of(ntb);

	chip->state.generation = g_random_int() | 1;
	switchtec_reset_block(ntb, OWN);
	switchtec_reset_block(ntb, OTHER);
	ntb_link_enable(&ntb->link, false);
	memset(chip->unsent, 0, sizeof(chip->unsent));
}

static const struct switchtec_ops shared_ops = {
	.chip = {
		.link_changed = on_link_changed,
		.register_write = on_message,
		.doorbell = switchtec_ring,
		.proxy = on_proxy,
	},
	.reset = on_reset,
	.will_write = follow_peer,
	.operated = on_operated,
	.send = on_send,
};

static void shared_init(Object *obj)
{
	struct shared_switch *chip = (struct shared_switch *)obj;

	chip->ntb.ops = &shared_ops;
	object_property_add_uint64_ptr(obj, "collisions", &chip->collisions, OBJ_PROP_FLAG_READ);
}

static void shared_class_init(ObjectClass *class, void *data)
{
	DEVICE_CLASS(class)->desc = "A partition of a Microchip Switchtec PFX";
}

static const TypeInfo shared_types[] = {
	{
		.name = "switchtec-ntb",
		.parent = TYPE_SWITCHTEC_FUNCTION,
		.instance_size = sizeof(struct shared_switch),
		.instance_init = shared_init,
		.class_init = shared_class_init,
	},
};

DEFINE_TYPES(shared_types)
