// SPDX-License-Identifier: LGPL-2.1-or-later
/* The [ntb] sections: ntb_map gets the NTBs that they list, and no others. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "config/config.h"

#define NTB_BUS		"/sys/bus/ntb"
#define LINK_DRIVER	"ntb_map"

/* The value for ntb_map's ntbs, to be freed. NULL without memory. */
char *sio_ntb_list(const struct smartio_config *config)
{
	char *list = NULL;
	size_t size;
	FILE *stream = open_memstream(&list, &size);

	if (!stream)
		return NULL;
	for_each_section(ntb, config, KIND_NTB) {
		fprintf(stream, "%s%s", ftell(stream) ? "," : "", ntb->values[KEY_ADDRESS]);
		if (ntb->values[KEY_PEER])
			fprintf(stream, "=%s", ntb->values[KEY_PEER]);
	}
	if (!fclose(stream))
		return list;
	free(list);
	return NULL;
}

static struct smartio_config_section *find_section(const struct smartio_config *config,
						   enum key key, const char *value)
{
	for_each_section(ntb, config, KIND_NTB)
		if (ntb->values[key] && !strcmp(ntb->values[key], value))
			return ntb;
	return NULL;
}

static int check_link(struct run *run, const struct smartio_link *link)
{
	const char *address = smartio_link_get_ntb(link), *peer = smartio_link_get_node(link);
	struct smartio_config_section *ntb = find_section(run->config, KEY_ADDRESS, address);
	struct smartio_config_section *pin;

	if (smartio_link_get_state(link) != SMARTIO_LINK_UP || !sio_has_loans(peer))
		return 0;
	if (!ntb)
		return sio_fail(run->ctx, -EBUSY,
				"%s: NTB %s is not listed, but carries loans with %s; list it, or return them first",
				run->config->path, address, peer);
	pin = find_section(run->config, KEY_PEER, peer);
	if (ntb->values[KEY_PEER] ? !strcmp(ntb->values[KEY_PEER], peer) : !pin)
		return 0;
	sio_set_error(run->ctx,
		      "%s is behind NTB %s, and this pin would end its loans; correct the pin, or return them first",
		      peer, address);
	return sio_refuse(run->ctx, pin ? pin : ntb, -EBUSY);
}

int sio_check_ntbs(struct run *run)
{
	struct smartio_list *links;
	int err;

	if (!sio_next(run->config, NULL, KIND_NTB))
		return 0;
	err = smartio_list_links(run->ctx, &links);
	if (err)
		return err == -ENOPKG ? 0 : err;
	for (size_t i = 0; !err && i < smartio_list_get_count(links); i++)
		err = check_link(run, smartio_list_get_link(links, i));
	smartio_list_free(links);
	return err;
}

static bool client_of(const char *address, char client[DRIVER_SIZE])
{
	return sio_link_name(client, DRIVER_SIZE, NTB_BUS "/devices/%s/driver", address);
}

/* An empty @client leaves the NTB free. */
static int hand_over(struct smartio_ctx *ctx, const char *address, const char *client)
{
	char current[DRIVER_SIZE];
	int err = 0;

	if (client_of(address, current) && strcmp(current, client) != 0)
		err = sio_write(address, NTB_BUS "/drivers/%s/unbind", current);
	if (!err && *client)
		err = sio_write(address, NTB_BUS "/drivers/%s/bind", client);
	client_of(address, current);
	if (!strcmp(current, client))
		return 0;
	return sio_fail(ctx, -EIO, "NTB %s cannot be given to %s (%s); see dmesg", address,
			*client ? client : "other clients", strerror(err ? -err : EBUSY));
}

static int take_back(struct smartio_ctx *ctx, struct undo *undo)
{
	return hand_over(ctx, undo->what, undo->before);
}

/* Frees the NTBs that ntb_map is to lose, or gives it those that it is to have. */
static int move_ntb(struct run *run, const char *address, bool gain)
{
	struct smartio_config_section *ntb = find_section(run->config, KEY_ADDRESS, address);
	char client[DRIVER_SIZE];

	client_of(address, client);
	if (gain != !!ntb || gain == !strcmp(client, LINK_DRIVER))
		return 0;
	if (!sio_will_undo(run, take_back, address, client))
		return sio_no_memory(run->ctx);
	return sio_refuse(run->ctx, ntb, hand_over(run->ctx, address, gain ? LINK_DRIVER : ""));
}

/* ntb_map binds only what its list has, so this order also works when it is undone. */
static int move_all(struct run *run, const glob_t *all, const char *list)
{
	struct undo *first = run->undo, *freed;
	int err = 0;

	for (size_t i = 0; !err && i < all->gl_pathc; i++)
		err = move_ntb(run, basename(all->gl_pathv[i]), false);
	freed = run->undo;
	if (!err)
		err = sio_set_parameter(run, LINK_DRIVER, "ntbs", list);
	for (size_t i = 0; !err && i < all->gl_pathc; i++)
		err = move_ntb(run, basename(all->gl_pathv[i]), true);
	for (; !err && freed != first; freed = freed->next)
		sio_write(freed->what, NTB_BUS "/drivers_probe");
	return err;
}

int sio_bind_ntbs(struct run *run)
{
	char *list;
	glob_t all;
	int err;

	if (!sio_next(run->config, NULL, KIND_NTB) || !sio_exists(NTB_BUS "/drivers/" LINK_DRIVER))
		return 0;
	if (sio_glob(&all, NTB_BUS "/devices/*"))
		return sio_no_memory(run->ctx);
	list = sio_ntb_list(run->config);
	err = list ? move_all(run, &all, list) : sio_no_memory(run->ctx);
	free(list);
	globfree(&all);
	return err;
}

static void report_link(struct smartio_config_section *ntb, const struct smartio_link *link)
{
	const char *address = ntb->values[KEY_ADDRESS];
	enum smartio_link_state state = smartio_link_get_state(link);

	/* A refused link keeps trying, which is no news. */
	if (state == SMARTIO_LINK_UP)
		sio_report(ntb, SMARTIO_CONFIG_DONE, "%s leads to %s", address,
			   smartio_link_get_node(link));
	else if (state == SMARTIO_LINK_REFUSED)
		sio_report(ntb, SMARTIO_CONFIG_REFUSED, "%s: %s", address,
			   smartio_link_get_reason(link));
	else if (state != SMARTIO_LINK_CONNECTING || ntb->state != SMARTIO_CONFIG_REFUSED)
		sio_report(ntb, SMARTIO_CONFIG_WAITING,
			   "no peer answers on %s; see smartio-borrow links", address);
}

void sio_report_ntbs(const struct smartio_config *config)
{
	struct smartio_list *links = NULL;
	struct smartio_ctx quiet = {};

	smartio_list_links(&quiet, &links);
	for_each_section(ntb, config, KIND_NTB) {
		const char *address = ntb->values[KEY_ADDRESS];
		const struct smartio_link *link = NULL;

		for (size_t i = 0; links && i < smartio_list_get_count(links); i++)
			if (!strcmp(smartio_link_get_ntb(smartio_list_get_link(links, i)), address))
				link = smartio_list_get_link(links, i);
		if (link)
			report_link(ntb, link);
		else if (sio_exists(NTB_BUS "/devices/%s", address))
			sio_report(ntb, SMARTIO_CONFIG_WAITING,
				   "%s is not bound to ntb_map; see dmesg, and run smartio-config apply",
				   address);
		else
			sio_report(ntb, SMARTIO_CONFIG_WAITING,
				   "no NTB is at %s; load its hardware driver, or see " NTB_BUS "/devices",
				   address);
	}
	smartio_list_free(links);
}
