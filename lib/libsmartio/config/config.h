/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * What this folder's files share.
 *
 * A step that acts on a section says how it went with sio_report(). Waiting is
 * no failure, so the step then returns 0. sio_refuse() gives an error instead.
 */
#ifndef SMARTIO_CONFIG_INTERNAL_H
#define SMARTIO_CONFIG_INTERNAL_H

#include "host/group.h"
#include "host/note.h"
#include "host/serial.h"
#include "loan/lend.h"
#include "smartio_config.h"

#define VALUE_SIZE	256
#define LABEL_SIZE	33

enum kind { KIND_NODE, KIND_NTB, KIND_LEND, KIND_BORROW, KINDS };

/* In the order in which they are shown. */
enum key {
	KEY_NAME,
	KEY_HEARTBEAT_TIMEOUT,
	KEY_CONFIG_TIMEOUT,
	KEY_RECALL_TIMEOUT,
	KEY_UNSAFE_INTERRUPTS,
	KEY_UNSAFE_DMA,
	KEY_FROM,
	KEY_ADDRESS,
	KEY_ID,
	KEY_SERIAL,
	KEY_PEER,
	KEY_TO,
	KEY_SHARE,
	KEY_NAMESPACE,
	KEY_NO_RESET,
	KEY_VENDOR_CONFIG,
	KEY_BAR_SIZE,
	KEY_ERASE,
	KEY_DIRECT_PATH,
	KEY_DRIVER,
	KEY_READ_ONLY,
	KEY_DMA_WINDOW,
	KEY_INTERRUPTS,
	KEY_PERSISTENT,
	KEY_RECONNECT_TIMEOUT,
	KEYS
};

struct identity {
	char address[SMARTIO_ADDRESS_SIZE];
	char id[ID_SIZE];
	char serial[SERIAL_SIZE];	/* Empty if it is not known. */
};

struct smartio_config_section {
	const struct smartio_config *config;
	enum kind kind;
	char label[LABEL_SIZE];
	unsigned int line;
	char *values[KEYS];		/* NULL if not set. */
	unsigned int lines[KEYS];

	enum smartio_config_state state;
	char message[MESSAGE_SIZE];
	struct identity device;		/* [lend]: without an address until it is found. */
	bool offered;			/* [lend]: its device is, on whatever terms. */
	bool doubted;			/* [lend]: it waits only for a node that it names. */
	bool draining;			/* [lend]: its offer is. */
	bool unerased;			/* [lend]: its new offer waits for its first erasure. */
	bool wanted;			/* [borrow]: take it if it is available. */
	bool lost;			/* [borrow]: its last loan was cut off. */
};

struct smartio_config {
	char *path;
	struct smartio_config_section *sections;
	size_t count;
	bool only_look;			/* A status is being taken, which changes nothing. */
};

#define for_each_section(section, config, kind)						\
	for (struct smartio_config_section *(section) = sio_next(config, NULL, kind); (section); \
	     (section) = sio_next(config, section, kind))

/* One application of a file, or one update of a watch. */
struct run {
	struct smartio_ctx *ctx;
	struct smartio_config *config;
	bool update;		/* Respect what was done by hand; sections fail singly. */
	struct undo *undo;	/* The latest change first. */
};

/* config.c */
int sio_report_offer(struct smartio_config_section *section, enum smartio_offer_state state,
		     const char *holder, const char *reason);
struct smartio_config_section *sio_next(const struct smartio_config *config,
					struct smartio_config_section *after, enum kind kind);
__printf(3, 4) int sio_report(struct smartio_config_section *section,
			      enum smartio_config_state state, const char *format, ...);
int sio_refuse(struct smartio_ctx *ctx, struct smartio_config_section *section, int err);

/* keys.c */
bool sio_is_yes(const struct smartio_config_section *section, enum key key, bool otherwise);
uint32_t sio_timeout_of(const struct smartio_config_section *section);
extern const char * const sio_kinds[KINDS];
const char *sio_key_name(enum key key);
int sio_set_key(struct smartio_ctx *ctx, struct smartio_config_section *section, const char *name,
		const char *text, unsigned int line);
int sio_check_section(struct smartio_ctx *ctx, const struct smartio_config_section *section);

/* repeat.c; @facts starts as NULL */
int sio_check_label(struct smartio_ctx *ctx, void **facts,
		    const struct smartio_config_section *section, const char *heading);
int sio_check_repeats(struct smartio_ctx *ctx, void **facts,
		      const struct smartio_config_section *section);
void sio_forget_facts(void *facts);

/* match.c */
bool sio_has_loans(const char *node);
void sio_identify_offer(const struct smartio_offer *offer, struct identity *identity);
bool sio_may_fit(const struct smartio_config_section *section, const struct identity *identity);
int sio_check_pins(struct smartio_ctx *ctx, const struct smartio_config_section *section,
		   const struct identity *identity);
void sio_doubt_nodes(struct smartio_config_section *section);
const char *sio_spelling(const struct smartio_list *links, const char *node);

/* find.c */
bool sio_is_candidate(const struct smartio_config *config, const char *address);
bool sio_go_together(const char *a, const char *b);
int sio_find_devices(struct smartio_ctx *ctx, struct smartio_config *config);

/* claim.c */
void sio_mark_handed_on(const char *address, bool handed_on);
bool sio_report_if_stopped(struct smartio_config_section *section);
int sio_check_group_users(struct smartio_ctx *ctx, const struct group *group);
int sio_claim_group(struct smartio_ctx *ctx, const struct group *group);
void sio_let_driver_bind(const struct smartio_config *config, const char *address);
void sio_release_strays(const struct smartio_config *config);

/* undo.c */
struct undo {
	struct undo *next;
	int (*revert)(struct smartio_ctx *ctx, struct undo *undo);
	char what[PATH_MAX];
	char *before;
	struct group group;
	struct smartio_list *offers;
};

struct undo *sio_will_undo(struct run *run, int (*revert)(struct smartio_ctx *, struct undo *),
			   const char *what, const char *before);
void sio_forget_undo(struct run *run);
int sio_finish_run(struct run *run, int err);

/* node.c */
int sio_check_node(struct run *run);
int sio_set_up_node(struct run *run);
void sio_report_node(struct smartio_config *config);

/* module.c */
int sio_load_module(struct run *run, const char *name, const char *options);
int sio_set_parameter(struct run *run, const char *module, const char *name, const char *value);
bool sio_driver_exists(const char *name);

/* ntb.c */
char *sio_ntb_list(const struct smartio_config *config);
int sio_check_ntbs(struct run *run);
int sio_bind_ntbs(struct run *run);
void sio_report_ntbs(const struct smartio_config *config);

/* lend.c */
int sio_check_lends(struct run *run);
int sio_lend_all(struct run *run);
void sio_report_lends(struct run *run);

/* erase.c */
int sio_begin_erasure(struct smartio_ctx *ctx, const char *address);
void sio_begin_erasures(struct run *run);
int sio_await_erasures(struct run *run);

/* borrow.c */
int sio_check_borrows(struct run *run);
int sio_borrow_all(struct run *run);
bool sio_borrows_from(const struct smartio_config_section *section, const char *node);
bool sio_borrows(const struct smartio_config_section *section, const struct smartio_device *device);

/* reserve.c */
int sio_reserved_for(struct smartio_ctx *ctx, const struct identity *identity,
		     char node[SMARTIO_NODE_SIZE]);
int sio_record_offer(struct smartio_ctx *ctx, const struct smartio_offer *offer);
int sio_record_offers(struct smartio_ctx *ctx);

#endif /* SMARTIO_CONFIG_INTERNAL_H */
