// SPDX-License-Identifier: GPL-2.0
/*
 * Persistent reservations, by NVMe's rules. The drive takes all clients for one host, so
 * the manager keeps them, and each node's name is a host. What returns a u16 gives a status.
 */
#include <linux/siphash.h>
#include <linux/unaligned.h>

#include "manager/manager.h"

#define CONFLICT	(NVME_SC_RESERVATION_CONFLICT | NVME_STATUS_DNR)
#define INVALID		(NVME_SC_INVALID_FIELD | NVME_STATUS_DNR)
#define NO_CONTROLLER	0xffff

#define for_each_registrant(registrant, reservation) \
	for ((registrant) = (reservation)->registrants; \
	     (registrant) < (reservation)->registrants + (reservation)->count; (registrant)++)

static_assert(struct_size_t(struct nvme_reservation_status_ext, regctl_eds, REGISTRANTS_MAX) <=
	      WIRE_NVME_TRANSFER_MAX);

static struct registrant *find(struct reservation *reservation, const char *node)
{
	struct registrant *registrant;

	for_each_registrant(registrant, reservation)
		if (!strcmp(registrant->node, node))
			return registrant;
	return NULL;
}

static bool all_hold(const struct reservation *reservation)
{
	return reservation->type >= NVME_PR_WRITE_EXCLUSIVE_ALL_REGS;
}

static bool holds(const struct reservation *reservation, const struct registrant *registrant)
{
	return registrant->holds || all_hold(reservation);
}

enum wire_nvme_access reservation_access(struct reservation *reservation, const char *node)
{
	const struct registrant *registrant = find(reservation, node);

	if (!reservation->type ||
	    (registrant && (registrant->holds || reservation->type > NVME_PR_EXCLUSIVE_ACCESS)))
		return WIRE_NVME_ACCESS_WRITE;
	/* The types that only keep others from writing are the odd ones. */
	return reservation->type % 2 ? WIRE_NVME_ACCESS_READ : WIRE_NVME_ACCESS_NONE;
}

/* With a @type of zero, release it. */
static void reserve(struct reservation *reservation, const char *node, u8 type)
{
	struct registrant *registrant;

	reservation->type = type;
	for_each_registrant(registrant, reservation)
		registrant->holds = type && !all_hold(reservation) &&
				    !strcmp(registrant->node, node);
}

static void unregister(struct reservation *reservation, struct registrant *registrant)
{
	struct registrant *end = reservation->registrants + --reservation->count;

	if (registrant->holds || !reservation->count)
		reservation->type = 0;
	memmove(registrant, registrant + 1, (end - registrant) * sizeof(*registrant));
}

static u16 enrol(struct reservation *reservation, const char *node, u64 key)
{
	struct registrant *registrant = find(reservation, node);

	if (registrant)
		return registrant->key == key ? 0 : CONFLICT;
	if (reservation->count == REGISTRANTS_MAX)
		return NVME_SC_INTERNAL | NVME_STATUS_DNR;
	registrant = &reservation->registrants[reservation->count++];
	*registrant = (struct registrant) { .key = key };
	strscpy(registrant->node, node);
	return 0;
}

/* Nothing here outlasts the sharing, so a wish for that is refused. */
static u16 do_register(struct reservation *reservation, const char *node, u32 options, u64 key,
		       u64 new_key)
{
	struct registrant *registrant = find(reservation, node);
	u32 action = FIELD_GET(RESERVATION_ACTION, options);

	if (action > RESERVATION_REPLACE || options & RESERVATION_PERSIST)
		return INVALID;
	if (action == RESERVATION_REGISTER)
		return enrol(reservation, node, new_key);
	if (!registrant || (registrant->key != key && !(options & RESERVATION_IGNORE_KEY)))
		return CONFLICT;
	if (action == RESERVATION_REPLACE)
		registrant->key = new_key;
	else
		unregister(reservation, registrant);
	return 0;
}

/* Those with that key, or @all, but not @spared. Return whether there was any. */
static bool expel(struct reservation *reservation, u64 key, bool all, const char *spared)
{
	unsigned int before = reservation->count, i;
	struct registrant *registrant;

	for (i = before; i--;) {
		registrant = &reservation->registrants[i];
		if ((all || registrant->key == key) && strcmp(registrant->node, spared))
			unregister(reservation, registrant);
	}
	return reservation->count < before;
}

static bool is_held_with(struct reservation *reservation, u64 key)
{
	struct registrant *registrant;

	for_each_registrant(registrant, reservation)
		if (registrant->holds)
			return registrant->key == key;
	return all_hold(reservation) && !key;
}

static u16 preempt(struct reservation *reservation, const char *node, u8 type, u64 victim)
{
	if (is_held_with(reservation, victim)) {
		expel(reservation, victim, all_hold(reservation), node);
		reserve(reservation, node, type);
	} else if (reservation->type && !victim) {
		return INVALID;
	} else if (!expel(reservation, victim, false, "")) {
		return CONFLICT;
	}
	reservation->generation++;
	return 0;
}

static u16 acquire(struct reservation *reservation, const char *node, u32 options, u64 victim)
{
	u32 action = FIELD_GET(RESERVATION_ACTION, options);
	u8 type = FIELD_GET(RESERVATION_TYPE, options);

	if (action > RESERVATION_PREEMPT_AND_ABORT || !type ||
	    type > NVME_PR_EXCLUSIVE_ACCESS_ALL_REGS)
		return INVALID;
	if (action != RESERVATION_ACQUIRE)
		return preempt(reservation, node, type, victim);
	if (reservation->type)
		return reservation->type == type && holds(reservation, find(reservation, node)) ?
		       0 : CONFLICT;
	reserve(reservation, node, type);
	return 0;
}

static u16 release(struct reservation *reservation, const char *node, u32 options)
{
	u32 action = FIELD_GET(RESERVATION_ACTION, options);

	if (action > RESERVATION_CLEAR)
		return INVALID;
	if (action == RESERVATION_CLEAR) {
		expel(reservation, 0, true, "");
		reservation->generation++;
	} else if (holds(reservation, find(reservation, node))) {
		if (reservation->type != FIELD_GET(RESERVATION_TYPE, options))
			return INVALID;
		reserve(reservation, node, 0);
	}
	return 0;
}

/* A node has the same on every drive. */
static __le64 host_id(const struct registrant *registrant, u64 half)
{
	const siphash_key_t key = { { half } };

	return cpu_to_le64(siphash(registrant->node, strlen(registrant->node), &key));
}

/* The two layouts begin alike. */
static void report(struct reservation *reservation, bool extended, void *data)
{
	struct nvme_reservation_status_ext *wide = data;
	struct nvme_reservation_status *status = data;
	unsigned int i;

	status->gen = cpu_to_le32(reservation->generation);
	status->rtype = reservation->type;
	put_unaligned_le16(reservation->count, status->regctl);
	for (i = 0; i < reservation->count; i++) {
		const struct registrant *registrant = &reservation->registrants[i];
		const __le64 id[] = { host_id(registrant, 0), host_id(registrant, 1) };

		if (extended) {
			wide->regctl_eds[i].cntlid = cpu_to_le16(NO_CONTROLLER);
			wide->regctl_eds[i].rcsts = holds(reservation, registrant);
			wide->regctl_eds[i].rkey = cpu_to_le64(registrant->key);
			memcpy(wide->regctl_eds[i].hostid, id, sizeof(id));
		} else {
			status->regctl_ds[i].cntlid = cpu_to_le16(NO_CONTROLLER);
			status->regctl_ds[i].rcsts = holds(reservation, registrant);
			status->regctl_ds[i].rkey = cpu_to_le64(registrant->key);
			status->regctl_ds[i].hostid = id[0];
		}
	}
}

/* @data is zeroed, and has room for any report. */
u16 reservation_execute(struct reservation *reservation, const char *node,
			const struct wire_nvme_command *command, void *data)
{
	u64 key = le64_to_cpu(command->keys[0]), other_key = le64_to_cpu(command->keys[1]);
	const struct nvme_common_command *sqe = &command->sqe.common;
	const struct registrant *registrant = find(reservation, node);
	u32 options = le32_to_cpu(sqe->cdw10);
	u16 status;

	switch (sqe->opcode) {
	case nvme_cmd_resv_report:
		report(reservation, le32_to_cpu(sqe->cdw11) & NVME_EXTENDED_DATA_STRUCT, data);
		return 0;
	case nvme_cmd_resv_register:
		status = do_register(reservation, node, options, key, other_key);
		reservation->generation += !status;
		return status;
	case nvme_cmd_resv_acquire:
	case nvme_cmd_resv_release:
		if (options & RESERVATION_IGNORE_KEY)
			return INVALID;
		if (!registrant || registrant->key != key)
			return CONFLICT;
		return sqe->opcode == nvme_cmd_resv_acquire ?
		       acquire(reservation, node, options, other_key) :
		       release(reservation, node, options);
	default:
		return NVME_SC_INVALID_OPCODE | NVME_STATUS_DNR;
	}
}
