// SPDX-License-Identifier: GPL-2.0
/* The end of a trial that is read and written. */
#include <linux/interrupt.h>
#include <linux/iommu.h>
#include <linux/irq.h>
#include <linux/slab.h>
#include <linux/irqdomain.h>
#include <linux/msi.h>

#include "trial/trial.h"

struct trial_vector {
	struct ntb_map_vectors *vectors;
	int irq;
	u64 message;			/* as WIRE_TRIAL_MESSAGE is answered */
};

struct trial_target {
	__le64 *words;
	struct ntb_map_range range;
	struct trial_vector vectors[WIRE_TRIAL_VECTORS];
	atomic64_t interrupts;
};

static irqreturn_t count_interrupt(int irq, void *data)
{
	struct trial_target *target = data;

	atomic64_inc(&target->interrupts);
	return IRQ_HANDLED;
}

/* As a borrowed device's are made. Without remapping the window stays closed. */
static int open_vector(struct ntb_map_peer *peer, struct trial_target *target, u8 entry,
		       struct smartio_error *error)
{
	struct trial_vector *vector = &target->vectors[entry];
	struct msi_msg msg;
	int irq, err;

	vector->message = peer->takes_msis ? WIRE_TRIAL_UNREMAPPED : WIRE_TRIAL_NO_WINDOW;
	if (!peer->takes_msis || !ntb_map_vectors_are_constant(peer->ntb))
		return 0;
	err = ntb_map_msi_open(peer, error) ?:
	      ntb_map_vectors_of_peer(peer, entry, &vector->vectors);
	irq = err ?: ntb_map_vector_alloc(vector->vectors, &msg);
	if (irq < 0)
		return irq;
	err = request_irq(irq, count_interrupt, 0, "ntb_map-trial", target);
	if (err) {
		irq_dispose_mapping(irq);
		return err;
	}
	vector->irq = irq;
	vector->message = (u64)(msg.address_lo % WIRE_MSI_WINDOW_SIZE) << 32 | msg.data;
	return 0;
}

static void target_free(struct trial_target *target)
{
	struct trial_vector *vector;

	for (vector = target->vectors; vector < target->vectors + WIRE_TRIAL_VECTORS; vector++) {
		if (vector->irq) {
			free_irq(vector->irq, target);
			irq_dispose_mapping(vector->irq);
		}
		ntb_map_vectors_free(&vector->vectors);
	}
	if (target->range.peer)
		ntb_map_conceal(&target->range);
	ntb_map_range_free(&target->range);
	if (target->words)
		free_pages_exact(target->words, TRIAL_SIZE);
	kfree(target);
}

void trial_target_close(struct ntb_map_peer *peer)
{
	struct trial_target *target = rcu_replace_pointer(trial_of(peer)->target, NULL,
							  lockdep_is_held(&ntb_map_sem));

	if (!target)
		return;
	synchronize_rcu_expedited();
	target_free(target);
}

/* The control area shows that the window's start works, so the pages go to its end. */
int trial_target_open(struct ntb_map_peer *peer, struct smartio_error *error)
{
	struct trial_target *target = kzalloc(sizeof(*target), GFP_KERNEL);
	unsigned int i;
	int err;

	trial_target_close(peer);
	if (!target)
		return -ENOMEM;
	target->words = alloc_pages_exact(TRIAL_SIZE,
					  GFP_KERNEL | (peer->physical ? GFP_DMA32 : 0));
	for (i = 0; target->words && i < WIRE_TRIAL_WORDS; i++)
		target->words[i] = cpu_to_le64(wire_trial_word(0, i));

	err = !target->words ? -ENOMEM :
	      ntb_map_expose(peer, &target->range, virt_to_phys(target->words), TRIAL_SIZE,
			     NTB_MAP_LAST, IOMMU_READ | IOMMU_WRITE | IOMMU_CACHE, error);
	for (i = 0; !err && i < WIRE_TRIAL_VECTORS; i++)
		err = open_vector(peer, target, i, error);
	if (err)
		target_free(target);
	else
		rcu_assign_pointer(trial_of(peer)->target, target);
	return err;
}

/* From the end, which was written last. */
static u64 count_wrong(const struct trial_target *target, u32 pattern, u32 words)
{
	u64 wrong = 0;

	if (words > WIRE_TRIAL_WORDS)
		return WIRE_ANSWER_NONE;
	while (words--)
		wrong += le64_to_cpu(READ_ONCE(target->words[words])) !=
			 wire_trial_word(pattern, words);
	return wrong;
}

u64 trial_target_serve(struct ntb_map_peer *peer, u64 question, u64 argument)
{
	const struct trial_target *target = rcu_dereference(trial_of(peer)->target);

	if (!target)
		return WIRE_ANSWER_NONE;

	switch (question) {
	case WIRE_TRIAL_PLACE:
		return target->range.window_offset;
	case WIRE_TRIAL_MESSAGE:
		return target->vectors[argument % WIRE_TRIAL_VECTORS].message;
	case WIRE_TRIAL_INTERRUPTS:
		return atomic64_read(&target->interrupts);
	case WIRE_TRIAL_DOORBELLS:
		return atomic64_read(&ntb_map_private(peer)->link->doorbells.heard);
	case WIRE_TRIAL_WRONG:
		return count_wrong(target, upper_32_bits(argument), lower_32_bits(argument));
	default:
		return WIRE_ANSWER_NONE;
	}
}
