// SPDX-License-Identifier: GPL-2.0
/* Asking the drive what its clients need to know. */
#include <linux/slab.h>
#include <linux/uuid.h>

#include "manager/manager.h"

#define TRANSFER_SHIFT_MAX	19	/* in controller pages; 2 GiB */
#define BLOCKS_PER_COMMAND	(U16_MAX + 1)
#define NSIDS_PER_LIST		(NVME_IDENTIFY_DATA_SIZE / sizeof(__le32))
#define DLFEAT_READS_MASK	0x07
#define DLFEAT_READS_ZEROES	0x01
#define DLFEAT_WRITE_ZEROES	0x08

/* Models whose namespace identifiers are not unique, and which Linux ignores for that reason. */
static const struct pci_device_id bogus_wwids[] = {
	{ PCI_DEVICE(0x10ec, 0x5762) }, { PCI_DEVICE(0x10ec, 0x5763) },
	{ PCI_DEVICE(0x10ec, 0x5765) }, { PCI_DEVICE(0x126f, 0x2262) },
	{ PCI_DEVICE(0x126f, 0x2263) }, { PCI_DEVICE(0x1344, 0x6001) },
	{ PCI_DEVICE(0x144d, 0xa802) }, { PCI_DEVICE(0x144d, 0xa80b) },
	{ PCI_DEVICE(0x1987, 0x5012) }, { PCI_DEVICE(0x1987, 0x5016) },
	{ PCI_DEVICE(0x1b36, 0x0010) }, { PCI_DEVICE(0x1c5c, 0x174a) },
	{ PCI_DEVICE(0x1cc1, 0x33f8) }, { PCI_DEVICE(0x1cc1, 0x5350) },
	{ PCI_DEVICE(0x1d97, 0x1d97) }, { PCI_DEVICE(0x1d97, 0x2263) },
	{ PCI_DEVICE(0x1d97, 0x2269) }, { PCI_DEVICE(0x1dbe, 0x5216) },
	{ PCI_DEVICE(0x1dbe, 0x5236) }, { PCI_DEVICE(0x1e4b, 0x1001) },
	{ PCI_DEVICE(0x1e4b, 0x1002) }, { PCI_DEVICE(0x1e4b, 0x1202) },
	{ PCI_DEVICE(0x1e4b, 0x1602) }, { PCI_DEVICE(0x1f40, 0x1202) },
	{ PCI_DEVICE(0x1f40, 0x5236) }, { PCI_DEVICE(0x8086, 0x0a54) },
	{ PCI_DEVICE(0x8086, 0x5845) }, { PCI_DEVICE(0xc0a9, 0x540a) },
	{}
};

struct survey {
	struct controller *controller;
	const void *data;		/* the last answer */
	u32 version;
	u32 last_nsid;
	u32 max_zeroes_bytes;
	u32 max_discard_blocks;
	u16 max_discard_ranges;
	__le32 nsids[NSIDS_PER_LIST];
};

/* Zero stands for no limit. */
static u32 transfer_bytes(u8 shift)
{
	return (u32)WIRE_NVME_PAGE_SIZE << min_not_zero(shift, (u8)TRANSFER_SHIFT_MAX);
}

static int identify_controller(struct survey *survey, struct wire_nvme_welcome *welcome)
{
	const struct nvme_id_ctrl_nvm *nvm = survey->data;
	const struct nvme_id_ctrl *id = survey->data;
	int ret = smartio_admin_identify(&survey->controller->admin, NVME_ID_CNS_CTRL, 0);
	u16 commands = le16_to_cpu(id->oncs);

	if (ret)
		return ret;
	memcpy(welcome->serial, id->sn, sizeof(welcome->serial));
	memcpy(welcome->model, id->mn, sizeof(welcome->model));
	welcome->max_transfer = cpu_to_le32(transfer_bytes(id->mdts));
	welcome->flags = id->vwc & NVME_CTRL_VWC_PRESENT ? WIRE_NVME_WRITE_CACHE : 0;
	survey->last_nsid = le32_to_cpu(id->nn);

	/* Older drives do not know this page, and leave it empty. */
	ret = survey->version < NVME_VS(1, 4, 0) ? NVME_SC_INVALID_FIELD :
	      smartio_admin_identify(&survey->controller->admin, NVME_ID_CNS_CS_CTRL, 0);
	if (ret < 0)
		return ret;
	if (commands & NVME_CTRL_ONCS_WRITE_ZEROES)
		survey->max_zeroes_bytes = !ret && nvm->wzsl ? transfer_bytes(nvm->wzsl) :
							       le32_to_cpu(welcome->max_transfer);
	if (commands & NVME_CTRL_ONCS_DSM) {
		survey->max_discard_ranges = !ret && nvm->dmrl ? nvm->dmrl : NVME_DSM_MAX_RANGES;
		survey->max_discard_blocks = !ret && nvm->dmrsl ? le32_to_cpu(nvm->dmrsl) : U32_MAX;
	}
	return 0;
}

/* As the nvme driver spells it. Each later call takes precedence. */
static void set_wwid(struct wire_nvme_namespace *ns, const u8 *id, int size, bool is_uuid)
{
	if (!memchr_inv(id, 0, size))
		return;
	memset(ns->wwid, 0, sizeof(ns->wwid));
	if (is_uuid)
		snprintf(ns->wwid, sizeof(ns->wwid), "uuid.%pU", id);
	else
		snprintf(ns->wwid, sizeof(ns->wwid), "eui.%*phN", size, id);
}

/* Return the namespace's command set, or a negative errno. */
static int read_descriptors(struct survey *survey, struct wire_nvme_namespace *ns)
{
	const void *at = survey->data, *end = at + NVME_IDENTIFY_DATA_SIZE;
	struct nvme_ns_id_desc desc;
	int ret, set = NVME_CSI_NVM;

	if (survey->version < NVME_VS(1, 3, 0))
		return set;
	ret = smartio_admin_identify(&survey->controller->admin, NVME_ID_CNS_NS_DESC_LIST,
				     le32_to_cpu(ns->id));
	if (ret)
		return ret < 0 ? ret : set;

	for (; end - at > sizeof(desc); at += desc.nidl) {
		memcpy(&desc, at, sizeof(desc));
		at += sizeof(desc);
		if (!desc.nidl || desc.nidl > end - at)
			break;
		if (desc.nidt == NVME_NIDT_UUID && desc.nidl == NVME_NIDT_UUID_LEN)
			set_wwid(ns, at, desc.nidl, true);
		if (desc.nidt == NVME_NIDT_CSI)
			set = *(const u8 *)at;
	}
	return set;
}

/* Return 1 if clients can use it. */
static int identify_namespace(struct survey *survey, u32 nsid, struct wire_nvme_namespace *ns)
{
	int ret = smartio_admin_identify(&survey->controller->admin, NVME_ID_CNS_NS, nsid);
	const struct nvme_id_ns *id = survey->data;
	struct nvme_lbaf format;

	if (ret || !id->ncap)
		return min(ret, 0);

	format = id->lbaf[nvme_lbaf_index(id->flbas)];
	*ns = (struct wire_nvme_namespace) {
		.blocks = id->nsze,
		.id = cpu_to_le32(nsid),
		.max_discard_blocks = cpu_to_le32(survey->max_discard_blocks),
		.max_discard_ranges = cpu_to_le16(survey->max_discard_ranges),
		.block_shift = format.ds,
		.flags = id->nsattr & NVME_NS_ATTR_RO ? WIRE_NVME_READ_ONLY : 0,
	};
	if ((id->dlfeat & DLFEAT_READS_MASK) == DLFEAT_READS_ZEROES &&
	    id->dlfeat & DLFEAT_WRITE_ZEROES)
		ns->flags |= WIRE_NVME_DEALLOCATE;
	set_wwid(ns, id->eui64, sizeof(id->eui64), false);
	set_wwid(ns, id->nguid, sizeof(id->nguid), false);

	ret = read_descriptors(survey, ns);
	if (ret < 0)
		return ret;
	if (pci_match_id(bogus_wwids, survey->controller->admin.pdev))
		memset(ns->wwid, 0, sizeof(ns->wwid));
	if (ret != NVME_CSI_NVM || format.ms || format.ds < SECTOR_SHIFT ||
	    format.ds > ilog2(WIRE_NVME_PAGE_SIZE)) {
		pci_warn(survey->controller->admin.pdev,
			 "namespace %u is not shared: it has zones, metadata or blocks beyond 4 KiB\n",
			 nsid);
		return 0;
	}
	ns->max_zeroes_blocks = cpu_to_le32(min(survey->max_zeroes_bytes >> format.ds,
						BLOCKS_PER_COMMAND));
	return 1;
}

static int list_namespaces(struct survey *survey)
{
	int ret = survey->version < NVME_VS(1, 1, 0) ? NVME_SC_INVALID_FIELD :
		  smartio_admin_identify(&survey->controller->admin, NVME_ID_CNS_NS_ACTIVE_LIST, 0);
	u32 i;

	if (!ret)
		memcpy(survey->nsids, survey->data, sizeof(survey->nsids));
	for (i = 0; ret > 0 && i < NSIDS_PER_LIST && i < survey->last_nsid; i++)
		survey->nsids[i] = cpu_to_le32(i + 1);
	return min(ret, 0);
}

/* Either could be taken for the other, so neither keeps it. @a and @b may be the same drive. */
void identity_mark_duplicates(struct identity *a, struct identity *b)
{
	unsigned int i, j;

	for (i = 0; i < a->namespace_count; i++) {
		for (j = 0; j < b->namespace_count; j++) {
			if (!wwids_clash(&a->welcome, &a->namespaces[i], &b->welcome,
					 &b->namespaces[j]))
				continue;
			__set_bit(i, a->ambiguous);
			__set_bit(j, b->ambiguous);
		}
	}
}

int identify_drive(struct controller *controller, struct identity *identity,
		   struct smartio_error *error)
{
	struct survey *survey __free(kfree) = kzalloc(sizeof(*survey), GFP_KERNEL);
	struct wire_nvme_namespace ns;
	unsigned int i;
	int ret;

	if (!survey)
		return -ENOMEM;
	survey->controller = controller;
	survey->data = controller->admin.memory->data;
	survey->version = readl(controller->admin.regs + NVME_REG_VS);

	ret = identify_controller(survey, &identity->welcome) ?: list_namespaces(survey);
	for (i = 0; !ret && i < NSIDS_PER_LIST && survey->nsids[i]; i++) {
		ret = identify_namespace(survey, le32_to_cpu(survey->nsids[i]), &ns);
		if (ret <= 0)
			continue;
		if (identity->namespace_count == WIRE_NVME_NAMESPACES_MAX)
			return smartio_fail(error, -E2BIG, TOO_MANY_NAMESPACES,
					    WIRE_NVME_NAMESPACES_MAX);
		identity->namespaces[identity->namespace_count++] = ns;
		ret = 0;
	}

	if (ret)
		return smartio_fail(error, -EIO, UNIDENTIFIED, ret);
	if (!identity->namespace_count)
		return smartio_fail(error, -ENODEV, NO_NAMESPACE);
	return 0;
}
