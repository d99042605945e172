// SPDX-License-Identifier: GPL-2.0
/* A drive's namespaces as they come and go, and each client's view of them. Under manager_lock. */
#include "manager/manager.h"

#define for_each_slot(slot, drive) \
	for ((slot) = (drive)->slots; (slot) < (drive)->slots + (drive)->slot_count; (slot)++)

/* With zero, an empty one. */
struct slot *drive_find_slot(struct drive *drive, __le32 nsid)
{
	struct slot *slot;

	lockdep_assert_held(&manager_lock);
	for_each_slot(slot, drive)
		if (slot->wire.id == nsid)
			return slot;
	return NULL;
}

/* A namespace that no rule names is for all. */
bool loan_sees(const struct manager_loan *loan, const struct slot *slot)
{
	const struct smartio_share *share = loan->drive->share;
	bool named = false;
	unsigned int i;

	for (i = 0; i < share->rule_count; i++) {
		if (share->rules[i].nsid != le32_to_cpu(slot->wire.id))
			continue;
		if (!strcasecmp(share->rules[i].node, loan->core.name))
			return true;
		named = true;
	}
	return slot->wire.id && !named;
}

/* Send what has changed for it, or @all. Return whether it has lost anything by that. */
bool loan_tell_namespaces(struct manager_loan *loan, bool all)
{
	struct wire_nvme_namespace view, *told = loan->told;
	struct slot *slot;
	bool lost = false;

	lockdep_assert_held(&manager_lock);
	for_each_slot(slot, loan->drive) {
		memset(&view, 0, sizeof(view));
		if (loan_sees(loan, slot)) {
			view = slot->wire;
			view.access = reservation_access(&slot->reservation, loan->core.name);
		}
		view.loan = cpu_to_le64(loan->core.id);
		view.slot = slot - loan->drive->slots;

		if (told->id && (!formats_match(told, &view) || view.access < told->access))
			lost = true;
		if (all || memcmp(told, &view, sizeof(view)))
			loan_send(loan, WIRE_NVME_NAMESPACE, &view, sizeof(view));
		*told++ = view;
	}
	return lost;
}

static void note_change(struct drive *drive)
{
	drive->changed = true;
	drive_kick(drive);
}

/* It may have a new file system, which each node's udev should find. */
void drive_note_rewrite(struct drive *drive, __le32 nsid)
{
	struct slot *slot = nsid ? drive_find_slot(drive, nsid) : NULL;

	if (!slot)
		return;
	le32_add_cpu(&slot->wire.rewrites, 1);
	note_change(drive);
}

static void mark_ambiguous(struct drive *drive, struct slot *slot)
{
	if (slot->wire.flags & WIRE_NVME_AMBIGUOUS)
		return;
	pci_warn(drive->share->pdev, "the WWID of namespace %u is not unique; ignoring it\n",
		 le32_to_cpu(slot->wire.id));
	slot->wire.flags |= WIRE_NVME_AMBIGUOUS;
	note_change(drive);
}

/* With those of all drives, its own too. Of two that are alike, neither keeps it. */
void drive_compare_wwids(struct drive *drive)
{
	struct drive *other;
	struct slot *a, *b;

	lockdep_assert_held(&manager_lock);
	list_for_each_entry(other, &manager_drives, node) {
		for_each_slot(a, drive) {
			for_each_slot(b, other) {
				if (!wwids_clash(&drive->identity.welcome, &a->wire,
						 &other->identity.welcome, &b->wire))
					continue;
				mark_ambiguous(drive, a);
				mark_ambiguous(other, b);
			}
		}
	}
}

/* An ID may have gone to another namespace since the last survey. */
static const struct wire_nvme_namespace *find_again(const struct survey *survey,
						    const struct wire_nvme_namespace *known)
{
	const struct wire_nvme_namespace *ns;

	for (ns = survey->namespaces; ns < survey->namespaces + survey->count; ns++)
		if (ns->id == known->id && !strcmp(ns->wwid, known->wwid))
			return ns;
	return NULL;
}

static void refresh(struct drive *drive, struct slot *slot, const struct survey *survey)
{
	const struct wire_nvme_namespace *found = find_again(survey, &slot->wire);
	struct wire_nvme_namespace wire;

	if (!found) {
		memset(slot, 0, sizeof(*slot));
		drive->changed = true;
		return;
	}
	wire = *found;
	wire.incarnation = slot->wire.incarnation;
	wire.rewrites = slot->wire.rewrites;
	wire.flags |= slot->wire.flags & WIRE_NVME_AMBIGUOUS;
	if (memcmp(&wire, &slot->wire, sizeof(wire)))
		drive->changed = true;
	slot->wire = wire;
}

static void add(struct drive *drive, const struct wire_nvme_namespace *ns)
{
	struct slot *slot = drive_find_slot(drive, 0);

	if (!slot && drive->slot_count == WIRE_NVME_NAMESPACES_MAX) {
		dev_warn_ratelimited(&drive->share->pdev->dev, "namespace %u is not shared: there are %d others\n",
				     le32_to_cpu(ns->id), WIRE_NVME_NAMESPACES_MAX);
		return;
	}
	slot = slot ?: &drive->slots[drive->slot_count++];
	slot->wire = *ns;
	slot->wire.incarnation = cpu_to_le32(++drive->last_incarnation);
	drive->changed = true;
}

void drive_adopt_survey(struct drive *drive, const struct survey *survey)
{
	struct slot *slot;
	unsigned int i;

	lockdep_assert_held(&manager_lock);
	for_each_slot(slot, drive)
		if (slot->wire.id)
			refresh(drive, slot, survey);
	for (i = 0; i < survey->count; i++)
		if (!drive_find_slot(drive, survey->namespaces[i].id))
			add(drive, &survey->namespaces[i]);
}
