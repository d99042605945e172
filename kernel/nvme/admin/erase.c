// SPDX-License-Identifier: GPL-2.0
/* A drive between its users: erasing it with Format NVM, reading its health, shutting it down. */
#include <linux/bitfield.h>
#include <linux/slab.h>
#include <smartio/nvme_admin.h>

#define MEMORY_DEVICE_ADDR	SZ_1M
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

struct erasure {
	struct smartio_admin admin;
	struct smartio_error *error;
	const void *data;		/* the last answer */
	bool broadcast;
	int count;
	__le32 namespaces[NSIDS_PER_LIST];
};

static int judge(struct erasure *erasure, const char *command, int ret)
{
	if (ret > 0)
		return smartio_fail(erasure->error, -EIO, COMMAND_REFUSED, command, ret);
	return ret ? smartio_fail(erasure->error, ret, COMMAND_FAILED, command, -ret) : 0;
}

static int identify(struct erasure *erasure, u8 cns, u32 nsid)
{
	return judge(erasure, "Identify", smartio_admin_identify(&erasure->admin, cns, nsid));
}

static int count_namespaces(struct erasure *erasure, const __le32 *nsids)
{
	int count;

	for (count = 0; count < NSIDS_PER_LIST; count++)
		if (!nsids[count])
			return count;
	return smartio_fail(erasure->error, -EOPNOTSUPP, NAMESPACE_LIST_FULL, NSIDS_PER_LIST - 1);
}

/* The namespace keeps its block size, metadata and protection. */
static int format(struct erasure *erasure, u32 nsid)
{
	const struct nvme_id_ns *id = erasure->data;
	struct nvme_command command = {
		.format.opcode = nvme_admin_format_nvm,
		.format.nsid = cpu_to_le32(erasure->broadcast ? NVME_NSID_ALL : nsid),
	};
	int err = identify(erasure, NVME_ID_CNS_NS, nsid);

	if (err)
		return err;
	command.format.cdw10 =
		cpu_to_le32(FORMAT_ERASE_USER_DATA |
			    FIELD_PREP(FORMAT_LBAF_LOW, nvme_lbaf_index(id->flbas)) |
			    FIELD_PREP(FORMAT_LBAF_HIGH, nvme_lbaf_index(id->flbas) >> 4) |
			    (id->flbas & NVME_NS_FLBAS_META_EXT ? FORMAT_EXTENDED : 0) |
			    FIELD_PREP(FORMAT_PI, id->dps & NVME_NS_DPS_PI_MASK) |
			    (id->dps & NVME_NS_DPS_PI_FIRST ? FORMAT_PI_FIRST : 0));
	return judge(erasure, "Format NVM",
		     smartio_admin_execute(&erasure->admin, &command, FORMAT_TIMEOUT, NULL));
}

/* Whoever has another controller may have a file system on it. */
static int check_private(struct erasure *erasure, u32 nsid, u16 own_id)
{
	int err = identify(erasure, NVME_ID_CNS_NS, nsid);
	const struct nvme_id_ns *id = erasure->data;
	const __le16 *list = erasure->data;	/* a count, and then IDs */

	if (err || !(id->nmic & NVME_NS_NMIC_SHARED))
		return err;
	if (identify(erasure, NVME_ID_CNS_CTRL_NS_LIST, nsid))
		return smartio_fail(erasure->error, -EOPNOTSUPP, NAMESPACE_MAY_BE_SHARED, nsid);
	if (!list[0] || (le16_to_cpu(list[0]) == 1 && le16_to_cpu(list[1]) == own_id))
		return 0;
	return smartio_fail(erasure->error, -EOPNOTSUPP, NAMESPACE_SHARED, nsid,
			    le16_to_cpu(list[le16_to_cpu(list[1]) == own_id ? 2 : 1]));
}

/* Every refusal comes from here, before anything is erased. */
static int plan(struct erasure *erasure)
{
	int existing, i, err = identify(erasure, NVME_ID_CNS_CTRL, 0);
	const struct nvme_id_ctrl *id = erasure->data;
	bool managed = le16_to_cpu(id->oacs) & NVME_CTRL_OACS_NS_MNGT_SUPP;
	u16 own_id = le16_to_cpu(id->cntlid);

	if (err)
		return err;
	erasure->broadcast = (id->fna & (FNA_FORMATS_ALL | FNA_NO_BROADCAST)) == FNA_FORMATS_ALL;
	if (!(le16_to_cpu(id->oacs) & OACS_FORMAT))
		return smartio_fail(erasure->error, -EOPNOTSUPP, NO_FORMAT);
	if (!managed && id->cmic & NVME_CTRL_CMIC_MULTI_CTRL &&
	    id->fna & (FNA_FORMATS_ALL | FNA_ERASES_ALL))
		return smartio_fail(erasure->error, -EOPNOTSUPP, FORMAT_HITS_OTHERS);

	/* The next borrower could attach a namespace that this one has detached. */
	existing = !managed ? 0 : identify(erasure, NVME_ID_CNS_NS_PRESENT_LIST, 0) ?:
				  count_namespaces(erasure, erasure->data);
	if (existing < 0)
		return existing;
	err = smartio_admin_list_namespaces(&erasure->admin, erasure->namespaces);
	erasure->count = judge(erasure, "Identify", err) ?:
			 count_namespaces(erasure, erasure->namespaces);
	if (erasure->count < 0)
		return erasure->count;
	if (erasure->count < existing)
		return smartio_fail(erasure->error, -EBUSY, NAMESPACE_DETACHED);

	for (i = 0; !err && i < erasure->count; i++)
		err = check_private(erasure, le32_to_cpu(erasure->namespaces[i]), own_id);
	return err;
}

static int erase(struct erasure *erasure)
{
	int i, err = 0;

	for (i = 0; !err && i < erasure->count && !(i && erasure->broadcast); i++)
		err = format(erasure, le32_to_cpu(erasure->namespaces[i]));
	if (!err)
		pci_info(erasure->admin.pdev, "erased\n");
	return err;
}

static int read_health(struct erasure *erasure, struct nvme_smart_log *health)
{
	int ret = smartio_admin_get_log(&erasure->admin, NVME_LOG_SMART, sizeof(*health));

	memcpy(health, erasure->data, sizeof(*health));
	return judge(erasure, "Get Log Page", ret);
}

static int run_in(struct pci_dev *pdev, struct iommu_domain *domain,
		  const struct smartio_drive_task *task, struct smartio_error *error)
{
	struct erasure *erasure __free(kfree) = kzalloc(sizeof(*erasure), GFP_KERNEL);
	struct smartio_admin *admin;
	int err;

	if (!erasure)
		return -ENOMEM;
	admin = &erasure->admin;
	err = smartio_admin_open(admin, pdev, domain, MEMORY_DEVICE_ADDR, error);
	if (err)
		return err;
	admin->cancel = task->cancel;
	erasure->error = error;
	erasure->data = admin->memory->data;

	err = smartio_admin_restart(admin, smartio_admin_all_sets(admin), error);
	if (!err && task->job == SMARTIO_DRIVE_READ_HEALTH)
		err = read_health(erasure, task->health);
	if (!err && task->job >= SMARTIO_DRIVE_REHEARSE)
		err = plan(erasure);
	if (!err && task->job == SMARTIO_DRIVE_ERASE)
		err = erase(erasure);
	smartio_admin_close(admin);
	return err;
}

/*
 * The caller owns @group, which is NULL without an IOMMU. The drive reaches only
 * its admin queue.
 */
int smartio_drive_run(struct pci_dev *pdev, struct iommu_group *group,
		      const struct smartio_drive_task *task, struct smartio_error *error)
{
	struct iommu_domain *domain;
	int err;

	if (!group)
		return run_in(pdev, NULL, task, error);

	domain = iommu_paging_domain_alloc(&pdev->dev);
	if (IS_ERR(domain))
		return PTR_ERR(domain);
	err = iommu_attach_group(domain, group);
	if (!err) {
		err = run_in(pdev, domain, task, error);
		iommu_detach_group(domain, group);
	}
	iommu_domain_free(domain);
	return err;
}
EXPORT_SYMBOL_NS_GPL(smartio_drive_run, SMARTIO_NS);
