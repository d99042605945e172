// SPDX-License-Identifier: GPL-2.0
/*
 * How an epoch begins. The nonces go through the scratchpads, so nothing is
 * written to a window before its owner has opened it. Then each node sends
 * HELLO, an IMPORT for each import that it still has, and READY.
 */
#include <linux/bitfield.h>
#include <linux/log2.h>
#include <linux/random.h>

#include "channel/channel.h"
#include "link/life.h"
#include "link/node.h"
#include "link/parse.h"
#include "window/window.h"

static void write_spad(struct ntb_map_link *link, enum wire_spad spad, u32 value)
{
	if (link->chip->peer_spad_write)
		link->chip->peer_spad_write(link, spad, value);
	else
		ntb_peer_spad_write(link->ntb, NTB_MAP_PIDX, spad, value);
}

void ntb_map_handshake_reset(struct ntb_map_link *link)
{
	link->last_nonce = link->nonce;
	/* All-ones is what a dead NTB's registers read as. */
	link->nonce = get_random_u32_inclusive(1, U32_MAX - 1);
	link->peer_nonce = 0;
	set_bit(NTB_MAP_REPUBLISH, &link->flags);
}

/* Tell the peer that this node will not be back. The echo stays, to show that it is meant. */
void ntb_map_handshake_withdraw(struct ntb_map_link *link)
{
	write_spad(link, WIRE_SPAD_NONCE, 0);
	ntb_map_doorbell(link, WIRE_DOORBELL_RING);
}

bool ntb_map_handshake_holds(struct ntb_map_link *link)
{
	return ntb_spad_read(link->ntb, WIRE_SPAD_NONCE) == link->peer_nonce;
}

/* A driver that is removed may take the link down first, which has ended the epoch here. */
bool ntb_map_handshake_is_withdrawn(struct ntb_map_link *link)
{
	u32 echo = ntb_spad_read(link->ntb, WIRE_SPAD_ECHO);

	return !ntb_spad_read(link->ntb, WIRE_SPAD_NONCE) && echo &&
	       (echo == link->nonce || echo == link->last_nonce);
}

/* The echo is written last and read first, so it vouches for the others. */
static void publish(struct ntb_map_link *link)
{
	write_spad(link, WIRE_SPAD_ECHO, 0);
	write_spad(link, WIRE_SPAD_MAGIC, WIRE_MAGIC);
	write_spad(link, WIRE_SPAD_WINDOWS,
		   FIELD_PREP(WIRE_WINDOWS_DATA_INDEX, link->in.data_index) |
		   FIELD_PREP(WIRE_WINDOWS_MSI_INDEX, link->in.msi_index) |
		   FIELD_PREP(WIRE_WINDOWS_DATA_ORDER, ilog2(link->in.size)));
	write_spad(link, WIRE_SPAD_CONTROL, link->in.control_offset);
	write_spad(link, WIRE_SPAD_MSI, link->in.msi_offset);
	write_spad(link, WIRE_SPAD_NONCE, link->nonce);
	write_spad(link, WIRE_SPAD_ECHO, link->peer_nonce);
	ntb_map_doorbell(link, WIRE_DOORBELL_RING);
}

static void begin_epoch(struct ntb_map_link *link)
{
	u64 epoch = (u64)link->nonce << 32 | link->peer_nonce;
	struct wire_hello hello = {
		.boot_id = cpu_to_le64(ntb_map_boot_id),
		.version = { WIRE_VERSION, WIRE_VERSION },
		.page_order = ilog2(PAGE_SIZE / WIRE_PAGE_SIZE),
	};

	link->started = true;
	atomic64_set_release(&link->epoch, epoch);

	ntb_map_name_copy(hello.name);
	ntb_map_ring_send(link, epoch, WIRE_SERVICE_LINK, WIRE_LINK_HELLO, 0,
			  &hello, sizeof(hello));

	/* The peer's HELLO may be here already. */
	queue_work(ntb_map_wq, &link->work);
}

void ntb_map_handshake_poll(struct ntb_map_link *link)
{
	u32 echo = ntb_spad_read(link->ntb, WIRE_SPAD_ECHO);
	u32 nonce = ntb_spad_read(link->ntb, WIRE_SPAD_NONCE);
	struct smartio_error error = {};
	int err;

	if (ntb_spad_read(link->ntb, WIRE_SPAD_MAGIC) != WIRE_MAGIC)
		nonce = 0;

	if (test_and_clear_bit(NTB_MAP_REPUBLISH, &link->flags) ||
	    nonce != link->peer_nonce) {
		link->peer_nonce = nonce;
		publish(link);
	}
	if (!nonce || echo != link->nonce)
		return;

	err = ntb_map_aperture_select(link, &error);
	if (err)
		ntb_map_link_refuse(link, smartio_explain(&error, err));
	else
		begin_epoch(link);
}

static int greet(struct ntb_map_link *link, u64 epoch, const struct wire_hello *hello,
		 struct smartio_error *error)
{
	u64 boot_id = le64_to_cpu(hello->boot_id);
	char name[WIRE_NAME_SIZE];
	int err;

	scoped_guard(mutex, &link->lock)
		link->peer_version = hello->version[1];
	err = ntb_map_parse_hello(hello, ntb_map_node_name, name, error);
	if (!ntb_map_node_is_known(link, name, boot_id))
		ntb_map_peer_forget(link);
	if (err)
		return err;

	link->peer_page_size = WIRE_PAGE_SIZE << hello->page_order;
	err = ntb_map_node_greet(link, name, boot_id, error);
	if (err)
		return err;

	/* Nothing is allocated before READY, and by then the peer has renewed them. */
	ntb_map_peer_import_del(link, NULL);
	ntb_map_imports_announce(link, epoch);
	ntb_map_ring_send(link, epoch, WIRE_SERVICE_LINK, WIRE_LINK_READY, 0, NULL, 0);
	return 0;
}

int ntb_map_handshake_receive(struct ntb_map_link *link, u64 epoch,
			      const struct wire_message *message)
{
	const void *body = message->body;
	struct smartio_error error = {};
	struct wire_reply reply;
	int err;

	switch (message->type) {
	case WIRE_LINK_HELLO:
		if (link->greeted)
			return -EPROTO;
		err = greet(link, epoch, body, &error);
		if (err) {
			ntb_map_build_reply(&reply, err, &error);
			ntb_map_ring_send(link, epoch, WIRE_SERVICE_LINK, WIRE_LINK_REFUSE,
					  0, &reply, sizeof(reply));
			ntb_map_link_refuse(link, &error);
		}
		return 0;
	case WIRE_LINK_REFUSE:
		err = ntb_map_parse_reply(body, &error);
		ntb_map_link_refuse(link, smartio_explain(&error, err));
		return 0;
	case WIRE_LINK_READY:
		if (!link->greeted || rcu_access_pointer(link->peer))
			return -EPROTO;
		ntb_map_peer_publish(link, epoch);
		return 0;
	default:
		return -EPROTO;
	}
}
