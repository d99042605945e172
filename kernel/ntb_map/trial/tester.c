// SPDX-License-Identifier: GPL-2.0
/* The end of a trial that reads and writes. A step is left out if one that it needs has failed. */
#include <linux/delay.h>
#include <linux/slab.h>
#include <linux/sort.h>
#include <linux/version.h>

#include "trial/trial.h"

#define ANSWER_TIMEOUT_MS	2000
#define PATIENCE		HZ		/* for what is under way */
#define STEP_NS			(250 * NSEC_PER_MSEC)
#define SAMPLES			101
#define ORDERED_WORDS		64
#define READ_WORDS		512		/* at a time, since reads are slow */

struct tester {
	struct ntb_map_peer *peer;
	struct ntb_map_range range;
	u64 __iomem *pages;
	int err;			/* of the first question that had no answer */
	__le64 words[WIRE_TRIAL_WORDS];
	u64 samples[SAMPLES];
};

static u64 ask(struct tester *tester, enum wire_trial_question question, u64 argument)
{
	u64 answer = WIRE_ANSWER_NONE;

	if (!tester->err)
		tester->err = ntb_map_ask(tester->peer, WIRE_SERVICE_TRIAL, question, argument,
					  ANSWER_TIMEOUT_MS, &answer);
	if (!tester->err && answer == WIRE_ANSWER_NONE)
		tester->err = -ETIMEDOUT;
	cond_resched();
	return answer;
}

/* Whether the answer becomes @value, or with @differs another, before patience runs out. */
static enum ntb_map_outcome await(struct tester *tester, enum wire_trial_question question,
				  u64 argument, u64 value, bool differs)
{
	unsigned long deadline = jiffies + PATIENCE;

	while ((ask(tester, question, argument) == value) == differs) {
		if (tester->err || time_after(jiffies, deadline))
			return NTB_MAP_OUTCOME_FAILED;
		fsleep(1000);
	}
	return NTB_MAP_OUTCOME_PASSED;
}

static bool goes_on(struct tester *tester, u64 start)
{
	cond_resched();
	return !tester->err && ntb_map_peer_is_up(tester->peer) && ktime_get_ns() - start < STEP_NS;
}

static void write_words(struct tester *tester, unsigned int count)
{
	__iowrite64_copy(tester->pages, tester->words, count);
	wmb(); /* out of the write-combining buffers, ahead of the next question */
}

/* Return the argument that asks about it. */
static u64 write_pattern(struct tester *tester, u32 pattern, unsigned int count)
{
	unsigned int i;

	for (i = 0; i < count; i++)
		tester->words[i] = cpu_to_le64(wire_trial_word(pattern, i));
	write_words(tester, count);
	return (u64)pattern << 32 | count;
}

/* Each question rings one. Without them it is answered at the next heartbeat. */
static enum ntb_map_outcome try_doorbells(struct tester *tester)
{
	return await(tester, WIRE_TRIAL_DOORBELLS, 0, ask(tester, WIRE_TRIAL_DOORBELLS, 0), true);
}

/* It stops at the first wrong word, since each may be a time-out. */
static enum ntb_map_outcome try_reads(struct tester *tester)
{
	unsigned int i;

	for (i = 0; i < WIRE_TRIAL_WORDS; i++) {
		if (readq(&tester->pages[i]) != wire_trial_word(0, i))
			return NTB_MAP_OUTCOME_FAILED;
		cond_resched();
	}
	return NTB_MAP_OUTCOME_PASSED;
}

static enum ntb_map_outcome try_writes(struct tester *tester)
{
	return await(tester, WIRE_TRIAL_WRONG, write_pattern(tester, 1, WIRE_TRIAL_WORDS), 0,
		     false);
}

/* A question is written behind the data, as a device's completion is. */
static enum ntb_map_outcome try_ordering(struct tester *tester)
{
	u64 start = ktime_get_ns();
	u32 pattern = 2;

	do {
		if (ask(tester, WIRE_TRIAL_WRONG, write_pattern(tester, pattern++, ORDERED_WORDS)))
			return NTB_MAP_OUTCOME_FAILED;
	} while (goes_on(tester, start));
	return NTB_MAP_OUTCOME_PASSED;
}

static enum ntb_map_outcome raise_vector(struct tester *tester, unsigned int number)
{
	u64 message = ask(tester, WIRE_TRIAL_MESSAGE, number);
	u32 offset = upper_32_bits(message);
	void __iomem *address;

	if (message == WIRE_TRIAL_NO_WINDOW)
		return NTB_MAP_OUTCOME_NO_WINDOW;
	if (message == WIRE_TRIAL_UNREMAPPED)
		return NTB_MAP_OUTCOME_UNREMAPPED;
	if (!tester->peer->msi_aperture || offset >= WIRE_MSI_WINDOW_SIZE ||
	    !IS_ALIGNED(offset, sizeof(u32)))
		return NTB_MAP_OUTCOME_FAILED;

	address = ioremap(tester->peer->msi_aperture + offset, sizeof(u32));
	if (!address)
		return NTB_MAP_OUTCOME_UNTRIED;
	writel(lower_32_bits(message), address);
	iounmap(address);
	return NTB_MAP_OUTCOME_PASSED;
}

/* The root complex chooses the ID of a CPU's write, so any one vector will do. */
static enum ntb_map_outcome try_interrupts(struct tester *tester)
{
	u64 before = ask(tester, WIRE_TRIAL_INTERRUPTS, 0);
	enum ntb_map_outcome outcome;
	unsigned int number;

	for (number = 0; number < WIRE_TRIAL_VECTORS; number++) {
		outcome = raise_vector(tester, number);
		if (outcome != NTB_MAP_OUTCOME_PASSED)
			return outcome;
	}
	return await(tester, WIRE_TRIAL_INTERRUPTS, 0, before, true);
}

static int compare_samples(const void *a, const void *b)
{
	return (*(const u64 *)a > *(const u64 *)b) - (*(const u64 *)a < *(const u64 *)b);
}

static __le64 median_ns(struct tester *tester, void (*step)(struct tester *tester))
{
	u64 start = ktime_get_ns(), before;
	unsigned int count = 0;

	do {
		before = ktime_get_ns();
		step(tester);
		tester->samples[count++] = ktime_get_ns() - before;
	} while (count < SAMPLES && goes_on(tester, start));
	sort(tester->samples, count, sizeof(*tester->samples), compare_samples, NULL);
	return cpu_to_le64(tester->samples[count / 2]);
}

static void read_word(struct tester *tester)
{
	readq(tester->pages);
}

static void ask_place(struct tester *tester)
{
	ask(tester, WIRE_TRIAL_PLACE, 0);
}

static __le64 rate_of(struct tester *tester, bool writes)
{
	u64 start = ktime_get_ns(), words = 0;

	do {
		if (writes)
			write_words(tester, WIRE_TRIAL_WORDS);
		else
			memcpy_fromio(tester->words, tester->pages, READ_WORDS * sizeof(u64));
		words += writes ? WIRE_TRIAL_WORDS : READ_WORDS;
	} while (goes_on(tester, start));

	/* Its answer comes only after the last write has arrived. */
	if (writes)
		ask_place(tester);
	return cpu_to_le64(mul_u64_u64_div_u64(words * sizeof(u64), NSEC_PER_SEC,
					       ktime_get_ns() - start));
}

/* Nothing is written until a read has shown that the pages are where they should be. */
static void try_all(struct tester *tester, struct wire_trial_result *result)
{
	result->doorbells = try_doorbells(tester);
	result->reads = try_reads(tester);
	if (result->reads == NTB_MAP_OUTCOME_PASSED) {
		result->writes = try_writes(tester);
		result->read_ns = median_ns(tester, read_word);
		result->read_rate = rate_of(tester, false);
	}
	if (result->doorbells == NTB_MAP_OUTCOME_PASSED)
		result->question_ns = median_ns(tester, ask_place);
	if (result->writes == NTB_MAP_OUTCOME_PASSED) {
		result->ordering = try_ordering(tester);
		result->write_rate = rate_of(tester, true);
	}
	result->interrupts = try_interrupts(tester);
}

static int use_pages(struct tester *tester, struct wire_trial_result *result,
		     struct smartio_error *error)
{
	u64 window_offset = ask(tester, WIRE_TRIAL_PLACE, 0);
	int err = tester->err ? 0 : ntb_map_range_import(tester->peer, &tester->range,
							 window_offset, TRIAL_SIZE, error);

	if (err || tester->err)
		return err;
	tester->pages = ioremap_wc(tester->range.aperture, TRIAL_SIZE);
	if (tester->pages) {
		try_all(tester, result);
		iounmap(tester->pages);
	}
	ntb_map_range_free(&tester->range);
	return tester->pages ? 0 : -ENOMEM;
}

/* Linux too tells a root complex by the first function on its bus. */
static u32 root_id(struct pci_dev *ntb)
{
	struct pci_bus *root = pci_find_host_bridge(ntb->bus)->bus;
	struct pci_dev *first = NULL;
	unsigned int devfn;
	u32 id;

	for (devfn = 0; !first && devfn <= U8_MAX; devfn++)
		first = pci_get_slot(root, devfn);
	id = first ? first->vendor << 16 | first->device : 0;
	pci_dev_put(first);
	return id;
}

int trial_run(struct ntb_map_peer *peer, struct wire_trial_result *result,
	      struct smartio_error *error)
{
	struct tester *tester __free(kvfree) = kvzalloc(sizeof(*tester), GFP_KERNEL);
	int err;

	if (!tester)
		return -ENOMEM;
	tester->peer = peer;
	*result = (struct wire_trial_result) {
		.window_size = cpu_to_le64(ntb_map_private(peer)->link->out.size),
		.root_id = cpu_to_le32(root_id(peer->ntb)),
		.kernel = cpu_to_le32(LINUX_VERSION_MAJOR << 16 | LINUX_VERSION_PATCHLEVEL << 8),
	};

	err = ntb_map_call(peer, WIRE_SERVICE_TRIAL, WIRE_TRIAL_OPEN, NULL, 0, error);
	if (err)
		return err;
	err = use_pages(tester, result, error);
	ntb_map_send(peer, WIRE_SERVICE_TRIAL, WIRE_TRIAL_CLOSE, NULL, 0);
	ntb_map_flush(peer);

	if (!ntb_map_peer_is_up(peer))
		return ntb_map_peer_lost(peer, error);
	return tester->err ? smartio_fail(error, tester->err, NO_REPLY, peer->name) : err;
}
