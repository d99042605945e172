// SPDX-License-Identifier: GPL-2.0
/* Asking the drive what its clients need to know. */
#include <linux/t10-pi.h>
#include <linux/uuid.h>

#include "manager/manager.h"

#define TRANSFER_SHIFT_MAX	19	/* in controller pages; 2 GiB */
#define BLOCKS_PER_COMMAND	(U16_MAX + 1)
#define DLFEAT_READS_MASK	0x07
#define DLFEAT_READS_ZEROES	0x01
#define DLFEAT_WRITE_ZEROES	0x08

/* Zero stands for no limit. */
static u32 transfer_bytes(u8 shift)
{
	return (u32)WIRE_NVME_PAGE_SIZE << min_not_zero(shift, (u8)TRANSFER_SHIFT_MAX);
}

int identify_drive(struct controller *controller, struct identity *identity)
{
	struct wire_nvme_welcome *welcome = &identity->welcome;
	struct smartio_admin *admin = &controller->admin;
	const struct nvme_id_ctrl_nvm *nvm = (void *)admin->memory->data;
	const struct nvme_id_ctrl *id = (void *)admin->memory->data;
	int ret = smartio_admin_identify(admin, NVME_ID_CNS_CTRL, 0);
	u16 commands = le16_to_cpu(id->oncs);

	if (ret)
		return ret;
	memcpy(welcome->serial, id->sn, sizeof(welcome->serial));
	memcpy(welcome->model, id->mn, sizeof(welcome->model));
	welcome->max_transfer = cpu_to_le32(transfer_bytes(id->mdts));
	welcome->flags = id->vwc & NVME_CTRL_VWC_PRESENT ? WIRE_NVME_WRITE_CACHE : 0;
	if (admin->quirks & QUIRK_STRIPED && id->mdts)
		welcome->flags |= WIRE_NVME_STRIPED;
	identity->has_extended_formats = le32_to_cpu(id->ctratt) & NVME_CTRL_ATTR_ELBAS;
	identity->reports_namespaces = admin->version >= NVME_VS(1, 2, 0) &&
				       le32_to_cpu(id->oaes) & NVME_AEN_CFG_NS_ATTR;

	/* Older drives do not know this page, and leave it empty. */
	ret = admin->version < NVME_VS(1, 4, 0) ? NVME_SC_INVALID_FIELD :
	      smartio_admin_identify(admin, NVME_ID_CNS_CS_CTRL, 0);
	if (ret < 0)
		return ret;
	if (commands & NVME_CTRL_ONCS_WRITE_ZEROES && !(admin->quirks & QUIRK_NO_WRITE_ZEROES))
		identity->max_zeroes_bytes = !ret && nvm->wzsl ? transfer_bytes(nvm->wzsl) :
								 le32_to_cpu(welcome->max_transfer);
	if (commands & NVME_CTRL_ONCS_DSM) {
		identity->max_discard_ranges = !ret && nvm->dmrl ? nvm->dmrl : NVME_DSM_MAX_RANGES;
		identity->max_discard_blocks = (ret ? 0 : le32_to_cpu(nvm->dmrsl)) ?: U32_MAX;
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

/* The drive will not answer that, however often it is asked. */
static bool is_final(int ret)
{
	return ret > 0 && (ret & NVME_STATUS_DNR ||
			   (ret & NVME_SCT_SC_MASK) == NVME_SC_INVALID_FIELD ||
			   (ret & NVME_SCT_SC_MASK) == NVME_SC_INVALID_NS);
}

static int read_descriptors(struct smartio_admin *admin, struct wire_nvme_namespace *ns, u8 *set)
{
	const void *at = admin->memory->data, *end = at + NVME_IDENTIFY_DATA_SIZE;
	struct nvme_ns_id_desc desc;
	int ret;

	if (admin->version < NVME_VS(1, 3, 0) || admin->quirks & QUIRK_NO_DESCRIPTORS)
		return 0;
	ret = smartio_admin_identify(admin, NVME_ID_CNS_NS_DESC_LIST, le32_to_cpu(ns->id));
	if (ret)
		return is_final(ret) ? 0 : ret;

	for (; end - at > sizeof(desc); at += desc.nidl) {
		memcpy(&desc, at, sizeof(desc));
		at += sizeof(desc);
		if (!desc.nidl || desc.nidl > end - at)
			break;
		if (desc.nidt == NVME_NIDT_UUID && desc.nidl == NVME_NIDT_UUID_LEN)
			set_wwid(ns, at, desc.nidl, true);
		if (desc.nidt == NVME_NIDT_CSI)
			*set = *(const u8 *)at;
	}
	return 0;
}

/* The block layer knows guards of 16 and 64 bits, and no storage tags. */
static int read_protection(struct smartio_admin *admin, const struct identity *identity,
			   struct wire_nvme_namespace *ns, unsigned int format)
{
	const struct nvme_id_ns_nvm *nvm = (void *)admin->memory->data;
	u32 extended = 0;
	int ret;

	if (ns->pi_type && identity->has_extended_formats) {
		ret = smartio_admin_identify(admin, NVME_ID_CNS_CS_NS, le32_to_cpu(ns->id));
		if (ret && !is_final(ret))
			return ret;
		extended = le32_to_cpu(nvm->elbaf[format]);
	}

	if (nvme_elbaf_guard_type(extended) == NVME_NVM_NS_16B_GUARD)
		ns->pi_size = sizeof(struct t10_pi_tuple);
	else if (nvme_elbaf_guard_type(extended) == NVME_NVM_NS_64B_GUARD)
		ns->pi_size = sizeof(struct crc64_pi_tuple);
	if (!ns->pi_type || ns->pi_type > NVME_NS_DPS_PI_TYPE3 || nvme_elbaf_sts(extended) ||
	    !ns->pi_size || ns->pi_size > le16_to_cpu(ns->metadata_size)) {
		ns->pi_type = 0;
		ns->pi_size = 0;
	}
	return 0;
}

static void describe(const struct nvme_id_ns *id, const struct identity *identity,
		     struct wire_nvme_namespace *ns)
{
	const struct nvme_lbaf *format = &id->lbaf[nvme_lbaf_index(id->flbas)];

	ns->blocks = id->nsze;
	ns->max_discard_blocks = cpu_to_le32(identity->max_discard_blocks);
	ns->max_discard_ranges = cpu_to_le16(identity->max_discard_ranges);
	ns->block_shift = format->ds;
	ns->metadata_size = format->ms;
	ns->pi_type = id->dps & NVME_NS_DPS_PI_MASK;
	if (id->nsattr & NVME_NS_ATTR_RO)
		ns->flags |= WIRE_NVME_READ_ONLY;
	if (format->ms && id->flbas & NVME_NS_FLBAS_META_EXT)
		ns->flags |= WIRE_NVME_EXTENDED;
	if (id->dps & NVME_NS_DPS_PI_FIRST)
		ns->flags |= WIRE_NVME_PI_FIRST;
	if ((id->dlfeat & DLFEAT_READS_MASK) == DLFEAT_READS_ZEROES &&
	    id->dlfeat & DLFEAT_WRITE_ZEROES)
		ns->flags |= WIRE_NVME_DEALLOCATE;
	set_wwid(ns, id->eui64, sizeof(id->eui64), false);
	set_wwid(ns, id->nguid, sizeof(id->nguid), false);
}

/* Add it to the survey, if clients can use it. */
static int identify_namespace(struct smartio_admin *admin, const struct identity *identity,
			      __le32 nsid, struct survey *survey)
{
	int ret = smartio_admin_identify(admin, NVME_ID_CNS_NS, le32_to_cpu(nsid));
	const struct nvme_id_ns *id = (void *)admin->memory->data;
	unsigned int format = nvme_lbaf_index(id->flbas);
	struct wire_nvme_namespace ns = { .id = nsid };
	u8 set = NVME_CSI_NVM;

	if (ret || !id->ncap)
		return is_final(ret) ? 0 : ret;
	describe(id, identity, &ns);
	ret = read_descriptors(admin, &ns, &set) ?: read_protection(admin, identity, &ns, format);
	if (ret)
		return ret;

	if (set != NVME_CSI_NVM || ns.block_shift < SECTOR_SHIFT ||
	    ns.block_shift > ilog2(WIRE_NVME_PAGE_SIZE) ||
	    le64_to_cpu(ns.blocks) > S64_MAX >> ns.block_shift) {
		pci_warn(admin->pdev, "namespace %u is not shared: it has zones, or blocks beyond 4 KiB\n",
			 le32_to_cpu(nsid));
		return 0;
	}
	if (admin->quirks & QUIRK_BOGUS_WWID)
		memset(ns.wwid, 0, sizeof(ns.wwid));
	ns.max_zeroes_blocks = cpu_to_le32(min(identity->max_zeroes_bytes >> ns.block_shift,
					       BLOCKS_PER_COMMAND));
	survey->namespaces[survey->count++] = ns;
	return 0;
}

/* It fails as a whole, or a passing error would take a disk from its users. */
int identify_namespaces(struct controller *controller, const struct identity *identity,
			struct survey *survey)
{
	int i, ret = smartio_admin_list_namespaces(&controller->admin, survey->nsids);

	survey->count = 0;
	for (i = 0; !ret && i < NSIDS_PER_LIST && survey->nsids[i]; i++)
		ret = identify_namespace(&controller->admin, identity, survey->nsids[i], survey);
	return ret;
}
