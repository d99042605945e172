// SPDX-License-Identifier: LGPL-2.1-or-later
/* Whether an NTB's window has room: at all, for a device's BARs, and for DMA. */
#include <linux/smartio_sizes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>
#include <unistd.h>

#include "check/check.h"
#include "host/resize.h"

#define ENLARGE		"give the NTBs of both hosts a window of at least %s in the firmware set-up"
#define SHRINK_TEXT	64

struct window {
	uint64_t size;
	uint64_t free;
	bool estimated;
};

/* A driver tells the size only once it has a link. Until then the largest BAR stands for it. */
static struct window window_of(const struct check_ntb *ntb)
{
	uint64_t size = ntb->link ? smartio_link_get_window_size(ntb->link) : 0;
	struct bars bars;

	if (size)
		return (struct window){
			.size = size, .free = size - smartio_link_get_window_used(ntb->link)
		};

	sio_pci_bars(ntb->address, &bars);
	for (int bar = 0; bar < BAR_COUNT; bar++)
		size = MAX(size, bars.memory[bar]);
	return (struct window){ size, size - MIN(size, SMARTIO_CONTROL_SIZE), true };
}

void sio_check_window(struct check_run *run, const struct check_ntb *ntb)
{
	uint64_t least = sio_lacks_iommu(ntb->address) ? SMARTIO_PHYSICAL_WINDOW_MIN :
		SMARTIO_WINDOW_MIN;
	struct window window = window_of(ntb);
	struct bars bars;

	sio_about(run, "window", ntb->address);
	sio_pci_bars(ntb->address, &bars);
	if (bars.unassigned >= 0)
		sio_failed(run,
			   "its BAR %d has no address; enable decoding above 4 GiB in the firmware set-up, or boot with pci=realloc",
			   bars.unassigned);
	else if (window.size < least)
		sio_failed(run, "%s is too small; " ENLARGE, sio_size(window.size),
			   sio_size(least));
	else if (window.estimated)
		sio_ok(run, "%s, going by its largest BAR", sio_size(window.size));
	else
		sio_ok(run, "%s, with %s free", sio_size(window.size), sio_size(window.free));
}

static uint64_t power_of_two(uint64_t at_least)
{
	uint64_t size = getpagesize();

	while (size < at_least && size << 1)
		size <<= 1;
	return size;
}

/* Each BAR takes a slot that is aligned to its size, and such slots pack without gaps. */
static uint64_t slots_size(const struct group *group)
{
	uint64_t total = 0;
	struct bars bars;

	for (size_t i = 0; i < group->count; i++) {
		sio_pci_bars(group->functions[i].address, &bars);
		for (int bar = 0; bar < BAR_COUNT; bar++)
			total += bars.memory[bar] ? power_of_two(bars.memory[bar]) : 0;
	}
	return total;
}

/* Whether the peer has the group, whose slots are then among the used space. */
static bool is_lent_over(struct check_run *run, const struct check_ntb *ntb, const char *address)
{
	const char *peer = ntb->link ? smartio_link_get_node(ntb->link) : NULL;
	struct smartio_list *offers;
	bool lent = false;

	if (!peer || smartio_list_offers(run->ctx, &offers))
		return false;
	sio_for_each_offer(offer, offers) {
		const char *borrower = smartio_offer_get_borrower(offer, 0);

		lent |= sio_is_lent(offer) && borrower && !strcmp(borrower, peer) &&
			!strcmp(smartio_offer_get_address(offer), address);
	}
	smartio_list_free(offers);
	return lent;
}

/* Without an IOMMU the window shows physical addresses from 0, and nothing can be moved. */
static void check_bar_places(struct check_run *run, const struct check_ntb *ntb,
			     const char *address)
{
	uint64_t size = window_of(ntb).size;
	struct bars bars;

	sio_pci_bars(address, &bars);
	if (bars.end > size)
		sio_failed(run, "they end at %s, beyond the window of %s; " ENLARGE,
			   sio_size(bars.end), ntb->address, sio_size(power_of_two(bars.end)));
	else
		sio_ok(run, "they lie within the window of %s", ntb->address);
}

/* The largest size of one resizable BAR that makes the slots fit, as the start of a remedy. */
static const char *shrinking(char text[SHRINK_TEXT], const char *address, uint64_t needed,
			     uint64_t room)
{
	char size[BAR_SIZE_TEXT];
	uint64_t best = 0;
	struct bars bars;

	*text = '\0';
	sio_pci_bars(address, &bars);
	for (int bar = 0; bar < SMARTIO_BARS; bar++) {
		for (uint64_t left = sio_bar_choices(address, bar); left; left &= left - 1) {
			uint64_t choice = left & -left;

			if (choice <= best || needed - bars.memory[bar] + choice > room)
				continue;
			best = choice;
			snprintf(text, SHRINK_TEXT, "lend it with --bar-size %d=%s, or ", bar,
				 sio_format_bar_size(size, choice));
		}
	}
	return text;
}

void sio_check_bars(struct check_run *run, const struct check_ntb *ntb, const struct group *group)
{
	const char *address = group->functions[0].address;
	struct window window = window_of(ntb);
	uint64_t needed = slots_size(group);
	char shrink[SHRINK_TEXT];

	sio_about(run, "bars", address);
	if (sio_lacks_iommu(ntb->address))
		check_bar_places(run, ntb, address);
	else if (needed + SMARTIO_CONTROL_SIZE > window.size)
		sio_failed(run, "they need %s, and the window of %s has %s, less %s for control; %s" ENLARGE,
			   sio_size(needed), ntb->address, sio_size(window.size),
			   sio_size(SMARTIO_CONTROL_SIZE),
			   shrinking(shrink, address, needed, window.free),
			   sio_size(power_of_two(needed + SMARTIO_CONTROL_SIZE)));
	else if (is_lent_over(run, ntb, address))
		sio_ok(run, "they have their %s in the window of %s", sio_size(needed),
		       ntb->address);
	else if (needed > window.free)
		sio_failed(run,
			   "they need %s, and the window of %s has %s free; %send another loan over that link, or enlarge the window",
			   sio_size(needed), ntb->address, sio_size(window.free),
			   shrinking(shrink, address, needed, window.free));
	else
		sio_ok(run, "they need %s, and the window of %s has %s free", sio_size(needed),
		       ntb->address, sio_size(window.free));
}

void sio_check_dma_window(struct check_run *run, const struct check_ntb *ntb)
{
	uint64_t slice = (uint64_t)sysconf(_SC_NPROCESSORS_CONF) * SMARTIO_SLICE_PER_CPU;
	struct window window = window_of(ntb);

	if (window.size < SMARTIO_WINDOW_MIN || sio_lacks_iommu(ntb->address))
		return;
	slice = MIN(MAX(slice, SMARTIO_SLICE_DEFAULT), SMARTIO_SLICE_MAX);
	slice = MIN(slice, window.size / SMARTIO_SLICE_SHARE);

	sio_about(run, "dma-window", ntb->address);
	if (slice > window.free)
		sio_failed(run,
			   "a loan starts with %s, and %s is free; end another loan over this link, or borrow with a smaller --dma-window",
			   sio_size(slice), sio_size(window.free));
	else
		sio_ok(run, "a loan starts with %s, and %s is free", sio_size(slice),
		       sio_size(window.free));
}
