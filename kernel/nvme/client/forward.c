// SPDX-License-Identifier: GPL-2.0
/* Commands that the manager carries out for this client. They wait through an outage. */
#include "client/client.h"

static void finish(struct client *client, int status)
{
	struct forwarded *command = no_free_ptr(client->forwarder.pending);

	lockdep_assert_held(&clients_lock);
	command->status = status;
	complete(&command->done);
}

int forward_receive(struct client *client, u8 type, const void *body)
{
	struct forwarded *command = client->forwarder.pending;
	const struct wire_nvme_answer *answer = body;
	const struct wire_nvme_data *data = body;
	u32 size, offset;

	/* Its sender may have been killed. */
	if (!command ||
	    command->wire.serial != (type == WIRE_NVME_DATA ? data->serial : answer->serial))
		return 0;

	if (type == WIRE_NVME_ANSWER) {
		command->result = le64_to_cpu(answer->result);
		finish(client, le16_to_cpu(answer->status));
		return 0;
	}
	size = le32_to_cpu(command->wire.size);
	offset = le32_to_cpu(data->offset);
	if (offset >= size || !command->data)
		return -EPROTO;
	memcpy(command->data + offset, data->bytes, min_t(u32, size - offset, sizeof(data->bytes)));
	return 0;
}

/* To another node, over the link that the loan has now. */
void forward_again(struct client *client)
{
	struct forwarded *command = client->forwarder.pending;

	lockdep_assert_held(&clients_lock);
	if (!command || !client->peer || client->state == CLIENT_SUSPENDED)
		return;
	if (command->data)
		memset(command->data, 0, le32_to_cpu(command->wire.size));
	client_send(client, WIRE_NVME_COMMAND, &command->wire, sizeof(command->wire));
}

void forward_fail(struct client *client)
{
	if (client->forwarder.pending)
		finish(client, -ENODEV);
}

/* These would take the admin queue or the doorbells from the manager. */
static bool is_managers(const struct wire_nvme_command *wire)
{
	return wire->kind == WIRE_NVME_KIND_ADMIN &&
	       (wire->sqe.common.opcode == nvme_admin_async_event ||
		wire->sqe.common.opcode == nvme_admin_dbbuf);
}

static bool is_refused(struct client *client, const struct wire_nvme_command *wire)
{
	char what[sizeof("the admin command 0x00")] = "a reset";

	if (wire->kind != WIRE_NVME_KIND_RESET)
		snprintf(what, sizeof(what), "the %s command 0x%02x",
			 wire->kind == WIRE_NVME_KIND_ADMIN ? "admin" : "I/O",
			 wire->sqe.common.opcode);

	if (is_managers(wire))
		client_log(err, client, "refused %s: only the drive's manager may send it", what);
	else if (client->peer && command_is_for_lender_alone(wire))
		client_log(err, client, "refused %s: it could harm other clients; send it on %s",
			   what, client->loan->core->name);
	else if (client->read_only && !command_only_looks(wire))
		client_log(err, client, "refused %s: the drive is borrowed read-only", what);
	else
		return false;
	return true;
}

static int start(struct client *client, struct forwarded *command)
{
	bool writes = command->data && nvme_is_write(&command->wire.sqe);
	struct forwarder *forwarder = &client->forwarder;

	scoped_guard(mutex, &clients_lock) {
		if (client->state >= CLIENT_LEAVING)
			return -ENODEV;
		if (is_refused(client, &command->wire))
			return NVME_SC_OP_DENIED | NVME_STATUS_DNR;
		if (le32_to_cpu(command->wire.size) > le32_to_cpu(client->welcome.max_transfer))
			return -EINVAL;

		forwarder->serial = forwarder->serial + 1 ?: 1;
		forwarder->pending = command;
		command->wire.loan = cpu_to_le64(client->id);
		command->wire.serial = cpu_to_le32(forwarder->serial);
		if (client->peer) {
			forward_again(client);
			return 0;
		}
	}
	return manager_forward(NULL, &command->wire, writes ? command->data : NULL);
}

/* Return its status, or an errno. After a fatal signal it may still be carried out. */
int forward_execute(struct client *client, struct forwarded *command)
{
	int ret;

	init_completion(&command->done);
	if (mutex_lock_killable(&client->forwarder.mutex))
		return -EINTR;
	ret = start(client, command);
	if (!ret)
		ret = wait_for_completion_state(&command->done, TASK_KILLABLE | TASK_NOLOAD) ?
		      -EINTR : command->status;
	scoped_guard(mutex, &clients_lock)
		client->forwarder.pending = NULL;
	mutex_unlock(&client->forwarder.mutex);

	/* What a command has changed shows when it returns. */
	if (ret >= 0 && (command_is_for_lender_alone(&command->wire) ||
			 command->wire.kind == WIRE_NVME_KIND_RESCAN))
		flush_work(&client->scan_work);
	return ret;
}
