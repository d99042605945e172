/* SPDX-License-Identifier: LGPL-2.1-or-later */
/*
 * What the library's files share. A function that takes a context and fails has
 * set the message; the public function above it then puts the device in front.
 */
#ifndef SMARTIO_INTERNAL_H
#define SMARTIO_INTERNAL_H

#include <errno.h>
#include <glob.h>
#include <limits.h>
#include <pthread.h>
#include <linux/smartio_sizes.h>

#include "core/reason.h"
#include "smartio.h"

#define ARRAY_SIZE(array)	(sizeof(array) / sizeof(*(array)))
#define __printf(string, first)	__attribute__((__format__(__printf__, string, first)))

#define PCI_BUS		"/sys/bus/pci"
#define PCI_DEVICES	PCI_BUS "/devices"
#define PCI_DRIVERS	PCI_BUS "/drivers"

#define STATE_FOLDER	"/var/lib/smartio"
#define CLASS_NVME	0x010802

#define DRIVER_SIZE	64
#define SERIAL_SIZE	64
#define ID_SIZE		sizeof("vvvv:dddd")
#define REMOTE_SIZE	(SMARTIO_NODE_SIZE + SMARTIO_ADDRESS_SIZE)
#define MESSAGE_SIZE	1024

struct smartio_ctx {
	char error[MESSAGE_SIZE];
	enum smartio_reason reason;	/* Of the last command that the kernel refused. */
	char warning[MESSAGE_SIZE];
	bool warned;			/* Since the warning was last taken. */
	struct udev_hwdb *hwdb;		/* Opened by the first look-up. */
};

/* context.c */
__printf(2, 3) void sio_set_error(struct smartio_ctx *ctx, const char *format, ...);
__printf(2, 3) void sio_warn(struct smartio_ctx *ctx, const char *format, ...);
uint64_t sio_now_ms(void);
int sio_check_privilege(struct smartio_ctx *ctx);
int sio_check_flags(struct smartio_ctx *ctx, unsigned int flags, unsigned int known);
bool sio_copy(char *to, size_t size, const char *from);

/* Sets the message and yields @err. The arguments may include the old message. */
#define sio_fail(ctx, err, ...)	(sio_set_error(ctx, __VA_ARGS__), (err))

static inline int sio_no_memory(struct smartio_ctx *ctx)
{
	return sio_fail(ctx, -ENOMEM, "out of memory");
}

static inline int sio_blame(struct smartio_ctx *ctx, int err, const char *device)
{
	return err < 0 ? sio_fail(ctx, err, "%s: %s", device, ctx->error) : err;
}

/* parse.c */
bool sio_is_bar_size(uint64_t size);
bool sio_scan_address(const char *text, char address[SMARTIO_ADDRESS_SIZE]);

/* host/resolve.c */
int sio_resolve_whole(struct smartio_ctx *ctx, const char *device,
		      char address[SMARTIO_ADDRESS_SIZE]);

/* detach.c */
struct detached {
	int (*work)(struct smartio_ctx *ctx, void *data);
	int (*undo)(struct smartio_ctx *ctx, void *data);	/* If it ends too late; or NULL. */
	void *data;
	int keep;			/* A descriptor that it holds until it ends, or -1. */
	int timeout_ms;
};

int sio_detach(struct smartio_ctx *ctx, const struct detached *task);
void sio_sync_briefly(void);
bool sio_start_thread(pthread_t *thread, void *(*work)(void *data), void *data);

/* host/sysfs.c */
__printf(3, 4) int sio_read(char *value, size_t size, const char *format, ...);
__printf(2, 3) int sio_write(const char *value, const char *format, ...);
__printf(3, 4) bool sio_link_name(char *name, size_t size, const char *format, ...);
__printf(1, 2) bool sio_exists(const char *format, ...);
__printf(2, 3) int sio_glob(glob_t *found, const char *format, ...);
void sio_format_id(char id[ID_SIZE], uint32_t vendor_id, uint32_t device_id);
void sio_local_id(const char *address, char id[ID_SIZE]);
unsigned long sio_pci_number(const char *address, const char *attribute);
int sio_find_capability(int config, unsigned int id, void *body, size_t size);
int sio_open_attribute(const char *address, const char *name);
bool sio_sync_folder(const char *path);
bool sio_owner(const char *path, char address[SMARTIO_ADDRESS_SIZE]);

/* host/driver.c */
bool sio_is_vfio(const char *driver);
bool sio_driver_of(const char *address, char driver[DRIVER_SIZE]);
int sio_driver_load(struct smartio_ctx *ctx, char driver[DRIVER_SIZE]);
bool sio_driver_fits(const char *driver, const struct smartio_device *device);
int sio_driver_probe(struct smartio_ctx *ctx, const char *address);
int sio_driver_bind(struct smartio_ctx *ctx, const char *address, const char *driver);
int sio_driver_release(struct smartio_ctx *ctx, const char *address, const char *next);

/* host/users.c */
int sio_check_users(struct smartio_ctx *ctx, const char *address);
void sio_override_user(const struct smartio_ctx *ctx, char user[MESSAGE_SIZE]);

/* check/ntb.c */
bool sio_is_ntb(const char *address);

/* device.c */
void sio_remote_name(const struct smartio_device *device, char name[REMOTE_SIZE]);
bool sio_same_group(const struct smartio_device *a, const struct smartio_device *b);
bool sio_is_held(const struct smartio_device *device);

/* own.c */
int sio_list_pool(struct smartio_ctx *ctx, bool for_others, struct smartio_list **devices);
bool sio_is_own(const struct smartio_device *device);

/* remote.c */
void sio_list_word(char list[MESSAGE_SIZE], const char *word);
int sio_check_peer(struct smartio_ctx *ctx, const struct smartio_list *links, const char *node);

/* offer.c */
bool sio_is_lent(const struct smartio_offer *offer);
const char *sio_offer_former_override(const struct smartio_offer *offer);

/* list.c. A list may be NULL. */
const void *sio_list_next(const struct smartio_list *list, const void *record);
const struct smartio_offer *sio_find_offer(const struct smartio_list *offers, const char *address);
const struct smartio_device *sio_find_device(const struct smartio_list *devices, const char *node,
					     const char *address);

#define sio_for_each_link(name, list) \
	for (const struct smartio_link *(name) = NULL; ((name) = sio_list_next(list, name));)
#define sio_for_each_offer(name, list) \
	for (const struct smartio_offer *(name) = NULL; ((name) = sio_list_next(list, name));)
#define sio_for_each_device(name, list) \
	for (const struct smartio_device *(name) = NULL; ((name) = sio_list_next(list, name));)

#endif /* SMARTIO_INTERNAL_H */
