/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * libsmartio: read smartio.conf(5), apply it, and keep it applied. The rules of
 * smartio.h for errors, ownership, threads and growth hold here too.
 */
#ifndef SMARTIO_CONFIG_H
#define SMARTIO_CONFIG_H

#include "smartio.h"

#ifdef __cplusplus
extern "C" {
#endif

#define SMARTIO_CONFIG_PATH	"/etc/smartio/smartio.conf"

struct smartio_config;
struct smartio_config_section;
struct smartio_config_watch;

/* Reading */

/*
 * Parse a file, without looking at the host. NULL stands for SMARTIO_CONFIG_PATH,
 * and then a file that does not exist counts as empty.
 *
 * Returns 0; -EINVAL with a message that starts with FILE:LINE; or the error
 * from reading.
 */
int smartio_config_read(struct smartio_ctx *ctx, const char *path, struct smartio_config **config);
/*
 * The same, but pass over the lines that are wrong. The result is only
 * for smartio_config_claim(): a typing error must not expose the other drives.
 */
int smartio_config_salvage(struct smartio_ctx *ctx, const char *path,
			   struct smartio_config **config);
void smartio_config_free(struct smartio_config *config);

const char *smartio_config_get_path(const struct smartio_config *config);
/* The sections in the file's order, from index 0 until NULL. */
const struct smartio_config_section *
smartio_config_get_section(const struct smartio_config *config, size_t index);

/* "node", "ntb", "lend" or "borrow". */
const char *smartio_config_section_get_kind(const struct smartio_config_section *section);
/* What follows the kind in the heading, or NULL. */
const char *smartio_config_section_get_label(const struct smartio_config_section *section);
unsigned int smartio_config_section_get_line(const struct smartio_config_section *section);
/* The keys that the section sets, in a fixed order, from index 0 until NULL. */
const char *smartio_config_section_get_key(const struct smartio_config_section *section,
					   size_t index);
/*
 * A key's value, or NULL if it is not set. However it was written, an address is
 * in full, an ID in lower case, a size in bytes, a switch "yes" or "no", and a
 * list has commas and no spaces.
 */
const char *smartio_config_section_get_value(const struct smartio_config_section *section,
					     const char *key);

/* How a section stands after the latest call that acted on it */

enum smartio_config_state {
	SMARTIO_CONFIG_UNTRIED,		/* Nothing has been done about it. */
	SMARTIO_CONFIG_DONE,		/* The host is as the section says. */
	SMARTIO_CONFIG_WAITING,		/* Something is absent or busy. */
	SMARTIO_CONFIG_REFUSED,		/* It needs an administrator. */
	SMARTIO_CONFIG_RELEASED,	/* An administrator has undone it. */
};

/* "untried", "done", "waiting", "refused", "released", or else "unknown". */
const char *smartio_config_state_name(enum smartio_config_state state);

enum smartio_config_state
smartio_config_section_get_state(const struct smartio_config_section *section);
/* One line without control characters: what was done, or the cause and the remedy. */
const char *smartio_config_section_get_message(const struct smartio_config_section *section);

/* Applying. All of this fails with -EPERM without CAP_SYS_ADMIN. */

/*
 * Load the modules, set up the node and its NTBs, make the offers with their
 * recorded reservations, and borrow what can be had now. What is in place
 * already, what the file does not mention, and every live loan are left alone.
 *
 * Returns 0 when each section is done or waiting. -EREMOTE means that this host
 * is set up, but a [borrow] section was refused or an erasure failed. After any
 * other error the host is as it was, and nothing has been erased.
 */
int smartio_config_apply(struct smartio_ctx *ctx, struct smartio_config *config);

/*
 * Find out how each section stands, and change nothing. A section that holds is done, and any
 * other says why not. Returns 0 or an error that is about no one section.
 */
int smartio_config_status(struct smartio_ctx *ctx, struct smartio_config *config);

/*
 * Keep the devices of the [lend] sections from their drivers until they are
 * offered. This needs none of the lending modules, so it can run early in boot.
 * @device, named as for smartio_resolve(), limits it to one; NULL means all.
 *
 * A device is claimed once each time that it appears, so not again after
 * smartio_stop(), and never while it is in use. Returns 0 or an error.
 */
int smartio_config_claim(struct smartio_ctx *ctx, struct smartio_config *config,
			 const char *device);

/* Write down who has each persistent loan or reservation. Returns 0 or an error. */
int smartio_config_record(struct smartio_ctx *ctx);

/* Watching */

/*
 * Start listening for peers, offers and hot-added devices. Do this after the
 * first smartio_config_apply(), and call smartio_config_watch_update() once
 * before the first wait. @ctx must outlive the watch. Returns 0 or an error.
 */
int smartio_config_watch_new(struct smartio_ctx *ctx, struct smartio_config_watch **watch);
/* Offers and loans stay as they are. */
void smartio_config_watch_free(struct smartio_config_watch *watch);

/* A descriptor to poll for POLLIN. Do not read or close it. */
int smartio_config_watch_get_fd(const struct smartio_config_watch *watch);

/*
 * Take in what has happened, record the reservations, and do what has become
 * possible. Each section succeeds or fails by itself, as its state then shows.
 * A device that was stopped by hand is left until it is plugged in again; one
 * that was returned or reclaimed, until its peer or its offer comes back.
 * smartio_config_apply() takes up both. @config must have been applied, and may
 * differ from call to call.
 *
 * Returns 0, or an error that is about no one section. The watch stays usable.
 */
int smartio_config_watch_update(struct smartio_config_watch *watch, struct smartio_config *config);

#ifdef __cplusplus
}
#endif

#endif /* SMARTIO_CONFIG_H */
