/* SPDX-License-Identifier: GPL-2.0 */
/* What the path between a lent device and its borrower's memory carries. */
#ifndef SMARTIO_WIRE_PATH_H
#define SMARTIO_WIRE_PATH_H

#include <linux/types.h>

/* Bits of the PCI Express capability that pci_regs.h has no name for */
#define WIRE_DEVCAP2_ATOMICS		0x00000380
#define WIRE_DEVCAP2_TAGS_10_COMPLETER	0x00010000
#define WIRE_DEVCAP2_TAGS_10_REQUESTER	0x00020000
#define WIRE_DEVCTL2_TAGS_10		0x1000

#define WIRE_PATH_TAGS_8	0x01
#define WIRE_PATH_TAGS_10	0x02
#define WIRE_PATH_RELAXED	0x04	/* ordering */

#define WIRE_PATH_SPEED_MAX	6
#define WIRE_PATH_WIDTH_MAX	32
#define WIRE_PATH_PAYLOAD_MAX	5

/* The numbers are as the PCI Express capability encodes them. */
struct wire_path {
	u8 speed;		/* these two are of its slowest link */
	u8 width;
	u8 payload;		/* the smallest that a port on it is set to */
	u8 largest_payload;
	u8 atomics;		/* the sizes of AtomicOps, as in WIRE_DEVCAP2_ATOMICS */
	u8 features;
	u8 reserved[2];
};

/* Each part that is added can only take from this. */
#define WIRE_PATH_EMPTY ((struct wire_path) { \
	.speed = WIRE_PATH_SPEED_MAX, .width = WIRE_PATH_WIDTH_MAX, \
	.payload = WIRE_PATH_PAYLOAD_MAX, .atomics = 7, \
	.features = WIRE_PATH_TAGS_8 | WIRE_PATH_TAGS_10 | WIRE_PATH_RELAXED })

static inline bool wire_path_is_valid(const struct wire_path *path)
{
	return path->speed && path->speed <= WIRE_PATH_SPEED_MAX &&
	       path->width && path->width <= WIRE_PATH_WIDTH_MAX &&
	       path->payload <= WIRE_PATH_PAYLOAD_MAX && path->atomics <= 7;
}

/* Each generation is about twice as fast as the last. Zero stands for unknown. */
static inline void wire_path_add_link(struct wire_path *path, u8 speed, u8 width)
{
	if (!speed || speed > WIRE_PATH_SPEED_MAX || !width || width > WIRE_PATH_WIDTH_MAX ||
	    width << speed >= path->width << path->speed)
		return;
	path->speed = speed;
	path->width = width;
}

/* Whether a port on it may send completions that are too large for another. */
static inline bool wire_path_is_uneven(const struct wire_path *path)
{
	return path->largest_payload > path->payload;
}

#endif /* SMARTIO_WIRE_PATH_H */
