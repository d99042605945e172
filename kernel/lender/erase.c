// SPDX-License-Identifier: GPL-2.0
/* Erasing an NVMe drive with Format NVM. It has just been reset. */
#include <linux/bitfield.h>

#include "admin.h"

#define FORMAT_TIMEOUT		(3600 * HZ)

#define FORMAT_LBAF_LOW		GENMASK(3, 0)
#define FORMAT_EXTENDED		BIT(4)
#define FORMAT_PI		GENMASK(7, 5)
#define FORMAT_PI_FIRST		BIT(8)
#define FORMAT_ERASE_USER_DATA	BIT(9)
#define FORMAT_LBAF_HIGH	GENMASK(13, 12)

#define OACS_FORMAT		BIT(1)
#define FNA_FORMATS_ALL		BIT(0)
#define FNA_ERASES_ALL		BIT(1)
#define FNA_NO_BROADCAST	BIT(3)

/* What is to be erased. The namespaces are in the drive's memory. */
struct plan {
	int count;
	bool broadcast;
};

/* Fill the list of namespaces, and return its length. */
static int list_namespaces(struct drive *drive, u8 cns)
{
	int count, err = drive_identify(drive, cns, 0, drive->memory->namespaces);

	if (err)
		return err;
	for (count = 0; count < LIST_LENGTH; count++)
		if (!drive->memory->namespaces[count])
			return count;
	return smartio_fail(drive->error, -EOPNOTSUPP, NAMESPACE_LIST_FULL, (int)LIST_LENGTH - 1);
}

/* The namespace keeps its block size, metadata and protection. */
static int format(struct drive *drive, u32 nsid, bool broadcast)
{
	struct nvme_id_ns *id = &drive->memory->namespace;
	struct nvme_command command = {
		.format.opcode = nvme_admin_format_nvm,
		.format.nsid = cpu_to_le32(broadcast ? NVME_NSID_ALL : nsid),
	};
	int err = drive_identify(drive, NVME_ID_CNS_NS, nsid, id);

	if (err)
		return err;
	command.format.cdw10 =
		cpu_to_le32(FORMAT_ERASE_USER_DATA |
			    FIELD_PREP(FORMAT_LBAF_LOW, nvme_lbaf_index(id->flbas)) |
			    FIELD_PREP(FORMAT_LBAF_HIGH, nvme_lbaf_index(id->flbas) >> 4) |
			    (id->flbas & NVME_NS_FLBAS_META_EXT ? FORMAT_EXTENDED : 0) |
			    FIELD_PREP(FORMAT_PI, id->dps & NVME_NS_DPS_PI_MASK) |
			    (id->dps & NVME_NS_DPS_PI_FIRST ? FORMAT_PI_FIRST : 0));
	return drive_execute(drive, &command, "Format NVM", FORMAT_TIMEOUT);
}

/* Whoever has another controller may have a file system on it. */
static int check_private(struct drive *drive, u32 nsid, u16 own_id)
{
	const __le16 *list = drive->memory->controllers;
	int err = drive_identify(drive, NVME_ID_CNS_NS, nsid, &drive->memory->namespace);

	if (err || !(drive->memory->namespace.nmic & NVME_NS_NMIC_SHARED))
		return err;
	if (drive_identify(drive, NVME_ID_CNS_CTRL_NS_LIST, nsid, drive->memory->controllers))
		return smartio_fail(drive->error, -EOPNOTSUPP, NAMESPACE_MAY_BE_SHARED, nsid);
	if (!list[0] || (le16_to_cpu(list[0]) == 1 && le16_to_cpu(list[1]) == own_id))
		return 0;
	return smartio_fail(drive->error, -EOPNOTSUPP, NAMESPACE_SHARED, nsid,
			    le16_to_cpu(list[le16_to_cpu(list[1]) == own_id ? 2 : 1]));
}

/* Every refusal comes from here, before anything is erased. */
static int make_plan(struct drive *drive, struct plan *plan)
{
	struct nvme_id_ctrl *id = &drive->memory->controller;
	int err = drive_identify(drive, NVME_ID_CNS_CTRL, 0, id);
	bool managed = le16_to_cpu(id->oacs) & NVME_CTRL_OACS_NS_MNGT_SUPP;
	u16 own_id = le16_to_cpu(id->cntlid);
	int existing, i;

	if (err)
		return err;
	plan->broadcast = (id->fna & (FNA_FORMATS_ALL | FNA_NO_BROADCAST)) == FNA_FORMATS_ALL;
	if (!(le16_to_cpu(id->oacs) & OACS_FORMAT))
		return smartio_fail(drive->error, -EOPNOTSUPP, NO_FORMAT);
	if (!managed && id->cmic & NVME_CTRL_CMIC_MULTI_CTRL &&
	    id->fna & (FNA_FORMATS_ALL | FNA_ERASES_ALL))
		return smartio_fail(drive->error, -EOPNOTSUPP, FORMAT_HITS_OTHERS);

	/* The next borrower could attach a namespace that this one has detached. */
	existing = managed ? list_namespaces(drive, NVME_ID_CNS_NS_PRESENT_LIST) : 0;
	plan->count = existing < 0 ? existing : list_namespaces(drive, NVME_ID_CNS_NS_ACTIVE_LIST);
	if (plan->count < 0)
		return plan->count;
	if (plan->count < existing)
		return smartio_fail(drive->error, -EBUSY, NAMESPACE_DETACHED);

	for (i = 0; !err && i < plan->count; i++)
		err = check_private(drive, le32_to_cpu(drive->memory->namespaces[i]), own_id);
	return err;
}

static int rehearse(struct drive *drive)
{
	struct plan plan;

	return make_plan(drive, &plan);
}

static int erase(struct drive *drive)
{
	struct plan plan;
	int i, err = make_plan(drive, &plan);

	for (i = 0; !err && i < plan.count && !(i && plan.broadcast); i++)
		err = format(drive, le32_to_cpu(drive->memory->namespaces[i]), plan.broadcast);
	if (!err)
		pci_info(drive->pdev, "erased\n");
	return err;
}

/* Run @job on the offer's drives, and leave them reset. */
static int run_on_drives(struct lender_offer *offer, int (*job)(struct drive *drive),
			 struct smartio_error *error)
{
	struct lender_function *function;
	struct smartio_error cause;
	int err;

	for_each_function(function, offer) {
		err = lender_is_drive(function) ? drive_run(function, job, error) : 0;
		if (!err)
			continue;
		err = smartio_wrap(error, err, NOT_ERASABLE, pci_name(function->pdev));
		lender_reset_offer(offer, NULL, &cause);
		return err;
	}
	return lender_reset_offer(offer, NULL, error);
}

/* This leaves the functions and their drivers alone. */
int lender_erase_check(struct lender_offer *offer, struct smartio_error *error)
{
	struct lender_function *function;

	for_each_function(function, offer)
		if (lender_is_drive(function))
			return 0;
	return smartio_fail(error, -EINVAL, NOT_A_DRIVE);
}

/* Ask the drives all that an erasure would, and erase nothing. */
int lender_erase_rehearse(struct lender_offer *offer, struct smartio_error *error)
{
	return run_on_drives(offer, rehearse, error);
}

int lender_erase(struct lender_offer *offer, struct smartio_error *error)
{
	return run_on_drives(offer, erase, error);
}
