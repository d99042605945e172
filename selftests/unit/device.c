// SPDX-License-Identifier: GPL-2.0
/*
 * The oracle of the filter's tests. It never looks at the rules, and spells out
 * the PCI specification's numbers so as to share no mistake with them. Unlike a
 * real device, it lets every bit be written that does not describe its layout.
 */
#include "device.h"

#define FLR	0x8000

/* Give @role to @length bytes, and guard all but their bits in @open. */
static void cover(struct device *device, unsigned int start, unsigned int length, u32 role,
		  const u32 *open)
{
	unsigned int end = min(start + length, start < 256 ? 256U : 4096U);

	for (unsigned int i = 0; start + i * 4 < end; i++) {
		device->dwords[start / 4 + i].roles |= role;
		if (role != VENDOR)
			device->dwords[start / 4 + i].guarded |= open ? ~open[i] : ~0U;
	}
}

static unsigned int room_at(const struct device *device, unsigned int cap)
{
	unsigned int end = cap + 4;

	while (end != 256 && end != 4096 && !(device->dwords[end / 4].roles & CAP_START))
		end += 4;
	return end - cap;
}

static void survey_msi(struct device *device, unsigned int cap, u32 header)
{
	bool wide = header & 0x800000, maskable = header & 0x1000000;
	struct dword *dwords = &device->dwords[cap / 4];
	u32 open[6] = { 0x710000, ~0U, ~0U };

	open[2 + wide] = 0xffff;
	open[3 + wide] = ~0U;
	cover(device, cap, 12 + 4 * wide + 8 * maskable, STANDARD, open);
	dwords[0].fixed |= 0x18e0000;
	dwords[0].roles |= MSI_START;
	if (cap + 4 < 256)
		dwords[1].roles |= MSI_LOW;
	if (wide && cap + 8 < 256)
		dwords[2].roles |= MSI_HIGH;
	device->config[cap / 4] &= ~0x10000;
}

static void survey_express(struct device *device, unsigned int cap, u32 header)
{
	const struct wire_path *path = &device->filter.setup.path;
	/* Error status and completion timeouts, and all else as the path allows. */
	const u32 open[13] = {
		[2] = 0x4f0000 | (path->features & WIRE_PATH_RELAXED ? 0x10 : 0) |
		      (path->largest_payload > path->payload ? 0 : 0x7000),
		[10] = 0x1f | (path->atomics ? 0x40 : 0) |
		       (path->features & WIRE_PATH_TAGS_10 ? 0x1000 : 0),
	};
	bool v2 = (header >> 16 & 0xf) >= 2, integrated = (header >> 20 & 0xf) == 9;
	unsigned int length = v2 ? 0x34 : 0x14;

	/* Without a link, its registers are reserved unless a neighbour is there. */
	if (integrated && room_at(device, cap) < length)
		length = v2 ? 0x2c : 0x0c;
	cover(device, cap, length, STANDARD, open);
	if (cap + 8 >= 256)
		return;
	device->dwords[cap / 4 + 2].roles |= DEVCTL;
	device->dwords[cap / 4 + 2].clears |= 0x4f0000;
	device->dwords[cap / 4 + 2].fixed |= 0xffb00000 | FLR;
}

static void survey_cap(struct device *device, unsigned int cap)
{
	static const u32 msix_open[3] = { 0xc0000000 };
	static const u32 vpd_open[2] = { 0xffff0000 };
	struct dword *first = &device->dwords[cap / 4];
	u32 header = device->config[cap / 4];

	first->fixed |= 0xffff;
	switch (header & 0xff) {
	case 0x01:	/* power management */
		cover(device, cap, 8, STANDARD, NULL);
		break;
	case 0x05:
		survey_msi(device, cap, header);
		break;
	case 0x09:
		first->fixed |= 0xff0000;
		cover(device, cap, max(header >> 16 & 0xff, 4U), VENDOR, NULL);
		break;
	case 0x10:
		survey_express(device, cap, header);
		break;
	case 0x11:
		cover(device, cap, 12, STANDARD, msix_open);
		first->roles |= MSIX_START;
		device->config[cap / 4] &= ~0x80000000;
		break;
	case 0x03:
		cover(device, cap, 8, STANDARD, vpd_open);
		first->roles |= VPD_START;
		break;
	case 0x13:	/* advanced features, which has an FLR bit too */
		cover(device, cap, 8, HIDDEN, NULL);
		break;
	default:
		cover(device, cap, room_at(device, cap), HIDDEN, NULL);
	}
}

static void survey_ext_cap(struct device *device, unsigned int cap)
{
	static const u8 least[] = {
		[0x01] = 0x2c,	/* AER */
		[0x0d] = 0x08,	/* ACS */
		[0x0f] = 0x08,	/* ATS */
		[0x10] = 0x40,	/* SR-IOV */
		[0x13] = 0x10,	/* page requests */
		[0x15] = 0x0c,	/* resizable BAR */
		[0x1b] = 0x08,	/* PASID */
	};
	unsigned int id = device->config[cap / 4] & 0xffff, room = room_at(device, cap);

	device->dwords[cap / 4].guarded = ~0U;
	if (id == 0x03) {
		cover(device, cap, 12, SERIAL, NULL);
	} else if (id == 0x23 && room >= 8) {
		cover(device, cap, max(device->config[cap / 4 + 1] >> 20, 8U), STANDARD, NULL);
	} else if (id == 0x0b && room >= 8) {
		cover(device, cap, max(device->config[cap / 4 + 1] >> 20, 8U), VENDOR, NULL);
		device->dwords[cap / 4 + 1].guarded = ~0U;
	} else {
		cover(device, cap, max(room, id < ARRAY_SIZE(least) ? least[id] : 0U), HIDDEN,
		      NULL);
	}
}

/* Learn what each register is from @config, and make that the clean state. */
void device_survey(struct device *device)
{
	/* Bus mastering, INTx and error status. */
	static const u32 header_open[16] = { [1] = 0xf9000404 };
	struct dword *dwords = device->dwords;
	u32 *config = device->config;
	unsigned int cap;

	memset(device->dwords, 0, sizeof(device->dwords));
	cover(device, 0, 64, STANDARD, header_open);
	dwords[1].clears = 0xf9000000;
	dwords[1].fixed = 0x06ff0000;

	cap = config[1] & 0x100000 ? config[0x34 / 4] & 0xfc : 0;
	for (; cap >= 64 && !dwords[cap / 4].roles; cap = config[cap / 4] >> 8 & 0xfc)
		dwords[cap / 4].roles = CAP_START;
	for (cap = 256; cap >= 256 && !dwords[cap / 4].roles; cap = config[cap / 4] >> 20 & 0xffc) {
		if (!config[cap / 4] || config[cap / 4] == ~0U)
			break;
		dwords[cap / 4].roles = CAP_START;
	}

	for (cap = 64; cap < 4096; cap += 4)
		if (dwords[cap / 4].roles & CAP_START)
			(cap < 256 ? survey_cap : survey_ext_cap)(device, cap);
	memcpy(device->clean, config, sizeof(device->clean));
}

static bool is_opened(const struct device *device, unsigned int index)
{
	u32 roles = device->dwords[index].roles;

	return device->filter.setup.vendor_config && !(roles & HIDDEN) &&
	       (roles & VENDOR || (!roles && index < 64));
}

/* Whether a borrower must learn nothing of this dword, not even from a snapshot. */
bool device_is_secret(const struct device *device, unsigned int index)
{
	u32 roles = device->dwords[index].roles;

	return !(roles & CAP_START) && (roles & HIDDEN || (!roles && !is_opened(device, index)));
}

bool msi_address_is_safe(u32 low)
{
	return !low || (low >= MSI_WINDOW && low < MSI_WINDOW + WIRE_MSI_WINDOW_SIZE);
}

static u32 check_access(struct device *device, unsigned int offset, unsigned int size, bool write)
{
	EXPECT(size == 1 || size == 2 || size == 4);
	EXPECT(offset % size == 0 && offset < device->filter.setup.config_size);

	/* Even a read can have side effects in a register that is not standard. */
	if (device->lent || write) {
		u32 roles = device->dwords[offset / 4].roles;

		EXPECT((roles & STANDARD && !(roles & HIDDEN)) || is_opened(device, offset / 4));
	}
	return ((1ULL << size * 8) - 1) << offset % 4 * 8;
}

static u32 hw_read(struct filter *filter, unsigned int offset, unsigned int size)
{
	struct device *device = (struct device *)filter;
	u32 lanes = check_access(device, offset, size, false);

	return (device->config[offset / 4] & lanes) >> offset % 4 * 8;
}

static void hw_write(struct filter *filter, unsigned int offset, unsigned int size, u32 value)
{
	struct device *device = (struct device *)filter;
	u32 lanes = check_access(device, offset, size, true);
	const struct dword *dword = &device->dwords[offset / 4];
	u32 bits = value << offset % 4 * 8 & lanes, old = device->config[offset / 4];
	u32 stored = lanes & ~dword->fixed & ~dword->clears;
	u32 new = (old & ~stored & ~(bits & dword->clears)) | (bits & stored);

	EXPECT(!((old ^ new) & dword->guarded));
	if (dword->roles & VPD_START)
		EXPECT(!(bits & 0x80000000));
	if (dword->roles & MSI_LOW)
		EXPECT(msi_address_is_safe(new));
	if (dword->roles & MSI_HIGH)
		EXPECT(new == device->filter.setup.msi_device_addr >> 32);
	if (dword->roles & DEVCTL) {
		EXPECT(!(bits & FLR));
		/* Read requests do not drop below the payload size. */
		EXPECT(!(lanes & 0x7000 & ~dword->guarded) || (new >> 12 & 7) >= (new >> 5 & 7));
	}
	device->cleared |= old & bits & dword->clears;
	device->config[offset / 4] = new;
}

void device_lend(struct device *device)
{
	device->filter.hw_read = hw_read;
	device->filter.hw_write = hw_write;
	device->filter.setup.msi_device_addr = MSI_WINDOW;
	device->lent = false;
	filter_build(&device->filter);
	device->lent = true;
}

/* The specification leaves the MSI address undefined, so it is not zeroed. */
void device_reset(struct device *device)
{
	memcpy(device->config, device->clean, sizeof(device->config));
	filter_reset(&device->filter);
}
