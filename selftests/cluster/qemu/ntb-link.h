/* SPDX-License-Identifier: GPL-2.0-or-later */
/*
 * The transaction core: what any NTB does, whatever its registers look like.
 *
 * Address spaces, in the order that an access meets them:
 *   offset      within a window's BAR on the near host
 *   bus_addr    what the far NTB function puts on its bus: an IOVA, if the far
 *               host has an IOMMU
 *   phys        the far host's physical address
 *   ram_offset  within the far host's RAM, which we map too
 *
 * Everything here runs under the BQL.
 */
#ifndef NTB_LINK_H
#define NTB_LINK_H

#include "ntb-cable.h"
#include "ntb-host.h"

/* Each has a translation of its own.  A slot of a look-up table is one. */
#define NTB_WINDOWS	514
#define NTB_WINDOW_MAX_SIZE	BIT_ULL(40)
#define NTB_CHIP_STATE_SIZE	2048
/* In place of a proxy devfn: the far NTB function's own requester ID, or none. */
#define NTB_PROXY_OWN	0
#define NTB_PROXY_NONE	(-1)

/* Targets below NTB_WINDOWS are windows.  The chip defines these two. */
enum {
	NTB_TARGET_REGISTER = NTB_WINDOWS,
	NTB_TARGET_DOORBELL,
};

enum ntb_error {
	NTB_UNSUPPORTED_REQUEST,
	NTB_COMPLETION_TIMEOUT,
	NTB_MALFORMED_PACKET,
	NTB_ERRORS,
	NTB_NO_ERROR = NTB_ERRORS,
};

/* Counted at the sending end, in a file that 'cluster stats' reads. */
struct ntb_stats {
	uint64_t reads;
	uint64_t posted_writes;	/* other than the next two */
	uint64_t msis;
	uint64_t doorbells;
	uint64_t dma_bytes;
	uint64_t errors[NTB_ERRORS];
	uint64_t early_doorbells;	/* of those above, the ones that overtook data */
	uint64_t lost_writes;
	uint64_t dma_reads;	/* runs of adjacent addresses */
	uint64_t dma_read_bytes;	/* the rest of @dma_bytes is posted */
	uint64_t crossings;	/* one after another; see ntb-latency.c */
};

struct ntb_translation {
	uint64_t bus_addr;
	uint64_t size;		/* 0 closes the window */
	uint64_t cut_bits;	/* of an offset, which the chip replaces */
};

/* CPUs' writes that are still on their way. */
struct ntb_posted {
	uint32_t seed;
	uint32_t odds;		/* one write in so many is slow; 0 for none */
	uint32_t delay_us;	/* at most */
	GRand *dice;
	GQueue held;
	QEMUTimer *arrival;
};

struct ntb_latency {
	uint32_t one_way_us;
	uint64_t read_end;	/* of the devices' last read, unless a write has followed it */
};

/* Faults that a test can give this end. "High" is the upper half of a large window. */
struct ntb_flaws {
	bool drop_reads;	/* these two are for incoming reads that come by ring */
	bool drop_peer_reads;	/* those for another device, as some root complexes do */
	bool drop_dma;		/* no device's request gets to the NTB */
	bool drop_doorbells;
	bool drop_interrupts;
	bool drop_device_interrupts;
	bool drop_high_reads;
	bool drop_high_writes;
	bool delay_high_writes;	/* so that the others pass them */
	bool wrap_window;	/* high offsets come out in the lower half */
	bool cut_on_read;	/* once */
	uint64_t lose_writes;	/* those at this offset, unless that is 0 */
};

/* Where a device's access to one page of a window goes. */
enum ntb_route {
	NTB_ROUTE_NOWHERE,
	NTB_ROUTE_LOST,		/* the same, but its error has been reported */
	NTB_ROUTE_RAM,
	NTB_ROUTE_RING,
};

struct ntb_link;

struct ntb_chip_ops {
	void (*link_changed)(struct ntb_link *link);
	/* The peer's accesses to NTB_TARGET_REGISTER and NTB_TARGET_DOORBELL */
	uint64_t (*register_read)(struct ntb_link *link, uint64_t offset,
				  unsigned int size);
	void (*register_write)(struct ntb_link *link, uint64_t offset,
			       uint64_t value, unsigned int size);
	void (*doorbell)(struct ntb_link *link, uint64_t bits);
	/* Optional: translate an access to a window before it crosses; false drops it */
	bool (*aim)(struct ntb_link *link, unsigned int *target, uint64_t *offset);
	/* Optional: the devfn under which a requester's accesses go on */
	int (*proxy)(struct ntb_link *link, uint16_t requester_id);
};

struct ntb_link {
	/* These, and the cable's path and role, are properties. */
	struct ntb_cable cable;
	char *stats_path;
	bool exact;		/* never walk the far IOMMU's tables ourselves */
	bool cut;

	struct ntb_posted posted;
	struct ntb_latency latency;
	struct ntb_flaws flaws;

	PCIDevice *pci;
	const struct ntb_chip_ops *chip;
	struct ntb_stats *stats;
	MemoryRegion far_ram;
	AddressSpace far_ram_as;
	struct ntb_translation inbound[NTB_WINDOWS];
	AddressSpace *proxies[PCI_DEVFN_MAX];
	uint8_t chip_state[NTB_CHIP_STATE_SIZE];

	bool enabled;		/* by the chip */
	bool near_ready;
	bool far_ready;
	bool up;
	QEMUTimer *training;

	/* Ring positions just after the last write that DMA must not pass */
	uint64_t after_write;
	uint64_t after_device_write;
	unsigned int reads_waiting;
	uint64_t last_tag;
	bool serving;
	QEMUBH *serve_later;
	MemoryListener listener;

	QSLIST_ENTRY(ntb_link) next;
};

/* The parent of every chip's type, whose structure begins with the same members. */
#define TYPE_NTB_DEVICE	"ntb-device"

struct ntb_device {
	PCIDevice pci;
	struct ntb_link link;
};

/* Device DMA names no requester; an MSI or a replayed access names one. */
static inline bool ntb_from_cpu(MemTxAttrs attrs)
{
	return !attrs.unspecified && !attrs.requester_id;
}

bool ntb_link_check_size(uint64_t size, struct Error **errp);
bool ntb_link_realize(struct ntb_link *link, PCIDevice *pci,
		      const struct ntb_chip_ops *chip, struct Error **errp);
void ntb_link_add_proxy(struct ntb_link *link, uint8_t devfn);
void ntb_link_publish(struct ntb_link *link, const void *state, size_t size);
const void *ntb_link_published(struct ntb_link *link);
void ntb_link_write_config(PCIDevice *pci, uint32_t where, uint32_t value, int size);
void ntb_link_enable(struct ntb_link *link, bool enable);
void ntb_link_set_inbound(struct ntb_link *link, unsigned int window,
			  struct ntb_translation translation);
void ntb_link_report(struct ntb_link *link, enum ntb_error error, MemTxAttrs attrs,
		     unsigned int target, uint64_t offset);

void ntb_link_write(struct ntb_link *link, unsigned int target, uint64_t offset,
		    uint64_t value, unsigned int size, MemTxAttrs attrs);
bool ntb_link_read(struct ntb_link *link, unsigned int target, uint64_t offset,
		   uint64_t *value, unsigned int size, MemTxAttrs attrs);
enum ntb_route ntb_link_route_dma(struct ntb_link *link, unsigned int window,
				  uint64_t offset, uint64_t size, bool is_write,
				  MemTxAttrs attrs, uint64_t *ram_offset);
void ntb_link_count_dma(struct ntb_link *link, uint64_t offset, uint64_t size, bool is_write);

#endif
